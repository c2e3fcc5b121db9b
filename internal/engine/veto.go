package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

const (
	// promiseSpan is how long a pod goes first after kube-scheduler evicted for it.
	promiseSpan = 2 * time.Minute
	// victimsSeenWithin is how long Berth leaves evicting to kube-scheduler. Until
	// it sees which victims that has chosen, it might choose others as well.
	victimsSeenWithin = 10 * time.Second
)

// Preempt reviews the victims that kube-scheduler has chosen on each node, and
// returns the nodes on which it may go ahead. It breaks a gang only if nothing
// else will do.
func (e *Engine) Preempt(record *Pod, candidates map[string][]types.UID) map[string][]types.UID {
	harmless, harmful := map[string][]types.UID{}, map[string][]types.UID{}
	e.trustOffer(record, slices.Values(slices.Sorted(maps.Keys(candidates))))
	p := e.podFor(record)
	if p == nil || p.isBound() || p.awaitsVacatedRoom(candidates) || !e.wouldAccept(p) {
		return harmless
	}
	candidates = e.onTheirNodes(candidates)
	known := crews{}
	var rounds []*claim
	for _, name := range slices.Sorted(maps.Keys(candidates)) {
		n := e.ledger.Get(name)
		victims, forming, evictable := e.evictable(candidates[name])
		if n == nil || n.Object == nil || !evictable || len(candidates[name]) == 0 || !e.fitsWithout(p, n, slices.Concat(victims, heldOn(n, forming))) {
			continue
		}
		if len(forming) > 0 {
			if rounds == nil || len(forming) < len(rounds) {
				rounds = forming
			}
			continue
		}
		if !slices.ContainsFunc(candidates[name], func(uid types.UID) bool { return !e.deleted[uid] }) {
			// Berth has seen them go, and kube-scheduler has yet to. This costs nothing.
			harmless = map[string][]types.UID{name: candidates[name]}
			break
		}
		// A DaemonSet's pod would come back and take its room or its port first, for ever.
		helps := p.requiredNode != "" || !slices.ContainsFunc(victims, func(v *pod) bool { return v.pinned() && !v.isDoomed() })
		helps = helps && !known.invadesGuarantee(p, victims)
		if helps && !known.breakWithout(victims) {
			harmless[name] = candidates[name]
		} else if others := e.otherVictims(p, n, known); len(others) > 0 && !p.conflictsWithAny(victims, others) {
			harmless[name] = others
		} else if helps {
			harmful[name] = candidates[name]
		}
	}
	switch {
	case len(harmless) > 0:
	case len(rounds) > 0:
		for _, c := range rounds {
			e.failRound(c, "a pod of higher priority needs its room")
		}
	default:
		harmless = harmful
	}
	if ph := p.placeholder; ph != nil && len(harmless) > 0 {
		c := ph.claim
		p.refused, p.preempting, c.promisedUntil = true, true, e.now.Add(promiseSpan)
		c.evictAfter = later(c.evictAfter, e.now.Add(victimsSeenWithin))
		e.touch(c)
	}
	return harmless
}

// onTheirNodes leaves out the victims that run elsewhere. kube-scheduler lists all
// of a PodGroup that is disrupted whole, but fails if the hook hands those back.
func (e *Engine) onTheirNodes(candidates map[string][]types.UID) map[string][]types.UID {
	local := make(map[string][]types.UID, len(candidates))
	for name, uids := range candidates {
		local[name] = slices.DeleteFunc(slices.Clone(uids), func(uid types.UID) bool {
			p := e.pods[uid]
			return p != nil && p.isBound() && p.node.Name != name
		})
	}
	return local
}

// vacatedFor returns an offered node that Berth's books have full of bound pods.
// kube-scheduler has then seen the pod's victims go, and Berth has yet to.
func (e *Engine) vacatedFor(p *pod, offered []string) *node {
	if !p.preempting && p.nominated == "" {
		return nil
	}
	for _, name := range offered {
		if n := e.ledger.Get(name); n != nil && !p.request.FitsIn(n.Allocatable().Sub(n.Used.Total())) {
			return n
		}
	}
	return nil
}

// awaitsVacatedRoom is true once for each refusal by filter, as a later attempt
// need not come through filter. A node that has victims has been filled again.
func (p *pod) awaitsVacatedRoom(candidates map[string][]types.UID) bool {
	n := p.vacated
	p.vacated = nil
	return n != nil && len(candidates[n.Name]) == 0
}

// wouldAccept reports whether room is all that a pod lacks. A gang's members
// get theirs together, from Berth's own preemption.
func (e *Engine) wouldAccept(p *pod) bool {
	ph := p.placeholder
	if ph == nil {
		return p.requiredNode != ""
	}
	c := ph.claim
	beingSteered := ph.isHeld() && p.missed != nil && c.failures == 0
	lacksQuota := c.class != nil && c.class.shortage != nil || c.app.account.Check(c.demand(), nil) != nil
	return !c.isGang() && !c.isEvicting() && !e.awaitsVictims(c) && !beingSteered && !lacksQuota
}

