package admission

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// A request that could run on several models is tried under each choice of them.
// It starts under the first that has quota and room, or else evicts under the
// first that has victims. Otherwise it reserves nodes and sets quota aside under
// one choice only, and is woken by whatever could admit it under any.

// smallestSample is the fewest nodes at which kube-scheduler stops looking for more.
const smallestSample = 100

// prospect is how near a request is to starting under one choice. Lower is nearer.
type prospect uint8

const (
	awaitsRoom prospect = iota
	awaitsQuota
	awaitsNodes
	awaitsQuotaAndNodes
	overEveryLimit
)

// trial is one choice's outcome in a turn.
type trial struct {
	choice   workload.Choice
	shortage *queues.Shortage
	prospect prospect
}

// choosing is what a waiter remembers of the choices that it is not under now.
type choosing struct {
	searches map[string]preemption
	// lapsedUnder counts the times that its protection came to nothing.
	lapsedUnder map[string]int
}

// chooseModels reports whether the request has left the line under some choice.
// If not, it leaves the request under the one for which it should wait.
func (t *turn) chooseModels() (left bool) {
	if t.Ledger.Models() == nil && t.class.head().Models.Choice() == nil {
		return false
	}
	t.checkQuota()
	w := t.waiter
	if w.IsEvicting() && w.Models.Choice() != nil {
		return false
	}
	before, choices := w.Models.Choice(), w.view().choices()
	if len(choices) < 2 {
		t.putUnder(slices.Concat(choices...))
		t.settleOn(before)
		t.refusal.Models = w.Models.Choice().Models()
		return false
	}
	trials := make([]trial, len(choices))
	for i, choice := range choices {
		if trials[i] = t.weigh(choice); trials[i].prospect == awaitsRoom && !t.mayNeedLoan() && t.checkRoom() {
			return true
		}
	}
	if t.class.key.mayBorrow && slices.ContainsFunc(trials, t.borrowUnder) {
		return true
	}
	for _, trial := range trials {
		if t.keepOpen(trial); w.IsEvicting() {
			return false
		}
	}
	t.putUnder(w.bestToWaitFor(trials, before))
	t.settleOn(before)
	t.describe(trials)
	return false
}

// putUnder swaps in what is known of the request under a choice.
func (t *turn) putUnder(choice workload.Choice) {
	const choicesKept = 256 // a gang that mixes models makes new ones all the time
	w, c := t.waiter, t.class
	if w.searches == nil || len(w.searches) > choicesKept {
		w.searches = map[string]preemption{}
	}
	if c.fitsUnder == nil || len(c.fitsUnder) > choicesKept {
		c.fitsUnder = map[string]answer{}
	}
	key := choice.Key()
	w.searches[w.Models.Choice().Key()] = w.preemption
	w.preemption = w.searches[key]
	w.Models.Choose(choice)
	if c.under != key {
		c.fitsUnder[c.under] = c.fitsCluster
		c.under, c.fitsCluster, c.packingFailed = key, c.fitsUnder[key], false
	}
}

// settleOn gives up the nodes that were reserved under another choice.
func (t *turn) settleOn(before workload.Choice) {
	if w := t.waiter; !slices.Equal(w.Models.Choice(), before) {
		if w.look, w.needsNodes = lookEverywhere, 0; !slices.Equal(w.Models.Choice().Models(), before.Models()) {
			w.unreserve()
		}
	}
}

func (t *turn) weigh(choice workload.Choice) trial {
	t.putUnder(choice)
	tried := trial{choice: choice, shortage: t.aside.shortageOf(t.waiter.Request)}
	switch fits := t.fitsCluster(); {
	case tried.shortage != nil && tried.shortage.Never:
		tried.prospect = overEveryLimit
	case tried.shortage != nil && fits:
		tried.prospect = awaitsQuota
	case tried.shortage != nil:
		tried.prospect = awaitsQuotaAndNodes
	case !fits:
		tried.prospect = awaitsNodes
	}
	return tried
}

// mayNeedLoan keeps a request from borrowing on one model while another is free.
func (t *turn) mayNeedLoan() bool {
	return t.class.key.mayBorrow && len(t.reservers) > 0 && t.waiter.search().OnFreeRoom().Missing > 0
}

// borrowUnder reports whether the request has left the line on a loan of room or quota.
func (t *turn) borrowUnder(tried trial) (left bool) {
	t.putUnder(tried.choice)
	if t.refusal.Shortage = tried.shortage; tried.prospect == awaitsQuota {
		return t.borrowQuota()
	}
	return tried.prospect == awaitsRoom && len(t.reservers) > 0 && t.checkRoom()
}

