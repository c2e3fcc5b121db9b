package sim

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// preempt is kube-scheduler's own preemption. It returns the pod's nomination.
func (s *scheduler) preempt(p *pod, refused []string) string {
	awaitsVictims := slices.ContainsFunc(s.tenants.on[p.nominated], func(t *pod) bool {
		return t.terminating() && t.job.priority < p.job.priority
	})
	if p.job.neverPreempts || awaitsVictims && !slices.Contains(refused, p.nominated) {
		return p.nominated
	}
	if !s.w.berth.up() {
		return s.staleNomination(p)
	}
	candidates := s.candidates(p, refused)
	if len(candidates) == 0 {
		return ""
	}
	if candidates = s.w.berth.preempt(p, candidates); len(candidates) == 0 {
		return s.staleNomination(p)
	}
	node := slices.MinFunc(slices.Sorted(maps.Keys(candidates)), func(a, b string) int {
		return cmp.Compare(len(candidates[a]), len(candidates[b]))
	})
	s.w.log("scheduler", "preempts %v on %s for %s", candidates[node], node, p.Name)
	s.w.seen["kube-scheduler preempts"]++
	for _, t := range s.tenants.on[node] {
		if slices.Contains(candidates[node], t.UID) {
			s.w.audit.preempted(t, p.job)
			s.w.api.update(t.PodRef, func(p *pod) { p.preempted = true })
			s.w.api.delete(t.PodRef)
		}
	}
	return node
}

func (s *scheduler) candidates(p *pod, refused []string) map[string][]types.UID {
	if p.job.priority == 0 {
		return nil
	}
	candidates := map[string][]types.UID{}
	for _, n := range s.nodes.values {
		if victims := s.victims(p, n); len(victims) > 0 && !slices.Contains(refused, n.name) {
			candidates[n.name] = victims
		}
	}
	return candidates
}

// victims removes every pod of lower priority, then puts back all that it can.
func (s *scheduler) victims(p *pod, n *node) []types.UID {
	tenants := s.tenants.on[n.name]
	kept := where(tenants, func(t *pod) bool { return t.job.priority >= p.job.priority })
	if !s.fits(p, n, kept) {
		return nil
	}
	var victims []types.UID
	for _, t := range tenants {
		switch {
		case t.job.priority >= p.job.priority:
		case s.fits(p, n, append(kept, t)):
			kept = append(kept, t)
		default:
			victims = append(victims, t.UID)
		}
	}
	return victims
}
