package statustest

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/infer"
	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/internal/usage"
)

// Cluster is a source of status with a real engine behind one lock, so that its
// reasons and totals are Berth's own.
type Cluster struct {
	// Past has a snapshot for every other minute of the cluster's life.
	Past []engine.Snapshot
	// Vitals is what Pulse returns, if set.
	Vitals atomic.Pointer[api.Pulse]
	// Fault is what QueuesRefused returns, if set.
	Fault atomic.Pointer[string]

	mu   sync.Mutex
	held time.Duration
	play *play
}

// Locked runs f under the engine's lock.
func (c *Cluster) Locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	start := time.Now()
	c.play.engine.Advance(start)
	f()
	c.held += time.Since(start)
}

// Held is how long the engine's lock has been held in all.
func (c *Cluster) Held() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.held
}

// Delete removes the pods of a gang.
func (c *Cluster) Delete(gang string) {
	c.Locked(func() {
		c.play.now = time.Now()
		c.play.end(gang)
	})
}

func (c *Cluster) Snapshot() (snapshot engine.Snapshot, acting bool) {
	c.Locked(func() { snapshot = c.play.engine.Snapshot() })
	return snapshot, true
}

func (c *Cluster) Usage() (report usage.Report, acting bool) {
	c.Locked(func() { report = c.play.engine.Usage() })
	return report, true
}

func (c *Cluster) Explain(namespace, name string) (explanation engine.Explanation, known bool) {
	c.Locked(func() { explanation, known = c.play.engine.Explain(namespace, name) })
	return explanation, known
}

func (c *Cluster) Workloads(query engine.WorkloadQuery) (list engine.WorkloadList) {
	c.Locked(func() { list = c.play.engine.Workloads(query) })
	return list
}

func (c *Cluster) Node(name string) (view engine.NodeView, claims []engine.Claim, exists bool) {
	c.Locked(func() { view, claims, exists = c.play.engine.Node(name) })
	return view, claims, exists
}

func (c *Cluster) Search(text string) (pods, workloads engine.Matches) {
	c.Locked(func() { pods, workloads = c.play.engine.Search(text) })
	return pods, workloads
}

// Preview answers nothing, since the page never asks for one.
func (*Cluster) Preview(string, infer.Manifest, []*v1.Pod) (engine.Explanation, error) {
	return engine.Explanation{}, nil
}

func (c *Cluster) Pulse(context.Context) api.Pulse { return ptr.Deref(c.Vitals.Load(), api.Pulse{}) }
func (c *Cluster) QueuesRefused() string           { return ptr.Deref(c.Fault.Load(), "") }
func (*Cluster) Access() api.Access                { return api.Access{} }
func (*Cluster) LastCalls() map[string]time.Time   { return map[string]time.Time{"filter": time.Now()} }
func (*Cluster) SchedulerNames() []string          { return []string{"default-scheduler"} }
func (*Cluster) ForbiddenResources() []string      { return nil }
