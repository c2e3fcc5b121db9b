// Package podcache owns the answer to "which pods exist, and where are they?".
//
// Three sources tell of pods, and any of them may be ahead of the others: the
// watch, kube-scheduler's copy in a hook call, and the results of Berth's own
// bindings. The cache merges them into one history for each pod, and tells its
// Handler. Nothing above it needs to know that they can disagree.
//
//	         Assume            Confirm, or the watch
//	Waiting ───────► Binding ────────────────────────► Bound
//	   ▲  │ ◄─────── Forget                              ▲
//	   │  └──────────── the watch (another bound it) ────┘
//	 added                    any phase ─► removed
package podcache

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/model"
)

// LongestLag is how long two sources may disagree about whether a pod exists.
const LongestLag = 2 * time.Minute

type phase uint8

const (
	waiting phase = iota
	binding
	bound
)

// Pod is a pod that takes room or waits for it.
type Pod struct {
	// Pod is the latest record. Its Node may lag behind NodeName.
	*model.Pod
	model.Age
	nodeName string
	phase    phase
	// unconfirmed is set while only kube-scheduler has told of the pod.
	unconfirmed bool

	// Asked is set once kube-scheduler has, or may have, called filter for it.
	Asked bool
	// Refused means that kube-scheduler may not try it again until it is woken.
	Refused bool
}

// IsWaiting reports whether the pod has no node, and none is being written.
func (p *Pod) IsWaiting() bool { return p.phase == waiting }

// IsBinding reports whether Berth has sent a binding whose outcome is unknown.
func (p *Pod) IsBinding() bool { return p.phase == binding }

// IsBound reports whether any source knows the pod to be on a node.
func (p *Pod) IsBound() bool { return p.phase == bound }

// NodeName returns the node that the pod is on, or is being bound to.
func (p *Pod) NodeName() string { return p.nodeName }

// WasSkippedFor reports whether the watch has shown a later record of another
// pod and never this one, which has then most likely come and gone.
func (p *Pod) WasSkippedFor(other *Pod) bool {
	return p.unconfirmed && !other.unconfirmed && isNoNewer(p.Version, other.Version)
}

// Binder is who put a pod on its node.
type Binder uint8

const (
	// Berth is this process.
	Berth Binder = iota
	// Rival got there before a binding that Berth had sent.
	Rival
	// Unknown is another scheduler, or an earlier Berth.
	Unknown
)

// Handler is told of each pod's history, in order. Old is the record before the call.
type Handler interface {
	PodAdded(p *Pod)
	PodChanged(p *Pod, old *model.Pod)
	PodBound(p *Pod, old *model.Pod, by Binder)
	PodRemoved(p *Pod, succeeded bool)
}

// Cache holds the pods that have not ended.
type Cache struct {
	clock   *clock.Clock
	handler Handler
	pods    map[types.UID]*Pod
	// unconfirmed has the pods that only kube-scheduler has told of.
	unconfirmed model.ByAge[*Pod]
	// gone has the pods that have ended lately, and departures the same, oldest first.
	gone       map[types.UID]bool
	departures []departure
	listedAt   string // a resource version
	arrivals   uint64
}

type departure struct {
	uid types.UID
	at  time.Time
}

// New returns an empty cache.
func New(clock *clock.Clock, handler Handler) *Cache {
	return &Cache{clock: clock, handler: handler, pods: map[types.UID]*Pod{}, gone: map[types.UID]bool{}}
}

// Set takes in what the watch says of a pod.
func (c *Cache) Set(record *model.Pod) {
	p := c.pods[record.UID]
	switch {
	case record.Ended():
		c.end(p, record.Succeeded)
	case p == nil:
		c.add(&Pod{Pod: record})
	default:
		if p.unconfirmed {
			p.unconfirmed = false
			c.unconfirmed.Remove(p)
		}
		c.update(p, record)
	}
}

// Restore takes in a pod that was there before Berth, which kube-scheduler may have asked about.
func (c *Cache) Restore(record *model.Pod) { c.add(&Pod{Pod: record, Asked: true}) }

// Delete takes in the watch's word that a pod is gone.
func (c *Cache) Delete(uid types.UID) { c.end(c.pods[uid], false) }

// Mention takes in kube-scheduler's copy of a pod, which the watch may not have
// delivered yet. The copy is ignored if the pod is known, or known to be gone.
func (c *Cache) Mention(record *model.Pod) {
	stale := c.gone[record.UID] || c.predatesList(record)
	if c.pods[record.UID] == nil && !stale && !record.Ended() && record.Node == "" {
		c.add(&Pod{Pod: record, unconfirmed: true})
	}
}

