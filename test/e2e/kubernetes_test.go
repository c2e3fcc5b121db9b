package e2e

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/test/sandbox"
)

func TestReplacementBindsWhileAMemberHangsOnAnUnreachableNode(t *testing.T) {
	c := start(t, withNodes(3, "2"), withQueues("name: default, resources: {max: {vcore: 4}}"))
	gang := c.starts(c.gang("train", 2, "2", sandbox.Hang(), gracePeriod(2))...)
	lost := gang[0]
	c.UpdateNode(lost.Spec.NodeName, sandbox.Taint(v1.TaintNodeUnreachable))
	c.Kubectl("delete", "pod", lost.Name, "--wait=false")

	c.starts(c.pod("replacement", "2", sandbox.Gang("train", 2))...)
	c.uses("root.default", 4)
	if c.Count(sandbox.Running, lost) != 1 {
		t.Error("the lost member has ended, so it did not stand in the way")
	}
	c.Fail(lost)
}

func TestFalseDaemonPodIsInAQueue(t *testing.T) {
	c := start(t, withNodes(1, "4"), withQueues("name: default, resources: {max: {vcore: 1}}"))
	c.waitsBecause("maximum of queue root.default", c.pod("false", "2", sandbox.DaemonOn("node-0"))...)
	genuine := c.starts(c.daemon("logs", "node-0", "2")...)
	sameOwner := func(pod *v1.Pod) { pod.OwnerReferences = genuine[0].OwnerReferences }
	c.waitsBecause("maximum of queue root.default", c.pod("twin", "2", sandbox.DaemonOn("node-0"), sameOwner)...)
}

// kube-scheduler stops at the first member that does not fit, and gives the
// others a message that does not speak of room.
func TestChurnOfSmallPodsDoesNotStarveANativePodGroup(t *testing.T) {
	c := startNative(t, withNodes(2, "2"))
	originals := c.starts(c.pods("original", 4, "1")...)
	gang := c.pods("train", 2, "2", c.declare("train", 2))
	c.WaitFor("turned down", turnedDown, gang...)
	c.reserves(2)
	replacements := c.replaceOneByOne(originals)
	c.starts(gang...)
	c.waits(replacements...)
	c.wasPlacedAsAGroup("train")
}

func missingVolume(pod *v1.Pod) {
	source := v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "missing"}}
	pod.Spec.Volumes = []v1.Volume{{Name: "data", VolumeSource: source}}
}

// Berth reads two things from kube-scheduler's messages, which any release may
// reword: that a claim is at fault, and that a DaemonSet's pod lacks room.
func TestSchedulerMessagesAreUnderstood(t *testing.T) {
	t.Parallel()
	t.Run("a missing volume claim", func(t *testing.T) {
		c := start(t, withNodes(1, "2"))
		c.starts(c.pod("holder", "1")...)
		stuck := c.gang("stuck", 1, "2", missingVolume)
		c.WaitFor("turned down", turnedDown, stuck...)
		// The node would go to the older gang, if room were of any use to it.
		c.gang("younger", 1, "2")
		c.booksShow("the node reserved for the younger gang", func(b books) bool { return b.Nodes[0].ReservedFor == "default/younger" })
	})
	for name, node := range map[string]option{
		"too little CPU": withNodes(1, "2"),
		"too many pods":  withNodes(1, "8", sandbox.Allocatable(v1.ResourcePods, "2")),
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, node)
			c.starts(c.pods("holder", 2, "1")...)
			c.waitsBecause("gets the first room that frees", c.daemon("logs", "node-0", "1")...)
		})
	}
}
