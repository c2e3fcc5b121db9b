package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/gang"
)

// quotaWait is how long a gang has waited with no quota for it.
type quotaWait struct {
	total time.Duration
	since instant // zero unless it does so now
}

func (j *judge) countQuotaWaits() {
	for job, wait := range j.quotaWaits {
		if wait.since != 0 {
			j.quotaWaits[job] = quotaWait{total: wait.total + j.w.now - wait.since}
		}
	}
}

// noteQuotaWaits follows the gangs that are in line, whole, and short of quota
// by the bound pods alone.
func (j *judge) noteQuotaWaits(s *step) {
	for _, job := range j.w.jobs {
		if job.timeout == 0 || job.began != 0 || gangView(s.snapshot, job.name).State != gang.Waiting {
			continue
		}
		var request size
		for _, r := range job.roles {
			request = request.plus(r.size.least(r.declared).times(r.min))
		}
		waiting := count(s.after, func(p *pod) bool { return p.job == job && p.waits() })
		inTheWay := func(l limit) bool { return !l.admits(job, request, where(s.after, j.isCharged)) }
		if (job.declares() && waiting > 0 || waiting >= job.minimum()) && slices.ContainsFunc(j.queues.limitsOn(job), inTheWay) {
			j.quotaWaits[job] = quotaWait{j.quotaWaits[job].total, j.w.now}
		}
	}
}

// checkTimeout: a gang that has not started times out only once it has waited
// that long for something other than quota.
func (j *judge) checkTimeout(job *job) {
	if job.began != 0 || job.named != job.submitted {
		return
	}
	const backOffs = 5 * time.Second // out of line, Berth does not look at quota
	forQuota := j.quotaWaits[job].total
	j.w.require(j.w.now >= job.earliestTimeout()+max(0, forQuota-backOffs), timeouts,
		"gang %s times out after %v, of which it waited %v for quota; its timeout is %v", job.name, j.w.now-job.named, forQuota, cmp.Or(job.timeout, gang.DefaultTimeout))
}

// checkFailure: only a gang that asked for it is failed, after its timeout and
// with no member bound.
func (j *judge) checkFailure(s *step, p *pod) {
	job := p.job
	j.w.require(job.onTimeout == "fail" && j.w.now >= job.earliestTimeout(), timeouts, "%v is failed, but has not timed out", p)
	j.w.require(j.binding.get(p.UID) == nil, timeouts, "%v is failed with its Binding in flight", p)
	if !j.w.history.record(job).failed {
		running := slices.ContainsFunc(s.before, func(member *pod) bool { return member.job == job && j.stays(member) })
		j.w.require(!running, timeouts, "%v is failed while its gang runs", p)
		j.w.history.record(job).failed = true
	}
}
