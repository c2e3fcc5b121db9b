// Package status shows the engine's books as a JSON API, a web page and
// Prometheus metrics. It changes nothing.
package status

import (
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/infer"
	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/internal/usage"
)

// Snapshotter copies the engine's books.
type Snapshotter interface {
	// Snapshot reports false unless this replica acts.
	Snapshot() (engine.Snapshot, bool)
}

// Measured is what the metrics read.
type Measured interface {
	Snapshotter
	Access() api.Access
	// Usage reports false unless this replica acts.
	Usage() (usage.Report, bool)
}

// Source is a running Berth.
type Source interface {
	Measured
	Explain(namespace, name string) (engine.Explanation, bool)
	Workloads(engine.WorkloadQuery) engine.WorkloadList
	Node(name string) (view engine.NodeView, claims []engine.Claim, exists bool)
	Search(text string) (pods, workloads engine.Matches)
	Preview(namespace string, manifest infer.Manifest, admitted []*v1.Pod) (engine.Explanation, error)
	// QueuesRefused says why the present queues.yaml is not in force, if it is not.
	QueuesRefused() string
	// LastCalls returns when each hook was last called, if it ever was.
	LastCalls() map[string]time.Time
	SchedulerNames() []string
	ForbiddenResources() []string
}

const snapshotLifetime = time.Second

// sharedSnapshots keeps readers from slowing the scheduler down, since a
// snapshot is taken under the engine's lock.
type sharedSnapshots struct {
	source Snapshotter

	mu      sync.Mutex
	latest  engine.Snapshot
	expires time.Time
}

func (s *sharedSnapshots) Snapshot() (engine.Snapshot, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.expires) {
		return s.latest, true
	}
	latest, acting := s.source.Snapshot()
	if s.latest = latest; acting {
		s.expires = time.Now().Add(snapshotLifetime)
	}
	return latest, acting
}
