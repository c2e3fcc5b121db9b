package kube

import (
	"context"
	"sync"

	"go.uber.org/zap"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/berth/berth/internal/devices"
	"github.com/berth/berth/internal/engine"
)

// deviceMirrors come before those of nodes and pods, so that a new term counts each node once.
func deviceMirrors(s *Service) []anyMirror {
	client, log := s.clients.resource, s.options.Log
	return []anyMirror{
		newMirror(s, deviceKind("deviceclasses", sourceOf(client.DeviceClasses(), ""), log, trimmed[*resourcev1.DeviceClass],
			func(t *devices.Tracker, key types.NamespacedName, class *resourcev1.DeviceClass) {
				t.SetClass(key.Name, class)
			})),
		newMirror(s, deviceKind("resourceslices", sourceOf(client.ResourceSlices(), ""), log, trimmed[*resourcev1.ResourceSlice],
			func(t *devices.Tracker, key types.NamespacedName, slice *resourcev1.ResourceSlice) {
				t.SetSlice(key.Name, slice)
			})),
		newMirror(s, deviceKind("resourceclaimtemplates", sourceOf(client.ResourceClaimTemplates(metav1.NamespaceAll), ""), log,
			devices.ReadTemplate, (*devices.Tracker).SetTemplate)),
		newMirror(s, deviceKind("resourceclaims", sourceOf(client.ResourceClaims(metav1.NamespaceAll), ""), log,
			devices.ReadClaim, (*devices.Tracker).SetClaim)),
	}
}

func trimmed[O metav1.Object](object O) O {
	object.SetManagedFields(nil)
	object.SetAnnotations(nil)
	return object
}

func deviceKind[O metav1.Object, R any](name string, from source, log *zap.Logger, read func(O) *R, set func(*devices.Tracker, types.NamespacedName, *R)) kind[O, *R] {
	return kind[O, *R]{
		name: name,
		source: from.optional(func(err error) {
			log.Warn("Not allowed to list "+name+"; DRA devices may not be counted", zap.Error(err))
		}),
		read:   read,
		set:    func(t *term, key types.NamespacedName, record *R) { set(t.devices, key, record) },
		remove: func(t *term, key types.NamespacedName, _ *R) { set(t.devices, key, nil) },
	}
}

// optional lists nothing while the API is not served or is forbidden, and looks
// again every few seconds. It reports the first time that it is forbidden.
func (s source) optional(forbidden func(error)) source {
	var once sync.Once
	return source{
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := s.list(ctx, options)
			if apierrors.IsForbidden(err) {
				once.Do(func() { forbidden(err) })
			} else if !apierrors.IsNotFound(err) {
				return list, err
			}
			return &metav1.List{}, nil
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if options.ResourceVersion == "" {
				return nil, apierrors.NewResourceExpired("the last list was refused")
			}
			return s.watch(ctx, options)
		},
	}
}

// givePod gives the engine a pod, together with its devices.
func (t *term) givePod(pod *engine.Pod) { t.applyDevices(t.devices.SetPod(pod)) }

func (t *term) applyDevices(change devices.Change) {
	if change.Notice != "" && t.service.options.Engine.Serves(change.Pod) {
		t.events.record(podSubject(change.Pod.PodRef), note{warning: true, reason: "DevicesNotPlanned", message: change.Notice})
	}
	t.engine.SetPod(change.Pod)
}

// withDevices is for kube-scheduler's copy of a pod.
func (t *term) withDevices(pod *engine.Pod) *engine.Pod {
	pod = t.devices.Resolve(pod)
	t.followDevices()
	return pod
}

// followDevices gives the engine again each node and pod whose devices have changed.
func (t *term) followDevices() {
	nodes, pods := t.devices.Changes()
	for _, node := range nodes {
		t.engine.SetNode(node)
	}
	for _, change := range pods {
		t.applyDevices(change)
	}
}
