package kube

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/infer"
)

// Preview says what would become of a workload if it were created now. It takes
// what the API server made of the templates of its draft.
func (s *Service) Preview(namespace string, manifest infer.Manifest, admitted []*v1.Pod) (x engine.Explanation, err error) {
	draft, err := s.options.Inference.Kinds.WithBuiltIn().Draft(manifest, namespace)
	if err != nil {
		return x, err
	}
	roles, err := draft.Pods(admitted)
	if err != nil {
		return x, err
	}
	tracker := infer.NewTracker(s.options.Inference)
	if stored, known := s.cluster.namespaces.get(types.NamespacedName{Name: namespace}); known {
		tracker.SetNamespace(namespace, infer.SettingOf(stored.record.labels, stored.record.annotations))
	}
	for _, owner := range draft.Owners {
		tracker.SetOwner(owner)
	}
	records := make([][]*engine.Pod, len(roles))
	for i, pods := range roles {
		for _, pod := range pods {
			pod.CreationTimestamp = metav1.NewTime(s.options.Clock.Now())
			record := engine.ReadPod(pod)
			records[i] = append(records[i], record.WithInference(tracker.Infer(record.Lineage())))
		}
	}
	_, _ = s.stepIfActing(func(t *term) { // a standby's answer is the zero value
		resolved := t.devices.Sketch(records...)
		t.followDevices()
		x = t.engine.Preview(resolved)
	})
	return x, nil
}
