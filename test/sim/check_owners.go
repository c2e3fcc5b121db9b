package sim

import (
	"slices"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/engine"
)

// lacksOwner reports whether a job's owner is one that Berth has not seen yet, or has seen go.
func (j *judge) lacksOwner(job *job) bool { return job.inferred && j.owners.get(job) == nil }

// checkOwners: without its owner, a job starts no pod and is held no room.
func (j *judge) checkOwners(s *step) {
	for _, p := range s.bound {
		j.w.require(!j.lacksOwner(p.job), wholeGangs, "%v is bound, and Berth has not seen its owner or has seen it go", p)
		if p.job.inferred {
			j.w.seen["inferred gang's member binds"]++
		}
	}
	for _, job := range gangsOf(j.pods.values) {
		isAlone := job.named == job.submitted && j.w.jobNamed(job.name) == nil
		if j.lacksOwner(job) && isAlone && !hosts(j.binding.values, job) {
			held, _ := openPlaceholders(s.snapshot, job)
			j.w.seen["owner is gone before its pods"]++
			j.w.require(held == 0, endsOnce, "gang %s holds room for %d members, and its owner is gone", job.name, held)
		}
	}
}

// isShort reports whether Berth has been told of too few members that run or have succeeded.
func (j *judge) isShort(job *job) bool {
	formerRuns := j.w.history.record(job).formerRuns
	members := where(j.pods.values, func(p *pod) bool { return p.job == job && j.isCharged(p) && !hasPod(formerRuns, p) })
	succeeded := where(j.pods.values, func(p *pod) bool { return p.job == job && p.succeeded() })
	return slices.ContainsFunc(job.groups(), func(g group) bool { return count(members, g.has)+count(succeeded, g.has) < g.min })
}

// noteEndOfRun: once no member runs, those that are terminating are no part of the next run.
func (j *judge) noteEndOfRun(r *gangRecord) {
	members := where(j.pods.values, func(p *pod) bool { return p.job == r.job && p.takesRoom() })
	if j.w.berth.started && !slices.ContainsFunc(members, (*pod).runs) {
		r.formerRuns = members
	}
}

// lacksOnlyFirstMembers reports whether pods from beyond the minimum have made up
// for every loss, so that the gang lacks only members that have yet to bind.
func (j *judge) lacksOnlyFirstMembers(r *gangRecord) bool {
	members := where(j.pods.values, func(p *pod) bool { return p.job == r.job })
	return !slices.ContainsFunc(r.job.groups(), func(g group) bool {
		seen := where(r.seen, g.has)
		isFirstToCome := func(p *pod) bool { return p.waits() && hasPod(seen[:min(g.min, len(seen))], p) }
		return count(where(members, g.has), func(p *pod) bool { return p.takesRoom() || isFirstToCome(p) })+count(r.succeeded, g.has) < g.min
	})
}

// checkDegraded: a gang is shown as degraded only while it is short, and as
// running never while a lost member's room is owed.
func (j *judge) checkDegraded(s *step) {
	for _, r := range j.w.history.gangs.values {
		job := r.job
		if job.over || job.named != job.submitted {
			continue
		}
		j.noteEndOfRun(r)
		state := gangView(s.snapshot, job.name).State
		if state == gang.Degraded {
			j.w.seen["gang is degraded"]++
			j.w.require(j.isShort(job) || j.isGoing(job), reasons, "gang %s is shown as degraded, and has all its members", job.name)
		}
		awaitsReplacement := len(r.vacancies) > 0 && j.w.now < job.earliestTimeout() && !r.merged && !j.isGoing(job)
		j.w.require(state != gang.Running || !awaitsReplacement || j.letsOff(r, lossMadeUp, j.lacksOnlyFirstMembers(r)), reasons, "gang %s is shown as running, and has lost a member", job.name)
		if state == gang.Running && !j.isShort(job) {
			j.wholeAt[job] = j.w.now
		}
	}
}

func (j *judge) isGoing(job *job) bool {
	return slices.ContainsFunc(j.pods.values, func(p *pod) bool { return p.job == job && (j.evicting[p.UID] || j.yielded[p.UID]) })
}

// evictsAsDegraded reports whether Berth gives that reason for a victim, and checks it.
func (j *judge) evictsAsDegraded(victim *pod, s *step) bool {
	job := victim.job
	isAboutIt := func(effect engine.Effect) bool {
		e, isLog := effect.(engine.Log)
		return isLog && e.Message == "evicting a degraded gang" && jobNameIn(e.Fields[0].Value) == job.name
	}
	if !slices.ContainsFunc(s.effects, isAboutIt) {
		return false
	}
	j.w.seen["degraded gang is evicted"]++
	j.w.require(job.degradedTimeout > 0 && j.isShort(job), evictions, "%v is evicted, and its gang is whole or set no timeout", victim)
	due := max(job.began, j.wholeAt[job]) + job.degradedTimeout
	j.w.require(j.w.now >= due.Truncate(time.Millisecond), evictions, "%v is evicted before its gang has been degraded for %v", victim, job.degradedTimeout)
	return true
}
