package kube

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth/berth/internal/engine"
)

func TestReadJob(t *testing.T) {
	const job = `"apiVersion": "batch/v1", "kind": "Job", "metadata": {"uid": "u"}, `
	for text, want := range map[string]*engine.Job{
		job + `"spec": {"backoffLimit": 1, "template": {}}`:          {UID: "u", SurvivesEviction: true},
		job + `"spec": {"backoffLimit": 1}, "status": {"failed": 1}`: {UID: "u"},
		job + `"spec": {"backoffLimit": "many"}`:                     {UID: "u"},
		`"apiVersion": "example.com/v1", "kind": "Job", "spec": {}`:  nil,
	} {
		var object unstructured.Unstructured
		if err := object.UnmarshalJSON([]byte("{" + text + "}")); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, readJob(&object)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}
