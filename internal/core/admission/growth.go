package admission

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
)

const (
	// provisioningTime is how long Cluster Autoscaler and Karpenter give a node to register.
	provisioningTime = 15 * time.Minute
	// longestPostponement ends the wait for an autoscaler that keeps trying and failing.
	longestPostponement = time.Hour
	// domainsTried is how many of today's domains a gang asks to have grown,
	// before it leaves the choice to the autoscaler.
	domainsTried = 3
)

// growth is what a gang in line expects of an autoscaler.
type growth struct {
	// growIn is where it has asked for nodes. Changing that would waste those on their way.
	growIn fit.Domain
	// nodesDue is by when the nodes that were last ordered for it should have come.
	nodesDue time.Time
	// firstDeadline is its deadline before that was put off.
	firstDeadline time.Time
}

// NodesOrdered records that an autoscaler is adding nodes for a request.
func (a *Admitter) NodesOrdered(r *workload.Request) {
	if w := a.waiters[r]; w != nil && r.IsForming() {
		w.nodesDue = a.Clock.In(provisioningTime)
	}
}

// postponeTimeout moves a deadline that has come, if nodes are on their way. It reports whether it did.
func (w *waiter) postponeTimeout() (postponed bool) {
	g := w.App.Gang
	first := cmp.Or(w.firstDeadline, g.Deadline)
	until := first.Add(longestPostponement)
	if w.nodesDue.Before(until) {
		until = w.nodesDue
	}
	if w.admitter.Clock.Reached(until) {
		return false
	}
	w.firstDeadline, g.Deadline = first, until
	if !w.lapsesAt.IsZero() {
		w.lapsesAt = clock.Later(w.lapsesAt, until) // it keeps the nodes that have come
	}
	w.ReviewBy(until)
	return true
}

// DomainToGrow returns where a gang with a required topology asks for nodes. It
// is empty if any one domain will do.
func (v View) DomainToGrow() fit.Domain {
	topology, w := v.request.Topology(), v.admitter.waiters[v.request]
	if domain := topology.RequiredDomain(); topology.Required == "" || len(domain) > 0 || w == nil {
		return domain
	}
	if len(w.growIn) == 0 {
		topology.Anchors = slices.Values(ledger.Existing(w.reserved))
		w.growIn = topology.RequiredDomain()
	}
	if len(w.growIn) == 0 && topology.Required != v1.LabelHostname {
		// Nothing tells which domains can grow, so each timeout tries another.
		choices := append(v.roomiestDomains(topology.Required), nil)
		w.growIn = choices[w.lapses%len(choices)]
	}
	return w.growIn
}

// roomiestDomains returns the domains in which the fewest nodes would have to
// be added, of those that have a node of a kind that suits the request.
func (v View) roomiestDomains(key string) []fit.Domain {
	partition, slots := v.admitter.Ledger.PartitionBy(key), map[string]int{}
	var suitable []string
	for _, value := range partition.Values {
		suits := false
		for _, n := range partition.Nodes[value] {
			for _, b := range v.request.Wants().Batches {
				if b.Shape.Request.FitsIn(n.Allocatable()) && b.Shape.Allows(n.Object) {
					suits = true
					slots[value] += fit.Slots(v, b.Shape, n)
				}
			}
		}
		if suits {
			suitable = append(suitable, value)
		}
	}
	slices.SortStableFunc(suitable, func(a, b string) int { return cmp.Compare(slots[b], slots[a]) })
	var domains []fit.Domain
	for _, value := range suitable[:min(len(suitable), domainsTried)] {
		domains = append(domains, fit.Domain{{Key: key, Value: value}})
	}
	return domains
}
