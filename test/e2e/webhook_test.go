package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/test/sandbox"
)

const (
	turnGate  = "berth.dev/turn"
	otherGate = "example.com/other"
)

// optedIn puts a pod in a namespace whose pods the webhook sends to Berth.
var optedIn = sandbox.InNamespace("opted")

// startWithWebhook starts a second scheduler named berth, with its webhook in force.
func startWithWebhook(t *testing.T, options ...option) *cluster {
	t.Helper()
	c := startWithoutBerth(t, options...)
	c.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: opted, labels: {berth.dev/schedule: "true"}}}`)
	c.startBerth(withSchedulerNames("berth"), withFlags(c.RegisterWebhook(admissionv1.Ignore)...))
	c.Eventually("the API server calls the webhook", func() bool {
		pod, err := c.Client.CoreV1().Pods("opted").Create(t.Context(), sandbox.Pod("trial", "0", optedIn), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil && pod.Spec.SchedulerName == "berth"
	})
	return c
}

func gatedBy(gates ...string) sandbox.PodOption {
	return func(pod *v1.Pod) {
		for _, gate := range gates {
			pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, v1.PodSchedulingGate{Name: gate})
		}
	}
}

func parked(pod *v1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, v1.PodSchedulingGate{Name: turnGate})
}

func TestWebhookParksOnlyABacklogAndLiftsItInTurn(t *testing.T) {
	c := startWithWebhook(t, withNodes(1, "8"), withQueues("name: full, resources: {max: {vcore: 1}}", "name: open"))
	full := allOf(optedIn, sandbox.Queue("root.full"))
	running := c.starts(c.pod("running", "1", full)...)
	line := c.parkedBacklog(full)

	if other := c.pods("other", 3, "1", optedIn, sandbox.Queue("root.open")); slices.ContainsFunc(other, parked) {
		t.Error("a pod of a queue with room was parked")
	} else {
		c.starts(other...)
	}
	c.waitsBecause("root.full", line...)

	for len(line) > 0 {
		c.Finish(running...)
		running, line = c.starts(line[0]), line[1:]
		c.noneBound(line...)
	}
}

// parkedBacklog adds pods to a full queue until three are parked, and returns all of them.
func (c *cluster) parkedBacklog(inQueue sandbox.PodOption) (line []*v1.Pod) {
	c.t.Helper()
	c.Eventually("three pods are parked", func() bool {
		line = append(line, c.pod(fmt.Sprintf("waiting-%03d", len(line)), "1", inQueue)...)
		return len(those(parked, line)) == 3
	})
	return line
}

func TestWebhookLeavesOtherPodsAlone(t *testing.T) {
	c := startWithWebhook(t)
	c.Kubectl("label", "namespace", metav1.NamespaceSystem, "berth.dev/schedule=true")
	for want, pods := range map[string][]*v1.Pod{
		v1.DefaultSchedulerName: c.Create(sandbox.Pod("not-opted", "1"), sandbox.Pod("system", "1", sandbox.InNamespace(metav1.NamespaceSystem))),
		"chosen":                c.pod("chose", "1", optedIn, scheduledBy("chosen")),
	} {
		for _, pod := range pods {
			if pod.Spec.SchedulerName != want || parked(pod) {
				t.Errorf("pod %s has scheduler %s and gates %v", pod.Name, pod.Spec.SchedulerName, pod.Spec.SchedulingGates)
			}
		}
	}
}

func TestWebhookFailsOpenAndQuotaStillHolds(t *testing.T) {
	c := startWithWebhook(t, withNodes(1, "8"), withQueues("name: full, resources: {max: {vcore: 1}}"))
	full := allOf(optedIn, sandbox.Queue("root.full"), scheduledBy("berth"))
	running := c.starts(c.pod("running", "1", full)...)
	line := c.parkedBacklog(full)

	c.Berth.Kill()
	unparked := c.pod("while-down", "1", full)
	if parked(unparked[0]) {
		t.Error("a pod was parked while Berth was down")
	}
	c.Berth.Start()
	c.waitsBecause("root.full", unparked...)

	c.Delete(those(func(pod *v1.Pod) bool { return !parked(pod) }, line)...)
	c.Finish(running...)
	c.starts(those(parked, line)[0])
}

func TestHandWrittenGateIsLiftedWhenTheGangHasQuota(t *testing.T) {
	c := start(t, withNodes(2, "4"), withQueues("name: team, resources: {max: {vcore: 6}}"))
	ahead := c.starts(c.pod("ahead", "1", sandbox.Queue("root.team"))...)
	gang := c.gang("train", 2, "3", sandbox.Queue("root.team"), gatedBy(turnGate))
	c.waits(gang...)
	if got := c.Count(parked, gang...); got != 2 {
		t.Errorf("%d members of a gang that is over quota are still gated, want 2", got)
	}
	c.Finish(ahead...)
	c.starts(gang...)
}

func TestUngateLiftsOnlyBerthsGates(t *testing.T) {
	c := start(t)
	c.Berth.Stop()
	pods := c.Create(
		sandbox.Pod("ours", "1", gatedBy(turnGate)),
		sandbox.Pod("both", "1", gatedBy(turnGate, otherGate), sandbox.InNamespace("elsewhere")),
		sandbox.Pod("theirs", "1", gatedBy(otherGate)),
	)
	output, err := exec.CommandContext(t.Context(), c.Berth.Path, "ungate", "--kubeconfig="+c.Kubeconfig).CombinedOutput()
	if err != nil || string(output) != "gates lifted: 2\n" {
		t.Errorf("ungate ended with %v: %s", err, output)
	}
	got := map[string][]v1.PodSchedulingGate{}
	for _, pod := range c.Current(pods...) {
		got[pod.Name] = pod.Spec.SchedulingGates
	}
	want := map[string][]v1.PodSchedulingGate{"ours": nil, "both": {{Name: otherGate}}, "theirs": {{Name: otherGate}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("gates (-want +got):\n%s", diff)
	}
	c.Berth.Start()
}
