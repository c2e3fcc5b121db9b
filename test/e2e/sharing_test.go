package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/test/sandbox"
)

func TestMembersAboveAMinimumYieldInAFairLeaf(t *testing.T) {
	c := start(t, withNodes(1, "6"), withQueues("name: lab, properties: {application.sort.policy: fair, preemption.delay: 1s}"))
	lab := sandbox.Queue("root.lab")
	elastic := c.starts(c.pods("elastic", 6, "1", sandbox.Gang("elastic", 3), lab)...)
	second := c.starts(c.gang("second", 2, "1", lab)...)
	c.survive(4, elastic...)

	// One member is left above the minimum, which is not enough for a third gang.
	c.waits(c.gang("third", 2, "1", lab)...)
	c.survive(6, slices.Concat(elastic, second)...)
}

func TestUrgentWorkEvictsWithinAFullQueue(t *testing.T) {
	const full = "name: lab, resources: {max: {vcore: 2}}"
	c := start(t, withNodes(1, "8"), withQueues(full, "name: other"))
	lab := sandbox.Queue("root.lab")
	routine := c.starts(c.pods("routine", 2, "1", lab)...)
	outsider := c.starts(c.pod("outsider", "1", sandbox.Queue("root.other"))...)
	urgent := c.pod("urgent", "1", lab, c.priorityClass("urgent", 100, v1.PreemptLowerPriority))
	c.waits(urgent...)

	c.setQueues(full+", properties: {berth.dev/preempt-within: lower-priority}", "name: other")
	c.starts(urgent...)
	c.survive(1, routine...)
	c.keepsRunning(outsider...)
	if lost := c.usageOf("root.lab").LostHours["cpu"]; lost <= 0 {
		t.Errorf("root.lab has lost %v hours", lost)
	}
}

func TestUsageSurvivesARestartAndDecidesTheOrder(t *testing.T) {
	c := start(t, withNodes(1, "2"), withQueues("name: teams, properties: {berth.dev/fair-share: history}, queues: [{name: heavy}, {name: light}]", "name: other"))
	heavy, light := sandbox.Queue("root.teams.heavy"), sandbox.Queue("root.teams.light")
	c.Finish(c.starts(c.pod("earlier", "2", heavy)...)...)
	blocker := c.starts(c.pod("blocker", "2", sandbox.Queue("root.other"))...)
	before := c.usageOf("root.teams.heavy")

	c.Berth.Stop()
	c.Berth.Start()
	if after := c.usageOf("root.teams.heavy"); after.Hours["cpu"] != before.Hours["cpu"] || after.Hours["cpu"] <= 0 || after.StartedPods != 1 {
		t.Errorf("a restart turned %+v into %+v", before, after)
	}
	c.commandPrints("usage -o csv --status-url "+c.statusURL, "user,system:serviceaccount:default:default,2,")

	// The first in line keeps its reservation, so both arrive while Berth is down.
	c.Berth.Stop()
	older, younger := c.gang("older", 2, "1", heavy), c.gang("younger", 2, "1", light)
	c.Berth.Start()
	c.waits(slices.Concat(older, younger)...)
	c.Finish(blocker...)
	c.starts(younger...)
	c.waits(older...)
}

func (c *cluster) usageOf(queue string) api.Usage {
	c.t.Helper()
	var report api.UsageReport
	c.must("reading -o json", json.NewDecoder(strings.NewReader(c.commandPrints("usage -o json --status-url "+c.statusURL))).Decode(&report))
	i := slices.IndexFunc(report.Queues, func(u api.Usage) bool { return u.Name == queue })
	if i < 0 {
		c.t.Fatalf("berth usage has no queue %s: %+v", queue, report)
	}
	return report.Queues[i]
}
