package dispatch

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/preempt"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
)

// Victims are the pods to evict, by node.
type Victims = map[string][]types.UID

// PreemptHook reviews the victims that kube-scheduler's own preemption has chosen.
type PreemptHook struct {
	Dispatcher      *Dispatcher
	PlaceholderPods *PlaceholderPods
	Protections     *preempt.Protections
}

// review is one call of the hook.
type review struct {
	PreemptHook
	pod    *workload.Pod
	impact preempt.Impact
}

// Review returns the nodes on which kube-scheduler may go ahead. It breaks a
// gang only if nothing else will do.
func (h PreemptHook) Review(p *workload.Pod, candidates Victims) Victims {
	if p == nil || p.IsBound() {
		return Victims{}
	}
	r, vacated := review{h, p, preempt.Impact{}}, p.Vacated
	// This holds once for each refusal by filter, as a later attempt need not
	// come through filter. A node that has victims has been filled again.
	p.Vacated = nil
	if vacated != nil && len(candidates[vacated.Name]) == 0 || !r.lacksOnlyRoom() {
		return Victims{}
	}
	allowed := r.choose(candidates)
	if request := p.Request(); request != nil && len(allowed) > 0 {
		p.Refused, p.Preempting = true, true
		h.Dispatcher.admitter.Promise(request)
		for _, uids := range allowed {
			for _, uid := range uids {
				if victim := h.Dispatcher.workloads.Pod(uid); victim != nil {
					victim.OfferedFor = request
				}
			}
		}
	}
	return allowed
}

// proposal is kube-scheduler's victims on one node, as Berth knows them.
type proposal struct {
	uids []types.UID
	// pods are the bound ones, and forming the gangs of those that are at the barrier.
	pods    []*workload.Pod
	forming []*workload.Request
	frees   resources.Vector
}

func (r review) choose(candidates Victims) Victims {
	harmless, harmful := Victims{}, Victims{}
	var fewestRounds []*workload.Request
	for _, name := range slices.Sorted(maps.Keys(candidates)) {
		n := r.Dispatcher.Ledger.Node(name)
		proposed, evictable := r.lookUp(n, candidates[name])
		switch {
		case !evictable || !r.fitsWith(n, proposed.frees):
		case slices.ContainsFunc(proposed.forming, func(g *workload.Request) bool { return preempt.IsGuaranteedAgainst(g, r.pod) }):
		case len(proposed.forming) > 0:
			if fewestRounds == nil || len(proposed.forming) < len(fewestRounds) {
				fewestRounds = proposed.forming
			}
		case !slices.ContainsFunc(proposed.uids, r.mayExist):
			// Berth has seen them go, and kube-scheduler has yet to. This costs nothing.
			return Victims{name: proposed.uids}
		case r.isHarmless(proposed.pods):
			harmless[name] = r.withEarlierVictims(n, proposed)
		default:
			if others := r.otherVictims(n, proposed.pods); len(others) > 0 {
				harmless[name] = others
			} else if r.mayEvict(proposed.pods) {
				harmful[name] = proposed.uids
			}
		}
	}
	if len(harmless) > 0 {
		return harmless
	}
	if len(fewestRounds) == 0 {
		return harmful
	}
	for _, request := range fewestRounds {
		request.FailRound("a pod of higher priority needs its room")
	}
	return Victims{}
}

func (r review) mayExist(uid types.UID) bool { return !r.Dispatcher.cache.IsGone(uid) }

func (r review) isHarmless(victims []*workload.Pod) bool {
	return r.mayEvict(victims) && !r.impact.Breaks(victims)
}

// mayEvict never gives a DaemonSet's pod up for an ordinary one: it would come
// back and take its room or its port first, for ever. A minimum run time holds
// only against pods in queues.
func (r review) mayEvict(victims []*workload.Pod) bool {
	comesBack := func(v *workload.Pod) bool { return v.IsPinned() && !v.IsLeaving() }
	if r.pod.RequiredNode == "" && slices.ContainsFunc(victims, comesBack) {
		return false
	}
	isTooNew := func(v *workload.Pod) bool { return preempt.MinRuntimeLeft(v) > 0 }
	if r.pod.App != nil && r.pod.App.Class == workload.Queued && slices.ContainsFunc(victims, isTooNew) {
		return false
	}
	return !r.impact.InvadesGuarantee(r.Dispatcher.Ledger, r.pod, victims)
}

