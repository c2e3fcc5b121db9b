package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/core/workload"
)

// degradedReason says what a degraded gang lacks, and why that cannot start.
func (r *Reporter) degradedReason(g *workload.Gang) string {
	a, found := g.App, g.Degradation
	if found.Missing == 0 {
		return fmt.Sprintf("gang %s is degraded: member %s has not been ready for %s", a.Name, found.Unready.Name, g.Health().ReadyTimeout())
	}
	members := 0
	for _, group := range g.Groups {
		members += group.Min
	}
	why := "no replacement has been created"
	if i := slices.IndexFunc(a.Pods, func(p *workload.Pod) bool { return !p.IsBound() && p.Group != nil }); i >= 0 {
		p := a.Pods[i]
		why = "pod " + p.Name + " is starting"
		if reason := r.Reason(p); reason != "" || p.Unschedulable {
			why = "pod " + p.Name + " cannot start: " + cmp.Or(reason, "see kube-scheduler's events on it")
		}
	}
	return fmt.Sprintf("gang %s is degraded: it lacks %d of its %d members, and %s", a.Name, found.Missing, members, why)
}