// keepOpen has the class woken by what could admit it under a choice, and lets it evict under that.
func (t *turn) keepOpen(tried trial) {
	if tried.prospect == overEveryLimit {
		return
	}
	t.putUnder(tried.choice)
	if t.refusal.Shortage = tried.shortage; tried.shortage != nil {
		t.refusal.endsWith(tried.shortage)
	} else {
		t.awaitRoom()
	}
	ceiling := t.waiter.App.Account.Ceiling()
	if ceiling != nil && tried.shortage == nil {
		t.refusal.endsOn(event{kind: quotaChanged, queue: ceiling}, anyLevel)
	}
	if t.waiter.Models.MayMix() {
		// Any room or quota at all may complete another mix.
		t.refusal.endsOn(event{kind: anyRoomFreed}, anyLevel)
		t.refusal.endsWith(&queues.Shortage{Queue: t.workloads.Queues.Tree.Root()})
	}
	if tried.prospect == awaitsRoom || tried.prospect == awaitsQuota && tried.shortage.Kind == queues.OverMax && !t.needsStuckQuota(t.waiter) {
		t.tryPreempting()
	}
}

// bestToWaitFor stays with the choice that the request was under, unless another is nearer or that one has lapsed.
func (w *waiter) bestToWaitFor(trials []trial, before workload.Choice) workload.Choice {
	rank := func(t trial) []int {
		models := t.choice.Models()
		isPromised := w.PromisedNode() != nil && slices.Contains(models, w.PromisedNode().Model())
		hasLent := w.Lent.Any() && slices.Equal(t.choice, before)
		return []int{
			int(max(t.prospect, awaitsQuota)), unless(isPromised || hasLent), w.lapsedUnder[t.choice.ModelsKey()],
			int(t.prospect), unless(slices.Equal(t.choice, before)),
		}
	}
	return slices.MinFunc(trials, func(a, b trial) int { return slices.Compare(rank(a), rank(b)) }).choice
}

func unless(condition bool) int {
	if condition {
		return 0
	}
	return 1
}

// noteLapse has the request wait for other models next, if it can.
func (c *choosing) noteLapse(under workload.Choice) {
	if under == nil {
		return
	}
	if c.lapsedUnder == nil {
		c.lapsedUnder = map[string]int{}
	}
	c.lapsedUnder[under.ModelsKey()]++
}

// describe has the refusal say what stands in the way under every choice, in an order that does not change.
func (t *turn) describe(trials []trial) {
	r := &t.refusal
	best := slices.MinFunc(trials, func(a, b trial) int { return cmp.Compare(a.prospect, b.prospect) })
	for _, tried := range trials {
		switch {
		case tried.shortage != nil:
			r.Shortages = append(r.Shortages, tried.shortage)
		case tried.prospect == awaitsRoom || best.prospect != awaitsRoom:
			r.Models = append(r.Models, tried.choice.Models()...)
		}
	}
	slices.Sort(r.Models)
	slices.SortStableFunc(r.Shortages, func(a, b *queues.Shortage) int { return strings.Compare(a.Reason(), b.Reason()) })
	r.Models, r.Shortages = slices.Compact(r.Models), slices.CompactFunc(r.Shortages, readAlike)
}

// choices returns the request's choices, best first. It prefers models on which
// kube-scheduler has not turned it down, then its own order, then its queue's guarantee.
func (v View) choices() []workload.Choice {
	r := v.request
	options := r.Models.Options()
	for i, option := range options {
		if len(option.Offers) > 1 {
			options[i].Offers = slices.SortedStableFunc(slices.Values(option.Offers), v.compareOffers)
		}
	}
	choices := workload.Choices(options)
	if len(choices) > 1 && r.IsGang() && r.Models.MayMix() {
		for _, mix := range v.mixes(options) {
			if mix != nil && !slices.ContainsFunc(choices, func(c workload.Choice) bool { return slices.Equal(c, mix) }) {
				choices = append(choices, mix)
			}
		}
	}
	return choices
}

// UnderEachChoice calls look with the request under each choice of models that
// its next turn would try, best first. It leaves the request as it was.
func (v View) UnderEachChoice(look func()) {
	r := v.request
	choices := v.choices()
	if len(choices) < 2 || r.IsEvicting() {
		look()
		return
	}
	before := r.Models
	defer func() { r.Models = before }()
	for _, choice := range choices {
		r.Models.Choose(choice)
		look()
	}
}

func (v View) compareOffers(a, b ledger.Offer) int {
	avoided := func(o ledger.Offer) (nodes int) {
		for name := range v.request.Avoided {
			nodes += unless(v.admitter.Ledger.Node(name).Model() != o.Model)
		}
		return nodes
	}
	borrows := func(o ledger.Offer) int {
		var one resources.Vector
		for _, name := range v.admitter.Ledger.Models().Resources {
			one = one.Add(resources.Of(resources.OnModel(name, o.Model), 1))
		}
		return unless(v.request.App.Queue().WithinGuarantee(one))
	}
	return cmp.Or(cmp.Compare(avoided(a), avoided(b)), cmp.Compare(b.Preference, a.Preference), cmp.Compare(borrows(a), borrows(b)))
}

