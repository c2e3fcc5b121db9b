package e2e

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/test/sandbox"
)

const productLabel = "nvidia.com/gpu.product"

var oneGPU = sandbox.Request("nvidia.com/gpu", "1")

// withModel adds nodes of 8 GPUs whose names start with the model's in lower case.
func withModel(model string, nodes int) option {
	return withNamedNodes(strings.ToLower(model), nodes, "64", sandbox.NodeLabel(productLabel, "NVIDIA-"+model), sandbox.Allocatable("nvidia.com/gpu", "8"))
}

// withModelQueues calls the models H100 and A100.
func withModelQueues(queues string) option {
	return withQueueFile(`partitions: [{models: {names: {H100: NVIDIA-H100, A100: NVIDIA-A100}}, queues: [{name: root, submitacl: "*", queues: [` + queues + `]}]}]`)
}

func preferring(model string) sandbox.PodOption {
	term := v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: productLabel, Operator: v1.NodeSelectorOpIn, Values: []string{"NVIDIA-" + model}}}}
	return func(pod *v1.Pod) {
		pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []v1.PreferredSchedulingTerm{{Weight: 1, Preference: term}},
		}}
	}
}

func onNodes(prefix string) func(*v1.Pod) bool {
	return func(pod *v1.Pod) bool { return strings.HasPrefix(pod.Spec.NodeName, prefix) }
}

func TestEachModelHasItsOwnMaximum(t *testing.T) {
	c := start(t, withModel("H100", 5), withModel("A100", 5),
		withModelQueues(`{name: team, resources: {max: {nvidia.com/gpu@H100: 8, nvidia.com/gpu@A100: 16}}}`))
	pods := c.pods("either", 32, "1", sandbox.Queue("root.team"), oneGPU)
	running, waiting := c.startsOnly(24, pods...)
	if h100, a100 := c.Count(onNodes("h100"), pods...), c.Count(onNodes("a100"), pods...); h100 != 8 || a100 != 16 {
		t.Fatalf("%d pods run on H100 and %d on A100, want 8 and 16", h100, a100)
	}
	c.waitsBecause("nvidia.com/gpu@H100", waiting...)
	c.waitsBecause("nvidia.com/gpu@A100", waiting...)

	c.Berth.Restart()
	c.booksShow("use by model", func(b books) bool {
		used := b.queue("root.team").Used
		return used["nvidia.com/gpu"] == 24 && used["nvidia.com/gpu@H100"] == 8 && used["nvidia.com/gpu@A100"] == 16
	})
	c.Finish(find(c.WaitRunning(running...), onNodes("h100")))
	next, _ := c.startsOnly(1, waiting...)
	c.startsIn("h100", next...)
}

func TestReclaimEvictsOnlyTheGuaranteedModel(t *testing.T) {
	c := start(t, withModel("H100", 1), withModel("A100", 1),
		withModelQueues(`{name: borrower}, {name: entitled, resources: {guaranteed: {nvidia.com/gpu@H100: 4}}, properties: {preemption.delay: 1s}}`))
	onH100 := c.starts(c.pods("h100", 8, "1", borrower, oneGPU, selecting(productLabel, "NVIDIA-H100"))...)
	onA100 := c.starts(c.pods("a100", 8, "1", borrower, oneGPU)...)

	c.startsIn("h100", c.gang("train", 4, "1", entitled, oneGPU, preferring("A100"))...)
	c.survive(4, onH100...)
	c.keepsRunning(onA100...)
}

func TestGangKeepsToOneModelUnlessItMixes(t *testing.T) {
	c := start(t, withModel("H100", 1), withModel("A100", 1), withModelQueues(`{name: default, resources: {max: {nvidia.com/gpu@H100: 4}}}`))
	whole := c.gang("whole", 6, "1", oneGPU, preferring("H100"))
	c.startsIn("a100", whole...)
	c.waitsBecause("with model A100", c.gang("waits", 9, "1", oneGPU)...)
	c.starts(c.gang("mixed", 6, "1", oneGPU, sandbox.Annotation("berth.dev/mix-models", "true"))...)
}
