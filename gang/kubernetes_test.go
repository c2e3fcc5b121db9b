package gang

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestDisruptionModeInEverySpelling(t *testing.T) {
	for mode, want := range map[string]bool{"{all: {}}": true, "PodGroup": true, "{single: {}}": false, "Pod": false, "null": false} {
		var object unstructured.Unstructured
		if err := yaml.Unmarshal([]byte("spec: {schedulingPolicy: {basic: {}}, disruptionMode: "+mode+"}"), &object.Object); err != nil {
			t.Fatal(err)
		}
		if got := PodGroupAPIs()[0].Read(&object); got.Fault != nil || got.DisruptAll != want {
			t.Errorf("disruptionMode %s gives %+v", mode, got)
		}
	}
}
