package kube

import (
	"context"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

// With these, a replica that is cut off stops acting within 14 s, and so before
// the 15 s after which another kube-scheduler may take the Lease.
const (
	leasePeriod      = 2 * time.Second
	leaseReadTimeout = 3 * time.Second
	leaseTrust       = 9 * time.Second
)

// followLease runs one term for each time that this host's kube-scheduler holds
// the Lease. The watch only says when to look: a silent watch proves nothing,
// so the holder is always read directly.
func (s *Service) followLease(ctx context.Context) {
	changed := make(chan struct{}, 1)
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { s.watchLease(ctx, changed) })

	var holder string
	confirmed := s.options.Clock.Now()
	stop := func(error) {}
	for ctx.Err() == nil {
		current, err := s.readHolder(ctx)
		if ctx.Err() != nil {
			break
		}
		s.contact.observe("the Lease", confirmed, err)
		reason := errStandby
		switch {
		case err == nil:
			confirmed = s.options.Clock.Now()
		case s.options.Clock.Since(confirmed) < leaseTrust:
			current = holder
		default:
			s.options.Log.Warn("Cannot read the Lease", zap.Error(err))
			reason = errCutOff
		}
		if current != holder {
			stop(reason)
			holder, stop = current, s.serveHolder(ctx, current)
		}
		if err == nil && !isOnHost(holder, s.options.Hostname) {
			s.standDown(errStandby)
			s.ready.Store(true)
		}
		s.awaitChange(ctx, changed)
	}
	stop(errStopping)
}

// serveHolder starts a term if the holder is on this host. The function it
// returns ends that term, and waits for its last write.
func (s *Service) serveHolder(ctx context.Context, holder string) (stop func(reason error)) {
	s.options.Log.Info("The Lease changed hands", zap.String("holder", holder), zap.String("hostname", s.options.Hostname))
	if !isOnHost(holder, s.options.Hostname) {
		return func(error) {}
	}
	s.standDown(errTakingOver)
	termCtx, cancel := context.WithCancelCause(ctx)
	var acting sync.WaitGroup
	acting.Go(func() {
		if s.retry(termCtx, "catch up with the API server", func() error { return s.cluster.catchUp(termCtx) }) == nil {
			s.act(termCtx)
		}
	})
	return func(reason error) {
		cancel(reason)
		acting.Wait()
	}
}

// isOnHost reads kube-scheduler's identity, which is HOSTNAME_UUID.
func isOnHost(holder, hostname string) bool {
	id, ok := strings.CutPrefix(holder, hostname+"_")
	return ok && !strings.Contains(id, "_")
}

func (s *Service) readHolder(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, leaseReadTimeout)
	defer cancel()
	lease, err := s.clients.coordination.Leases(s.options.Lease.Namespace).Get(ctx, s.options.Lease.Name, metav1.GetOptions{})
	if err != nil {
		return "", ignoreNotFound(err)
	}
	return ptr.Deref(lease.Spec.HolderIdentity, ""), nil
}

func (s *Service) awaitChange(ctx context.Context, changed <-chan struct{}) {
	timer := s.options.Clock.NewTimer(leasePeriod)
	defer timer.Stop()
	select {
	case <-changed:
	case <-timer.C():
	case <-ctx.Done():
	}
}

func (s *Service) watchLease(ctx context.Context, changed chan<- struct{}) {
	leases := sourceOf(s.clients.coordination.Leases(s.options.Lease.Namespace), s.options.Lease.Name)
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: pagedListWatch{&cache.ListWatch{ListWithContextFunc: leases.list, WatchFuncWithContext: leases.watch}},
		ObjectType:    &coordinationv1.Lease{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { nudge(changed) },
			UpdateFunc: func(any, any) { nudge(changed) },
			DeleteFunc: func(any) { nudge(changed) },
		},
	})
	informer.RunWithContext(ctx)
}