// lookUp leaves out the victims that run elsewhere: kube-scheduler lists all of
// a PodGroup that is disrupted whole, but fails if the hook hands those back.
// Victims are not evictable if one stands for held room that would not be released.
func (r review) lookUp(n *ledger.Node, uids []types.UID) (found proposal, evictable bool) {
	for _, uid := range uids {
		switch p, placeholder := r.Dispatcher.workloads.Pod(uid), r.PlaceholderPods.byUID[uid]; {
		case placeholder != nil && placeholder.entry.Node() != nil:
			found.frees = found.frees.Add(placeholder.size)
		case placeholder != nil:
			return found, false
		case p == nil:
		case p.IsBound() && p.Host() != n:
			continue
		case p.IsBound():
			found.pods, found.frees = append(found.pods, p), found.frees.Add(p.Size)
		case p.IsPaired() && p.Request().IsTentative():
			found.forming = append(model.Without(found.forming, p.Request()), p.Request())
		default:
			return found, false
		}
		found.uids = append(found.uids, uid)
	}
	if !n.Exists() {
		return found, false
	}
	for ph := range ledger.Owners[*workload.Placeholder](n, ledger.Held) {
		if slices.Contains(found.forming, ph.Request) {
			found.frees = found.frees.Add(ph.Size())
		}
	}
	return found, len(found.uids) > 0
}

// vacatedFor returns an offered node that Berth's books have full of bound pods.
// kube-scheduler has then seen the pod's victims go, and Berth has yet to.
func (d *Dispatcher) vacatedFor(p *workload.Pod, offered []string) *ledger.Node {
	if !p.Preempting && p.Nominated == "" {
		return nil
	}
	for _, name := range offered {
		if n := d.Ledger.Node(name); n != nil && !p.Size.FitsIn(n.Allocatable().Sub(n.Used())) {
			return n
		}
	}
	return nil
}

// lacksOnlyRoom is false for a gang's members, which get their room together,
// from Berth's own preemption.
func (r review) lacksOnlyRoom() bool {
	p, request := r.pod, r.pod.Request()
	if request == nil {
		return p.RequiredNode != ""
	}
	if request.IsGang() || request.IsEvicting() || r.Dispatcher.admitter.View(request).AwaitsVictims() {
		return false
	}
	beingSteered := p.Placeholder.IsHeld() && p.Missed != nil && request.Failures == 0
	lacksQuota := r.Dispatcher.admitter.View(request).Refusal().Shortage != nil || p.App.Account.Check(request.Demand(), nil) != nil
	return !beingSteered && !lacksQuota
}

func roomOf(pods []*workload.Pod) resources.Vector {
	var sum resources.Vector
	for _, p := range pods {
		sum = sum.Add(p.Size)
	}
	return sum
}

func (r review) fitsWith(n *ledger.Node, freed resources.Vector) bool {
	if request := r.pod.Request(); request != nil {
		if view := r.Dispatcher.admitter.View(request); !view.Domain().Contains(n) || !view.MayTake(r.pod.Placeholder, n) || !r.pod.Placeholder.SliceAdmits()(n) {
			return false
		}
	}
	return r.pod.RequiredNode != "" || r.shortOn(n, freed).IsZero()
}

func (r review) shortOn(n *ledger.Node, freed resources.Vector) resources.Vector {
	p := r.pod
	room := n.Free().Add(p.Size) // a required-node pod is already counted, and so is held room
	if ph := p.Placeholder; ph != nil && ph.Node() != n {
		room = r.Dispatcher.admitter.View(ph.Request).Room(n)
	}
	return fit.Shortfall(p.Size, room.Add(freed))
}

