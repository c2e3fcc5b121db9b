package infer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

// configured is a kind that the operator of the cluster has described.
type configured struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Resource   string `json:"resource"`
	// RoleLabel is the pod label that has a role's name.
	RoleLabel string `json:"roleLabel"`
	// InOrder says that some pods are created only after others are bound.
	InOrder bool             `json:"inOrder"`
	Suspend path             `json:"suspend"`
	Roles   []configuredRole `json:"roles"`
}

// configuredRole is one role, or with Each one for every entry of a list. The
// other paths then start at the entry, and Name is a path too.
type configuredRole struct {
	Each     path   `json:"each"`
	Name     string `json:"name"`
	Count    path   `json:"count"`
	Template path   `json:"template"`
}

// path is field names joined by dots.
type path string

func (p path) in(value any) any {
	return at(value, strings.Split(strings.TrimPrefix(string(p), "."), ".")...)
}

// at returns a nested field of a JSON value, or nil.
func at(value any, fields ...string) any {
	object, _ := value.(map[string]any)
	found, _, _ := unstructured.NestedFieldNoCopy(object, fields...)
	return found
}

// ParseKind reads the description of a kind, in YAML or JSON.
func ParseKind(text string) (*Kind, error) {
	var c configured
	if err := yaml.UnmarshalStrict([]byte(text), &c); err != nil {
		return nil, err
	}
	version, err := schema.ParseGroupVersion(c.APIVersion)
	switch {
	case err != nil || version.Group == "" || version.Version == "":
		return nil, fmt.Errorf("apiVersion %q is not of the form example.com/v1", c.APIVersion)
	case c.Kind == "" || c.Resource == "":
		return nil, errors.New("it needs a kind, such as Simulation, and a resource, such as simulations")
	case len(c.Roles) == 0:
		return nil, errors.New("it has no roles")
	case slices.ContainsFunc(c.Roles, func(r configuredRole) bool { return r.Template == "" }):
		return nil, errors.New("each role needs the path of its template")
	case c.hasSeveralRoles() && (c.RoleLabel == "" || slices.ContainsFunc(c.Roles, func(r configuredRole) bool { return r.Name == "" })):
		return nil, errors.New("several roles need a name each, and a roleLabel that has it on their pods")
	}
	return newKind(version.Group, version.Version, c.Kind, c.Resource, c), nil
}

func (c configured) hasSeveralRoles() bool { return len(c.Roles) > 1 || c.Roles[0].Each != "" }

func (c configured) describe(object *unstructured.Unstructured) (workload, error) {
	w := workload{inOrder: c.InOrder, suspended: c.Suspend.in(object.Object) == true}
	for _, r := range c.Roles {
		entries := []any{object.Object}
		if r.Each != "" {
			entries, _ = r.Each.in(object.Object).([]any)
		}
		for _, entry := range entries {
			found, err := r.read(entry)
			if err != nil {
				return workload{}, err
			}
			w.roles = append(w.roles, found)
		}
	}
	return w, nil
}

func (r configuredRole) read(entry any) (role, error) {
	found := role{name: r.Name}
	if r.Each != "" {
		found.name, _ = path(r.Name).in(entry).(string)
	}
	count, err := decodeValue[*int32](r.Count.in(entry))
	if err != nil {
		return role{}, fmt.Errorf("%s is not a whole number", r.Count)
	}
	written := r.Template.in(entry)
	if written == nil {
		return role{}, fmt.Errorf("%s is missing", r.Template)
	}
	if found.template, err = decodeValue[template](written); err != nil {
		return role{}, fmt.Errorf("%s: %w", r.Template, err)
	}
	found.count = countOf(count)
	return found, nil
}

func (c configured) roleOf(pod labels.Labels) string {
	if !c.hasSeveralRoles() {
		return c.Roles[0].Name
	}
	return pod.Get(c.RoleLabel)
}

// labelsOf takes it that the controller numbers its pods.
func (c configured) labelsOf(name string, r role, ordinal int) map[string]string {
	added := oneRole{}.labelsOf(name, r, ordinal)
	if c.RoleLabel != "" {
		added[c.RoleLabel] = r.name
	}
	return added
}
