package status

import (
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics exports the engine's books and the hooks' latency to Prometheus.
type Metrics struct {
	registry *prometheus.Registry
	hooks    *prometheus.HistogramVec

	mu        sync.Mutex
	lastCalls map[string]time.Time
}

// NewMetrics returns metrics that read source when they are scraped.
func NewMetrics(source Measured) *Metrics {
	m := &Metrics{
		registry: prometheus.NewRegistry(),
		hooks: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "berth_hook_duration_seconds",
			Help:    "Time to answer a call from kube-scheduler. For bind it includes the wait for the rest of the gang.",
			Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5, 30, 120, 600},
		}, []string{"hook"}),
		lastCalls: map[string]time.Time{},
	}
	// A series that starts at zero lets rate() see the first call.
	for _, hook := range []string{"filter", "prioritize", "preempt", "bind"} {
		m.hooks.WithLabelValues(hook)
	}
	m.registry.MustRegister(
		m.hooks,
		collector{&sharedSnapshots{source: source}, source.Access, source.Usage},
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// ObserveHook records a call that has been answered.
func (m *Metrics) ObserveHook(hook string, took time.Duration) {
	m.hooks.WithLabelValues(hook).Observe(took.Seconds())
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastCalls[hook] = time.Now().UTC()
}

// LastCalls returns when ObserveHook last saw each hook.
func (m *Metrics) LastCalls() map[string]time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.lastCalls)
}
