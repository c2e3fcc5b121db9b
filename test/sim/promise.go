package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/engine"
)

const replacementHold = 60 * time.Second

// gangRecord is what Berth has been told of one gang's past.
type gangRecord struct {
	job                    *job
	seen, bound, succeeded []*pod
	// lapsed: it lost a member before binding it, and the first promise with it.
	lapsed bool
	// excused is what may have taken the room that it held, through no fault of
	// Berth's. That lasts until Berth claims to hold all of it again.
	excused excuse
	// used are the excuses that have been counted for it.
	used  []excuse
	began instant // when Berth first asked to bind a member
	// merged: Berth saw it run beside an earlier use of its name, as one gang.
	merged bool
	failed bool
	// formerRuns are the members that were still terminating when a run was over.
	formerRuns []*pod
	// vacancies are members that ended while others ran.
	vacancies []vacancy
}

type vacancy struct {
	member *pod
	until  instant
	judge  *judge // the hold ends with the process
}

func (h *history) record(gang *job) *gangRecord {
	if h.gangs.get(gang) == nil {
		h.gangs.set(gang, &gangRecord{job: gang})
	}
	return h.gangs.get(gang)
}

func (r *gangRecord) excuse(why excuse) {
	r.excused = cmp.Or(r.excused, why)
}

// letsOff counts an excuse once for a gang, however many steps it lasts.
func (j *judge) letsOff(r *gangRecord, e excuse, earned bool) bool {
	if !slices.Contains(r.used, e) && j.w.excuses(e, earned) {
		r.used = append(r.used, e)
	}
	return earned
}

// excuseLostRoom excuses the gangs that may have held room on a node which can
// no longer give all that was held there.
func (j *judge) excuseLostRoom(s *step) {
	for _, name := range j.disturbed {
		j.excuseHoldersOf(name, s, nodeTaken)
	}
	for _, p := range slices.Concat(s.before, j.offered.values) {
		if p.job.kind == daemon && p.waits() {
			j.excuseHoldersOf(p.job.node, s, daemonWaits)
		}
	}
}

func (j *judge) excuseHoldersOf(name string, s *step, why excuse) {
	n, held := j.nodes.get(name), amount(nodeView(j.previous, name).Held)
	if held == (size{}) || n != nil && n.open() && held.fitsIn(j.roomOn(n, slices.Concat(s.before, j.offered.values))) {
		return
	}
	for _, r := range j.w.history.gangs.values {
		if holds, _ := openPlaceholders(j.previous, r.job); holds > 0 && (n == nil || r.job.pool == "" || r.job.pool == n.pool) {
			r.excuse(why)
		}
	}
}

// roomOn is what a node has left for placeholders, at the least.
func (j *judge) roomOn(n *node, pods []*pod) size {
	required := sum(pods, func(p *pod) bool { return p.job.kind == daemon && p.job.node == n.name && p.waits() })
	used := workOn(pods, n.name).most(amount(nodeView(j.previous, n.name).Used))
	return n.size.minus(used).minus(required)
}

func withPod(pods []*pod, p *pod) []*pod {
	if hasPod(pods, p) {
		return pods
	}
	return append(slices.Clip(pods), p)
}

func hasPod(pods []*pod, p *pod) bool {
	return slices.ContainsFunc(pods, func(other *pod) bool { return other.UID == p.UID })
}

// noteMember follows a pod's part in its gang. p is nil if the pod is gone.
func (j *judge) noteMember(old, p *pod) {
	latest := p
	if p == nil {
		latest = old
	}
	if !latest.job.isGang() {
		return
	}
	j.noteShape(latest)
	r := j.w.history.record(latest.job)
	r.seen = withPod(r.seen, latest)
	switch lost := p == nil || p.ended() && !p.succeeded(); {
	case latest.node == "":
		r.lapsed = r.lapsed || lost
	case latest.succeeded():
		r.bound, r.succeeded = withPod(r.bound, latest), withPod(r.succeeded, latest)
	case lost && old != nil && old.runs() && !j.yielded[old.UID]:
		r.vacancies = append(r.vacancies, vacancy{old, j.w.now + replacementHold, j})
		if !j.leftRoom(old) {
			r.excuse(noRoomLeft)
		}
		fallthrough
	default:
		r.bound = withPod(r.bound, latest)
	}
}