// mixes returns the ways to spread groups over models: as room and quota are
// now, as they would be with the nodes empty, and with the queue empty too.
func (v View) mixes(options []workload.Option) [3]workload.Choice {
	r, a := v.request, v.admitter
	hasQuota := func(byModel resources.Vector) bool {
		return a.aside.modelShortage(r, byModel.Beyond(r.Charged())) == nil
	}
	couldHaveQuota := func(byModel resources.Vector) bool {
		shortage := r.App.Account.Check(byModel, nil)
		return shortage == nil || !shortage.Never
	}
	return [...]workload.Choice{v.mix(options, v.Room, hasQuota), v.mix(options, v.Capacity, hasQuota), v.mix(options, v.Capacity, couldHaveQuota)}
}

// mix fills each model in turn. It returns nil if some pod is left over.
func (v View) mix(options []workload.Option, roomOn func(*ledger.Node) resources.Vector, affords func(resources.Vector) bool) (mix workload.Choice) {
	var demand resources.Vector
	taken := map[*ledger.Node]resources.Vector{}
	for _, option := range options {
		left, first := option.Sizes, len(mix)
		for _, offer := range option.Offers {
			with := func(pods int) resources.Vector {
				var sum resources.Vector
				for _, size := range left[:pods] {
					sum = sum.Add(size)
				}
				return demand.Add(v.admitter.Ledger.Models().Count(sum, offer.Model).ByModel())
			}
			affordable, pods := sort.Search(len(left), func(i int) bool { return !affords(with(i + 1)) }), 0
			for _, n := range offer.Nodes {
				for ; pods < affordable && taken[n].Add(left[pods]).FitsIn(roomOn(n)); pods++ {
					taken[n] = taken[n].Add(left[pods])
				}
			}
			if pods > 0 {
				mix = append(mix, workload.Share{Group: option.Group, Model: offer.Model, Pods: pods})
				demand, left = with(pods), left[pods:]
			}
		}
		if len(left) > 0 || len(mix) == first {
			return nil
		}
		mix[len(mix)-1].Pods = 0 // the last share takes the rest, as in every choice
	}
	return mix
}

// MayTake reports whether a placeholder may go to a node as far as models go:
// its group stays on one, and its queue has the quota of the node's.
func (v View) MayTake(ph *workload.Placeholder, n *ledger.Node) bool {
	if v.admitter.Ledger.Models() == nil {
		return true
	}
	return ph.MayMoveTo(n) && v.admitter.aside.modelShortage(v.request, ph.SizeOn(n.Model()).Beyond(ph.Charged())) == nil
}

// KeepToOneModel cuts the nodes that have room for a single pod down to the best
// model among them for which it has quota. It leaves none if the offer may be a
// sample that missed a model which the pod prefers: the line will find that.
func (v View) KeepToOneModel(ph *workload.Placeholder, usable []string, offered int) (model string, nodes []string) {
	l := v.admitter.Ledger
	if !l.Models().Concern(ph.Shape.Request) {
		return "", usable
	}
	if !ph.Charged().IsZero() {
		return ph.Model(), slices.DeleteFunc(usable, func(name string) bool { return l.Node(name).Model() != ph.Model() })
	}
	byModel := map[string][]string{}
	for _, name := range usable {
		byModel[l.Node(name).Model()] = append(byModel[l.Node(name).Model()], name)
	}
	hasRoom := func(n *ledger.Node) bool { return ph.Shape.Request.FitsIn(v.Room(n)) && !v.Avoids(n) }
	offers := slices.SortedStableFunc(slices.Values(l.Offers(ph.Shape)), v.compareOffers)
	for i, offer := range offers {
		if len(byModel[offer.Model]) == 0 || !v.MayTake(ph, offer.Nodes[0]) {
			continue
		}
		wasMissed := func(better ledger.Offer) bool {
			return better.Preference > offer.Preference && v.MayTake(ph, better.Nodes[0]) && slices.ContainsFunc(better.Nodes, hasRoom)
		}
		if offered >= smallestSample && slices.ContainsFunc(offers[:i], wasMissed) {
			break
		}
		return offer.Model, byModel[offer.Model]
	}
	return "", nil
}

// lacksEveryModel reports whether a line already waits for the quota of each model that a new pod could use.
func (l *line) lacksEveryModel(offers []ledger.Offer) bool {
	return len(offers) > 0 && !slices.ContainsFunc(offers, func(o ledger.Offer) bool { return l.overModel[o.Model] == 0 })
}

// countShortages keeps the line's counts of the classes that wait for quota.
func (l *line) countShortages(r Refusal, sign int) {
	shortages := r.Shortages
	if shortages == nil && r.Shortage != nil {
		shortages = []*queues.Shortage{r.Shortage}
	}
	for _, shortage := range shortages {
		switch _, model := resources.SplitModel(shortage.Resource); {
		case shortage.Never:
		case model != "":
			l.overModel[model] += sign
		case r.Shortage != nil:
			l.overQuota += sign
		}
	}
}
