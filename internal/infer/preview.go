package infer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth/berth/gang"
)

// parent is an adapter whose pods are described by an object that it creates.
type parent interface {
	// child returns that object, given the others in the same file.
	child(object *unstructured.Unstructured, others []*unstructured.Unstructured) (*unstructured.Unstructured, error)
}

// childAt returns the object that a template within another would make.
func childAt(object *unstructured.Unstructured, apiVersion, kind string, fields ...string) (*unstructured.Unstructured, error) {
	template, found, err := unstructured.NestedMap(object.Object, fields...)
	if err != nil || !found {
		return nil, fmt.Errorf("%s %s has no %s", object.GetKind(), object.GetName(), strings.Join(fields, "."))
	}
	child := &unstructured.Unstructured{Object: template}
	child.SetAPIVersion(apiVersion)
	child.SetKind(kind)
	return child, nil
}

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

// loose is an adapter that may describe no roles although its object makes pods.
// Berth then goes by those pods alone.
type loose interface {
	looseRoles(*unstructured.Unstructured) ([]role, error)
}

// Preview returns nil for an object that is no workload. It may need the others
// in the same file.
func (ks Kinds) Preview(object *unstructured.Unstructured, others []*unstructured.Unstructured) (*Preview, error) {
	return slices.Concat(Kinds{sparkSubmitKind}, ks, Kinds{volcanoJobKind}).preview(object, others, nil)
}

// preview takes the object's owners, nearest first.
func (ks Kinds) preview(object *unstructured.Unstructured, others []*unstructured.Unstructured, owners []*Owner) (*Preview, error) {
	name := object.GroupVersionKind().GroupKind()
	if name.Group == "apps" && name.Kind == "Deployment" {
		name = replicaSetKind.GroupKind // which has its fields and its annotations
	}
	kind := ks.Find(name)
	if kind == nil {
		return nil, nil
	}
	o := kind.Read(object)
	o.Kind, o.UID = object.GetKind(), "preview" // An inferred gang goes by its owner's UID.
	if err := checkOwner(o, object); err != nil {
		return nil, err
	}
	owners = append([]*Owner{o}, owners...)
	adapter, ok := kind.adapter.(parent)
	if !ok {
		return previewPods(object, owners)
	}
	child, err := adapter.child(object, others)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.Ref, err)
	}
	child.SetName(object.GetName())
	return builtIn.preview(child, nil, owners)
}

func checkOwner(o *Owner, object *unstructured.Unstructured) error {
	// The API server would refuse these, and Read would take them as absent.
	if _, err := decodeValue[podMetadata](object.Object["metadata"]); err != nil {
		return fmt.Errorf(`%s: its labels and annotations must be strings; write "true" and numbers in quotes`, o.Ref)
	}
	if o.fault != "" {
		return errors.New(o.fault)
	}
	return setting{o.setting, o.String()}.check()
}

func (s setting) check() error {
	if !slices.Contains([]string{"", "true", "false"}, strings.ToLower(s.value)) {
		return errors.New(s.fault())
	}
	return nil
}

// previewPods is for the object that has the pod templates, which is the first of the owners.
func previewPods(object *unstructured.Unstructured, owners []*Owner) (*Preview, error) {
	o := owners[0]
	w, err := o.kind.adapter.describe(object)
	source := podSource{object: object, owner: o, title: owners[len(owners)-1].String(), owners: owners}
	if adapter, ok := o.kind.adapter.(loose); ok && err == nil && len(w.roles) == 0 {
		w.roles, err = adapter.looseRoles(object)
		source.owners = nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source.title, err)
	}
	p := &Preview{
		SplitBy: o.splitBy, MakesPodGroup: o.kind == volcanoJobKind,
		Suspended: slices.ContainsFunc(owners, func(o *Owner) bool { return o.suspended }),
	}
	for _, r := range w.roles {
		previewed, err := source.preview(r)
		if err != nil {
			return nil, err
		}
		p.Roles = append(p.Roles, previewed)
	}
	if slices.ContainsFunc(p.Roles, func(r PreviewRole) bool { return r.Inferred }) {
		p.InOrder = o.inOrder
		for _, s := range o.stages {
			p.Stages = append(p.Stages, PreviewStage{s.whole, s.minimum})
		}
	}
	return p, nil
}
