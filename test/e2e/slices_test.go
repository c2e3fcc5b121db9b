package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/test/sandbox"
)

// ranked creates members of a gang of 12 in slices of 4, in the order given.
func (c *cluster) ranked(prefix string, ranks ...int) []*v1.Pod {
	c.t.Helper()
	var pods []*v1.Pod
	for _, rank := range ranks {
		pods = append(pods, c.pod(prefix+strconv.Itoa(rank), "1", sandbox.Gang("train", 12), sandbox.Label("batch.kubernetes.io/job-completion-index", strconv.Itoa(rank)),
			sandbox.Annotation("berth.dev/slice-topology", "rack"), sandbox.Annotation("berth.dev/slice-size", "4"))...)
	}
	return pods
}

var shuffledRanks = []int{0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11}

// racksBySlice fails unless each slice is in one rack.
func (c *cluster) racksBySlice(pods []*v1.Pod) (racks [3]string) {
	c.t.Helper()
	for _, pod := range pods {
		rank, err := strconv.Atoi(pod.Labels["batch.kubernetes.io/job-completion-index"])
		c.must("reading a rank", err)
		rack := pod.Spec.NodeName[:strings.LastIndex(pod.Spec.NodeName, "-")]
		if racks[rank/4] != "" && racks[rank/4] != rack {
			c.t.Fatalf("rank %d is in %s, and others of its slice in %s", rank, rack, racks[rank/4])
		}
		racks[rank/4] = rack
	}
	return racks
}

func TestEachSliceGetsARackAndItsReplacementReturnsThere(t *testing.T) {
	c := start(t, withRack("east", "a", 6), withRack("east", "b", 4), withRack("east", "c", 4))
	running := c.starts(c.ranked("rank-", shuffledRanks...)...)
	racks := c.racksBySlice(running)
	if got := slices.Sorted(slices.Values(racks[:])); !slices.Equal(got, []string{"east-a", "east-b", "east-c"}) {
		t.Fatalf("the slices are in %v, want one in each rack", racks)
	}

	lost := find(running, func(pod *v1.Pod) bool { return strings.HasPrefix(pod.Spec.NodeName, "east-b") })
	c.UpdateNode(lost.Spec.NodeName, cordon)
	c.Fail(lost)
	c.Berth.Restart()
	rank, err := strconv.Atoi(strings.TrimPrefix(lost.Name, "rank-"))
	c.must("reading a rank", err)
	replacement := c.ranked("again-", rank)
	c.waitsBecause("rack", replacement...)
	c.UpdateNode(lost.Spec.NodeName, uncordon)
	c.startsIn("east-b", replacement...)
}

func TestGangWaitsUntilEverySliceHasARack(t *testing.T) {
	c := start(t, withRack("east", "a", 6), withRack("east", "b", 6), withRack("east", "c", 2))
	gang := c.ranked("rank-", shuffledRanks...)
	c.waitsBecause("each slice of 4 within one value of rack", gang...)
	c.AddNodes(sandbox.Nodes("east-c-new", 2, "1", sandbox.NodeLabel("rack", "c"))...)
	c.starts(gang...)
}