// evictable returns the bound victims that Berth knows, and the gangs of those
// that are at the barrier. It returns false if another stands for held room.
// Evicting that would not release the room.
func (e *Engine) evictable(uids []types.UID) (victims []*pod, forming []*claim, ok bool) {
	ok = true
	for _, uid := range uids {
		switch p, s := e.pods[uid], e.standInByUID[uid]; {
		case s != nil && !s.dismissed:
			ok = false
		case s != nil:
			victims = append(victims, &s.pod)
		case p == nil:
		case p.isBound():
			victims = append(victims, p)
		case p.isPaired() && p.placeholder.claim.isTentative():
			forming = append(without(forming, p.placeholder.claim), p.placeholder.claim)
		default:
			ok = false
		}
	}
	return victims, forming, ok
}

// heldOn returns the room that the claims hold on a node, as if pods had it.
func heldOn(n *node, claims []*claim) (held []*pod) {
	for _, entry := range n.Held.Entries() {
		if slices.Contains(claims, entry.Owner.claim) {
			held = append(held, &pod{Pod: &Pod{Node: n.Name, request: entry.Amount}})
		}
	}
	return held
}

func (e *Engine) fitsWithout(p *pod, n *node, victims []*pod) bool {
	if ph := p.placeholder; ph != nil && !e.domainOf(ph.claim).contains(n) {
		return false
	}
	return e.shortOn(p, n, victims).IsZero() || p.requiredNode != ""
}

func (e *Engine) shortOn(p *pod, n *node, victims []*pod) resources.Vector {
	room := n.Free().Add(p.request) // a required-node pod is already counted
	if ph := p.placeholder; ph != nil && ph.node != n {
		room = e.room(ph.claim, n)
	}
	for _, victim := range victims {
		room = room.Add(victim.request)
	}
	return p.request.Beyond(room.Max(resources.Vector{}))
}

// breakWithout reports whether losing the pods takes a gang below its minimum
// or an application's owner away.
func (cs crews) breakWithout(victims []*pod) bool {
	breaks := false
	for _, p := range victims {
		if p.app != nil && !p.isDoomed() {
			c := cs.of(p.app)
			breaks = breaks || !c.canLose(p)
			c.lose(p, 1)
			defer c.lose(p, -1)
		}
	}
	return breaks
}

// invadesGuarantee reports whether the victims take a queue below its guarantee
// for a pod that, behind fences and offsets, does not outrank them. That queue
// would reclaim the room, and the two would evict each other for ever.
func (cs crews) invadesGuarantee(p *pod, victims []*pod) bool {
	if p.app == nil || p.app.unqueued {
		return false
	}
	for _, v := range victims {
		if v.app == nil || v.app.unqueued || v.app.account == nil || v.isDoomed() ||
			queues.ComparePriority(p.app.queue(), p.priority, v.app.queue(), v.priority) > 0 {
			continue
		}
		lost := v.charge
		if !cs.of(v.app).canLose(v) {
			lost = v.app.account.Used()
		}
		if !v.app.queue().CanSpare(lost, p.app.queue()) {
			return true
		}
		v.app.account.Refund(lost)
		defer v.app.account.Charge(lost)
	}
	return false
}

// conflictsWithAny reports whether a victim that Berth would spare may be in the
// pod's way for more than room. kube-scheduler does not filter again after the hook.
func (p *pod) conflictsWithAny(victims []*pod, evicted []types.UID) bool {
	return slices.ContainsFunc(victims, func(v *pod) bool {
		sharesPort := slices.ContainsFunc(v.hostPorts, func(port int32) bool { return slices.Contains(p.hostPorts, port) })
		return !slices.Contains(evicted, v.UID) && (sharesPort || p.shape.Avoids(v.labels.unpack()) || v.shape.Avoids(p.labels.unpack()))
	})
}

// otherVictims looks on the same node for pods that free enough and break
// nothing. If room is not what the pod lacks, only kube-scheduler knows who is
// in its way.
func (e *Engine) otherVictims(p *pod, n *node, known crews) []types.UID {
	var candidates, chosen []*pod
	for _, entry := range n.Used.Entries() {
		if other := entry.Owner; other.priority < p.priority && !other.pinned() && !other.dismissed {
			candidates = append(candidates, other)
		}
	}
	slices.SortFunc(candidates, func(a, b *pod) int { return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(b.age, a.age)) })
	for _, other := range candidates {
		with := append(slices.Clone(chosen), other)
		if other.request.ShareOf(e.shortOn(p, n, chosen)) > 0 && !known.breakWithout(with) && !known.invadesGuarantee(p, with) && (spending{}).affords(e.spendingOn(with...)) {
			chosen = with
		}
	}
	if !e.shortOn(p, n, chosen).IsZero() {
		return nil
	}
	var uids []types.UID
	for _, other := range slices.Backward(slices.Clone(chosen)) {
		if fewer := without(slices.Clone(chosen), other); e.shortOn(p, n, fewer).IsZero() {
			chosen = fewer
		} else {
			uids = append(uids, other.UID)
		}
	}
	return uids
}
