package infer

import (
	"cmp"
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
type Preview struct {
	// Setting is the value of Key on the workload, if it has one.
	Setting string
	Queue   string
	// Stages are its gangs, each with all its pods and with its minimum.
	Stages []PreviewStage
	// SplitBy is a pod label, each value of which is such a gang.
	SplitBy            string
	InOrder, Suspended bool
	// DeclaredByHand means that the pods' own declaration counts instead.
	DeclaredByHand bool
	// MakesPodGroup means that its controller declares the gang.
	MakesPodGroup bool
}

// PreviewStage is one gang of a workload.
type PreviewStage struct{ Whole, Minimum *gang.Declaration }

// Preview returns nil for an object that is no workload. It may need the others
// in the same file.
func (ks Kinds) Preview(object *unstructured.Unstructured, others []*unstructured.Unstructured) (*Preview, error) {
	name := object.GroupVersionKind().GroupKind()
	if name.Group == "apps" && name.Kind == "Deployment" {
		name = replicaSetKind.GroupKind // which has its fields and its annotations
	}
	kind := append(Kinds{sparkSubmitKind}, ks...).Find(name)
	if kind == nil && name.String() == "Job.batch.volcano.sh" {
		return &Preview{MakesPodGroup: true}, nil
	}
	if kind == nil {
		return nil, nil
	}
	o := kind.Read(object)
	// The API server would refuse these, and Read would take them as absent.
	if _, err := decodeValue[podMetadata](object.Object["metadata"]); err != nil {
		return nil, fmt.Errorf(`%s: its labels and annotations must be strings; write "true" and numbers in quotes`, o.Ref)
	}
	if o.fault != "" {
		return nil, errors.New(o.fault)
	}
	if !slices.Contains([]string{"", "true", "false"}, strings.ToLower(o.setting)) {
		return nil, errors.New(setting{o.setting, o.String()}.fault())
	}
	p := &Preview{InOrder: o.inOrder, SplitBy: o.splitBy, DeclaredByHand: o.declared}
	if adapter, ok := kind.adapter.(parent); ok {
		child, err := adapter.child(object, others)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", o.Ref, err)
		}
		child.SetName(object.GetName())
		if p, err = builtIn.Preview(child, nil); err != nil {
			return nil, err
		}
	}
	p.Setting, p.Queue, p.Suspended = cmp.Or(p.Setting, o.setting), cmp.Or(p.Queue, o.queue, o.volcanoQueue), p.Suspended || o.suspended
	for _, s := range o.stages {
		p.Stages = append(p.Stages, PreviewStage{s.whole, s.minimum})
	}
	return p, nil
}
