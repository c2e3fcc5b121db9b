package sim

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/engine"
)

const unschedulableReason = v1.PodReasonUnschedulable

// attempt is one scheduling cycle: the nominated node alone, then a sample.
func (s *scheduler) attempt(e *entry) {
	e.state, e.refusedByBerth = attempting, false
	e.attempts++
	var refused []string
	for _, offer := range []func(*pod) []string{s.nominatedNode, s.sample} {
		offered := offer(e.pod)
		if len(offered) == 0 {
			continue
		}
		if !s.w.berth.up() {
			s.failWithError(e)
			return
		}
		if allowed := s.w.berth.filter(e.pod, offered); len(allowed) > 0 {
			s.assume(e, s.best(e.pod, allowed))
			return
		}
		e.refusedByBerth, refused = true, append(refused, offered...)
	}
	s.fail(e, unschedulableReason, s.preempt(e.pod, refused))
	e.state = unschedulable
}

func (s *scheduler) nominatedNode(p *pod) []string {
	if n := s.nodes.get(p.nominated); n != nil && s.fits(p, n, s.tenants.on[n.name]) {
		return []string{n.name}
	}
	return nil
}

func (s *scheduler) sample(p *pod) []string {
	var found []string
	for range s.nodes.values {
		if len(found) == s.w.options.sample {
			break
		}
		s.cursor = (s.cursor + 1) % len(s.nodes.values)
		if n := s.nodes.values[s.cursor]; s.fits(p, n, s.tenants.on[n.name]) {
			found = append(found, n.name)
		}
	}
	return found
}

// fits runs the in-tree filters.
func (s *scheduler) fits(p *pod, n *node, tenants []*pod) bool {
	crowded := p.job.apart && (hosts(tenants, p.job) || hosts(s.rivals(p, n), p.job))
	portTaken := p.job.hostPort && slices.ContainsFunc(slices.Concat(tenants, s.rivals(p, n)), holdsPort)
	return p.job.runsOn(n) && !crowded && !portTaken && s.hasRoom(p, n, tenants)
}

func holdsPort(p *pod) bool { return p.job.hostPort }

func (s *scheduler) hasRoom(p *pod, n *node, tenants []*pod) bool {
	return p.size.fitsIn(n.size.minus(total(tenants)).minus(total(s.rivals(p, n))))
}

// rivals are the nominees that count as being on a node already.
func (s *scheduler) rivals(p *pod, n *node) []*pod {
	return where(s.nominees.on[n.name], func(other *pod) bool { return other.UID != p.UID && other.job.priority >= p.job.priority })
}

// best adds Berth's scores to an in-tree score, which favours empty nodes.
func (s *scheduler) best(p *pod, nodes []string) string {
	if len(nodes) == 1 {
		return nodes[0]
	}
	scores := make([]int64, len(nodes))
	copy(scores, s.w.berth.prioritize(p, nodes))
	for i, name := range nodes {
		used, capacity := total(s.tenants.on[name]), s.nodes.get(name).size
		scores[i] = extenderWeight*10*scores[i] + int64(100-100*used.cpu/capacity.cpu)
	}
	return nodes[slices.Index(scores, slices.Max(scores))]
}

const extenderWeight = 5

// bindCall is one call of the bind hook, as kube-scheduler sees it.
type bindCall struct {
	engine.BindRequest
	finish func(bound bool) // only the first outcome counts
}

// assume counts the pod on its node, and binds it in the background.
func (s *scheduler) assume(e *entry, node string) {
	w := s.w
	w.log("scheduler", "assumes %s on %s", e.pod.Name, node)
	s.tenants.move(e.pod, node)
	s.nominees.move(e.pod, "")
	finished := false
	c := &bindCall{engine.BindRequest{Pod: e.pod.PodRef, Node: node}, func(bound bool) {
		if !finished && !s.stopped {
			finished = true
			s.finishBind(e, bound)
		}
	}}
	if w.chance(w.weather.die) {
		w.seen["attempt dies after filter"]++
		w.after(w.delay(), func() { c.finish(false) })
		return
	}
	arrival := w.delay() + e.pod.job.provisioning
	w.after(arrival, func() {
		if w.berth.bind(c); s.stopped {
			w.berth.hangUp(c)
		}
	})
	if w.chance(w.weather.hangUp) {
		patience := w.span(0, 3*time.Second)
		w.after(patience, func() { c.finish(false) })
		w.after(max(arrival, patience)+w.delay(), func() { w.berth.hangUp(c) })
	}
}

func (s *scheduler) finishBind(e *entry, bound bool) {
	pending := s.pending.get(e.pod.UID) == e
	if bound && pending {
		e.state = queued // but in no queue: it stays assumed until the informer shows it
		return
	}
	if s.isAssumed(e.pod) && s.tenants.move(e.pod, "") {
		s.clusterEvent()
	}
	if pending {
		s.failWithError(e)
	}
}

func (s *scheduler) isAssumed(p *pod) bool {
	return slices.ContainsFunc(s.tenants.on[s.tenants.nodeOf[p.UID]], func(t *pod) bool { return t.UID == p.UID && t.node == "" })
}

// failWithError retries after the back-off, with no need of an event.
func (s *scheduler) failWithError(e *entry) {
	s.fail(e, v1.PodReasonSchedulerError, s.staleNomination(e.pod))
	e.state = queued
	s.w.at(e.retryAt, func() { s.enqueue(e) })
}

// staleNomination is what a failed attempt leaves of a nomination, which
// differs between releases.
func (s *scheduler) staleNomination(p *pod) string {
	if s.w.options.keepsNominations {
		return p.nominated
	}
	return ""
}

// fail patches the pod's status with what differs from the scheduler's copy.
func (s *scheduler) fail(e *entry, reason, nominated string) {
	w, seen, message := s.w, e.pod, s.diagnosis(e.pod)
	w.log("scheduler", "fails %s: %s", seen.Name, reason)
	e.retryAt = w.now + min(10*time.Second, time.Second<<min(e.attempts-1, 4))
	s.nominate(seen, nominated)
	unchanged := seen.unscheduled == reason && seen.message == message && seen.nominated == nominated
	if current := w.api.pod(seen.PodRef); current == nil || current.node != "" || unchanged {
		return
	}
	w.api.update(seen.PodRef, func(p *pod) {
		p.unscheduled, p.message = reason, message
		if seen.nominated != nominated {
			p.nominated = nominated
		}
	})
}

// notForRoom is kube-scheduler's word that more room would not help a pod.
const notForRoom = "no nodes are available"

// diagnosis follows the order of the in-tree filters, in which room comes after
// taints and selectors, and before volumes and affinity between pods.
func (s *scheduler) diagnosis(p *pod) string {
	if message := s.lacksDevices(p); message != "" {
		return message
	}
	if slices.ContainsFunc(s.nodes.values, func(n *node) bool { return p.job.allows(n) && !s.hasRoom(p, n, s.tenants.on[n.name]) }) {
		return "no nodes are available: Insufficient cpu"
	}
	return notForRoom
}
