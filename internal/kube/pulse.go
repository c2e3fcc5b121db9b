package kube

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/status/api"
)

// Pulse makes one small read, since a watch on an API server that hangs is
// merely silent. It does not take the engine's lock.
func (s *Service) Pulse(ctx context.Context) api.Pulse {
	var pulse api.Pulse
	if s.options.Lease.Name == "" {
		_, pulse.APIError = s.cluster.nodes.source.list(ctx, metav1.ListOptions{Limit: 1})
	} else {
		pulse.LeaseAge, pulse.APIError = s.leaseAge(ctx)
	}
	if since := s.lockedAt.Load(); since != nil {
		pulse.Busy = s.options.Clock.Since(*since)
	}
	return pulse
}

// leaseAge is exact on the acting replica, which shares a clock with the holder.
func (s *Service) leaseAge(ctx context.Context) (time.Duration, error) {
	lease, err := s.clients.coordination.Leases(s.options.Lease.Namespace).Get(ctx, s.options.Lease.Name, metav1.GetOptions{})
	if err != nil || lease.Spec.RenewTime == nil {
		return 0, ignoreNotFound(err)
	}
	return s.options.Clock.Since(lease.Spec.RenewTime.Time), nil
}
