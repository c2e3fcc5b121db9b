package queues

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/resources"
)

func parseWithModels(models, queues string) (*Config, error) {
	return Parse([]byte(`partitions: [{models: {` + models + `}, queues: [{name: root, submitacl: "*", queues: [` + queues + `]}]}]`))
}

func TestModelsAreCountedWhereverABoundNamesOne(t *testing.T) {
	for queue, want := range map[string][]resources.Name{
		`{name: a, resources: {max: {nvidia.com/gpu: 1}}}`:                                   nil,
		`{name: a, resources: {max: {nvidia.com/gpu@H100: 1, nvidia.com/gpu@A100: 1}}}`:      {"nvidia.com/gpu"},
		`{name: a, resources: {guaranteed: {vcore@H100: 500m}}}`:                             {"cpu"},
		`{name: a, limits: [{users: [amy], maxresources: {amd.com/gpu@MI300: 1}}]}`:          {"amd.com/gpu"},
		`{name: a, parent: true, childtemplate: {resources: {max: {nvidia.com/gpu@T4: 1}}}}`: {"nvidia.com/gpu"},
	} {
		config, err := parseWithModels("", queue)
		if err != nil {
			t.Fatal(err)
		}
		if got := NewTree(config).Models(); (got == nil) != (want == nil) || got != nil && !slices.Equal(got.Resources, want) {
			t.Errorf("%s counts %+v by model, want %v", queue, got, want)
		}
	}
	tree := NewTree(Default())
	if tree.SetNamespace("ml", map[string]string{quotaAnnotation: `{"nvidia.com/gpu@H100": "2"}`}); tree.Models() == nil {
		t.Error("a namespace's quota names a model, and none is counted")
	}
	if tree.SetNamespace("ml", nil); tree.Models() != nil {
		t.Error("models are counted after the namespace has gone")
	}
}

func TestModelOfANode(t *testing.T) {
	labels := map[string]string{"nvidia.com/gpu.product": "NVIDIA-H100-PCIe", "cloud.google.com/gke-accelerator": "nvidia-h100-80gb", "pool": "fast"}
	for models, want := range map[string]string{
		``:                                 "NVIDIA-H100-PCIe",
		`label: pool`:                      "fast",
		`label: absent`:                    "",
		`label: pool, names: {H100: fast}`: "H100",
		`names: {H100: [NVIDIA-H100-80GB-HBM3, NVIDIA-H100-PCIe]}`: "H100",
	} {
		config, err := parseWithModels(models, `{name: a, resources: {max: {nvidia.com/gpu@H100: 1}}}`)
		if err != nil {
			t.Fatal(err)
		}
		if got := NewTree(config).Models().Of(labels); got != want {
			t.Errorf("with {%s} the model is %q, want %q", models, got, want)
		}
	}
}

func TestFaultsInModels(t *testing.T) {
	for _, test := range []struct{ models, resources, want string }{
		{`label: "not a key"`, ``, "is not the key of a node label"},
		{`names: {A: x, B: x}`, ``, `"x" already has the name A`},
		{`names: {A: }`, ``, "is not valid"},
		{`names: {H100: long}`, `max: {a.com/gpu@long: 1}`, "write a.com/gpu@H100"},
		{``, `max: {a.com/gpu@: 1}`, "does not name a model"},
		{``, `max: {a.com/gpu@A@B: 1}`, "does not name a model"},
		{``, `max: {a.com/gpu@A: 1}, guaranteed: {a.com/gpu@A: 2}`, "is more than the max of 1"},
		{``, `max: {a.com/gpu: 3}, guaranteed: {a.com/gpu@A: 2, a.com/gpu@B: 2}`, "less than the 4 guaranteed of its models together"},
	} {
		if _, err := parseWithModels(test.models, `{name: a, resources: {`+test.resources+`}}`); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestModelsThatDifferOnlyInCaseAreWarnedOf(t *testing.T) {
	for _, test := range []struct{ models, max, want string }{
		{`names: {H100: long}`, `a.com/gpu@h100: 1`, "did you mean a.com/gpu@H100?"},
		{`names: {H100: long}`, `a.com/gpu@LONG: 1`, "did you mean a.com/gpu@H100?"},
		{``, `a.com/gpu@T4: 1, a.com/gpu@t4: 1`, "did you mean a.com/gpu@T4?"},
		{`names: {H100: h100}`, `a.com/gpu@H100: 1, a.com/gpu@T4: 1`, ""},
		{`names: {A: x, a: z}`, `a.com/gpu@A: 1, a.com/gpu@a: 1`, ""},
	} {
		config, err := parseWithModels(test.models, `{name: a, resources: {max: {`+test.max+`}}}`)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(config.Warnings()); !strings.Contains(got, test.want) || test.want == "" && got != "[]" {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}
