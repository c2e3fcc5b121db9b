// Package statustest has a stand-in for Berth, and clusters for it to show, for
// the tests of the status API, the metrics and the web page.
package statustest

import (
	"fmt"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/internal/usage"
)

const gpu = "nvidia.com/gpu"

// Noon is the time of every snapshot.
var Noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

// Berth is a source of status that shows what a test gives it.
type Berth struct {
	mu          sync.Mutex
	Shows       engine.Snapshot
	Standby     bool
	Snapshots   int
	Refused     []api.RefusedWrites
	Work        []engine.WorkloadView
	Claims      map[string][]engine.Claim // by node
	QueuesFault string
	History     usage.Report
}

// Change edits the fields while a server may be reading them.
func (f *Berth) Change(edit func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit()
}

func (f *Berth) Snapshot() (engine.Snapshot, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.Snapshots++; f.Standby {
		return engine.Snapshot{}, false
	}
	return f.Shows, true
}

func (f *Berth) Usage() (usage.Report, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.History, !f.Standby
}

func (f *Berth) Access() api.Access { return api.Access{RefusedWrites: f.Refused} }

// Explain knows only gangs, and blames each one's wait on itself.
func (f *Berth) Explain(namespace, name string) (engine.Explanation, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, g := range f.Shows.Gangs {
		if g.Namespace == namespace && g.Name == name {
			return engine.Explanation{
				Namespace: namespace, Name: name, Queue: g.Queue, Waiting: true, Reason: g.Reason, Position: 1, InLine: 2,
				Needs: Cores(6), Lacks: Cores(1.5), LacksIn: g.Queue, Remedy: "raise the maximum of " + g.Queue,
				Holders: []engine.Holder{{Application: name, Queue: g.Queue, Amount: Cores(2)}},
			}, true
		}
	}
	return engine.Explanation{}, false
}

func (*Berth) LastCalls() map[string]time.Time { return map[string]time.Time{"filter": Noon} }
func (*Berth) ForbiddenResources() []string    { return nil }
func (*Berth) SchedulerNames() []string        { return []string{"berth"} }

// Cores is an amount of CPU.
func Cores(n float64) resources.Vector { return resources.Of(v1.ResourceCPU, int64(n*1000)) }

// slice is n parts of an eight-GPU machine.
func slice(n int) resources.Vector {
	return Cores(8).Add(resources.Of(v1.ResourceMemory, 48<<30)).Add(resources.Of(gpu, 1)).Times(n)
}

// SmallCluster has one of everything, with figures that all differ.
func SmallCluster() engine.Snapshot {
	return engine.Snapshot{
		Time: Noon, WaitingPods: 3, UndecidedPods: 2, LastBypass: Noon, PlaceholderPods: 1,
		Queues: []engine.QueueView{{Path: "root", Used: Cores(2.5)}, {
			Path: "root.ml", Leaf: true, Draining: true, Applications: 2, WaitingPods: 3, Used: Cores(2.5), Waiting: Cores(6), SetAside: Cores(5),
			Guaranteed: v1.ResourceList{v1.ResourceMemory: resource.MustParse("1Ki")},
			Max:        v1.ResourceList{v1.ResourceCPU: resource.MustParse("7"), gpu: resource.MustParse("0")},
		}},
		Gangs: []engine.GangView{
			{Namespace: "etl", Name: "nightly", Queue: "root.ml", State: gang.Running, Created: Noon.Add(-time.Hour), Deadline: Noon.Add(time.Minute),
				Groups: []engine.GroupView{{Name: "workers", Min: 9, Members: 8, Bound: 7, Placeholders: gang.Tally{Count: 15, Waiting: 1, Held: 2, Replaced: 3, TimedOut: 4, Released: 5}}}},
			{Namespace: "ml", Name: "train/1", Queue: "root.ml", State: gang.Waiting, Reason: "no quota", Created: Noon.Add(-time.Minute), ReservedNodes: []string{"b"}},
		},
		Nodes: []engine.NodeView{
			{Name: "b", Allocatable: Cores(4), Used: Cores(2), Held: Cores(0.5), Reserved: Cores(3), ReservedFor: "ml/train/1"},
			{Name: "a", Cordoned: true, Allocatable: Cores(8)},
		},
		Counters: engine.Counters{
			Binds: 11, FailedRounds: 12, Evictions: 13, Recalls: 8, ReservationsCancelled: 14,
			PlaceholdersReplaced: 15, PlaceholdersTimedOut: 16, PlaceholdersReleased: 17, Bypasses: 18,
			Waits: [8]uint64{1, 2, 7: 4}, WaitTotal: time.Minute,
		},
	}
}

// OneDay is a history in which a user has held 2 cores and 4 GPUs in root.ml for
// a day, after half an hour's wait, and has lost the last 3 hours of that.
func OneDay(user string) usage.Report {
	const day = 24 * time.Hour
	began, owner, size := Noon.Add(-day), usage.Owner{Queue: "root.ml", User: user}, Cores(2).Add(resources.Of(gpu, 4))
	history := usage.New(began, day)
	history.Waited(began, owner, 30*time.Minute)
	history.Hold(began, owner, size)
	history.Lost(Noon, owner, size, 3*time.Hour)
	return history.Report(Noon)
}

// LargeCluster has nodes that are, in turn, used, held, reserved and free.
func LargeCluster(nodes, queues, gangs int) engine.Snapshot {
	s := engine.Snapshot{Time: Noon, Queues: []engine.QueueView{{Path: "root", Used: slice(2 * nodes)}}}
	for i := range nodes {
		n := engine.NodeView{Name: fmt.Sprintf("node-%04d", i), Allocatable: slice(8)}
		switch i % 4 {
		case 0:
			n.Used = slice(8)
		case 1:
			n.Held = slice(8)
		case 2:
			n.Reserved, n.ReservedFor = slice(8), "ml/gang-0"
		}
		s.Nodes = append(s.Nodes, n)
	}
	for i := range queues {
		s.Queues = append(s.Queues, engine.QueueView{Path: fmt.Sprintf("root.team-%04d", i), Leaf: true, Created: true, Used: slice(i % 5)})
	}
	for i := range gangs {
		s.Gangs = append(s.Gangs, engine.GangView{Namespace: "ml", Name: fmt.Sprint("gang-", i), Queue: "root.team-0000", State: gang.Waiting, Reason: "no room", Created: Noon})
	}
	return s
}
