package kube

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/hook"
)

const (
	// takeoverWait is how long a hook call waits for a term to begin. A
	// kube-scheduler starts calling the moment it wins the Lease.
	takeoverWait = 3 * time.Second
	// paceLimit is far below the time after which a round counts as stalled.
	paceLimit = 100 * time.Millisecond
)

// Filter returns the offered nodes that a pod may use. It is slow to pass a pod
// while bindings are queued: kube-scheduler would run ahead of the API server,
// and each bind call that it leaves open costs a connection.
func (s *Service) Filter(ctx context.Context, request hook.FilterRequest) (result engine.FilterResult, err error) {
	var writes *writeQueue
	err = s.hookForPod(ctx, hook.RecordOf(request.Pod), func(t *term, pod *engine.Pod) {
		result, writes = t.engine.Filter(engine.FilterRequest{Pod: pod, Nodes: request.Nodes}), t.writer.queue
	})
	if len(result.Nodes) > 0 {
		writes.waitWhile(writes.isBehind, paceLimit)
	}
	return result, err
}

// Prioritize returns a score for each node, or nil for no opinion.
func (s *Service) Prioritize(ctx context.Context, pod types.UID, nodes []string) (scores []int64, err error) {
	err = s.hook(ctx, func(t *term) { scores = t.engine.Prioritize(pod, nodes) })
	return scores, err
}

// Preempt returns the nodes on which pods may be evicted, with the victims.
func (s *Service) Preempt(ctx context.Context, pod *hook.Pod, candidates map[string][]types.UID) (allowed map[string][]types.UID, err error) {
	err = s.hookForPod(ctx, hook.RecordOf(pod), func(t *term, pod *engine.Pod) { allowed = t.engine.Preempt(pod, candidates) })
	return allowed, err
}

// Bind returns when the pod is on the node or is refused, which for a member
// waits on the rest of its gang. If ctx ends first the call is withdrawn, but a
// binding that is already under way goes on.
func (s *Service) Bind(ctx context.Context, pod engine.PodRef, node string) error {
	request := engine.BindRequest{Pod: pod, Node: node}
	answer := make(chan error, 1)
	var holder *term
	if err := s.hook(ctx, func(t *term) {
		t.lastCall++
		holder, request.Call = t, t.lastCall
		t.calls[request.Call] = answer
		t.engine.Bind(request)
	}); err != nil {
		return err
	}
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		holder.lockedStep(func() {
			delete(holder.calls, request.Call)
			holder.engine.CancelBind(request)
		})
		return ctx.Err()
	}
}

// Acting reports whether hooks are being answered.
func (s *Service) Acting() (acting bool) {
	s.locked(func() { acting = s.idle == nil })
	return acting
}

// ShouldPark reports whether a new pod is rejected or would wait for quota.
// A replica that does not act says no.
func (s *Service) ShouldPark(pod *engine.Pod) (park bool) {
	_, err := s.stepIfActing(func(t *term) {
		inferred, unread := t.inferred(pod)
		park = !unread && t.engine.ShouldPark(t.withDevices(inferred))
	})
	return err == nil && park
}

// Snapshot copies the engine's books, if this replica acts.
func (s *Service) Snapshot() (snapshot engine.Snapshot, acting bool) {
	_, err := s.stepIfActing(func(t *term) { snapshot = t.engine.Snapshot() })
	return snapshot, err == nil
}

// Explain says why a pod or a gang waits, if this replica acts and knows it.
func (s *Service) Explain(namespace, name string) (explanation engine.Explanation, known bool) {
	_, err := s.stepIfActing(func(t *term) { explanation, known = t.engine.Explain(namespace, name) })
	return explanation, err == nil && known
}

// hook makes one step for kube-scheduler.
func (s *Service) hook(ctx context.Context, calls func(*term)) error {
	if err := s.contact.lost(); err != nil {
		s.contact.noteRefusedHook()
		return err
	}
	begun, err := s.stepIfActing(calls)
	if err == nil || errors.Is(err, errStopping) {
		return err
	}
	timer := s.options.Clock.NewTimer(takeoverWait)
	defer timer.Stop()
	select {
	case <-begun:
	case <-timer.C():
	case <-ctx.Done():
		return ctx.Err()
	}
	_, err = s.stepIfActing(calls)
	return err
}

// stepIfActing makes one step, or returns why not and a channel that closes
// when the next term begins.
func (s *Service) stepIfActing(calls func(*term)) (begun <-chan struct{}, idle error) {
	s.locked(func() {
		if begun, idle = s.begun, s.idle; idle == nil {
			s.term.step(func() { calls(s.term) })
		}
	})
	return begun, idle
}
