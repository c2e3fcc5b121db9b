package kube

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/berth/berth/internal/devices"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/infer"
)

// bindGrace is how long shutdown waits for bindings that are under way, so that
// a gang is not left partly bound until the next start.
const bindGrace = 5 * time.Second

// term is one stretch of acting: an engine built from the API server's state,
// and the writes that it has asked for. Nothing outlives its term.
type term struct {
	service *Service
	engine  *engine.Engine
	tracker *infer.Tracker
	devices *devices.Tracker
	volcano *volcanoStatuses
	writer  *writer
	// ownersAwaited announces a pod whose owner has not been seen.
	ownersAwaited chan struct{}
	// A backlog of pods' events must not delay the verdict on queues.yaml.
	events, queueEvents *recorder
	log                 *zap.Logger

	// The Service's lock guards the fields below.
	calls    map[engine.CallID]chan<- error
	lastCall engine.CallID
	// alarm is when keepTime will next step, or zero if never. A deadline before
	// it is announced on earlier.
	alarm   time.Time
	earlier chan struct{}
}

// act runs one term, until ctx ends.
func (s *Service) act(ctx context.Context) {
	var saved map[string]string
	if s.retry(ctx, "read ConfigMap "+stateName, func() (err error) {
		saved, err = loadState(ctx, s.clients.writes.ConfigMaps(s.options.Engine.Namespace))
		return err
	}) != nil {
		return
	}
	t := s.newTerm()
	s.locked(func() { t.begin(saved) })

	writeCtx, stopWrites := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { t.writer.queue.run(writeCtx) })
	running.Go(func() { t.events.run(ctx) })
	running.Go(func() { t.queueEvents.run(ctx) })
	running.Go(func() { t.keepLookingUpOwners(ctx) })
	running.Go(func() { t.keepUsage(ctx) })
	t.keepTime(ctx)

	reason := context.Cause(ctx)
	if !hasLostLease(ctx) {
		reason = errStopping
		s.ready.Store(false)
		s.standDown(reason)
		t.writer.queue.waitWhile(t.writer.queue.hasUrgent, bindGrace)
	}
	stopWrites()
	s.locked(func() { t.end(reason) })
	running.Wait()
}

// hasLostLease tells why a term's context has ended. Otherwise Berth is stopping.
func hasLostLease(ctx context.Context) bool {
	return errors.Is(context.Cause(ctx), errStandby) || errors.Is(context.Cause(ctx), errCutOff)
}

func (s *Service) newTerm() *term {
	t := &term{
		service: s,
		log:     s.options.Log,
		calls:   map[engine.CallID]chan<- error{},
		earlier: make(chan struct{}, 1),

		tracker:       infer.NewTracker(s.options.Inference),
		devices:       devices.NewTracker(),
		volcano:       newVolcanoStatuses(s.options.Log),
		ownersAwaited: make(chan struct{}, 1),
	}
	t.writer = newWriter(s.clients.writes, s.options, t.report, t.showRefusal)
	t.events = newRecorder(s.clients.events, s.options, s.isWaiting, t.writer.queue.hasUrgent)
	t.queueEvents = newRecorder(s.clients.events, s.options, s.isWaiting, t.writer.queue.hasUrgent)
	return t
}

// begin recovers an engine from the mirrors, and opens the hooks.
func (t *term) begin(saved map[string]string) {
	s := t.service
	t.engine = engine.New(s.options.Engine, s.options.Clock.Now())
	t.recoverQueues(saved[queuesKey])
	if text := saved[recallsKey]; text != "" {
		if err := t.engine.RestoreRecalls(text); err != nil {
			t.log.Error("Cannot restore which jobs have been recalled", zap.String("configMap", stateName), zap.Error(err))
		}
	}
	t.recoverUsage(saved[usageKey])
	for _, m := range s.cluster.mirrors {
		m.replay(t)
	}
	t.followOwners()
	t.followDevices()
	t.step(func() { t.engine.Start() })

	s.term, s.idle = t, nil
	close(s.begun)
	s.begun = make(chan struct{})
	s.ready.Store(true)
	t.log.Info("Scheduling", zap.Int("nodes", len(s.cluster.nodes.records)), zap.Int("pods", len(s.cluster.pods.records)))
}

func (t *term) end(reason error) {
	t.service.term, t.service.idle = nil, reason
	for call := range t.calls {
		t.answer(call, reason)
	}
	t.log.Info("Stopped scheduling", zap.String("reason", reason.Error()))
}

// step makes one step of the engine. The caller holds the lock.
func (t *term) step(calls func()) {
	t.engine.Advance(t.service.options.Clock.Now())
	calls()
	t.followOwners()
	t.followDevices()
	t.writeVolcanoStatuses()
	for _, effect := range t.engine.Effects() {
		t.carryOut(effect)
	}
	if deadline, ok := t.engine.NextDeadline(); ok && (t.alarm.IsZero() || deadline.Before(t.alarm)) {
		t.alarm = deadline
		nudge(t.earlier)
	}
}

// lockedStep makes one step, unless the term has ended.
func (t *term) lockedStep(calls func()) {
	t.service.locked(func() {
		if t.service.term == t {
			t.step(calls)
		}
	})
}

// keepTime steps the engine at each of its deadlines.
func (t *term) keepTime(ctx context.Context) {
	clock := t.service.options.Clock
	for ctx.Err() == nil {
		var alarm time.Time
		t.service.locked(func() { alarm = t.alarm })
		delay := time.Hour
		if !alarm.IsZero() {
			delay = alarm.Sub(clock.Now())
		}
		timer := clock.NewTimer(delay)
		select {
		case <-timer.C():
			t.lockedStep(func() { t.alarm = time.Time{} })
		case <-t.earlier:
		case <-ctx.Done():
		}
		timer.Stop()
	}
}

func (t *term) carryOut(effect engine.Effect) {
	switch e := effect.(type) {
	case engine.AnswerBind:
		if e.Error == "" {
			t.answer(e.Call, nil)
		} else {
			t.answer(e.Call, errors.New(e.Error))
		}
	case engine.RecordEvent:
		t.events.record(podSubject(e.Pod), note{warning: e.Warning, reason: e.Reason, message: e.Message, whileWaiting: e.WhileWaiting})
	case engine.Log:
		fields := make([]zap.Field, len(e.Fields))
		for i, field := range e.Fields {
			fields[i] = zap.String(field.Key, field.Value)
		}
		t.log.Info(e.Message, fields...)
	default:
		t.writer.submit(effect)
	}
}

// answer ends a bind call, unless its caller has hung up.
func (t *term) answer(call engine.CallID, err error) {
	if caller, ok := t.calls[call]; ok {
		delete(t.calls, call)
		caller <- err
	}
}

func (t *term) report(effect engine.Effect, outcome error) {
	t.lockedStep(func() { t.engine.Done(effect, outcome) })
}

// showRefusal counts a write that was given up, and tells its pod, if it has one.
func (t *term) showRefusal(what string, pod engine.PodRef, err error) {
	t.service.refusals.add(what, t.service.options.Clock.Now(), err)
	if pod.UID != "" {
		t.events.record(podSubject(pod), note{warning: true, reason: "WriteRefused", message: "Berth cannot " + what + ": " + err.Error()})
	}
}

// nudge wakes the reader of a channel that has room for one, without waiting.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
