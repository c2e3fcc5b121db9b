package e2e

import (
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/infer"
	"github.com/berth/berth/test/install"
	"github.com/berth/berth/test/sandbox"
)

// startAudited is startWithoutBerth on a control plane that logs its requests.
// The case fails if RBAC refuses any.
func startAudited(t *testing.T, options ...option) (*cluster, *install.AuditLog) {
	t.Helper()
	log := install.NewAuditLog(t)
	c := startWithoutBerth(t, append(options, withControlPlane(log.Options()))...)
	t.Cleanup(func() {
		if refusals := log.Forbidden(); len(refusals) > 0 {
			t.Errorf("RBAC refused %q", sets.List(sets.New(refusals...)))
		}
	})
	return c, log
}

// Every effect must work with the shipped rights, and every shipped right must
// serve an effect.
func TestShippedRightsAreExactlyThoseUsed(t *testing.T) {
	c, log := startAudited(t, withNodes(2, "4"))
	c.installCRD(coscheduling)
	c.installCRD(volcano)
	installation := install.StaticPod(t, c.Cluster, "--set=markReservedNodes=true")
	c.Kubectl("delete", "configmap", "berth-state", "--namespace", berthNamespace)
	replica := installation.StartReplica("", "--mark-reserved-nodes", "--placeholder-pods-after=0", "--scheduler-name=default-scheduler,volcano")
	c.statusURL = replica.StatusURL
	useEveryWorkload(c)
	causeEveryEffect(c)

	unused := sets.New(installation.Rights()...)
	for _, request := range log.Of(replica) {
		unused.Delete(request.Right())
	}
	unused.Delete(
		"watch podgroups.scheduling.k8s.io", // not served by default
		"patch events",                      // only for an event that repeats
	)
	if unused.Len() > 0 {
		t.Errorf("Berth never used %q", sets.List(unused))
	}
}

func TestShippedChartCarriesOutEveryEffect(t *testing.T) {
	c, _ := startAudited(t, withNodes(2, "4"), withSchedulerNames("berth"))
	replica := install.Chart(t, c.Cluster, "--set=markReservedNodes=true,extraArgs={--placeholder-pods-after=0}").StartReplica("")
	c.statusURL = replica.StatusURL
	causeEveryEffect(c)
}

func TestShippedChartServesEachOfItsNames(t *testing.T) {
	c, _ := startAudited(t, withNodes(1, "4"), withSchedulerNames("volcano"))
	c.statusURL = install.Chart(t, c.Cluster, "--set=schedulerNames={volcano,yunikorn}").StartReplica("").StatusURL
	others := c.pod("others", "1")
	first := c.starts(c.gang("first", 2, "1", scheduledBy("volcano"))...)
	second := c.gang("second", 3, "1", scheduledBy("yunikorn"))
	c.waits(second...)
	c.Finish(first...)
	c.starts(second...)
	c.noneBound(others...)
}

func TestShippedWebhookSkipsSystemNamespacesAndFailsOpen(t *testing.T) {
	c, _ := startAudited(t, withSchedulerNames("berth"))
	installation := install.Chart(t, c.Cluster, "--set=webhook.enabled=true")
	c.Kubectl("label", "namespace", "default", "kube-system", berthNamespace, "berth.dev/schedule=true")
	replica := installation.StartReplica("")
	c.statusURL = replica.StatusURL
	installation.ConnectWebhook(replica)
	schedulerIn := func(namespace string) string {
		return c.pod(c.uniqueName("pod"), "1", sandbox.InNamespace(namespace))[0].Spec.SchedulerName
	}
	c.Eventually("the webhook names Berth's scheduler", func() bool { return schedulerIn("default") == "berth" })
	for _, namespace := range []string{"kube-system", berthNamespace} {
		if got := schedulerIn(namespace); got != v1.DefaultSchedulerName {
			t.Errorf("a pod of %s was sent to %s", namespace, got)
		}
	}
	replica.Berth.Kill()
	if got := schedulerIn("default"); got != v1.DefaultSchedulerName {
		t.Errorf("with Berth down, a pod was sent to %s", got)
	}
	replica.Berth.Start()
}

// causeEveryEffect needs two empty nodes of 4 CPUs, node marks, and placeholder pods at once.
func causeEveryEffect(c *cluster) {
	c.t.Helper()
	ours := scheduledBy(c.schedulerName)
	c.setQueues("name: default", "name: owed, resources: {guaranteed: {cpu: 4}}, properties: {preemption.delay: 1s}")

	app := c.spark("spark", 1, "4", ours)
	c.placeholderPods(1, sandbox.Bound)
	executors := c.starts(app.createExecutors(1)...)
	c.noPlaceholderPods()
	c.Finish(append(executors, app.driver)...)

	gate := func(pod *v1.Pod) { pod.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "berth.dev/turn"}} }
	gated := c.starts(c.pods("gated", 2, "4", ours, gate)...)

	late := c.spark("late", 1, "4", ours)
	c.placeholderPods(1, turnedDown)
	c.Eventually("a node is marked as reserved", func() bool { return len(c.markedNodes("berth.dev/reserved")) > 0 })
	c.Delete(late.driver)

	doomed := c.gang("doomed", 2, "4", ours, timesOut(time.Second, "fail"))
	c.WaitFor("failed", sandbox.Ended, doomed...)

	c.starts(c.gang("owed", 1, "4", ours, sandbox.Queue("root.owed"))...)
	if !slices.ContainsFunc(gated, func(pod *v1.Pod) bool { return c.Count(undisturbed, pod) == 0 }) {
		c.t.Error("no pod was evicted")
	}
}

// useEveryWorkload has a pod name each kind of owner, and runs a group of Volcano's.
// Berth must serve the scheduler name volcano, for whose pods it reads ReplicaSets.
func useEveryWorkload(c *cluster) {
	c.t.Helper()
	var pods []*v1.Pod
	for _, kind := range (infer.Kinds{}).WithBuiltIn() {
		if kind.Resource.Empty() {
			continue
		}
		owner := sandbox.Owner(kind.Resource.GroupVersion().String(), kind.Kind, "gone")
		pods = append(pods, c.pod(c.uniqueName("orphan"), "0", owner, scheduledBy("volcano"))...)
	}
	members := c.starts(c.pods("group", 2, "0", c.podGroup(volcano, "group", "minMember: 2"))...)
	c.Eventually("the group is Running", func() bool {
		return c.Kubectl("get", "podgroups."+volcano.group, "group", "--output=jsonpath={.status.phase}") == "Running"
	})
	c.Delete(append(pods, members...)...)
}
