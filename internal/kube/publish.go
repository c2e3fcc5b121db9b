package kube

import (
	"context"

	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/status/api"
)

// Namespaces returns a view of each namespace that has work, if this replica acts.
func (s *Service) Namespaces(limit int) (views map[string]engine.NamespaceView, acting bool) {
	s.read(func(e *engine.Engine) { views, acting = e.Namespaces(limit), true })
	return views, acting
}

// Places returns nothing unless this replica acts.
func (s *Service) Places() (places []engine.Place) {
	s.read(func(e *engine.Engine) { places = e.Places() })
	return places
}

// WritePlace replaces the event that has a pod's place in line.
func (s *Service) WritePlace(ctx context.Context, pod engine.PodRef, message string) (settled bool) {
	// Its name comes from the note, so it is the same for every message.
	event := newEvent(podSubject(pod), note{reason: "InLine"}, s.options.Clock.Now())
	event.Message = message
	return s.overwrite(ctx, event)
}

// WriteReport replaces the event that has a namespace's report.
func (s *Service) WriteReport(ctx context.Context, namespace, message, encoded string) (settled bool) {
	about := subject{kind: "Namespace", key: types.NamespacedName{Namespace: namespace, Name: namespace}}
	event := newEvent(about, note{reason: "Report", message: message}, s.options.Clock.Now())
	event.Name, event.Annotations = api.ReportName, map[string]string{api.ReportAnnotation: encoded}
	return s.overwrite(ctx, event)
}

// overwrite reports false if asking again could go better.
func (s *Service) overwrite(ctx context.Context, event *v1.Event) (settled bool) {
	if !s.Acting() {
		return false
	}
	events, change := s.clients.events.Events(event.Namespace), patch{Message: event.Message, LastTimestamp: event.LastTimestamp}
	if encoded, set := event.Annotations[api.ReportAnnotation]; set {
		change.Metadata.Annotations = map[string]*string{api.ReportAnnotation: &encoded}
	}
	err := applyPatch(ctx, events, event.Name, change)
	if apierrors.IsNotFound(err) {
		_, err = events.Create(ctx, event, metav1.CreateOptions{})
	}
	namespaceIsGoing := apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, v1.NamespaceTerminatingCause)
	if err != nil && !namespaceIsGoing && ctx.Err() == nil {
		s.options.Log.Warn("Cannot write an event", zap.String("object", event.Namespace+"/"+event.Name), zap.Error(err))
	}
	return err == nil || isRefusal(err)
}
