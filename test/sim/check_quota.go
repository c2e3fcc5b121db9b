package sim

import (
	"cmp"
	"fmt"
	"time"
)

// limit is a bound on a queue, or on one user in it. Zero means no bound.
type limit struct {
	limitKey
	user string
	max  size
	apps int
}

type limitKey struct {
	path    string
	perUser bool
}

func (q queue) limits(user string) [2]limit {
	return [2]limit{
		{limitKey{q.path, false}, "", q.max, q.maxApps},
		{limitKey{q.path, true}, user, q.perUser, q.appsPerUser},
	}
}

func (f *queueFile) limitsOn(j *job) []limit {
	var limits []limit
	for _, q := range f.lineage(j.queue) {
		for _, l := range q.limits(j.user) {
			if l.max != (size{}) || l.apps > 0 || !l.perUser && q.modelMax != (modelMax{}) {
				limits = append(limits, l)
			}
		}
	}
	return limits
}

func (l limit) String() string {
	return fmt.Sprintf("the limit of %s:%s", l.path, setOnly("user", l.user, "max", l.max, "applications", l.apps))
}

func (l limit) counts(j *job) bool {
	return queue{path: l.path}.contains(j.queue) && (!l.perUser || l.user == j.user)
}

// admits reports whether a job's request stays within the limit, beside some pods.
func (l limit) admits(j *job, request size, charged []*pod) bool {
	return l.hasRoomFor(request, charged) && l.hasPlaceFor(j, charged)
}

func (l limit) hasRoomFor(request size, charged []*pod) bool {
	return within(l.max, sum(charged, func(p *pod) bool { return l.counts(p.job) }), request)
}

func (l limit) hasPlaceFor(j *job, charged []*pod) bool {
	if l.apps == 0 {
		return true
	}
	apps := map[string]bool{}
	for _, p := range where(charged, func(p *pod) bool { return l.counts(p.job) }) {
		apps[p.job.name] = true
	}
	return len(apps) < l.apps || apps[j.name]
}

// within ignores the resources that the request does not use, or the bound leaves out.
func within(bound, used, request size) bool {
	holds := func(bound, used, request int) bool { return request == 0 || bound == 0 || used+request <= bound }
	return holds(bound.cpu, used.cpu, request.cpu) && holds(bound.gpu, used.gpu, request.gpu)
}

func (l limit) isLowerThan(old limit) bool {
	lower := func(now, was int) bool { return now > 0 && (was == 0 || now < was) }
	return lower(l.max.cpu, old.max.cpu) || lower(l.max.gpu, old.max.gpu) || lower(l.apps, old.apps)
}

// isCharged leaves out a deleted pod whose node is unreachable, once its grace
// period has passed. It stays written off if the node comes back.
func (j *judge) isCharged(p *pod) bool {
	if !p.takesRoom() || p.job.queue == "" {
		return false
	}
	if !p.terminating() || wallTime(j.w.now).Before(timestamp(p.deleted).Time) {
		return true
	}
	if n := j.nodes.get(p.node); n != nil && n.unreachable {
		j.writtenOff[p.UID] = true
	}
	return !j.writtenOff[p.UID]
}

// checkQuota is P2 for queues: what is bound and what is owed stay within
// every limit.
func (j *judge) checkQuota(s *step, promises []promise) {
	for _, p := range s.bound {
		j.inheritStart(p.job, s)
		others := where(s.after, func(other *pod) bool { return other.UID != p.UID && j.isCharged(other) })
		for _, owed := range promises {
			for _, n := range owed.needs {
				others = append(others, &pod{job: n.job, size: n.size})
			}
		}
		for _, l := range j.queues.limitsOn(p.job) {
			j.w.require(l.hasRoomFor(p.size, others) || j.w.excuses(keepsItsPlace, j.keepsItsPlace(p, l, s)), heldRoom, "%v is bound past %v", p, l)
			hasPlace := l.hasPlaceFor(p.job, others) && l.hasPlaceFor(p.job, where(s.before, j.isCharged))
			j.w.require(hasPlace || j.w.excuses(keepsItsPlace, j.hadItsPlace(p.job, l) || j.keepsItsPlace(p, l, s)), heldRoom, "%v begins past %v", p, l)
		}
	}
	for key := range j.w.history.squeezed {
		q, used := j.queues.queue(key.path), amount(queueView(s.snapshot, key.path).Used)
		if !key.perUser && q.maxApps == 0 && within(q.max, size{}, used) {
			delete(j.w.history.squeezed, key)
		}
	}
}

// inheritStart dates a gang by an earlier use of its name that Berth still sees
// running: to Berth they are one gang, and the new pods are its replacements.
func (j *judge) inheritStart(gang *job, s *step) {
	r := j.w.history.gangs.get(gang)
	for _, member := range where(namesakes(s.before, gang), j.stays) {
		if earlier := j.w.history.gangs.get(member.job); r != nil && earlier != nil && earlier.began != 0 {
			r.began = min(r.began, earlier.began)
		}
	}
}

// hadItsPlace reports whether a job ran, or may have been in its round, when a
// count of applications was passed.
func (j *judge) hadItsPlace(job *job, l limit) bool {
	const round = 12 * time.Second
	squeezed := j.w.history.squeezed[l.limitKey]
	return job.named <= squeezed && cmp.Or(job.began, j.w.now) <= squeezed+round
}

// keepsItsPlace reports whether a pod fills the minimum of a gang that had
// started, and so was charged for it, before the limit was passed.
func (j *judge) keepsItsPlace(p *pod, l limit, s *step) bool {
	members := namesakes(s.before, p.job)
	peers := count(members, func(member *pod) bool { return member.role == p.role && member.runs() })
	squeezed := j.w.history.squeezed[l.limitKey]
	return p.job.isGang() && peers < p.role.min && j.w.history.record(p.job).began <= squeezed
}

// squeeze notes that a job's charge has grown by no act of this Berth's.
func (j *judge) squeeze(job *job) {
	j.w.history.modelsSqueezed = j.w.now
	for _, q := range j.w.api.queueFile().lineage(job.queue) {
		for _, l := range q.limits(job.user) {
			j.w.history.squeezed[l.limitKey] = j.w.now
		}
	}
}

// noteLoweredLimits compares a file with the last that any Berth was told, so
// that a restart by itself waives nothing.
func (j *judge) noteLoweredLimits(file *queueFile) {
	h := &j.w.history
	for i := 0; h.queues != nil && i < len(file.queues); i++ {
		if file.queues[i].modelMax != h.queues.queues[i].modelMax {
			h.modelsSqueezed = j.w.now
		}
		old := h.queues.queues[i].limits("")
		for k, l := range file.queues[i].limits("") {
			if l.isLowerThan(old[k]) {
				h.squeezed[l.limitKey] = j.w.now
			}
		}
	}
	h.queues = file
}
