package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/test/sandbox"
)

// kube-scheduler runs throughout, with the configuration that the release printed.
func TestUpgradeFromTheReleaseLosesNothing(t *testing.T) {
	const research, small = "name: research, resources: {max: {cpu: 8}}", "name: small, resources: {max: {cpu: 2}}"
	c := startWithoutBerth(t, withNodes(3, "4"), withQueues("name: default", research, small, "name: old, resources: {max: {cpu: 2}}"))
	address := sandbox.FreeAddress(t)
	c.statusURL = "http://" + address
	c.Berth = c.NewBerth("--status-listen="+address, "--placeholder-pods-after=0")
	today := c.Berth.Path
	c.Berth.Path = sandbox.ReleasedBinary(t)
	c.Berth.Start()
	c.Scheduler = c.StartScheduler(sandbox.SchedulerOptions{Config: c.Berth.SchedulerConfig()})

	running := c.starts(c.gang("running", 2, "1", sandbox.Queue("root.small"))...)
	retired := c.starts(c.gang("retired", 2, "1", sandbox.Queue("root.old"))...)
	held := c.spark("held", 3, "1", sandbox.Queue("root.research"))
	c.starts(held.driver)
	placeholders := c.placeholderPods(3, sandbox.Running)
	lacksQuota := c.gang("lacks-quota", 2, "1", sandbox.Queue("root.small"))
	lacksRoom := c.gang("lacks-room", 6, "1")
	c.waits(append(lacksQuota, lacksRoom...)...)
	// From here on, only berth-state knows the limits of root.old.
	c.setQueues("name: default", research, small)
	c.Eventually("root.old is saved", func() bool {
		return strings.Contains(c.Kubectl("get", "configmap", "berth-state", "--namespace", berthNamespace, "--output=yaml"), "root.old")
	})
	settled := func(b books) bool {
		return b.placeholders("held").Held == 3 && !b.gang("lacks-room").Deadline.IsZero() && len(b.gang("lacks-room").ReservedNodes) > 0
	}
	before := c.booksShow("every gang", settled)

	c.Berth.Stop()
	c.Berth.Path = today
	c.Berth.Start()

	after := c.booksShow("every gang again", settled)
	withinASecond := cmp.Comparer(func(a, b time.Time) bool { return a.Sub(b).Abs() <= time.Second })
	if diff := cmp.Diff(lasting(before), lasting(after), withinASecond, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("the books (-released +today):\n%s", diff)
	}
	c.keepsRunning(slices.Concat(running, retired, placeholders, []*v1.Pod{held.driver})...)
	c.waits(append(lacksQuota, lacksRoom...)...)

	c.starts(held.createExecutors(3)...)
	c.Finish(retired...)
	c.starts(lacksRoom...)
	c.Finish(running...)
	c.starts(lacksQuota...)
}

// lastingFact is what an upgrade must keep of a queue, a gang or a node.
type lastingFact struct {
	Queue, State    string
	Draining        bool
	Deadline        time.Time
	Max, Used, Held api.Amounts
}

func lasting(b books) map[string]lastingFact {
	facts := map[string]lastingFact{}
	for _, q := range b.Queues {
		facts["queue "+q.Path] = lastingFact{Draining: q.Draining, Max: q.Max, Used: q.Used}
	}
	for _, g := range b.Gangs {
		facts["gang "+g.Name] = lastingFact{Queue: g.Queue, State: g.State, Deadline: g.Deadline}
	}
	for _, n := range b.Nodes {
		facts["node "+n.Name] = lastingFact{Used: n.Used, Held: n.Held}
	}
	return facts
}
