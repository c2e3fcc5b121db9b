package preempt

import (
	"fmt"
	"time"

	"github.com/berth/berth/internal/core/workload"
)

// sparedFor is how long a degraded gang is left alone if its eviction is refused.
const sparedFor = 2 * time.Minute

// EvictIfDegraded evicts a gang that has been degraded for longer than it
// allows, so that its job can start again whole. The gang asked for this, so no
// rule of preemption applies. The Eviction API still honours disruption budgets.
func (e *Evictor) EvictIfDegraded(a *workload.App) {
	g := a.Gang
	if g == nil || g.Evicted || !e.Clock.Overdue(g.Health().EvictsAt()) || a.HasBindingsInFlight() {
		return
	}
	v := &Victim{requests: []*workload.Request{g.Request}}
	for _, p := range a.Pods {
		if p.Stays() {
			v.pods = append(v.pods, p)
		}
	}
	if len(v.pods) == 0 {
		return
	}
	g.SparedUntil = e.Clock.In(sparedFor)
	e.Out.Log("evicting a degraded gang", "application", a.String())
	e.carryOut(v, &eviction{
		reason:  "Degraded",
		message: fmt.Sprintf("gang %s was degraded for %s, so its pods are evicted for the job to start again whole", a.Name, g.Policy.DegradedTimeout),
	})
}
