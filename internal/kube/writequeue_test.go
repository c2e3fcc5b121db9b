package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
)

// journal is a list that goroutines add to.
type journal struct {
	mu      sync.Mutex
	entries []string
}

func (j *journal) add(entry string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entry)
}

// take returns what was added since the last call, once all goroutines rest.
func (j *journal) take() []string {
	synctest.Wait()
	j.mu.Lock()
	defer j.mu.Unlock()
	entries := j.entries
	j.entries = nil
	return entries
}

func (j *journal) expect(t *testing.T, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, j.take()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// failing returns a write that fails a number of times.
func (j *journal) failing(what string, times int, urgent bool) write {
	return write{what: what, urgent: urgent, try: func(context.Context) error {
		j.add(what)
		if times--; times >= 0 {
			return errors.New("failed")
		}
		return nil
	}}
}

// hanging returns a write that lasts until the queue stops.
func (j *journal) hanging(what string, urgent bool) write {
	return write{what: what, urgent: urgent, try: func(ctx context.Context) error {
		j.add(what)
		<-ctx.Done()
		return ctx.Err()
	}}
}

func withQueue(t *testing.T, test func(*testing.T, *writeQueue, *journal)) {
	synctest.Test(t, func(t *testing.T) {
		q := newWriteQueue(clock.RealClock{}, zap.NewNop())
		go q.run(t.Context())
		test(t, q, &journal{})
	})
}

func TestWritesToOneObjectKeepTheirOrderThroughRetries(t *testing.T) {
	withQueue(t, func(t *testing.T, q *writeQueue, j *journal) {
		q.add("a", j.failing("first", 3, false))
		q.add("a", j.failing("second", 0, false))
		time.Sleep(time.Minute)
		j.expect(t, "first", "first", "first", "first", "second")
	})
}

func TestDeniedWriteIsGivenUp(t *testing.T) {
	forbidden := apierrors.NewForbidden(v1.Resource("pods"), "a", errors.New("no"))
	for name, test := range map[string]struct {
		err           error
		indispensable bool
		want          []string
		// wantLater is the tries in about two minutes, after the first half minute.
		wantLater int
	}{
		"forbidden":     {err: forbidden, want: []string{"shown", "next"}},
		"invalid":       {err: apierrors.NewBadRequest("denied by a webhook"), want: []string{"shown", "next"}},
		"indispensable": {err: forbidden, indispensable: true, want: []string{"shown"}, wantLater: 2},
		"conflict":      {err: apierrors.NewConflict(v1.Resource("pods"), "a", errors.New("changed")), wantLater: 40},
		"overloaded":    {err: apierrors.NewTooManyRequests("slow down", 1), wantLater: 40},
	} {
		t.Run(name, func(t *testing.T) {
			withQueue(t, func(t *testing.T, q *writeQueue, j *journal) {
				var tries journal
				q.add("a", write{
					indispensable: test.indispensable,
					try:           func(context.Context) error { tries.add("try"); return test.err },
					denied:        func(error) { j.add("shown") },
				})
				q.add("a", j.failing("next", 0, false))
				time.Sleep(29 * time.Second)
				tries.take()
				time.Sleep(128 * time.Second)
				j.expect(t, test.want...)
				if got := len(tries.take()); got != test.wantLater {
					t.Errorf("%d later tries, want %d", got, test.wantLater)
				}
			})
		})
	}
}

func TestBindsRunTogetherAndNotBehindWakes(t *testing.T) {
	withQueue(t, func(t *testing.T, q *writeQueue, j *journal) {
		for i := range 1000 {
			q.add(fmt.Sprint("woken-", i), j.hanging("wake", false))
		}
		j.expect(t, slices.Repeat([]string{"wake"}, routineWorkers)...)

		q.add("member", j.failing("nominate", 0, false))
		q.add("member", j.failing("bind", 0, true))
		j.expect(t, "nominate", "bind")

		for i := range 1000 {
			q.add(fmt.Sprint("member-", i), j.hanging("bind", true))
		}
		j.expect(t, slices.Repeat([]string{"bind"}, urgentWorkers)...)
	})
}

func TestFailingWakeGivesWayToBind(t *testing.T) {
	withQueue(t, func(t *testing.T, q *writeQueue, j *journal) {
		q.add("a", j.failing("wake", 1000, false))
		j.expect(t, "wake")
		q.add("a", j.failing("bind", 1, true))
		j.expect(t, "wake", "bind")
		if !q.hasUrgent() {
			t.Error("the failed bind is not counted")
		}
		time.Sleep(time.Minute)
		j.expect(t, "bind")
		if q.hasUrgent() {
			t.Error("the finished bind is still counted")
		}
	})
}
