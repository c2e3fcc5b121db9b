// Package report owns what people are told: the reason on a waiting pod, the
// answer to `berth why`, and snapshots of the books. It only reads the other
// packages, and nothing that it does affects scheduling.
package report

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/advice"
	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/forecast"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// Snapshot is a copy of the engine's books, safe to keep.
type Snapshot struct {
	Time   time.Time
	Queues []QueueView // parents before their children
	Gangs  []GangView  // oldest first
	Nodes  []NodeView
	// GatesAllPods is the setting, for berth doctor.
	GatesAllPods bool
	Counters     effect.Counters
	// WaitingPods and PlaceholderPods count pods of the whole cluster.
	WaitingPods, PlaceholderPods int
	// Outside are the waiting pods that are in no queue.
	Outside []Outside
	// UndecidedPods are the waiting pods that kube-scheduler has had time to try,
	// and has not found unschedulable.
	UndecidedPods int
	// LastBypass is when Counters.Bypasses last rose.
	LastBypass time.Time
}

// QueueView is one queue. Its counts include the queues below it.
type QueueView struct {
	Path                      string
	Leaf, Draining, Created   bool
	Guaranteed, Max           v1.ResourceList
	Used, Waiting, SetAside   resources.Vector
	Applications, WaitingPods int
	queues.Standing
}

// Outside is the pods that wait in no queue for one cause: "rejected", "gated" or "system".
type Outside struct {
	Cause   string
	Pods    int
	Waiting resources.Vector
}

// GangView is one gang.
type GangView struct {
	Namespace, Name, Queue string
	State                  gang.State
	Reason                 string
	Created                time.Time
	Deadline               time.Time // zero unless the timeout is running
	Groups                 []GroupView
	ReservedNodes          []string
}

// GroupView is one task group.
type GroupView struct {
	Name                string
	Min, Members, Bound int
	Placeholders        gang.Tally
}

// NodeView is one node's room.
type NodeView struct {
	Name                              string
	Cordoned, NotReady                bool
	Allocatable, Used, Held, Reserved resources.Vector
	ReservedFor                       string
}

// Explanation says why a pod or a gang waits.
type Explanation struct {
	Namespace, Name, Application, Queue string
	Waiting                             bool
	Reason                              string
	// Position is its place among the InLine of its queue, from 1; 0 if it is
	// not in line.
	Position, InLine int
	Needs, Lacks     resources.Vector
	// LacksIn is the queue whose quota is short; empty if room on nodes is.
	LacksIn string
	// LacksOnNodes is the room that is short, whether or not quota is too.
	LacksOnNodes resources.Vector
	// The rest is advice.Advice, by name. Holders are largest first.
	Bounds         []Bound
	Repairs        []advice.Repair
	Unplaced       []Unplaced
	Holders, Ahead []Holder
	Remedy         string
	// Start is zero unless it is in line, or would be.
	Start forecast.Start
	// Nodes and Victims are where a preview would start, and at whose cost.
	Nodes   []string
	Victims []Holder
}

// Bound is a maximum or a limit that a request would pass. See queues.Excess.
type Bound struct {
	Queue, Holder string
	Resource      resources.Name
	Missing       int64
	// Never means that only raising it helps.
	Never bool
}

// Unplaced is pods of one size for which nodes have to be added.
type Unplaced struct {
	Pods int
	Size resources.Vector
}

// Holder is work that has, or will take first, something that another lacks.
type Holder struct {
	// Application is "NAMESPACE/NAME".
	Application, Queue string
	Amount             resources.Vector
	// Nodes is empty if it holds only quota.
	Nodes []string
	Stuck bool
}
