package infer

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/resources"
)

// object reads YAML in which TEMPLATE is a pod that asks for one CPU. An object
// is named w unless it has a name, and its UID is made of its kind and name.
func object(t testing.TB, text string) *unstructured.Unstructured {
	t.Helper()
	text = strings.ReplaceAll(text, "TEMPLATE", "{spec: {containers: [{resources: {requests: {cpu: 1}}}]}}")
	asJSON, err := yaml.YAMLToJSON([]byte(text))
	o := &unstructured.Unstructured{}
	if err == nil {
		err = o.UnmarshalJSON(asJSON)
	}
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	if o.GetName() == "" {
		o.SetName("w")
	}
	if o.GetUID() == "" {
		o.SetUID(types.UID(o.GetKind() + "-" + o.GetName()))
	}
	o.SetNamespace("ns")
	return o
}

func read(t testing.TB, text string) *Owner {
	t.Helper()
	o := object(t, text)
	return builtIn.Find(o.GroupVersionKind().GroupKind()).Read(o)
}

// groupsOf shows a gang as "head=1 worker=2", with the shapes that it declares.
func groupsOf(d *gang.Declaration) string {
	if d == nil {
		return ""
	}
	var parts []string
	for _, g := range d.Groups {
		part := fmt.Sprintf("%s=%d", g.Name, g.Min)
		if g.Shape != nil {
			part += "(" + g.Shape.Request.Sub(resources.Slot()).String() + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

func describe(o *Owner) string {
	if o.fault != "" {
		return o.fault
	}
	var parts []string
	for _, s := range o.stages {
		parts = append(parts, groupsOf(s.minimum))
	}
	if o.suspended {
		parts = append(parts, "suspended")
	}
	if !o.endsAt.IsZero() {
		parts = append(parts, "ends "+o.endsAt.UTC().Format("15:04"))
	}
	return strings.Join(parts, "; ")
}
