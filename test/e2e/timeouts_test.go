package e2e

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/test/sandbox"
)

func TestTimeoutReleasesOnlyUnusedPlaceholders(t *testing.T) {
	c := start(t, withNodes(1, "8"), withPlaceholderPods, withQueues("name: default, resources: {max: {vcore: 4}}"))
	app := c.spark("etl", 3, "1", timesOut(15*time.Second, "retry"))
	executor := c.starts(app.createExecutors(1)...)

	c.startsOnly(2, c.pods("other", 4, "1")...)
	c.keepsRunning(app.driver, executor[0])
	c.noPlaceholderPods()
	b := c.booksShow("a timeout", func(b books) bool { return b.placeholders("etl").TimedOut > 0 })
	if diff := cmp.Diff(api.Placeholders{Replaced: 2, TimedOut: 2}, b.placeholders("etl")); diff != "" {
		t.Errorf("placeholders (-want +got):\n%s", diff)
	}
}

func TestFailedGangNeverStarts(t *testing.T) {
	t.Parallel()
	fails := timesOut(2*time.Second, "fail")
	for name, create := range map[string]func(*cluster) []*v1.Pod{
		"labelled": func(c *cluster) []*v1.Pod { return c.gang("train", 5, "1", fails) },
		"declared": func(c *cluster) []*v1.Pod { return []*v1.Pod{c.spark("etl", 4, "1", fails).driver} },
		"YuniKorn's Hard": func(c *cluster) []*v1.Pod {
			// Its clock starts only once room is held, so it fits, and lacks a volume instead.
			return c.pod("driver", "1", missingVolume, sandbox.Label("applicationId", "etl"),
				sandbox.Annotation("yunikorn.apache.org/task-group-name", "driver"),
				sandbox.Annotation("yunikorn.apache.org/task-groups", sparkGroups(2, "1")),
				sandbox.Annotation("yunikorn.apache.org/schedulingPolicyParameters", "placeholderTimeoutInSeconds=2 gangSchedulingStyle=Hard"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, withNodes(1, "3"), withPlaceholderPods, withQueues("name: default, resources: {max: {vcore: 5}}"))
			gang := c.WaitFor("failed by the timeout", failedByTimeout, create(c)...)
			c.AddNodes(sandbox.Node("large", "16"))
			c.starts(c.pods("other", 5, "1")...)
			c.noneBound(gang...)
			c.noPlaceholderPods()
		})
	}
}

func failedByTimeout(pod *v1.Pod) bool {
	return pod.Status.Phase == v1.PodFailed && pod.Status.Reason == "ResourceReservationTimeout"
}

func TestTimeoutRunsMembersOneByOneWithinQuota(t *testing.T) {
	c := start(t, withNodes(1, "2"), withQueues("name: default, resources: {max: {vcore: 3}}"))
	_, waiting := c.startsOnly(2, c.gang("train", 3, "1", timesOut(2*time.Second, "run"))...)
	c.AddNodes(sandbox.Node("spare", "4"))
	c.starts(waiting...)
	c.waitsBecause("root.default", c.pod("other", "1")...)
}

func TestTimeoutLetsOthersPastAndRetries(t *testing.T) {
	c := start(t, withNodes(1, "4"))
	holder := c.starts(c.pod("holder", "2")...)
	gang := c.gang("train", 2, "2", timesOut(8*time.Second, "retry"))
	c.reserves(1)
	younger := c.starts(c.pod("younger", "2")...)
	c.waits(gang...)
	c.Finish(holder[0], younger[0])
	c.starts(gang...)
}

func TestTimeoutDoesNotRunWhileAGangLacksQuota(t *testing.T) {
	c := start(t, withNodes(1, "4"), withQueues("name: default, resources: {max: {vcore: 2}}", "name: other"))
	holder := c.starts(c.pod("holder", "1")...)
	gang := c.gang("train", 2, "1", timesOut(10*time.Second, "fail"))

	// A younger gang with the same timeout shows when that long has passed.
	c.WaitFor("failed by the timeout", failedByTimeout, c.gang("clock", 2, "8", sandbox.Queue("root.other"), timesOut(10*time.Second, "fail"))...)
	c.waitsBecause("root.default", gang...)
	c.Finish(holder...)
	c.starts(gang...)
}
