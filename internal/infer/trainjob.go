package infer

import (
	"cmp"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// trainJob has no roles of its own. Trainer merges it with a runtime into a
// JobSet, and that is the gang.
type trainJob struct{ oneRole }

type trainJobObject struct {
	Spec struct {
		Suspend               bool  `json:"suspend"`
		ActiveDeadlineSeconds int64 `json:"activeDeadlineSeconds"`
		Runtime               struct {
			Kind string `json:"kind"`
			Name string `json:"name"`
		} `json:"runtimeRef"`
		Trainer struct {
			NumNodes int64 `json:"numNodes"`
		} `json:"trainer"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (trainJob) describe(object *unstructured.Unstructured) (workload, error) {
	o, err := decode[trainJobObject](object)
	start := object.GetCreationTimestamp()
	if c := meta.FindStatusCondition(o.Status.Conditions, "Suspended"); c != nil {
		start = c.LastTransitionTime
	}
	return workload{suspended: o.Spec.Suspend, endsAt: deadline(start, o.Spec.ActiveDeadlineSeconds)}, err
}

// child gives the runtime's job "node" the TrainJob's count and resources.
func (trainJob) child(object *unstructured.Unstructured, others []*unstructured.Unstructured) (*unstructured.Unstructured, error) {
	o, err := decode[trainJobObject](object)
	if err != nil {
		return nil, err
	}
	kind, name := cmp.Or(o.Spec.Runtime.Kind, "ClusterTrainingRuntime"), o.Spec.Runtime.Name
	i := slices.IndexFunc(others, func(other *unstructured.Unstructured) bool { return other.GetKind() == kind && other.GetName() == name })
	if i < 0 {
		return nil, fmt.Errorf("its gang depends on %s %q; put that in the same file", kind, name)
	}
	set, err := childAt(others[i], "jobset.x-k8s.io/v1alpha2", "JobSet", "spec", "template")
	if err != nil {
		return nil, err
	}
	if err := applyRuntimePatches(set, object); err != nil {
		return nil, fmt.Errorf("spec.runtimePatches: %w", err)
	}
	runtimeNodes, _ := at(others[i].Object, "spec", "mlPolicy", "numNodes").(int64)
	nodes := cmp.Or(o.Spec.Trainer.NumNodes, runtimeNodes, 1)
	if at(others[i].Object, "spec", "mlPolicy", "mpi", "runLauncherAsNode") == true {
		nodes = max(nodes-1, 1)
	}
	node := named(at(set.Object, "spec", "replicatedJobs"), "node")
	if spec, ok := at(node, "template", "spec").(map[string]any); ok {
		spec["parallelism"], spec["completions"] = nodes, nodes
		main := named(at(spec, "template", "spec", "containers"), "node")
		for field, trainers := range map[string]string{"resources": "resourcesPerNode", "image": "image"} {
			if value := at(object.Object, "spec", "trainer", trainers); main != nil && value != nil {
				main[field] = value
			}
		}
	}
	return set, nil
}

// applyRuntimePatches changes a JobSet's jobs as a TrainJob asks, such as by a node selector.
func applyRuntimePatches(set, trainJob *unstructured.Unstructured) error {
	patches, _ := at(trainJob.Object, "spec", "runtimePatches").([]any)
	for _, patch := range patches {
		jobs, _ := at(patch, "trainingRuntimeSpec", "template", "spec", "replicatedJobs").([]any)
		for _, patched := range jobs {
			name, _ := at(patched, "name").(string)
			target := named(at(set.Object, "spec", "replicatedJobs"), name)
			if target == nil {
				return fmt.Errorf("the runtime has no job %q", name)
			}
			merged, err := mergeLayers[batchv1.JobTemplateSpec](target["template"], at(patched, "template"))
			if err != nil {
				return err
			}
			target["template"] = merged
		}
	}
	return nil
}

// named returns the entry of a JSON list that has this name, or nil.
func named(list any, name string) map[string]any {
	entries, _ := list.([]any)
	for _, entry := range entries {
		if fields, ok := entry.(map[string]any); ok && fields["name"] == name {
			return fields
		}
	}
	return nil
}
