package preempt

import "github.com/berth/berth/internal/core/workload"

// In a fair leaf every gang has its minimum before any has more. A member above
// the minimum has no such ground itself, so two gangs never evict each other.

// isSurplus reports whether a running pod yields to the request's minimum.
func (s *search) isSurplus(p *workload.Pod) bool {
	if !s.isPeerGang(p.App, p.Priority) {
		return false
	}
	t := s.targets.of(p.App)
	return t.isMember(p) && t.canLose(p)
}

// wouldBeSurplus reports whether a waiting pod would yield as soon as it ran, so
// that its reservation is no reason to keep off a node.
func (s *search) wouldBeSurplus(r *workload.Request) bool {
	return !r.IsGang() && !r.IsAhead() && r.Single.Group != nil && s.isPeerGang(r.App, r.Priority)
}

func (s *search) isPeerGang(a *workload.App, priority int32) bool {
	return s.grounds.Minimum && s.reaches(a, priority) && a.Gang != nil && a.Queue() == s.request.App.Queue()
}
