package e2e

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/test/sandbox"
)

// lingers has a deleted pod run on until the test ends it.
var lingers = allOf(sandbox.StopAfter(time.Hour), gracePeriod(3600))

func terminating(pod *v1.Pod) bool { return pod.DeletionTimestamp != nil }

// replicas starts a ReplicaSet, whose controller must be running, and returns its first pods.
func (c *cluster) replicas(name string, count int32, cpu string, options ...sandbox.PodOption) []*v1.Pod {
	c.t.Helper()
	template := templateOf(sandbox.Pod(name, cpu, restartsAlways, sandbox.Label("app", name), allOf(options...)))
	_, err := c.Client.AppsV1().ReplicaSets(metav1.NamespaceDefault).Create(c.t.Context(), &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.ReplicaSetSpec{Replicas: &count, Selector: metav1.SetAsLabelSelector(template.Labels), Template: template},
	}, metav1.CreateOptions{})
	c.must("creating the ReplicaSet", err)
	c.Eventually(name+" has its pods", func() bool { return len(c.List("app="+name)) == int(count) })
	return c.starts(c.List("app=" + name)...)
}

func TestUrgentGangPreemptsAnotherSchedulersPods(t *testing.T) {
	c := start(t, withNodes(1, "4"))
	high := c.priorityClass("high", 100, v1.PreemptLowerPriority)
	low := c.starts(c.pods("low", 4, "1", scheduledBy("another"), sandbox.OnNode("node-0"))...)
	c.starts(c.gang("urgent", 3, "1", high)...)
	c.survive(1, low...)
}

func TestBerthAndKubeSchedulerNeverBothEvictForOnePod(t *testing.T) {
	c := start(t, withNodes(2, "4"), withGuarantee(4))
	c.StartControllers("replicaset")
	high := c.priorityClass("high", 100, v1.PreemptLowerPriority)
	borrowed := c.replicas("borrowed", 8, "1", borrower, lingers)

	urgent := c.pods("urgent", 4, "1", entitled, high)
	c.Eventually("4 pods are evicted", func() bool { return c.Count(terminating, borrowed...) >= 4 })
	// Berth leaves evicting to kube-scheduler for 10 s in any case.
	c.Consistently(12*time.Second, "no more are", func() bool { return c.Count(undisturbed, borrowed...) == 4 })
	for _, victim := range those(terminating, c.Current(borrowed...)) {
		c.Fail(victim)
		c.WaitGone(victim)
	}
	c.starts(urgent...)
	c.survive(4, borrowed...)
}

func TestGangBeyondItsGuaranteeIsReclaimedWhole(t *testing.T) {
	c := start(t, withNodes(2, "2"), withQueues("name: borrower, resources: {guaranteed: {vcore: 1}}",
		"name: entitled, resources: {guaranteed: {vcore: 3}}, properties: {preemption.delay: 1s}"))
	borrowed := c.starts(c.gang("borrowed", 4, "1", borrower)...)
	c.starts(c.gang("train", 3, "1", entitled)...)
	c.WaitGone(borrowed...)
}

func TestReclaimTakesFromASiblingAndAnOutsiderAtOnce(t *testing.T) {
	c := start(t, withNodes(3, "2"), withQueues("name: borrower", `name: lab, resources: {guaranteed: {vcore: 6}}, properties: {preemption.delay: 1s},
		queues: [{name: vision, resources: {guaranteed: {vcore: 4}}}, {name: speech, resources: {guaranteed: {vcore: 2}}}]`))
	siblings := c.starts(c.pods("sibling", 4, "1", sandbox.Queue("root.lab.speech"))...)
	outsiders := c.starts(c.pods("outsider", 2, "1", borrower)...)
	c.starts(c.gang("train", 4, "1", sandbox.Queue("root.lab.vision"))...)
	c.survive(2, siblings...)
	c.survive(0, outsiders...)
}

func TestFencedPriorityNeitherKeepsNorRetakesAGuarantee(t *testing.T) {
	c := start(t, withNodes(1, "4"), withQueues("name: borrower, properties: {priority.policy: fence}",
		"name: entitled, resources: {guaranteed: {vcore: 2}}, properties: {priority.policy: fence, preemption.delay: 1s}"))
	high := c.priorityClass("high", 100, v1.PreemptLowerPriority)
	borrowed := c.starts(c.pods("borrowed", 4, "1", borrower, high)...)
	owners := c.starts(c.pods("owner", 2, "1", entitled)...)
	c.survive(2, borrowed...)

	again := c.pods("again", 2, "1", borrower, high)
	c.reserves(1) // by when Berth would have evicted too
	c.waits(again...)
	c.keepsRunning(owners...)
}

func TestGangThatKubeSchedulerBreaksGoesWhole(t *testing.T) {
	c := start(t, withNodes(3, "2"))
	high := c.priorityClass("high", 100, v1.PreemptLowerPriority)
	gang := c.starts(c.gang("train", 3, "2")...)
	c.starts(c.pod("urgent", "2", high)...)
	c.WaitGone(gang...)
}

func TestNativePodGroupThatIsDisruptedWholeGoesWhole(t *testing.T) {
	c := startNative(t, withNodes(3, "2"))
	high := c.priorityClass("high", 100, v1.PreemptLowerPriority)
	member := sandbox.Gang("serve", 3)
	if c.served {
		member = c.podGroup(native, "serve", "schedulingPolicy: {gang: {minCount: 1}}, disruptionMode: {all: {}}")
	}
	group := c.starts(c.pods("serve", 3, "2", member)...)
	// With Berth's own preemption as the fallback, kube-scheduler's would go untested.
	c.setQueues("name: default, properties: {preemption.policy: " + map[bool]string{true: "disabled", false: "default"}[c.served] + "}")
	c.starts(c.pod("urgent", "2", high)...)
	c.WaitGone(group...)
}

func TestDaemonPodIsNotEvictedForItsHostPort(t *testing.T) {
	c := start(t, withNodes(1, "2"))
	high := c.priorityClass("high", 100, v1.PreemptLowerPriority)
	port := func(pod *v1.Pod) {
		pod.Spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
	}
	daemon := c.starts(c.daemon("ingress", "node-0", "1", port)...)
	urgent := c.pod("urgent", "1", high, port)
	c.WaitReason(urgent[0], "free ports")
	c.keepsRunning(daemon...)
	c.noneBound(urgent...)
}