// leftRoom reports whether a member that ended left room for its like, which
// it has not if its node is overfull, closed or gone.
func (j *judge) leftRoom(p *pod) bool {
	n := j.nodes.get(p.node)
	if n == nil || !n.open() {
		return false
	}
	pods, view := j.known(), nodeView(j.previous, n.name)
	required := sum(pods, func(p *pod) bool { return p.job.kind == daemon && p.job.node == n.name && p.waits() })
	taken := usedOn(pods, n.name).most(amount(view.Used).plus(amount(view.Held)).minus(p.size))
	return p.size.fitsIn(n.size.minus(taken).minus(required))
}

// noteShape excuses a gang whose member needs more than was declared.
func (j *judge) noteShape(p *pod) {
	if p.job.isGang() && p.waits() && !p.size.fitsIn(p.role.declared) {
		j.w.history.record(p.job).excuse(largerThanDeclared)
	}
}

// promise is room and quota that Berth owes a running gang.
type promise struct {
	*gangRecord
	needs []need
}

// promises lists what is owed after a step, and checks that the engine has a
// placeholder for each part of it.
func (j *judge) promises(s *step) []promise {
	j.excuseLostRoom(s)
	var firm []promise
	for _, r := range j.w.history.gangs.values {
		needs := j.owed(r, s)
		if len(needs) == 0 {
			continue
		}
		held, wanted := openPlaceholders(s.snapshot, r.job)
		if held+wanted < len(needs) {
			j.w.fail(endsOnce, "gang %s is owed room for %d members, but has %d placeholders", r.job.name, len(needs), held+wanted)
		}
		if !j.letsOff(r, r.excused, r.excused != "" && wanted > 0) {
			r.excused, firm = "", append(firm, promise{r, needs})
		}
	}
	return firm
}

// owed is the least that a gang can claim: Berth may hold more.
func (j *judge) owed(r *gangRecord, s *step) []need {
	gang := r.job
	runs := slices.ContainsFunc(s.after, func(p *pod) bool { return p.job == gang && j.stays(p) })
	if gang.named != gang.submitted || gang.over {
		r.merged = r.merged || (runs || hosts(j.binding.values, gang)) && j.seesNamesakeOf(gang)
	}
	if !runs || j.lacksOwner(gang) {
		r.vacancies = nil
		return nil
	}
	members := namesakes(s.after, gang)
	if slices.ContainsFunc(members, func(p *pod) bool { return j.evicting[p.UID] }) {
		r.lapsed, r.vacancies = true, nil
	}
	if j.w.now >= gang.earliestTimeout() || j.letsOff(r, sharesName, r.merged) || j.letsOff(r, driverGone, j.lostItsDriver(gang, members)) {
		return nil
	}
	var needs []need
	for _, role := range gang.roles {
		shape := need{gang, role.size.least(role.declared)}
		needs = append(needs, slices.Repeat([]need{shape}, max(j.neverBound(r, role), j.vacant(r, role, members)))...)
	}
	return needs
}

func (j *judge) seesNamesakeOf(gang *job) bool {
	return slices.ContainsFunc(namesakes(slices.Concat(j.pods.values, j.offered.values), gang), func(p *pod) bool { return p.job != gang })
}

func (j *judge) neverBound(r *gangRecord, role *role) int {
	wentUnseen := func(p *pod) bool { return j.pods.get(p.UID) == nil && !hasPod(r.bound, p) } // while Berth was down
	bound := r.bound
	for _, p := range where(j.binding.values, func(p *pod) bool { return p.job == r.job }) {
		bound = withPod(bound, p)
	}
	missing := role.min - count(bound, func(p *pod) bool { return p.role == role })
	if missing <= 0 || j.letsOff(r, memberLostEarly, r.lapsed || slices.ContainsFunc(r.seen, wentUnseen)) {
		return 0
	}
	return missing
}

// vacant is 1 while a role waits for the replacement of a member, else 0.
func (j *judge) vacant(r *gangRecord, role *role, members []*pod) int {
	ofRole := func(p *pod) bool { return p.role == role }
	g := r.job.groupOf(role)
	short := count(where(members, (*pod).takesRoom), g.has)+count(r.succeeded, g.has) < g.min
	r.vacancies = slices.DeleteFunc(r.vacancies, func(v vacancy) bool {
		return v.judge != j || j.w.now >= v.until || ofRole(v.member) && (!short || v.member.size != role.size || hosts(j.binding.values, r.job))
	})
	return min(1, count(r.vacancies, func(v vacancy) bool { return ofRole(v.member) }))
}

func openPlaceholders(snapshot engine.Snapshot, gang *job) (held, wanted int) {
	for _, g := range gangView(snapshot, gang.name).Groups {
		held, wanted = held+g.Placeholders.Held, wanted+g.Placeholders.Waiting
	}
	return held, wanted
}
