package kube

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/infer"
)

// Preview says what would become of some copies of a pod if they were created
// now. Their owner, which may be nil, is read as if it had been applied.
func (s *Service) Preview(pod *v1.Pod, copies int, owner *unstructured.Unstructured) (x engine.Explanation) {
	pod = pod.DeepCopy()
	pod.Spec.NodeName, pod.Status, pod.OwnerReferences, pod.CreationTimestamp = "", v1.PodStatus{}, nil, metav1.NewTime(s.options.Clock.Now())
	tracker := infer.NewTracker(s.options.Inference)
	if stored, known := s.cluster.namespaces.get(types.NamespacedName{Name: pod.Namespace}); known {
		tracker.SetNamespace(pod.Namespace, infer.SettingOf(stored.record.labels, stored.record.annotations))
	}
	if owner != nil {
		owner = owner.DeepCopy()
		owner.SetUID("preview")
		owner.SetNamespace(pod.Namespace)
		owner.SetOwnerReferences(nil)
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
		if kind := s.options.Inference.Kinds.WithBuiltIn().Find(owner.GroupVersionKind().GroupKind()); kind != nil {
			tracker.SetOwner(kind.Read(owner))
		}
	}
	first := engine.ReadPod(pod)
	first = first.WithInference(tracker.Infer(first.Lineage()))
	records := make([]*engine.Pod, copies)
	for i := range records {
		records[i] = new(*first)
		records[i].UID = types.UID(fmt.Sprint("preview-", i))
	}
	s.read(func(e *engine.Engine) { x = e.Preview(records) })
	return x
}
