package operators

import (
	"os/exec"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/berth/berth/internal/infer"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/test/sandbox"
)

// isTold waits until `berth why -f` gives this answer for the example.
func (j job) isTold(answer string) {
	j.t.Helper()
	if j.makesPodGroup {
		return
	}
	file, last := j.WriteFile("whole-"+j.example, []byte(j.manifest())), ""
	j.Eventually("why -f says that "+answer, func() bool {
		why := exec.CommandContext(j.t.Context(), sandbox.Binary(j.t, "berth"),
			"why", "--filename", file, "--namespace", j.namespace, "--kubeconfig", j.Kubeconfig, "--status-url", j.statusURL)
		output, _ := why.CombinedOutput()
		if string(output) != last {
			last = string(output)
			j.t.Log(last)
		}
		return strings.Contains(last, answer)
	})
}

// checkDraft compares the pods that `berth why -f` imagines with those that the controller has made.
func (j job) checkDraft() {
	j.t.Helper()
	if j.makesPodGroup {
		return
	}
	actual := j.live()
	for _, drafted := range j.draftedPods() {
		if j.scheduled { // A CronJob names its Jobs by the time.
			delete(drafted.Labels, "job-name")
			delete(drafted.Labels, "batch.kubernetes.io/job-name")
		}
		i := slices.IndexFunc(actual, func(p *v1.Pod) bool {
			return labels.SelectorFromValidatedSet(drafted.Labels).Matches(labels.Set(p.Labels)) && resources.OfPod(p).Equal(resources.OfPod(drafted))
		})
		if i < 0 {
			for _, p := range actual {
				j.t.Logf("%s has %v and %v", p.Name, resources.OfPod(p), p.Labels)
			}
			j.t.Fatalf("no pod has %v and %v", resources.OfPod(drafted), drafted.Labels)
		}
		actual = slices.Delete(actual, i, i+1)
	}
}

// draftedPods takes the workload to be the last object in its file.
func (j job) draftedPods() []*v1.Pod {
	var objects []*unstructured.Unstructured
	for _, document := range documentBreak.Split(j.manifest(), -1) {
		object := &unstructured.Unstructured{}
		sandbox.Must(j.t, "decoding the example", yaml.Unmarshal([]byte(document), &object.Object))
		objects = append(objects, object)
	}
	kinds := infer.Kinds{}.WithBuiltIn()
	manifest, err := kinds.Manifest(objects[len(objects)-1], objects)
	sandbox.Must(j.t, "reading the workload", err)
	draft, err := kinds.Draft(manifest, j.namespace)
	sandbox.Must(j.t, "drafting", err)
	roles, err := draft.Pods(draft.Templates)
	sandbox.Must(j.t, "drafting the pods", err)
	return slices.Concat(roles...)
}
