package sim

import (
	"fmt"
	"time"
)

// berthPolicy runs the study's jobs through the whole model, under its checks
// and with no faults.
type berthPolicy struct{ deadlines, preemption bool }

func (p berthPolicy) run(jobs []gpuJob) error {
	w := newWorld(1, nil)
	w.stepLimit = 20_000_000
	w.options.config.PlaceholderPodsAfter = 10 * time.Second
	w.options.webhook, w.options.skipsBackOff, w.options.skipsQuietSteps = true, true, true
	return w.play(func() {
		for range studyNodes {
			w.addNode("rack1", "blue", size{cpu: 96, gpu: gpusPerNode, pods: 110})
		}
		w.setQueues(&queueFile{queues: studyQueues(), preemption: p.preemption})
		w.startBerth()
		w.startScheduler()
		submitted := make([]*job, len(jobs))
		for i, j := range jobs {
			w.runUntil(j.arrives)
			submitted[i] = w.submit(p.spec(i, j))
		}
		w.settle()
		w.checkNothingLeft()
		for i, j := range submitted {
			jobs[i].starts = j.completed - jobs[i].runtime
		}
	})
}

func (p berthPolicy) spec(number int, j gpuJob) spec {
	pods, gpus := j.pods()
	shape := size{cpu: 4 * gpus, gpu: gpus, pods: 1}
	s := spec{
		name: fmt.Sprintf("j%d", number), kind: plain, scheduler: ourScheduler, queue: studyQueues()[j.queue].path,
		roles:      []*role{{name: "worker", min: pods, parallelism: pods, completions: pods, size: shape, declared: shape, runtime: j.runtime}},
		controlled: true, grace: 30 * time.Second,
	}
	if pods > 1 {
		s.kind = labelled
	}
	if p.deadlines {
		s.deadline = j.deadline
	}
	return s
}
