package kube

import (
	"context"
	"strings"

	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

// scaleUpEvent is how an autoscaler tells a pod that it is adding a node for it.
// Nothing else shows such a node before it registers.
type scaleUpEvent struct{ reason, mentions string }

var scaleUpEvents = []scaleUpEvent{
	{reason: "TriggeredScaleUp"},                  // Cluster Autoscaler
	{reason: "Nominated", mentions: "nodeclaim/"}, // Karpenter, which also nominates nodes that it did not add
}

// kind follows the events from now on. Its list is always empty: the API
// server has no index of events by reason, and would read them all.
func (e scaleUpEvent) kind(client coreclient.EventsGetter, log *zap.Logger) kind[*v1.Event, types.UID] {
	events := client.Events(metav1.NamespaceAll)
	fromNowOn := source{
		list: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			list, err := events.List(ctx, metav1.ListOptions{Limit: 1})
			if err != nil {
				return nil, err
			}
			return &v1.EventList{ListMeta: metav1.ListMeta{ResourceVersion: list.ResourceVersion}}, nil
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = fields.OneTermEqualSelector("reason", e.reason).String()
			return events.Watch(ctx, options)
		},
	}
	return kind[*v1.Event, types.UID]{
		name: "events of reason " + e.reason,
		source: fromNowOn.optional(func(err error) {
			log.Warn("Not allowed to list events; a gang may time out while its nodes are on their way", zap.Error(err))
		}),
		read:   e.podOf,
		set:    func(t *term, _ types.NamespacedName, pod types.UID) { t.engine.NodesOrdered(pod) },
		remove: func(*term, types.NamespacedName, types.UID) {},
	}
}

// podOf returns the pod for which a node is being added, if the event tells of one.
func (e scaleUpEvent) podOf(event *v1.Event) types.UID {
	if event.Reason != e.reason || !strings.Contains(event.Message, e.mentions) {
		return ""
	}
	return event.InvolvedObject.UID
}

// news is a mirror that a new term need not wait for, nor catch up with.
type news struct{ anyMirror }

func (news) awaitList(context.Context) error { return nil }
func (news) catchUp(context.Context) error   { return nil }
func (news) replay(*term)                    {}
