package replay

import (
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/trace"
)

const (
	// gracePeriod is how long an evicted pod keeps its room: the default, in full.
	gracePeriod = v1.DefaultTerminationGracePeriodSeconds * time.Second
	// retryDelay is the Job controller's first back-off.
	retryDelay = 10 * time.Second
)

// job is a Kubernetes Job that retries. It runs once all its pods are bound, and
// starts over if it loses any.
type job struct {
	trace.Job
	index   int
	outcome *Outcome

	// attempt counts the evictions, and the rest describe the current attempt.
	attempt int
	pods    []*pod
	bound   int
}

type pod struct {
	*v1.Pod
	job *job
	// node is set from the moment that kube-scheduler assumes the pod there.
	node    *node
	boundAt time.Duration
	queued  bool
}

func (p *pod) isBound() bool { return p.Spec.NodeName != "" }

func (w *world) submit(index int) {
	j := &job{Job: w.Jobs[index], index: index, outcome: &w.result.Outcomes[index]}
	w.unfinished[index] = j
	w.engine.SetJob(engine.Job{UID: j.uid(), SurvivesEviction: true})
	w.createPods(j)
	w.askLater(j)
}

func (w *world) createPods(j *job) {
	j.pods, j.bound = nil, 0
	for i := range j.Pods {
		p := &pod{Pod: w.podObject(j, i), job: j}
		j.pods, w.pods[p.UID] = append(j.pods, p), p
		w.publish(p)
		w.enqueue(p)
	}
}

// publish tells the engine what its watch would.
func (w *world) publish(p *pod) { w.engine.SetPod(engine.ReadPod(p.Pod)) }

func (w *world) bind(p *pod, binding engine.BindPod) {
	p.Spec.NodeName, p.boundAt = binding.Node, w.now
	p.Status = v1.PodStatus{Phase: v1.PodRunning, StartTime: new(metav1.NewTime(w.wallTime()))}
	maps.Copy(p.Annotations, binding.Annotations)
	w.publish(p)
	if p.job.bound++; p.job.bound == p.job.Pods {
		w.start(p.job)
	}
}

func (w *world) start(j *job) {
	if j.outcome.LastStart = w.now; j.attempt == 0 {
		j.outcome.FirstStart = w.now
	}
	attempt := j.attempt
	w.after(j.Run, func() {
		if j.attempt == attempt {
			w.finish(j)
		}
	})
}

func (w *world) finish(j *job) {
	for _, p := range j.pods {
		p.Status.Phase = v1.PodSucceeded
		w.publish(p)
		w.remove(p)
	}
	w.engine.DeleteJob(j.uid())
	delete(w.unfinished, j.index)
	w.finished++
}

// evict takes the rest of the job down too, as it cannot go on without the pod.
func (w *world) evict(victim *pod) {
	if victim == nil || victim.DeletionTimestamp != nil {
		return
	}
	j := victim.job
	j.attempt++
	for _, p := range j.pods {
		p.DeletionTimestamp = new(metav1.NewTime(w.wallTime().Add(gracePeriod)))
		w.publish(p)
		if p.isBound() {
			lost := (w.now - p.boundAt + gracePeriod).Seconds() * float64(j.GPUsPerPod)
			j.outcome.EvictedPods++
			j.outcome.Lost += lost
			w.lost += lost
		}
		w.after(gracePeriod, func() { w.remove(p) })
	}
	w.after(gracePeriod+retryDelay, func() { w.createPods(j) })
}

func (w *world) remove(p *pod) {
	p.leaveNode()
	delete(w.pods, p.UID)
	w.engine.DeletePod(p.UID)
}
