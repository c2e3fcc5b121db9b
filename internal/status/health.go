package status

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/status/api"
)

const (
	pulseTimeout     = 3 * time.Second
	snapshotPatience = 250 * time.Millisecond
	// stuckAfter is far longer than any step of a Berth that has started.
	stuckAfter = 3 * time.Second
	// silentAfter is three of kube-scheduler's renewals of its Lease.
	silentAfter = 6 * time.Second
)

// healthCheck waits only briefly for the engine, and then goes by the last snapshot.
type healthCheck struct {
	source Monitored
	books  *rationedSource
}

func (h healthCheck) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	refreshed := make(chan struct{})
	go func() {
		defer close(refreshed)
		h.books.refresh()
	}()
	select {
	case <-refreshed:
	case <-time.After(snapshotPatience):
	}
	ctx, cancel := context.WithTimeout(r.Context(), pulseTimeout)
	defer cancel()
	problems := h.problems(h.source.Pulse(ctx))
	respond(w, r, http.StatusOK, api.Health{Time: time.Now().UTC(), Problems: problems})
}

// problems lists causes before their effects.
func (h healthCheck) problems(pulse api.Pulse) []api.Problem {
	problems := []api.Problem{}
	add := func(component api.Component, message string) {
		problems = append(problems, api.Problem{Component: component, Message: message})
	}
	switch cutOff := h.source.Access().CutOff; {
	case errors.Is(pulse.APIError, context.DeadlineExceeded):
		add(api.APIServer, fmt.Sprintf("The API server did not answer Berth within %s.", pulseTimeout))
	case pulse.APIError != nil:
		add(api.APIServer, fmt.Sprintf("Berth cannot read from the API server: %v.", pulse.APIError))
	case cutOff != "":
		add(api.APIServer, fmt.Sprintf("Berth refuses to place pods: %s.", cutOff))
	}
	switch last := h.books.latest.Load(); {
	case pulse.Busy >= stuckAfter:
		add(api.Berth, fmt.Sprintf("Berth has been stuck in one step for %s.", duration.HumanDuration(pulse.Busy)))
	case last == nil || !last.acting:
		add(api.Berth, "This replica of Berth is a standby, or still starting.")
	case pulse.LeaseAge >= silentAfter:
		add(api.Scheduler, fmt.Sprintf("kube-scheduler has not renewed its Lease for %s.", duration.HumanDuration(pulse.LeaseAge)))
	case ignoresPods(last.snapshot, h.source.LastCalls()):
		add(api.Scheduler, fmt.Sprintf("kube-scheduler is not calling Berth, and has left %s untried.", countPods(last.snapshot.UndecidedPods)))
	case bypassesBerth(last.snapshot, h.source.LastCalls()):
		add(api.Scheduler, "kube-scheduler binds pods without calling Berth, so gangs and queues do not apply.")
	}
	return problems
}

// ignoresPods tells a kube-scheduler that has stopped from one that has a backlog.
func ignoresPods(snapshot engine.Snapshot, calls map[string]time.Time) bool {
	return snapshot.UndecidedPods > 0 && !calledSince(calls, snapshot.Time.Add(-silentAfter))
}

func bypassesBerth(snapshot engine.Snapshot, calls map[string]time.Time) bool {
	return snapshot.Counters.Bypasses > 0 && !calledSince(calls, snapshot.LastBypass)
}

func calledSince(calls map[string]time.Time, since time.Time) bool {
	for _, last := range calls {
		if !last.Before(since) {
			return true
		}
	}
	return false
}

func countPods(n int) string {
	if n == 1 {
		return "1 pod"
	}
	return fmt.Sprintf("%d pods", n)
}
