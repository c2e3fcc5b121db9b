package engine

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	podsPerNode  = 30
	nodesPerRack = 10
	sampleSize   = 100
)

// cluster drives an engine that is too large for a script. Every write succeeds at once.
type cluster struct {
	*Engine
	world   *world
	nodes   []string
	running []*Pod // podsPerNode for each node, in order
	counter int
	effects map[string]int
}

// newCluster fills each node with pods of one cpu, and leaves it some spare.
func newCluster(t testing.TB, nodes, spareCPU int, queues string) *cluster {
	w := newWorld(t)
	w.setQueues(queues)
	c := &cluster{Engine: w.engine, world: w, effects: map[string]int{}}
	filler := c.template(settings{"queue": "q0"})
	for i := range nodes {
		name := fmt.Sprintf("n%05d", i)
		c.nodes = append(c.nodes, name)
		w.setNode(name, settings{"cpu": strconv.Itoa(podsPerNode + spareCPU), "rack": strconv.Itoa(i / nodesPerRack)})
		for range podsPerNode {
			c.running = append(c.running, c.add(filler, name))
		}
		c.step(0)
	}
	return c
}

func (c *cluster) template(options settings) *Pod { return ReadPod(c.world.newPod("p", options)) }

func (c *cluster) copyOf(template *Pod, node string) *Pod {
	c.counter++
	record := *template
	record.UID, record.Name, record.Node = types.UID(strconv.Itoa(c.counter)), "p"+strconv.Itoa(c.counter), node
	record.Created = c.env.Clock.Now()
	return &record
}

func (c *cluster) add(template *Pod, node string) *Pod {
	record := c.copyOf(template, node)
	c.SetPod(record)
	return record
}

func (c *cluster) addGang(name string, members int, options settings) (records []*Pod) {
	options["gang"], options["min"], options["timeout"] = name, strconv.Itoa(members), "10000h"
	template := c.template(options)
	for range members {
		records = append(records, c.add(template, ""))
	}
	c.step(0)
	return records
}

// step carries out the effects, and lets time pass with every timer that falls in it.
func (c *cluster) step(span time.Duration) {
	for until := c.env.Clock.In(span); ; {
		for effects := c.Effects(); len(effects) > 0; effects = c.Effects() {
			for _, effect := range effects {
				c.carryOut(effect)
			}
		}
		at, ok := c.NextDeadline()
		if !ok || at.After(until) {
			c.Advance(until)
			return
		}
		c.Advance(at)
	}
}

func (c *cluster) carryOut(effect Effect) {
	switch effect := effect.(type) {
	case BindPod:
		c.effects["bind"]++
		c.Done(effect, nil)
	case PatchPod:
		if effect.Annotations[WakeAnnotation] != "" {
			c.effects["wake"]++
		}
	case EvictPod:
		c.effects["evict"]++
	case Log:
		c.effects[effect.Message]++
	}
}

func (c *cluster) sample() []string {
	c.counter++
	first := c.counter * sampleSize % len(c.nodes)
	return c.nodes[first:min(len(c.nodes), first+sampleSize)]
}

// schedule plays kube-scheduler for one pod, and reports whether filter passed it.
func (c *cluster) schedule(record *Pod, offered []string) bool {
	result := c.Filter(FilterRequest{Pod: record, Nodes: offered})
	if len(result.Nodes) > 0 {
		c.counter++
		c.Bind(BindRequest{Call: CallID(c.counter), Pod: record.PodRef, Node: result.Nodes[0]})
	}
	return len(result.Nodes) > 0
}

// startGang has each member arrive, pass filter and come to bind before the next one exists.
func (c *cluster) startGang(t testing.TB, name string, members int) []*Pod {
	template := c.template(settings{"gang": name, "min": strconv.Itoa(members), "queue": "q0"})
	records, bound := make([]*Pod, members), c.effects["bind"]
	for i := range records {
		if c.effects["bind"] != bound {
			t.Fatalf("a member was bound when %d of %d existed", i, members)
		}
		records[i] = c.add(template, "")
		c.step(time.Millisecond)
		if !c.schedule(records[i], c.sample()) {
			t.Fatalf("filter refused member %d", i)
		}
		c.step(time.Millisecond)
	}
	if c.step(2 * time.Second); c.effects["bind"] != bound+members {
		t.Fatalf("%d of %d members were bound", c.effects["bind"]-bound, members)
	}
	return records
}

// terminate tells of a bound pod's deletion, before it has gone.
func (c *cluster) terminate(record *Pod) {
	update := *record
	update.Node, update.Terminating, update.GraceEnds = c.workloads.Pod(record.UID).NodeName(), true, c.env.Clock.In(time.Minute)
	c.SetPod(&update)
}

// The reviews of a large gang, and the news for a long line, are spaced out.
// These tests are of sizes at which that begins.

func TestLargeGangStartsWholeWithNoWake(t *testing.T) {
	c := newCluster(t, 200, 10, "[{name: q0}]")
	members := c.startGang(t, "g", 400)
	if c.effects["wake"] != 0 {
		t.Errorf("%d members were woken", c.effects["wake"])
	}

	for _, record := range members[:3] {
		c.DeletePod(record.UID)
		c.step(0)
	}
	if got := c.Snapshot().Gangs[0].Groups[0].Placeholders.Held; got != 3 {
		t.Errorf("room is held for %d of 3 deleted members", got)
	}
	template := c.template(settings{"gang": "g", "min": "400", "queue": "q0"})
	for i := range 3 {
		if members[i] = c.add(template, ""); !c.schedule(members[i], c.nodes) {
			t.Fatalf("filter refused replacement %d", i)
		}
	}
	if c.step(time.Second); c.effects["bind"] != 403 {
		t.Errorf("%d of 3 replacements were bound", c.effects["bind"]-400)
	}

	for _, record := range members {
		c.DeletePod(record.UID)
		c.step(0)
	}
	c.step(time.Second)
	s := c.Snapshot()
	if pods := s.Queues[0].Used.Get("pods"); len(s.Gangs) != 0 || pods != 200*podsPerNode {
		t.Errorf("after the gang has gone there are %d gangs, and the queues are charged for %d pods", len(s.Gangs), pods)
	}
}

func TestLongLineStartsInOrder(t *testing.T) {
	c := newCluster(t, 1, 0, "[{name: q0}]")
	var gangs [][]*Pod
	for i := range 300 {
		gangs = append(gangs, c.addGang("g"+strconv.Itoa(i), 2, settings{"queue": "q0", "cpu": strconv.Itoa(15 - i%3)}))
	}
	c.step(3 * time.Second)
	running := c.running
	for i, members := range gangs {
		for _, record := range running {
			c.DeletePod(record.UID)
			c.step(0)
		}
		for _, record := range members {
			if !c.schedule(record, c.nodes) {
				t.Fatalf("gang %d does not start in its turn", i)
			}
		}
		c.step(time.Second)
		if next := "ns/g" + strconv.Itoa(i+1); i+1 < len(gangs) && c.Snapshot().Nodes[0].ReservedFor != next {
			t.Fatalf("the node is reserved for %q, not %s", c.Snapshot().Nodes[0].ReservedFor, next)
		}
		running = members
	}
}
