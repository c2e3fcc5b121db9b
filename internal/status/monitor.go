package status

import (
	"context"
	"net/http"
	"time"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/status/api"
)

// Monitored is a running Berth that can also say whether scheduling works.
type Monitored interface {
	Source
	Pulse(context.Context) api.Pulse
}

// Monitor serves all that NewHandler does, at a cost to the scheduler that does
// not grow with the number of viewers. It adds health and history.
type Monitor struct {
	http.Handler
	books   *rationedSource
	history history
}

// NewMonitor returns a Monitor whose history is empty until Run is called.
func NewMonitor(source Monitored) *Monitor {
	m := &Monitor{books: &rationedSource{Source: source}}
	handler := NewHandler(m.books)
	routes := http.NewServeMux()
	routes.Handle("GET "+api.HealthPath, share(healthCheck{source, m.books}))
	routes.Handle("GET "+api.HistoryPath, share(http.HandlerFunc(m.serveHistory)))
	// These read only a snapshot. Any other route of the API may take the engine's lock.
	routes.Handle("GET "+api.ReplicaPath, handler)
	for _, list := range []string{api.QueuesPath, api.GangsPath, api.NodesPath} {
		routes.Handle("GET "+list, share(handler))
	}
	// Dry runs have an allowance of their own, so that they hold up no list or search.
	lookups, dryRuns := ration(handler), ration(handler)
	routes.Handle("GET /api/", share(lookups))
	routes.Handle("GET "+api.WhyPath, share(dryRuns))
	routes.Handle("/api/", dryRuns)
	routes.Handle("/", handler)
	m.Handler = guard(routes)
	return m
}

// Record adds a snapshot to the history.
func (m *Monitor) Record(snapshot engine.Snapshot) { m.history.add(momentOf(snapshot)) }

// Run records history until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if snapshot, acting := m.books.Snapshot(); acting {
				m.Record(snapshot)
			}
		}
	}
}

func (m *Monitor) serveHistory(w http.ResponseWriter, r *http.Request) {
	queue := r.URL.Query().Get("queue")
	if queue == "" {
		fail(w, r, http.StatusBadRequest, "the parameter queue is required")
		return
	}
	moments := m.history.all()
	if last := m.books.latest.Load(); last != nil && last.acting {
		moments = append(moments, momentOf(last.snapshot))
	}
	respondList(w, r, time.Now(), samplesOf(queue, moments))
}
