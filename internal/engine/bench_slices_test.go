package engine

import (
	"fmt"
	"strconv"
	"testing"
)

// BenchmarkSlices plans a gang of 1,000 on 5,000 free nodes, without slices and
// then in slices of each size. Each member takes a whole node's GPUs.
func BenchmarkSlices(b *testing.B) {
	for _, fleet := range []struct{ size, rack int }{{4, 10}, {8, 18}, {50, 100}} {
		compare(b, fmt.Sprintf("racks-of-%d", fleet.rack), 0, fleet.size, func(b *testing.B, size int) event { return slicedPlan(b, size, fleet.rack) })
	}
}

func slicedPlan(b *testing.B, size, rack int) event {
	const members, nodes = 1000, 5000
	c := newCluster(b, 0, 0, tenQueues(", resources: {max: {vcore: 0}}")) // with no quota, the gang stays wanted
	for i := range nodes {
		c.world.setNode(fmt.Sprintf("n%05d", i), settings{"cpu": "64", "gpu": "8", "rack": strconv.Itoa(i / rack)})
	}
	options := settings{"gang": "g", "min": strconv.Itoa(members), "queue": "q0", "cpu": "32", "gpu": "8"}
	if size > 0 {
		options["slices"] = "rack:" + strconv.Itoa(size)
	}
	for i := range members {
		c.SetPod(ReadPod(c.world.newPod("g"+strconv.Itoa(i), options)))
	}
	c.step(0)
	r := c.workloads.App("ns", "g").Gang.Request
	if r.Slicing().Size != size {
		b.Fatalf("the gang is cut as %+v", r.Slicing())
	}
	return repeat(10, func() {
		if plan := c.admitter.View(r).Search(r.Wants().Batches).OnFreeRoom(); len(plan.Taken) != members {
			b.Fatalf("the plan has %d nodes", len(plan.Taken))
		}
	})
}
