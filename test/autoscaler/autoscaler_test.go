//go:build karpenter

package autoscaler

import (
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/test/sandbox"
)

const queueFile = `
partitions:
  - name: default
    placementrules: [{name: provided}]
    queues:
      - name: root
        submitacl: "*"
        queues:
          - {name: full, resources: {max: {vcore: 6}}}
          - {name: open}
`

func TestAQueuesMaximumCapsTheNodesAdded(t *testing.T) {
	c := newCluster(t, true)
	c.SetQueues(queueFile)
	c.AddNodes(sandbox.Nodes("node", 2, "4")...)
	c.startKarpenter(0)

	// They come at once, while the queue is still empty.
	backlog := c.Create(sandbox.Pods("backlog", 102, "3", sandbox.Queue("root.full"))...)
	c.Create(sandbox.Pod("rejected", "3", sandbox.Queue("root.nowhere")), sandbox.Pod("incomplete", "3", sandbox.Queue("root.open"), sandbox.Gang("g", 2)))
	c.Eventually("the queue is at its maximum", func() bool { return c.Count(sandbox.Running, backlog...) == 2 })
	c.Consistently(12*time.Second, "no node is added", func() bool { return c.nodesOrdered() == 0 })

	// Karpenter is at work all along: a pod that has quota gets its node, and only that.
	c.waitRunning(c.Create(sandbox.Pod("wanted", "3", sandbox.Queue("root.open"))))
	if ordered := c.nodesOrdered(); ordered != 1 {
		t.Errorf("%d nodes were added for one pod", ordered)
	}
}

func TestATopologyGangGetsItsNodesInOneZone(t *testing.T) {
	for name, test := range map[string]struct {
		gated                  bool
		freePerZone, mostAdded int
	}{
		"gated":     {true, 2, 2},
		"from zero": {true, 0, 4},
		// Karpenter then sees each member beside its placeholder pod.
		"no webhook": {false, 2, 4},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, test.gated)
			for _, zone := range []string{"test-zone-a", "test-zone-b"} {
				c.AddNodes(sandbox.Nodes(zone, test.freePerZone, "4", sandbox.NodeLabel(v1.LabelTopologyZone, zone))...)
			}
			c.startKarpenter(0)

			members := c.waitRunning(c.Create(sandbox.Pods("member", 4, "3", sandbox.Gang("train", 4), sandbox.Annotation("berth.dev/topology", v1.LabelTopologyZone))...))
			if zones := c.zonesOf(members); len(zones) != 1 {
				t.Errorf("the gang runs in zones %v", zones)
			}
			ordered := c.nodesOrdered()
			if t.Logf("%d nodes were added", ordered); ordered > test.mostAdded {
				t.Errorf("want %d at most", test.mostAdded)
			}
			if slices.ContainsFunc(members, func(p *v1.Pod) bool { return p.Annotations["karpenter.sh/do-not-disrupt"] != "true" }) {
				t.Error("a member is not protected from consolidation")
			}
		})
	}
}

func TestAGangOutwaitsItsTimeoutForNodesOnTheirWay(t *testing.T) {
	c := newCluster(t, true)
	c.startKarpenter(25 * time.Second)
	c.waitRunning(c.Create(sandbox.Pods("member", 2, "3", sandbox.Gang("train", 2),
		sandbox.Annotation("berth.dev/timeout", "18s"), sandbox.Annotation("berth.dev/on-timeout", "fail"))...))
}
