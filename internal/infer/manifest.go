package infer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Manifest is a workload that has not been applied. It is followed by the
// objects that it would make, down to the one that has the pod templates.
type Manifest []*unstructured.Unstructured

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

// loose is an adapter that may describe no roles although its object makes pods.
// Berth then goes by those pods alone.
type loose interface {
	looseRoles(*unstructured.Unstructured) ([]role, error)
}

// kindOf returns nil for an object that is no workload.
func (ks Kinds) kindOf(object *unstructured.Unstructured) *Kind {
	name := object.GroupVersionKind().GroupKind()
	if name.Group == "apps" && name.Kind == "Deployment" {
		name = replicaSetKind.GroupKind // which has its fields and its annotations
	}
	return slices.Concat(Kinds{sparkSubmitKind}, ks, Kinds{volcanoJobKind}).Find(name)
}

// Manifest returns nil for an object that is no workload. It may need the others
// in the same file.
func (ks Kinds) Manifest(object *unstructured.Unstructured, others []*unstructured.Unstructured) (Manifest, error) {
	kind := ks.kindOf(object)
	if kind == nil {
		return nil, nil
	}
	adapter, ok := kind.adapter.(parent)
	if !ok {
		return Manifest{object}, nil
	}
	child, err := adapter.child(object, others)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
	}
	child.SetName(object.GetName())
	return Manifest{object, child}, nil
}

// podSource is an object that has pod templates.
type podSource struct {
	object *unstructured.Unstructured
	owner  *Owner
	roles  []role
	// title names the object in the file, which may be further out.
	title string
	// owners begin with owner, and end with the object in the file.
	owners []*Owner
	// isLoose means that the owners' keys do not reach the pods.
	isLoose bool
}

// read has check look at each object, and at what Berth makes of it.
func (ks Kinds) read(manifest Manifest, check func(*Owner, *unstructured.Unstructured) error) (s podSource, err error) {
	for _, object := range manifest {
		kind := ks.kindOf(object)
		if kind == nil {
			return s, fmt.Errorf("%s is a kind that Berth does not know", object.GroupVersionKind().GroupKind())
		}
		s.object, s.owner = object, kind.Read(object)
		s.owner.Kind, s.owner.UID = object.GetKind(), "preview" // An inferred gang goes by its owner's UID.
		if err := check(s.owner, object); err != nil {
			return s, err
		}
		s.owners = slices.Insert(s.owners, 0, s.owner)
	}
	s.title = s.owners[len(s.owners)-1].String()
	w, err := s.owner.kind.adapter.describe(s.object)
	if adapter, ok := s.owner.kind.adapter.(loose); ok && err == nil && len(w.roles) == 0 {
		w.roles, err = adapter.looseRoles(s.object)
		s.isLoose = true
	}
	if err != nil {
		return s, fmt.Errorf("%s: %w", s.title, err)
	}
	s.roles = w.roles
	return s, nil
}

// checkMetadata finds what the API server would refuse, and Read would take as absent.
func checkMetadata(o *Owner, object *unstructured.Unstructured) error {
	if _, err := decodeValue[podMetadata](object.Object["metadata"]); err != nil {
		return fmt.Errorf(`%s: its labels and annotations must be strings; write "true" and numbers in quotes`, o.Ref)
	}
	return nil
}

// checkOwner also finds what would keep its pods waiting if inference were on.
func checkOwner(o *Owner, object *unstructured.Unstructured) error {
	if err := checkMetadata(o, object); err != nil {
		return err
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

// jobObject returns a Job between some pods and their workload.
func jobObject(name string, metadata podMetadata) *unstructured.Unstructured {
	job := &unstructured.Unstructured{}
	job.SetName(name)
	job.SetLabels(metadata.Labels)
	job.SetAnnotations(metadata.Annotations)
	return job
}

// labelsOf returns the labels of one of a role's pods, with those that its controller adds.
func (s podSource) labelsOf(r role, ordinal int) map[string]string {
	return merged(s.owner.kind.adapter.labelsOf(s.owner.Name, r, ordinal), r.template.Metadata.Labels)
}
