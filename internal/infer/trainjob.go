package infer

import (
	"cmp"
	"fmt"
	"slices"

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
	runtimeNodes, _ := at(others[i].Object, "spec", "mlPolicy", "numNodes").(int64)
	nodes := cmp.Or(o.Spec.Trainer.NumNodes, runtimeNodes, 1)
	if at(others[i].Object, "spec", "mlPolicy", "mpi", "runLauncherAsNode") == true {
		nodes = max(nodes-1, 1)
	}
	node := named(at(set.Object, "spec", "replicatedJobs"), "node")
	if spec, ok := at(node, "template", "spec").(map[string]any); ok {
		spec["parallelism"], spec["completions"] = nodes, nodes
		main := named(at(spec, "template", "spec", "containers"), "node")
		if perNode := at(object.Object, "spec", "trainer", "resourcesPerNode"); main != nil && perNode != nil {
			main["resources"] = perNode
		}
	}
	return set, nil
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
