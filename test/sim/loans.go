package sim

import (
	"time"

	"github.com/berth/berth/internal/engine"
)

// loanSeeds is the first seed whose jobs retry, and so may borrow.
const loanSeeds = 1_000_000_000

// batchJob is the Kubernetes Job of a job that retries. Berth is told of no other.
type batchJob struct{ job *job }

func (b *batchJob) key() string    { return string(b.job.uid) }
func (b *batchJob) String() string { return "the Job of " + b.job.name }

func (b *batchJob) read() engine.Job { return engine.Job{UID: b.job.uid, SurvivesEviction: true} }

func (b *berth) batchJobChanged(old, current *batchJob) {
	b.step(func() {
		if current == nil {
			b.w.log("berth", "sees %v gone", old)
			b.engine.DeleteJob(old.job.uid)
			return
		}
		b.w.log("berth", "sees %v", current)
		b.engine.SetJob(current.read())
	})
}

func (w *world) restoreRecalls(e *engine.Engine) {
	if w.api.recalls != "" {
		w.must(e.RestoreRecalls(w.api.recalls))
	}
}

// loans is a contest in which large gangs wait in turn, among jobs that may borrow.
func (a *arena) loans() {
	a.lendTo(a.blockGang())
	for range 2 {
		if a.chance(0.3) {
			a.after(a.span(0, time.Minute), func() { pick(a.dice, a.killBerthIfUp, a.failPod)() })
		}
		a.settleIn(a.lasting(a.gang(a.leaves[0], a.between(1, a.nodes), a.perNode), 10*time.Second, 40*time.Second))
		a.lendTo(nil)
	}
}

func (a *arena) killBerthIfUp() {
	if a.berth.up() {
		a.berth.kill()
	}
}

func (a *arena) lasting(s spec, least, most time.Duration) spec {
	s.roles[0].runtime = a.span(least, most)
	return s
}

// blockGang submits a gang that needs the whole cluster, or all of its queue's
// quota, behind jobs that end one by one.
func (a *arena) blockGang() *job {
	gang := a.gang(a.leaves[0], a.nodes, a.perNode)
	if a.chance(0.4) {
		gang = a.gang(a.leaves[0], a.nodes, 1)
		a.file.queue(a.leaves[0]).max.cpu = a.nodes
	}
	a.open()
	for range a.between(1, a.nodes-1) {
		a.settleIn(a.lasting(a.service(a.leaves[0], 1, 1), 30*time.Second, 2*time.Minute))
	}
	return a.settleIn(a.lasting(gang, 10*time.Second, 40*time.Second))
}

// lendTo brings small jobs for a minute, and then waits for a gang, if any, to start.
func (a *arena) lendTo(gang *job) {
	// They are all drawn first, so that they do not depend on what Berth does with them.
	var last time.Duration
	for range a.between(2, 5) {
		s := a.lasting(a.serviceOrGang(pick(a.dice, a.leaves[:2]...), a.between(1, 2), 1), 10*time.Second, 4*time.Minute)
		s.retries = a.chance(0.8)
		a.after(last, func() { a.submit(s) })
		last += a.span(time.Second, 20*time.Second)
	}
	a.watch(last)
	for end := a.now + 10*time.Minute; gang != nil && gang.began == 0 && a.now < end; {
		a.watch(time.Second)
	}
}
