package sim

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// scheduler is one kube-scheduler process. This file has its books and its
// queue. Unlike the real one it never retries a refused pod for the mere
// passing of time, so that a missing wake-up shows.
type scheduler struct {
	w       *world
	stopped bool
	nodes   *informer[node, *node]

	tenants  roster // bound and assumed pods
	nominees roster
	pending  table[types.UID, entry]
	active   []*entry
	busy     bool
	cursor   int // where the next sample of nodes starts
}

// entry is an unbound pod.
type entry struct {
	pod            *pod
	state          entryState
	attempts       int
	retryAt        instant
	refusedByBerth bool
}

type entryState int

const (
	gated entryState = iota
	queued
	attempting
	unschedulable
)

// roster keeps pods by node.
type roster struct {
	on     map[string][]*pod
	nodeOf map[types.UID]string
}

func newRoster() roster { return roster{map[string][]*pod{}, map[types.UID]string{}} }

// move puts a pod on a node, or on none, and reports whether it left one.
func (r roster) move(p *pod, node string) bool {
	from := r.nodeOf[p.UID]
	r.on[from] = slices.DeleteFunc(r.on[from], func(other *pod) bool { return other.UID == p.UID })
	delete(r.nodeOf, p.UID)
	if node != "" {
		r.nodeOf[p.UID], r.on[node] = node, append(r.on[node], p)
	}
	return from != "" && from != node
}

func (w *world) startScheduler() {
	s := &scheduler{w: w, tenants: newRoster(), nominees: newRoster()}
	w.scheduler = s
	w.audit.upset()
	s.nodes = w.api.nodes.watch(w, &s.stopped, func(_, _ *node) { s.clusterEvent() })
	w.api.pods.watch(w, &s.stopped, byUID(s.podChanged))
}

func (w *world) restartScheduler() {
	if w.scheduler.stopped {
		return
	}
	w.log("scheduler", "is killed")
	w.scheduler.stopped = true
	for _, c := range slices.Clone(w.berth.calls.values) {
		w.berth.hangUp(c)
	}
	w.after(w.span(time.Second, 15*time.Second), w.startScheduler)
}

func (s *scheduler) podChanged(old, p *pod) {
	switch {
	case p == nil:
		s.forget(old)
	case p.ended():
		s.forget(p)
	case p.node != "":
		s.pending.set(p.UID, nil)
		s.nominate(p, "")
		if s.tenants.move(p, p.node) || old != nil && old.size != p.size {
			s.clusterEvent()
		}
	case p.job.scheduler == ourScheduler || p.job.scheduler == otherProfile:
		s.pendingChanged(old, p)
	}
}

// forget leaves an assumed pod on its node until its bind call has ended.
func (s *scheduler) forget(p *pod) {
	e := s.pending.set(p.UID, nil)
	s.nominate(p, "")
	if (e == nil || e.state != attempting) && s.tenants.move(p, "") {
		s.clusterEvent()
	}
}

// pendingChanged retries a pod whose annotations changed only if an extender
// refused it: no in-tree plugin asks to hear of that.
func (s *scheduler) pendingChanged(old, p *pod) {
	e := s.pending.get(p.UID)
	if e == nil {
		e = &entry{}
		s.pending.set(p.UID, e)
	}
	e.pod = p
	if e.state != attempting && (old == nil || old.nominated != p.nominated) {
		s.nominate(p, p.nominated)
	}
	switch {
	case e.state == gated && !p.gated:
		s.enqueue(e)
	case e.state == unschedulable && e.refusedByBerth && !maps.Equal(old.annotations, p.annotations):
		s.enqueue(e)
	}
}

func (s *scheduler) nominate(p *pod, node string) {
	if s.nominees.move(p, node) {
		s.clusterEvent()
	}
}

// clusterEvent stands for anything that may have made room.
func (s *scheduler) clusterEvent() {
	for _, e := range s.pending.values {
		if e.state == unschedulable {
			s.enqueue(e)
		}
	}
}

func (s *scheduler) enqueue(e *entry) {
	e.state = queued
	due := e.retryAt
	if s.w.options.skipsBackOff && e.pod.unscheduled == unschedulableReason {
		due = 0
	}
	s.w.at(due, func() {
		i := slices.IndexFunc(s.active, func(other *entry) bool { return other.pod.job.priority < e.pod.job.priority })
		if i < 0 {
			i = len(s.active)
		}
		s.active = slices.Insert(s.active, i, e)
		s.work()
	})
}

// work runs one scheduling cycle at a time, for as long as pods are active.
func (s *scheduler) work() {
	if s.busy || len(s.active) == 0 {
		return
	}
	s.busy = true
	s.w.after(s.w.span(time.Millisecond, 5*time.Millisecond), func() {
		e := s.active[0]
		s.active, s.busy = s.active[1:], false
		if !s.stopped && s.pending.get(e.pod.UID) == e {
			s.attempt(e)
		}
		s.work()
	})
}
