package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/infer"
)

// read is ReadPod, with what the pod's workload says.
func (w *world) read(p *v1.Pod) *Pod {
	record := ReadPod(p)
	return record.WithInference(w.owners.Infer(record.Lineage()))
}

// setWorkload reports a Job, or with ordered=yes a StatefulSet, of pods that ask for one CPU.
func (w *world) setWorkload(name string, options settings) {
	kind := `"apiVersion": "batch/v1", "kind": "Job"`
	if options.has("ordered") {
		kind = `"apiVersion": "apps/v1", "kind": "StatefulSet"`
	}
	var podLabels, deleted string
	if options.has("min") {
		podLabels = fmt.Sprintf(`"berth.dev/min-members": %q`, options["min"])
	}
	if options["is"] == "deleted" {
		deleted = `"deletionTimestamp": "2026-01-01T00:00:00Z",`
	}
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(fmt.Appendf(nil, `{%s,
		"metadata": {%s "namespace": "ns", "name": %[3]q, "uid": %[3]q, "labels": {"berth.dev/infer-gang": %q, "berth.dev/queue": %q}},
		"spec": {"parallelism": %[6]s, "replicas": %[6]s, "suspend": %t, "activeDeadlineSeconds": %s,
			"template": {"metadata": {"labels": {%s}}, "spec": {"containers": [{"resources": {"requests": {"cpu": 1}}}]}}},
		"status": {"startTime": %q}}`,
		kind, deleted, name, cmp.Or(options["infer"], "true"), options["queue"], options["size"], options["is"] == "suspended",
		cmp.Or(options["deadline"], "0"), podLabels, w.now.Format(time.RFC3339))); err != nil {
		w.t.Fatal(err)
	}
	w.owners.SetOwner(infer.Kinds{}.WithBuiltIn().Find(object.GroupVersionKind().GroupKind()).Read(object))
	for _, podName := range slices.Sorted(maps.Keys(w.pods)) {
		if p := w.pods[podName]; infer.ControllerOf(p).Name == name {
			w.engine.SetPod(w.read(p.DeepCopy()))
		}
	}
	w.engine.ReviseUnconfirmed(func(record *Pod) *Pod { return record.WithInference(w.owners.Infer(record.Lineage())) })
}

func ownerReference(apiVersion, kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}}
}
