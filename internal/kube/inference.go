package kube

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/infer"
)

const (
	// ownerWait is how long filter waits for a pod's owner to be read. That is
	// cheaper than a refusal, kube-scheduler's back-off and a wake-up.
	ownerWait = 250 * time.Millisecond
	ownerPoll = 5 * time.Millisecond
	// lookUpPause gives a watch that is behind time to catch up.
	lookUpPause = time.Second
)

func (s *Service) lineageOf(pod *engine.Pod) (lineage infer.Pod, served bool) {
	lineage = pod.Lineage()
	return lineage, slices.Contains(s.options.Engine.SchedulerNames, lineage.Scheduler)
}

// setPod gives the engine a pod, together with what its owners say.
func (t *term) setPod(pod *engine.Pod) {
	lineage, served := t.service.lineageOf(pod)
	t.volcano.setPod(pod, lineage, served)
	if !served {
		t.givePod(pod)
		return
	}
	inference, changed := t.tracker.SetPod(pod.Name, pod.UID, lineage)
	if changed {
		t.announce(pod, inference)
	}
	t.givePod(pod.WithInference(inference))
}

func (t *term) deletePod(pod *engine.Pod) {
	t.volcano.deletePod(pod)
	t.tracker.DeletePod(pod.UID)
	t.devices.DeletePod(pod.UID)
	t.engine.DeletePod(pod.UID)
}

// followOwners gives the engine again each pod whose owners now say something else.
func (t *term) followOwners() {
	for _, change := range t.tracker.Changes() {
		if stored, known := t.service.cluster.pods.records[change.Pod]; known {
			t.announce(stored.record, change.Inference)
			t.givePod(stored.record.WithInference(change.Inference))
		}
	}
	if t.tracker.TakeNews() {
		t.engine.ReviseUnconfirmed(func(pod *engine.Pod) *engine.Pod {
			inferred, _ := t.inferred(pod)
			return t.withDevices(inferred)
		})
	}
}

func (t *term) announce(pod *engine.Pod, inference *infer.Inference) {
	switch {
	case inference == nil:
	case inference.Unread:
		nudge(t.ownersAwaited)
	case inference.Notice != "" && pod.Node == "":
		t.events.record(podSubject(pod.PodRef), note{warning: true, reason: "NoGangInferred", message: inference.Notice})
	}
}

// inferred is for kube-scheduler's copy of a pod, which the watch may not have
// delivered yet.
func (t *term) inferred(pod *engine.Pod) (_ *engine.Pod, unread bool) {
	lineage, served := t.service.lineageOf(pod)
	if !served {
		return pod, false
	}
	inference := t.tracker.Infer(lineage)
	return pod.WithInference(inference), inference != nil && inference.Unread
}

// hookForPod is hook for a call that names a pod. It waits a moment for an
// owner that is being read, and then lets the engine refuse the pod.
func (s *Service) hookForPod(ctx context.Context, pod *engine.Pod, calls func(*term, *engine.Pod)) error {
	for waited := time.Duration(0); ; waited += ownerPoll {
		called := false
		err := s.hook(ctx, func(t *term) {
			if inferred, unread := t.inferred(pod); !unread || waited >= ownerWait {
				calls(t, t.withDevices(inferred))
				called = true
			}
		})
		if err != nil || called {
			return err
		}
		if err := sleep(ctx, s.options.Clock, ownerPoll); err != nil {
			return err
		}
	}
}

// lookUpOwners tells an owner that does not exist from one whose watch is
// behind, for as long as any pod waits to know.
func (t *term) lookUpOwners(ctx context.Context, w *ownerWatch) (pending bool) {
	var awaited []infer.Awaited
	t.service.locked(func() {
		// The first list is about to answer for all of them.
		if w.version != "" || isClosed(w.synced) {
			awaited = t.tracker.Awaited(w.workload.GroupKind)
		}
	})
	for _, owner := range awaited {
		switch exists, err := w.exists(ctx, owner); {
		case err != nil:
			t.log.Debug("Cannot look up an owner; will retry", zap.Stringer("owner", owner), zap.Error(err))
			return true
		case exists:
			pending = true
		default:
			t.lockedStep(func() { t.tracker.SetMissing(owner) })
		}
	}
	return pending
}

func (t *term) keepLookingUpOwners(ctx context.Context) {
	for ctx.Err() == nil {
		pause := time.Hour
		for _, w := range t.service.cluster.owners.watches {
			if !isClosed(w.wanted) {
				continue
			}
			if pending := t.lookUpOwners(ctx, w); pending {
				pause = lookUpPause
			}
		}
		timer := t.service.options.Clock.NewTimer(pause)
		select {
		case <-t.ownersAwaited:
		case <-timer.C():
		case <-ctx.Done():
		}
		timer.Stop()
	}
}
