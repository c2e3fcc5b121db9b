package kube

import (
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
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
	label, first := numberingOf(owner)
	records := make([]*engine.Pod, copies)
	for i := range records {
		if label != "" {
			pod.Labels = labels.Merge(pod.Labels, labels.Set{label: strconv.FormatInt(first+int64(i), 10)})
		}
		pod.UID = types.UID(fmt.Sprint("preview-", i))
		record := engine.ReadPod(pod)
		records[i] = record.WithInference(tracker.Infer(record.Lineage()))
	}
	_, _ = s.stepIfActing(func(t *term) { // a standby's answer is the zero value
		records = t.devices.Sketch(records)
		t.followDevices()
		x = t.engine.Preview(records)
	})
	return x
}

// numberingOf returns the label in which a workload's controller numbers its pods, if it does.
func numberingOf(owner *unstructured.Unstructured) (label string, first int64) {
	if owner == nil {
		return "", 0
	}
	switch owner.GroupVersionKind().GroupKind().String() {
	case "Job.batch":
		if mode, _, _ := unstructured.NestedString(owner.Object, "spec", "completionMode"); mode == string(batchv1.IndexedCompletion) {
			return batchv1.JobCompletionIndexAnnotation, 0
		}
	case "StatefulSet.apps":
		first, _, _ = unstructured.NestedInt64(owner.Object, "spec", "ordinals", "start")
		return appsv1.PodIndexLabel, first
	}
	return "", 0
}
