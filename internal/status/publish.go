package status

import (
	"context"
	"sync"
	"time"

	"github.com/berth/berth/internal/engine"
)

// publisherRest keeps the engine's lock free for 19 parts in 20 of a publisher's time.
const publisherRest = 19

// Publishable is a running Berth that can write events. Its writes log their own failures.
type Publishable interface {
	Snapshotter
	Explain(namespace, name string) (engine.Explanation, bool)
	Namespaces(limit int) (views map[string]engine.NamespaceView, acting bool)
	Places() []engine.Place
	WritePlace(ctx context.Context, pod engine.PodRef, message string) (settled bool)
	WriteReport(ctx context.Context, namespace, message, encoded string) (settled bool)
}

// Publish tells ordinary users where they stand, in events that they can read,
// until ctx ends. Each interval has a budget of writes, however much has changed.
func Publish(ctx context.Context, berth Publishable, interval time.Duration) {
	places, reports := &placeWriter{berth: berth}, &reportWriter{berth: berth, namespaces: map[string]*published{}}
	var running sync.WaitGroup
	for _, round := range []func(context.Context){places.round, reports.round} {
		running.Go(func() {
			for pause(ctx, interval) {
				round(ctx)
			}
		})
	}
	running.Wait()
}

// gently asks the engine a question, and then rests in proportion to what that took.
func gently(ctx context.Context, ask func()) {
	began := time.Now()
	ask()
	pause(ctx, publisherRest*min(time.Since(began), time.Second))
}

// pause reports false if ctx ended first.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
