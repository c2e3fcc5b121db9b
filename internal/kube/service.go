// Package kube runs the engine against a cluster: what the API server reports
// becomes calls to the engine, and the engine's effects become writes.
package kube

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/infer"
)

// stuckAfter is far longer than the slowest step, which is recovery.
const stuckAfter = time.Minute

// retryBackoff spaces the tries of any request that fails.
var retryBackoff = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: math.MaxInt, Cap: 3200 * time.Millisecond}

var (
	errStarting   = errors.New("berth is not ready: it is still reading the cluster")
	errStandby    = errors.New("this replica of berth is a standby: its kube-scheduler does not hold the Lease")
	errTakingOver = errors.New("berth is not ready: it is taking over from another replica")
	errStopping   = errors.New("berth is shutting down")
)

// Options configure a Service.
type Options struct {
	Engine           engine.Config
	Inference        infer.Config
	PlaceholderImage string
	// WriteVolcanoStatus lets Berth stand in for Volcano's scheduler when none runs.
	WriteVolcanoStatus bool
	// Lease, unless zero, must be held by a kube-scheduler on Hostname for the
	// Service to act.
	Lease    types.NamespacedName
	Hostname string
	// QPS, unless zero, and Burst limit all writes but events.
	QPS   float32
	Burst int
	Clock clock.WithTicker
	Log   *zap.Logger
}

// Service is the running engine. It is safe for concurrent use.
type Service struct {
	options Options
	clients clients
	cluster cluster

	credentials rest.TLSClientConfig
	contact     contact
	refusals    refusals

	ready    atomic.Bool
	lockedAt atomic.Pointer[time.Time]

	// mu guards what follows, the term's engine and the mirrors' records. It is
	// never held across an API call.
	mu   sync.Mutex
	term *term
	// idle says why hooks are refused; it is nil while they are answered.
	idle error
	// begun is closed and replaced whenever a term begins.
	begun chan struct{}
}

// New returns a Service that does nothing until Run is called.
func New(config *rest.Config, options Options) (*Service, error) {
	clients, err := newClients(config, options.QPS, options.Burst)
	if err != nil {
		return nil, fmt.Errorf("connecting to the API server: %w", err)
	}
	s := newService(clients, options)
	s.credentials = config.TLSClientConfig
	return s, nil
}

func newService(clients clients, options Options) *Service {
	s := &Service{options: options, clients: clients, idle: errStarting, begun: make(chan struct{})}
	s.contact = contact{clock: options.Clock, outages: map[string]outage{}}
	s.cluster = newCluster(s)
	return s
}

// Run serves until ctx ends. When it returns, every bind call has its answer.
func (s *Service) Run(ctx context.Context) {
	var watching sync.WaitGroup
	defer watching.Wait()
	defer s.standDown(errStopping)
	defer s.ready.Store(false)
	for _, m := range s.cluster.mirrors {
		watching.Go(func() { m.run(ctx) })
	}
	if s.cluster.awaitLists(ctx) != nil {
		return
	}
	if s.options.Lease.Name == "" {
		s.act(ctx)
		return
	}
	s.followLease(ctx)
}

// Ready reports why the Service is neither acting nor a synced standby.
func (s *Service) Ready() error {
	if err := s.contact.lost(); err != nil || s.ready.Load() {
		return err
	}
	return errors.New("berth is not ready: it is reading the cluster or shutting down")
}

// Healthy reports a step of the engine that does not end, or that this replica
// alone is cut off from the API server.
func (s *Service) Healthy() error {
	if since := s.lockedAt.Load(); since != nil && s.options.Clock.Since(*since) > stuckAfter {
		return fmt.Errorf("the engine has been stuck since %s", since.UTC().Format(time.RFC3339))
	}
	return s.contact.lostAlone()
}

// locked runs f under the lock. A panic leaves the engine's books half written,
// so it is raised again where net/http cannot recover from it, and the lock is
// never given back.
func (s *Service) locked(f func()) {
	s.mu.Lock()
	defer func() {
		if cause := recover(); cause != nil {
			report := fmt.Sprintf("%v\n\n%s", cause, debug.Stack())
			go func() { panic(report) }()
			select {}
		}
		s.lockedAt.Store(nil)
		s.mu.Unlock()
	}()
	s.lockedAt.Store(new(s.options.Clock.Now()))
	f()
}

// standDown makes hooks fail with the given reason until a term begins.
func (s *Service) standDown(reason error) {
	s.locked(func() { s.idle = reason })
}

// retry calls try until it succeeds, or until ctx ends.
func (s *Service) retry(ctx context.Context, what string, try func() error) error {
	for delay := retryBackoff.DelayFunc(); ; {
		err := try()
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		s.options.Log.Warn("Cannot "+what+"; will retry", zap.Error(err))
		if err := sleep(ctx, s.options.Clock, delay()); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, clock clock.Clock, duration time.Duration) error {
	timer := clock.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C():
	case <-ctx.Done():
	}
	return ctx.Err()
}
