package e2e

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth/berth/test/sandbox"
)

// limitContainers puts a LimitRange in Berth's namespace, and waits until it is in force.
func (c *cluster) limitContainers(limits string) {
	c.t.Helper()
	c.Apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: house-rules, namespace: berth-system}, spec: {limits: [{type: Container, ` + limits + `}]}}`)
	c.Eventually("the LimitRange is in force", func() bool {
		return c.dryRun(sandbox.Pod("trial", "100", sandbox.InNamespace(berthNamespace))) != nil
	})
}

// doctor returns the command line that checks this cluster.
func (c *cluster) doctor() string {
	return "doctor --status-url " + c.statusURL + " --scheduler-config " + c.WriteFile("doctor.yaml", []byte(c.Berth.SchedulerConfig()))
}

func TestPlaceholderPodsAreMadeUnderALimitRange(t *testing.T) {
	c := start(t, withNodes(1, "6"), withPlaceholderPods)
	c.limitContainers("default: {cpu: 500m, memory: 512Mi, ephemeral-storage: 1Gi}, max: {cpu: 2}")
	app, placeholders := c.holdRoom(2, "2")
	for _, pod := range placeholders {
		got := pod.Spec.Containers[0].Resources.Requests
		if !got.Cpu().Equal(resource.MustParse("2")) || !got.Memory().IsZero() || !got.StorageEphemeral().IsZero() {
			t.Errorf("%s requests %v, want only its member's 2 cpu", pod.Name, got)
		}
	}
	c.starts(app.createExecutors(2)...)
	c.noPlaceholderPods()
}

func TestPodsAndDoctorSayWhyThereAreNoPlaceholderPods(t *testing.T) {
	c := start(t, withNodes(1, "6"), withPlaceholderPods)
	c.limitContainers("max: {cpu: 1}")
	c.commandPrints(c.doctor(), "warning placeholder pods LimitRange house-rules", "cpu")

	app := c.spark("etl", 2, "2")
	c.starts(app.driver)
	const cause = "maximum cpu usage per Container is 1"
	c.describes(app.driver, "placeholder pod in namespace berth-system", cause)
	c.commandPrints(c.doctor(), "warning writes", "create a placeholder pod", cause)
	c.starts(app.createExecutors(2)...)
}

func TestForbiddenPatchIsGivenUpCountedAndShown(t *testing.T) {
	metrics := sandbox.FreeAddress(t)
	c, p := startWithAPIProxy(t, withNodes(1, "4"), withQueues("name: default, resources: {max: {vcore: 1}}"), withFlags("--metrics-listen="+metrics))
	holder := c.starts(c.pod("holder", "1")...)
	next := c.pod("next", "1")
	c.waits(next...)

	isWake := func(r *http.Request) bool {
		return r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/pods/next")
	}
	p.inject(on(isWake, refuse(apierrors.NewForbidden(v1.Resource("pods"), "next", errors.New("pods are frozen")))))
	c.Scheduler.Kill() // or the holder's end alone would make it try the pod again
	c.Finish(holder...)
	c.describes(next[0], "cannot patch a pod", "pods are frozen")
	c.commandPrints(c.doctor(), "warning writes", "patch a pod", "pods are frozen")
	scraped, err := c.Fetch("http://" + metrics + "/metrics")
	c.must("reading the metrics", err)
	if !strings.Contains(string(scraped), `berth_refused_writes_total{write="patch a pod"}`) {
		t.Error("the metrics do not count the patch")
	}
	c.Scheduler.Start()
}

func TestGateIsLiftedFromAPodOfAnotherScheduler(t *testing.T) {
	c := start(t, withNodes(1, "1"))
	gate := v1.PodSchedulingGate{Name: "berth.dev/turn"}
	pod := c.pod("redirected", "1", scheduledBy("other"), func(pod *v1.Pod) { pod.Spec.SchedulingGates = []v1.PodSchedulingGate{gate} })
	c.WaitFor("without its gate", func(pod *v1.Pod) bool { return !slices.Contains(pod.Spec.SchedulingGates, gate) }, pod...)
}

func TestTaskGroupsGetTheTolerationThatAdmissionAdds(t *testing.T) {
	c := start(t, withNodes(1, "1"), withNamedNodes("gpus", 1, "2", sandbox.Taint(string(gpu)), sandbox.Allocatable(gpu, "2")), withPlaceholderPods)
	member := func(group string) sandbox.PodOption {
		return func(pod *v1.Pod) { sandbox.Application("etl")(pod); sandbox.TaskGroup(group)(pod) }
	}
	c.starts(c.pod("driver", "1", member("driver"), sandbox.TaskGroups(`[
		{"name": "driver", "minMember": 1, "minResource": {"cpu": "1"}},
		{"name": "executor", "minMember": 2, "minResource": {"cpu": "1", "nvidia.com/gpu": "1"}}]`))...)
	c.placeholderPods(2, func(pod *v1.Pod) bool { return pod.Spec.NodeName == "gpus-0" })

	// This is what the admission plugin ExtendedResourceToleration makes of an executor.
	c.starts(c.pods("executor", 2, "1", member("executor"), func(pod *v1.Pod) {
		resources := &pod.Spec.Containers[0].Resources
		resources.Requests[gpu] = resource.MustParse("1")
		resources.Limits = v1.ResourceList{gpu: resource.MustParse("1")}
		pod.Spec.Tolerations = []v1.Toleration{{Key: string(gpu), Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoSchedule}}
	})...)
}
