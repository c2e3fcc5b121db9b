package kube

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
)

// The workers bound the requests in flight. Together with the watches they fit
// the 100 streams of one HTTP/2 connection.
const (
	urgentWorkers  = 64
	routineWorkers = 16
)

const (
	// maxDenials takes about 6 s to reach. That outlasts the 403s of an API server
	// that is starting, or of a role that is being replaced.
	maxDenials = 8
	// deniedRetry spaces the tries of a denied write that cannot be done without.
	deniedRetry = time.Minute
)

// write is one change to one object.
type write struct {
	what string
	// try returns an error if it is to be called again.
	try func(context.Context) error
	// An urgent write has workers of its own, and does not wait for routine
	// writes to its object that are failing: it makes them moot.
	urgent bool
	// denied, if set, is called when the API server keeps denying the write. It is
	// then given up, unless it is indispensable.
	denied        func(error)
	indispensable bool
}

// line is the unfinished writes to one object, oldest first.
type line struct {
	writes  []write
	claimed bool
	// denials counts those of the first write.
	denials int
}

// writeQueue runs writes to different objects concurrently, and those to one
// object in order.
type writeQueue struct {
	clock           clock.Clock
	log             *zap.Logger
	urgent, routine workqueue.TypedDelayingInterface[string]
	urgentLeft      atomic.Int64
	backoff         workqueue.TypedRateLimiter[string]

	mu    sync.Mutex
	lines map[string]*line
}

func newWriteQueue(clock clock.WithTicker, log *zap.Logger) *writeQueue {
	config := workqueue.TypedDelayingQueueConfig[string]{Clock: clock}
	return &writeQueue{
		clock: clock, log: log, lines: map[string]*line{},
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[string](retryBackoff.Duration, retryBackoff.Cap),
		urgent:  workqueue.NewTypedDelayingQueueWithConfig(config),
		routine: workqueue.NewTypedDelayingQueueWithConfig(config),
	}
}

// add never blocks.
func (q *writeQueue) add(object string, w write) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.lines[object] == nil {
		q.lines[object] = &line{}
	}
	q.lines[object].writes = append(q.lines[object].writes, w)
	if w.urgent {
		q.urgentLeft.Add(1)
	}
	q.laneOf(w).Add(object)
}

func (q *writeQueue) laneOf(w write) workqueue.TypedDelayingInterface[string] {
	if w.urgent {
		return q.urgent
	}
	return q.routine
}

// run writes until ctx ends, and then abandons what is left.
func (q *writeQueue) run(ctx context.Context) {
	var workers sync.WaitGroup
	for range urgentWorkers {
		workers.Go(func() { q.work(ctx, q.urgent) })
	}
	for range routineWorkers {
		workers.Go(func() { q.work(ctx, q.routine) })
	}
	<-ctx.Done()
	q.urgent.ShutDown()
	q.routine.ShutDown()
	workers.Wait()
}

func (q *writeQueue) work(ctx context.Context, lane workqueue.TypedInterface[string]) {
	for {
		object, stopped := lane.Get()
		if stopped {
			return
		}
		for w, ok := q.claim(object); ok && ctx.Err() == nil; {
			err := w.try(ctx)
			if ctx.Err() == nil {
				w, ok = q.settle(object, err)
			}
		}
		lane.Done(object)
	}
}

// claim returns an object's first write, unless another worker has its line.
func (q *writeQueue) claim(object string) (write, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lines[object]
	if l == nil || l.claimed {
		return write{}, false
	}
	l.claimed = true
	return l.writes[0], true
}

// settle takes the result of a line's first write. It returns the next one, or
// gives the line up.
func (q *writeQueue) settle(object string, err error) (write, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lines[object]
	first := l.writes[0]
	if first.denied != nil && isDenial(err) {
		l.denials++
	}
	if l.denials == maxDenials && isDenial(err) {
		q.log.Error("Not allowed to "+first.what, zap.String("object", object), zap.Error(err))
		first.denied(err)
	}
	givenUp := l.denials >= maxDenials && !first.indispensable
	moot := !first.urgent && slices.ContainsFunc(l.writes, func(w write) bool { return w.urgent })
	if err != nil && !givenUp && !moot {
		q.retryLater(object, l, err)
		return write{}, false
	}
	if first.urgent {
		q.urgentLeft.Add(-1)
	}
	q.backoff.Forget(object)
	l.writes, l.denials = l.writes[1:], 0
	if len(l.writes) == 0 {
		delete(q.lines, object)
		return write{}, false
	}
	return l.writes[0], true
}

func (q *writeQueue) retryLater(object string, l *line, err error) {
	l.claimed = false
	delay := q.backoff.When(object)
	if l.denials >= maxDenials {
		delay = deniedRetry
	}
	// A write that keeps failing is logged about every five minutes.
	if failures := q.backoff.NumRequeues(object); failures%100 == 1 {
		q.log.Warn("Cannot "+l.writes[0].what+"; will retry", zap.String("object", object), zap.Int("failures", failures), zap.Error(err))
	}
	q.laneOf(l.writes[0]).AddAfter(object, delay)
}

func (q *writeQueue) hasUrgent() bool { return q.urgentLeft.Load() > 0 }

// isBehind reports whether urgent writes are waiting for a worker. Those that
// wait to be tried again do not count.
func (q *writeQueue) isBehind() bool { return q.urgent.Len() > urgentWorkers }

// waitWhile returns when a condition no longer holds, or after limit.
func (q *writeQueue) waitWhile(holds func() bool, limit time.Duration) {
	for start := q.clock.Now(); holds() && q.clock.Since(start) < limit; {
		q.clock.Sleep(10 * time.Millisecond)
	}
}