// Unconfirmed returns the pods that only kube-scheduler has told of, as they were read.
func (c *Cache) Unconfirmed() []*model.Pod {
	records := make([]*model.Pod, len(c.unconfirmed))
	for i, p := range c.unconfirmed {
		records[i] = p.AsRead
	}
	return records
}

// Revise changes an unconfirmed pod's record, and leaves it unconfirmed.
func (c *Cache) Revise(record *model.Pod) {
	if p := c.pods[record.UID]; p != nil && p.unconfirmed {
		c.update(p, record)
	}
}

// Listed records that the watch has given every pod that existed at a resource
// version. Any other pod of that age is gone, although no deletion was seen.
func (c *Cache) Listed(version string) {
	c.listedAt = version
	for _, p := range slices.Clone(c.unconfirmed) {
		if c.predatesList(p.Pod) {
			c.dropIfUnconfirmed(p)
		}
	}
}

// Assume records that a binding has been sent.
func (c *Cache) Assume(p *Pod, node string) { p.phase, p.nodeName = binding, node }

// Confirm records that the binding has taken effect.
func (c *Cache) Confirm(p *Pod) {
	p.phase = bound
	c.handler.PodBound(p, p.Pod, Berth)
}

// Forget records that the binding has not taken effect, and will not.
func (c *Cache) Forget(p *Pod) { p.phase, p.nodeName = waiting, "" }

// StartOver removes a pod and adds it again, because what it is entitled to has
// changed. It waits if the watch has yet to show the pod's binding.
func (c *Cache) StartOver(p *Pod) {
	if p.nodeName == p.Node {
		c.replace(p, p.Pod)
	}
}

// IsGone reports whether a pod has ended so lately that kube-scheduler may not know.
func (c *Cache) IsGone(uid types.UID) bool { return c.gone[uid] }

// RememberGone makes IsGone true for LongestLag at least.
func (c *Cache) RememberGone(uid types.UID) {
	for len(c.departures) > 0 && c.clock.Reached(c.departures[0].at.Add(LongestLag)) {
		delete(c.gone, model.Shift(&c.departures).uid)
	}
	c.gone[uid], c.departures = true, append(c.departures, departure{uid, c.clock.Now()})
}

func (c *Cache) add(p *Pod) {
	c.arrivals++
	p.Age, p.Refused = model.NewAge(p.Created, c.arrivals), p.Refused || p.Unschedulable
	if p.Node != "" {
		p.phase, p.nodeName = bound, p.Node
	}
	c.pods[p.UID] = p
	c.handler.PodAdded(p)
	if p.unconfirmed {
		c.unconfirmed.Add(p)
		c.clock.After(LongestLag, func() { c.dropIfUnconfirmed(p) })
	}
}

func (c *Cache) update(p *Pod, record *model.Pod) {
	old := p.Pod
	switch {
	case p.IsBound() && record.Node == "":
		// The watch is behind the result of the binding.
	case !p.IsBound() && record.Node != "":
		by := p.binderTo(record.Node)
		p.Pod, p.phase, p.nodeName = record, bound, record.Node
		c.handler.PodBound(p, old, by)
	case p.IsWaiting() && !old.AsksTheSame(record):
		c.replace(p, record)
	default:
		p.Pod = record
		c.handler.PodChanged(p, old)
	}
}

func (p *Pod) binderTo(node string) Binder {
	switch p.nodeName {
	case node:
		return Berth
	case "":
		return Unknown
	}
	return Rival
}

// replace counts a pod that filter has seen as refused. kube-scheduler may have
// seen the change before Berth did, and would then not try the pod again.
func (c *Cache) replace(p *Pod, record *model.Pod) {
	c.remove(p, false)
	c.add(&Pod{Pod: record, unconfirmed: p.unconfirmed, Asked: p.Asked, Refused: p.Asked})
}

func (c *Cache) end(p *Pod, succeeded bool) {
	if p == nil {
		return
	}
	c.RememberGone(p.UID)
	if succeeded && p.IsBinding() {
		c.Confirm(p) // the watch skipped its whole run
	}
	c.remove(p, succeeded)
}

func (c *Cache) remove(p *Pod, succeeded bool) {
	delete(c.pods, p.UID)
	c.unconfirmed.Remove(p)
	c.handler.PodRemoved(p, succeeded)
}

func (c *Cache) dropIfUnconfirmed(p *Pod) {
	if p.unconfirmed && c.pods[p.UID] == p {
		c.remove(p, false)
	}
}

func (c *Cache) predatesList(record *model.Pod) bool { return isNoNewer(record.Version, c.listedAt) }

func isNoNewer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order <= 0
}
