package kube

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/clock"
)

const (
	// cutOffAfter is how long Berth goes on with what it last read.
	cutOffAfter = leaseTrust
	// unhealthyAfter is longer than a kube-scheduler outlives the loss of its own
	// connection, which takes its Lease within 15 s.
	unhealthyAfter = 20 * time.Second
)

var errCutOff = errors.New("berth is cut off from the API server")

// contact knows whether Berth can read what it cannot schedule without.
type contact struct {
	clock clock.PassiveClock

	mu      sync.Mutex
	outages map[string]outage
	// refusedAt is when a hook was last refused for an outage.
	refusedAt time.Time
}

// outage is a run of failures to read one thing.
type outage struct {
	what  string
	since time.Time
	last  error
}

func (o outage) err() error { return fmt.Errorf("%w: cannot read %s: %w", errCutOff, o.what, o.last) }

// observe takes the result of a read. A failure counts from since, unless
// earlier ones do.
func (c *contact) observe(what string, since time.Time, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		delete(c.outages, what)
		return
	}
	if earlier, failing := c.outages[what]; failing {
		since = earlier.since
	}
	c.outages[what] = outage{what, since, err}
}

// observing returns a source whose results count as contact.
func (c *contact) observing(what string, s source) source {
	observe := func(ctx context.Context, err error) {
		if ctx.Err() == nil {
			c.observe(what, c.clock.Now(), err)
		}
	}
	return source{
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := s.list(ctx, options)
			observe(ctx, err)
			return list, err
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			watcher, err := s.watch(ctx, options)
			observe(ctx, err)
			return watcher, err
		},
	}
}

// longest returns the oldest outage, if it has lasted that long. The caller
// holds the lock.
func (c *contact) longest(atLeast time.Duration) (oldest outage, found bool) {
	for _, o := range c.outages {
		if !found || o.since.Before(oldest.since) {
			oldest, found = o, true
		}
	}
	return oldest, found && c.clock.Since(oldest.since) >= atLeast
}

// lost says why Berth's view of the cluster is too old to act on.
func (c *contact) lost() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if o, found := c.longest(cutOffAfter); found {
		return o.err()
	}
	return nil
}

func (c *contact) noteRefusedHook() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusedAt = c.clock.Now()
}

// lostAlone is lost, for an outage that is Berth's own: the API server denies it,
// or kube-scheduler still calls. Only then can a restart or another replica help.
func (c *contact) lostAlone() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	o, found := c.longest(unhealthyAfter)
	denied := apierrors.IsUnauthorized(o.last) || apierrors.IsForbidden(o.last)
	if found && (denied || c.refusedAt.Sub(o.since) >= unhealthyAfter) {
		return o.err()
	}
	return nil
}