// otherVictims looks on the same node for pods that free enough and break
// nothing. It finds none if a proposed victim that it would spare may be in the
// pod's way for more than room: kube-scheduler does not filter again after the hook.
func (r review) otherVictims(n *ledger.Node, proposed []*workload.Pod) []types.UID {
	if r.namesMoreThanNeeded(n, proposed) {
		return nil
	}
	var candidates, chosen []*workload.Pod
	for other := range ledger.Owners[*workload.Pod](n, ledger.Running, ledger.Stuck) {
		if other.Priority < r.pod.Priority && !r.mayBeTaken(other) {
			candidates = append(candidates, other)
		}
	}
	slices.SortFunc(candidates, func(a, b *workload.Pod) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(b.Age, a.Age))
	})
	for _, other := range candidates {
		with, helps := append(slices.Clone(chosen), other), other.Size.ShareOf(r.shortOn(n, roomOf(chosen))) > 0
		if helps && r.isHarmless(with) && r.Protections.Allows(with...) {
			chosen = with
		}
	}
	if !r.shortOn(n, roomOf(chosen)).IsZero() {
		return nil
	}
	var uids []types.UID
	for _, other := range slices.Backward(slices.Clone(chosen)) {
		if fewer := model.Without(slices.Clone(chosen), other); r.shortOn(n, roomOf(fewer)).IsZero() {
			chosen = fewer
		} else {
			uids = append(uids, other.UID)
		}
	}
	if slices.ContainsFunc(proposed, func(v *workload.Pod) bool { return !slices.Contains(chosen, v) && conflict(r.pod, v) }) {
		return nil
	}
	return uids
}

// withEarlierVictims puts those that the hook has offered for other pods in the
// place of new ones. kube-scheduler counts a node's nominees, but not that their
// victims are leaving: unless it names the same again, it pays for them twice.
func (r review) withEarlierVictims(n *ledger.Node, proposed proposal) []types.UID {
	isEarlier := func(v *workload.Pod) bool {
		return r.mayBeTaken(v) || v.OfferedFor != nil && (v.Terminating || v.OfferedFor.PromisedNode() == n)
	}
	uids, victims := slices.Clone(proposed.uids), proposed.pods
	for earlier := range ledger.Owners[*workload.Pod](n, ledger.Running) {
		if !isEarlier(earlier) || earlier.Priority >= r.pod.Priority || slices.Contains(victims, earlier) {
			continue
		}
		i := slices.IndexFunc(victims, func(v *workload.Pod) bool {
			return !isEarlier(v) && !v.IsLeaving() && v.Size.FitsIn(earlier.Size) && !conflict(r.pod, v)
		})
		if i < 0 {
			continue
		}
		swapped := slices.Replace(slices.Clone(victims), i, i+1, earlier)
		if r.isHarmless(swapped) && (earlier.IsLeaving() || r.Protections.Allows(swapped...)) {
			uids[slices.Index(uids, victims[i].UID)], victims = earlier.UID, swapped
		}
	}
	return uids
}

// mayBeTaken reports whether kube-scheduler may just have evicted a victim for
// another pod, whose nomination has yet to show. It would free nothing twice.
func (r review) mayBeTaken(victim *workload.Pod) bool {
	other := victim.OfferedFor
	if other == nil || other.Single == r.pod || other.Single.Request() != other {
		return false
	}
	return other.IsPromised() && other.PromisedNode() == nil && !r.Dispatcher.Clock.Reached(other.NoEvictionUntil)
}

// namesMoreThanNeeded reports whether Berth's books would do without one of the
// victims. kube-scheduler names none in vain, so it counts a nominee that Berth has yet to see.
func (r review) namesMoreThanNeeded(n *ledger.Node, proposed []*workload.Pod) bool {
	all := roomOf(proposed)
	return len(proposed) > 1 && slices.ContainsFunc(proposed, func(v *workload.Pod) bool { return r.shortOn(n, all.Sub(v.Size)).IsZero() })
}

// conflict reports whether two pods share a host port, or one must keep away from the other.
func conflict(a, b *workload.Pod) bool {
	sharesPort := slices.ContainsFunc(a.HostPorts, func(port int32) bool { return slices.Contains(b.HostPorts, port) })
	return sharesPort || a.Shape.Avoids(b.Labels.Map()) || b.Shape.Avoids(a.Labels.Map())
}
