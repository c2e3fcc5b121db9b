package status

import (
	"net/http"
	"slices"
	"time"

	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/internal/usage"
)

func (s *server) serveUsage(w http.ResponseWriter, r *http.Request) {
	report, acting := s.source.Usage()
	if !acting {
		fail(w, r, http.StatusServiceUnavailable, notActing)
		return
	}
	respond(w, r, http.StatusOK, api.UsageReport{
		Time: report.At.UTC(), Since: report.Since.UTC(), HalfLifeHours: report.HalfLife.Hours(),
		Queues: convert(recordsOf(report, usage.Queue), wireUsage), Users: convert(recordsOf(report, usage.User), wireUsage),
	})
}

func recordsOf(report usage.Report, kind usage.Kind) []usage.Record {
	return slices.DeleteFunc(slices.Clone(report.Records), func(r usage.Record) bool { return r.Kind != kind })
}

func wireUsage(r usage.Record) api.Usage {
	return api.Usage{
		Name: r.Name, Hours: wireHours(r.Total), LostHours: wireHours(r.Lost), DecayedHours: wireHours(r.Decayed),
		StartedPods: r.Starts, WaitHours: r.WaitHours,
	}
}

func wireHours(hours usage.Hours) api.Amounts {
	amounts := api.Amounts{}
	for name, amount := range hours {
		amounts[string(name)] = amount * baseUnits(name, 1)
	}
	return amounts
}

// usage has the queues that have other series, and the users with the most recent usage.
func (s scrape) usage(report usage.Report, queues []api.Queue, names []string) {
	reported := map[string]bool{}
	for _, q := range queues {
		reported[q.Path] = true
	}
	s.history("queue", slices.DeleteFunc(recordsOf(report, usage.Queue), func(r usage.Record) bool { return !reported[r.Name] }), names)
	users := usage.HeaviestFirst(recordsOf(report, usage.User))
	s.history("user", users[:min(len(users), maxUserLabels)], names)
}

// history emits gauges. A total falls back to what was last saved when Berth is
// killed, and Prometheus would take that for a counter that began again at zero.
func (s scrape) history(kind string, records []usage.Record, names []string) {
	prefix, secondsPerHour := "berth_"+kind+"_", time.Hour.Seconds()
	total := s.gauge(prefix+"usage_seconds", "Core-, byte- or unit-seconds that the "+kind+"'s pods have held.", kind, "resource")
	decayed := s.gauge(prefix+"decayed_usage_seconds", "Usage that halves with each half-life.", kind, "resource")
	lost := s.gauge(prefix+"lost_usage_seconds", "Usage of pods that were then evicted.", kind, "resource")
	started := s.gauge(prefix+"started_pods", "Pods of the "+kind+" that have been bound.", kind)
	waited := s.gauge(prefix+"waited_seconds", "How long the started pods waited, in all.", kind)
	for _, u := range convert(records, wireUsage) {
		started(float64(u.StartedPods), u.Name)
		waited(u.WaitHours*secondsPerHour, u.Name)
		for _, name := range names {
			if hours, used := u.Hours[name]; used {
				total(hours*secondsPerHour, u.Name, name)
				decayed(u.DecayedHours[name]*secondsPerHour, u.Name, name)
				lost(u.LostHours[name]*secondsPerHour, u.Name, name)
			}
		}
	}
}
