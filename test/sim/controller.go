package sim

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/engine"
)

func (w *world) submit(s spec) *job {
	j := &job{spec: s, w: w, uid: w.api.newUID(), submitted: w.now, named: w.now}
	w.log("user", "submits %v", j)
	w.jobs = append(w.jobs, j)
	if j.kind == daemon {
		w.api.daemonSets.put(&daemonSet{j})
	}
	if j.inferred {
		w.api.owners.put(&owner{j})
	}
	if j.retries {
		w.api.batchJobs.put(&batchJob{j})
	}
	if j.usesPodGroup {
		w.after(w.delay(), func() { w.api.podGroups.put(&podGroup{j}) })
	}
	j.changed()
	return j
}

// changed has the job's controller, or its user, look at it soon.
func (j *job) changed() {
	if j.kind == placeholder || j.dirty {
		return
	}
	j.dirty = true
	j.w.after(j.w.delay(), func() {
		j.dirty = false
		j.reconcile(j.w.api.podsOf(j))
	})
}

func (j *job) reconcile(pods []*pod) {
	switch {
	case j.over:
	case slices.ContainsFunc(pods, func(p *pod) bool { return p.reason == engine.TimeoutReason }):
		j.end("timed out")
	case j.isComplete(pods):
		j.completed = j.w.now
		j.end("is complete")
	case j.isBroken(pods):
		j.end("lost a pod that nothing replaces")
		j.resubmit()
	case j.kind == driven:
		j.drive(pods)
	default:
		j.fill(pods, j.roles, j.owner())
	}
	j.updateBudget(pods)
	if j.over && len(pods) == 0 {
		j.deleteObjects()
	}
}

func (j *job) deleteObjects() {
	api := j.w.api
	if g := api.podGroups.get(j.name); g != nil && g.job == j {
		api.podGroups.remove(j.name)
	}
	if api.batchJobs.get(string(j.uid)) != nil {
		api.batchJobs.remove(string(j.uid))
	}
	if api.daemonSets.get(string(j.uid)) != nil {
		api.daemonSets.remove(string(j.uid))
	}
}

func successes(pods []*pod, r *role) int {
	return count(pods, func(p *pod) bool { return p.role == r && p.succeeded() })
}

func (j *job) isComplete(pods []*pod) bool {
	if j.kind == driven && !j.outlivesDriver {
		return successes(pods, j.roles[0]) > 0
	}
	return !slices.ContainsFunc(j.roles, func(r *role) bool { return successes(pods, r) < r.completions })
}

func (j *job) isBroken(pods []*pod) bool {
	sound := func(p *pod) bool { return p.phase != v1.PodFailed && !p.terminating() }
	if j.kind == driven {
		return j.serial > 0 && !slices.ContainsFunc(pods, func(p *pod) bool { return p.role == j.roles[0] && sound(p) })
	}
	return !j.controlled && count(pods, sound) < j.serial
}

// fill creates one missing pod, so that a gang's pods arrive one by one.
func (j *job) fill(pods []*pod, roles []*role, owner *metav1.OwnerReference) {
	if j.kind == daemon && count(pods, func(p *pod) bool { return !p.ended() }) > 1 {
		return // even in a surge, a DaemonSet has two pods on a node at most
	}
	for _, r := range roles {
		active := count(pods, func(p *pod) bool {
			return p.role == r && !p.ended() && (!p.terminating() || !j.replacesEarly)
		})
		if active < min(r.parallelism, r.completions-successes(pods, r)) {
			j.createPod(r, owner)
			return
		}
	}
}

func (j *job) createPod(r *role, owner *metav1.OwnerReference) {
	p := j.newPod(j.freeName(r), r, owner)
	p.gated = p.gated || j.w.berth.parks(p)
	j.serial++
	j.w.must(j.w.api.create(p))
	if j.scheduler == otherScheduler {
		j.w.scheduleElsewhere(p.PodRef)
	}
}

func (j *job) freeName(r *role) string {
	for i := 0; ; i++ {
		name := fmt.Sprintf("%s-%s-%d", j.name, r.name, i)
		if !j.reusesNames {
			name = fmt.Sprintf("%s-%s-%d", j.name, r.name, j.serial+i)
		}
		holder := j.w.api.pods.get(userNamespace + "/" + name)
		if holder == nil {
			return name
		}
		if j.reusesNames && holder.phase == v1.PodFailed {
			j.w.api.remove(holder.PodRef)
			return name
		}
	}
}

// drive plays a Spark driver: once it runs it creates its executors, and when
// they have succeeded it exits.
func (j *job) drive(pods []*pod) {
	if j.serial == 0 {
		j.createPod(j.roles[0], nil)
		return
	}
	driver, executors := pods[0], j.roles[1]
	switch due := driver.started + j.driverDelay; {
	case driver.phase != v1.PodRunning:
	case j.w.now < due:
		j.w.at(due, j.changed)
	case successes(pods, executors) >= executors.completions:
		j.w.kubelets.finish(driver.PodRef)
	default:
		j.fill(pods, j.roles[1:], &metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: driver.Name, UID: driver.UID, Controller: new(true)})
	}
}

// end deletes the job and, one by one, its pods.
func (j *job) end(why string) {
	w := j.w
	w.log("user", "job %s %s", j.name, why)
	w.seen["job "+why]++
	j.over, w.lastProgress = true, w.now
	if j.inferred {
		w.api.owners.remove(string(j.uid))
	}
	w.jobs = slices.DeleteFunc(w.jobs, func(other *job) bool { return other == j })
	for _, p := range w.api.podsOf(j) {
		w.after(w.delay(), func() { w.api.delete(p.PodRef) })
	}
}

// resubmit uses the job's name again, once its pods have gone.
func (j *job) resubmit() {
	w := j.w
	w.expected++
	w.after(w.span(10*time.Millisecond, 5*time.Second), func() {
		w.expected--
		switch pods := w.api.podsOf(j); {
		case slices.ContainsFunc(pods, w.kubelets.isStuck): // its user gives up
		case len(pods) > 0:
			j.resubmit()
		default:
			w.submit(j.spec).named = j.named
		}
	})
}

func (j *job) updateBudget(pods []*pod) {
	if j.protected == 0 {
		return
	}
	budgets := &j.w.api.budgets
	healthy := count(pods, func(p *pod) bool { return p.phase == v1.PodRunning && !p.terminating() })
	want, have := budget{j, max(0, healthy-j.protected)}, budgets.get(j.name)
	switch {
	case j.over && have != nil && have.job == j:
		budgets.remove(j.name)
	case !j.over && (have == nil || *have != want):
		budgets.put(&want)
	}
}

// scheduleElsewhere plays a scheduler that knows nothing of Berth. It slows down
// in the end, or an evicted pod of its would for ever be back before the
// preemptor's back-off is over.
func (w *world) scheduleElsewhere(ref engine.PodRef) {
	slowest := 5 * time.Second
	if w.now > time.Hour {
		slowest = time.Minute
	}
	w.after(w.span(10*time.Millisecond, slowest), func() {
		p := w.api.pod(ref)
		if p == nil {
			return
		}
		nodes := where(w.api.nodes.values, func(n *node) bool { return p.job.runsOn(n) && p.size.fitsIn(w.api.free(n)) })
		if len(nodes) > 0 {
			w.must(w.api.bind(ref, pick(w.dice, nodes...).name, nil))
			return
		}
		if p.unscheduled == "" {
			w.api.update(ref, func(p *pod) { p.unscheduled = v1.PodReasonUnschedulable })
		}
		w.scheduleElsewhere(ref)
	})
}
