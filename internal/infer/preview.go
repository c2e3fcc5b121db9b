package infer

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth/berth/gang"
)

// Preview is what Berth would make of a manifest that has not been applied.
// Where the manifest does not set Key, it takes inference to be on.
type Preview struct {
	// Stages are the gangs that are inferred, each with all its pods and with its minimum.
	Stages []PreviewStage
	// Roles has what each of its pod templates comes to.
	Roles []PreviewRole
	// SplitBy is a pod label, each value of which is such a gang.
	SplitBy            string
	InOrder, Suspended bool
	// MakesPodGroup means that its controller declares the gang.
	MakesPodGroup bool
}

// PreviewStage is one gang of a workload.
type PreviewStage struct{ Whole, Minimum *gang.Declaration }

// volcanoJobKind is only previewed: in a cluster, its PodGroup says it all.
var volcanoJobKind = newKind("batch.volcano.sh", "v1alpha1", "Job", "jobs", volcanoJob{})

type volcanoJob struct{ oneRole }

func (volcanoJob) describe(*unstructured.Unstructured) (workload, error) { return workload{}, nil }

func (volcanoJob) looseRoles(object *unstructured.Unstructured) ([]role, error) {
	tasks := configuredRole{Each: "spec.tasks", Name: "name", Count: "replicas", Template: "template"}
	w, err := configured{Roles: []configuredRole{tasks}}.describe(object)
	return w.roles, err
}

// Preview returns nil for an object that is no workload. It may need the others
// in the same file.
func (ks Kinds) Preview(object *unstructured.Unstructured, others []*unstructured.Unstructured) (*Preview, error) {
	manifest, err := ks.Manifest(object, others)
	if manifest == nil {
		return nil, err
	}
	s, err := ks.read(manifest, checkOwner)
	if err != nil {
		return nil, err
	}
	p := &Preview{
		SplitBy: s.owner.splitBy, MakesPodGroup: s.owner.kind == volcanoJobKind,
		Suspended: slices.ContainsFunc(s.owners, func(o *Owner) bool { return o.suspended }),
	}
	for _, r := range s.roles {
		previewed, err := s.preview(r)
		if err != nil {
			return nil, err
		}
		p.Roles = append(p.Roles, previewed)
	}
	if slices.ContainsFunc(p.Roles, func(r PreviewRole) bool { return r.Inferred }) {
		p.InOrder = s.owner.inOrder
		for _, stage := range s.owner.stages {
			p.Stages = append(p.Stages, PreviewStage{stage.whole, stage.minimum})
		}
	}
	return p, nil
}
