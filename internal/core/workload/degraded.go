package workload

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/core/clock"
)

// defaultReadyTimeout is long enough for most images to be pulled.
const defaultReadyTimeout = 10 * time.Minute

// Degradation is what is wrong with a gang that runs below its minimum. It is
// zero for one that does not. Members that have yet to come for the first time
// do not count: the gang's timeout is for those.
type Degradation struct {
	Since time.Time
	// Missing counts the members that have not been replaced, or that scaling has added.
	Missing int
	// Unready is a member that the gang needs, and that is past its time to become ready.
	Unready *Pod
}

// shortfall is the members that a started group lacks, and has no placeholder for.
type shortfall struct {
	// lost have outlasted the room that was kept for them, and added came with scaling.
	lost, added int
}

// Health is a started gang, as far as lost and unready members are concerned.
type Health struct{ *Gang }

// Health returns that side of the gang.
func (g *Gang) Health() Health { return Health{g} }

// IsDegraded reports whether the gang runs, and cannot do its work.
func (g *Gang) IsDegraded() bool { return !g.Degradation.Since.IsZero() }

// ReadyTimeout returns how long a member may go without being ready.
func (g Health) ReadyTimeout() time.Duration {
	return cmp.Or(g.Policy.ReadyTimeout, defaultReadyTimeout)
}

// EvictsAt returns when the rest of a degraded gang is evicted, or zero if never.
func (g Health) EvictsAt() time.Time {
	if !g.IsDegraded() || g.Policy.DegradedTimeout == 0 {
		return time.Time{}
	}
	return clock.Later(g.Degradation.Since.Add(g.Policy.DegradedTimeout), g.SparedUntil)
}

// welcomeReplacements puts first in line the replacements that come after their
// room has been given up. Each gets that once: one that had room and could not
// use it would otherwise hold it again and again.
func (g Health) welcomeReplacements(group *Group) {
	short := max(0, group.ShortBy())
	for _, p := range group.Unpaired {
		awaited := min(group.lost, short) > 0 && !g.Evicted
		if !awaited || p.IsPaired() || p.hadVacancy {
			continue
		}
		ph := g.Request.Open(group, p.Shape)
		ph.VacantUntil = g.App.set.Clock.In(ReplacementWait)
		p.pair(ph)
		group.lost, short = group.lost-1, short-1
	}
	group.lost = min(group.lost, short)
	group.added = min(group.added, short-group.lost)
}

// keepsPlaceInLine reports whether a placeholder outlasts its time, because a
// replacement is there and lacks only room or quota.
func (ph *Placeholder) keepsPlaceInLine() bool {
	return ph.IsVacancy() && ph.IsWanted() && ph.Member != nil && !ph.Member.IsBlocked() && !ph.Request.App.Gang.IsCompleting()
}

// Watch finds whether a gang is degraded. Its members must have been paired.
func (g Health) Watch() {
	var found Degradation
	if g.HasStarted() && !g.Evicted && g.App.running > 0 {
		found.Missing, found.Unready = g.missingMembers(), g.unreadyMember()
	}
	if found != (Degradation{}) {
		found.Since = cmp.Or(g.Degradation.Since, g.App.set.Clock.Now())
	} else if g.Evicted {
		found = g.Degradation // in case a disruption budget spares it
	}
	g.Degradation = found
	g.Request.ReviewBy(g.EvictsAt())
}

func (g Health) missingMembers() (missing int) {
	vacancies := map[*Group]int{}
	for _, ph := range g.Request.Placeholders {
		if ph.IsVacancy() {
			vacancies[ph.Group]++
		}
	}
	for _, group := range g.Groups {
		// A pod from beyond the minimum may have made up for one.
		missing += min(group.lost+group.added+vacancies[group], max(0, group.Min-group.present))
	}
	return missing
}

func (g Health) unreadyMember() *Pod {
	var overdue map[*Group]int
	for _, p := range g.App.Pods {
		due := p.readyBy()
		if due.IsZero() {
			continue
		}
		if !p.set.Clock.Reached(due) {
			g.Request.ReviewBy(due)
			continue
		}
		if overdue == nil {
			overdue = map[*Group]int{}
		}
		if overdue[p.Group]++; overdue[p.Group] > p.Group.present-p.Group.Min {
			return p
		}
	}
	return nil
}

// readyBy returns zero unless the pod is a running member that is not ready.
func (p *Pod) readyBy() time.Time {
	if p.Group == nil || !p.IsRunning() || p.UnreadySince.IsZero() {
		return time.Time{}
	}
	return p.UnreadySince.Add(p.App.Gang.Health().ReadyTimeout())
}

// noteReadiness spares a large gang a review for each member that starts.
func (p *Pod) noteReadiness(wasUnreadySince time.Time) {
	if p.Group == nil || p.UnreadySince.Equal(wasUnreadySince) {
		return
	}
	g, due := p.App.Gang, p.readyBy()
	if g.IsDegraded() || p.set.Clock.Overdue(due) {
		p.App.Touch()
	}
	g.Request.ReviewBy(due)
}

// DegradedSinceToStore returns zero while a restart could tell all that matters from the pods.
func (g Health) DegradedSinceToStore() time.Time {
	hasShortfall := slices.ContainsFunc(g.Groups, func(group *Group) bool { return group.lost+group.added > 0 })
	if !hasShortfall && g.Policy.DegradedTimeout == 0 {
		return time.Time{}
	}
	return g.Degradation.Since
}

// RestoreDegradation takes all the members that the gang lacks as lost.
func (g Health) RestoreDegradation(since time.Time) {
	g.Degradation.Since = since
	for _, group := range g.Groups {
		group.lost = group.Min // The next census brings it down.
	}
}
