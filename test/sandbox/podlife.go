package sandbox

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// transition is a change of phase that falls due at some time.
type transition struct {
	at     time.Time
	phase  v1.PodPhase
	reason string
}

func (k *Kubelets) work(ctx context.Context) {
	for {
		uid, shutdown := k.queue.Get()
		if shutdown {
			return
		}
		if err := k.advance(ctx, uid); err != nil && !apierrors.IsNotFound(err) {
			k.queue.AddRateLimited(uid)
		} else {
			k.queue.Forget(uid)
		}
		k.queue.Done(uid)
	}
}

// advance takes a pod one step through its life, if a step is due.
func (k *Kubelets) advance(ctx context.Context, uid types.UID) error {
	record, known := k.record(uid)
	if !known {
		return nil
	}
	pod, client := record.pod, k.client.CoreV1().Pods(record.pod.Namespace)
	if Ended(pod) {
		if record.deleted.IsZero() {
			return nil
		}
		return client.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &uid}})
	}
	ahead := record.transitions(k.options.StopAfter)
	if len(ahead) == 0 {
		return nil
	}
	next := slices.MinFunc(ahead, func(a, b transition) int { return a.at.Compare(b.at) })
	if wait := time.Until(next.at); wait > 0 {
		k.queue.AddAfter(uid, wait)
		return nil
	}
	_, err := client.UpdateStatus(ctx, inPhase(pod, next.phase, next.reason), metav1.UpdateOptions{})
	return err
}

func (k *Kubelets) record(uid types.UID) (podRecord, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if record := k.pods[uid]; record != nil {
		return *record, true
	}
	return podRecord{}, false
}

// transitions lists what may yet happen to a pod that has not ended.
func (r podRecord) transitions(stopAfter time.Duration) (ahead []transition) {
	if r.rejection != "" {
		return []transition{{r.arrived, v1.PodFailed, r.rejection}}
	}
	if !Running(r.pod) {
		ahead = append(ahead, transition{r.arrived, v1.PodRunning, ""})
	}
	if runFor, err := time.ParseDuration(r.pod.Annotations[RunForAnnotation]); err == nil {
		ahead = append(ahead, transition{r.arrived.Add(runFor), v1.PodSucceeded, ""})
	}
	if seconds := r.pod.Spec.ActiveDeadlineSeconds; seconds != nil {
		ahead = append(ahead, transition{r.arrived.Add(time.Duration(*seconds) * time.Second), v1.PodFailed, "DeadlineExceeded"})
	}
	if !r.deleted.IsZero() && r.pod.Annotations[hangAnnotation] == "" {
		if own, err := time.ParseDuration(r.pod.Annotations[StopAfterAnnotation]); err == nil {
			stopAfter = own
		}
		grace := time.Duration(*r.pod.DeletionGracePeriodSeconds) * time.Second
		ahead = append(ahead, transition{r.deleted.Add(min(stopAfter, grace)), v1.PodFailed, ""})
	}
	return ahead
}

// inPhase returns a copy of the pod with the status that a kubelet reports in that phase.
func inPhase(pod *v1.Pod, phase v1.PodPhase, reason string) *v1.Pod {
	pod = pod.DeepCopy()
	status, now := &pod.Status, metav1.Now()
	status.Phase, status.Reason = phase, reason
	if status.StartTime == nil {
		status.StartTime = &now
	}
	ready := v1.PodCondition{Type: v1.PodReady, Status: v1.ConditionFalse, LastTransitionTime: now}
	if phase == v1.PodRunning {
		ready.Status = v1.ConditionTrue
	}
	status.Conditions = append(slices.DeleteFunc(status.Conditions, func(c v1.PodCondition) bool { return c.Type == v1.PodReady }), ready)
	return pod
}
