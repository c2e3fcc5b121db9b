package status

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/internal/status/api"
)

const (
	sampleInterval   = time.Minute
	historyLength    = 6 * time.Hour
	maxSampledQueues = 500
)

// history is the recent usage and waits of the queues, in memory only.
type history struct {
	mu      sync.Mutex
	moments []moment
}

// moment leaves out idle queues.
type moment struct {
	time   time.Time
	queues map[string]queueSample
	// partial is set if busy queues were left out too.
	partial bool
}

type queueSample struct {
	used        resources.Vector
	waitingPods int
	longestWait time.Duration
}

func momentOf(snapshot engine.Snapshot) moment {
	busy := slices.DeleteFunc(slices.Clone(snapshot.Queues), func(q engine.QueueView) bool { return q.Used.IsZero() && q.WaitingPods == 0 })
	slices.SortStableFunc(busy, func(a, b engine.QueueView) int {
		return cmp.Compare(strings.Count(a.Path, "."), strings.Count(b.Path, "."))
	})
	now := moment{time: snapshot.Time, queues: map[string]queueSample{}, partial: len(busy) > maxSampledQueues}
	waits := longestWaits(snapshot)
	for _, q := range busy[:min(len(busy), maxSampledQueues)] {
		now.queues[q.Path] = queueSample{q.Used, q.WaitingPods, waits[q.Path]}
	}
	return now
}

func (h *history) add(now moment) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.moments = append(slices.DeleteFunc(h.moments, func(m moment) bool { return now.time.Sub(m.time) >= historyLength }), now)
}

// longestWaits gives the age of the oldest waiting gang in or below each queue.
func longestWaits(snapshot engine.Snapshot) map[string]time.Duration {
	waits := map[string]time.Duration{}
	for _, g := range snapshot.Gangs {
		if g.State != gang.Waiting {
			continue
		}
		for path := g.Queue; path != ""; path = path[:max(0, strings.LastIndex(path, "."))] {
			waits[path] = max(waits[path], snapshot.Time.Sub(g.Created))
		}
	}
	return waits
}

func (h *history) all() []moment {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.moments)
}

func samplesOf(queue string, moments []moment) []api.Sample {
	samples := []api.Sample{}
	for _, m := range moments {
		if q, sampled := m.queues[queue]; sampled || !m.partial {
			samples = append(samples, api.Sample{Time: m.time.UTC(), Used: wireAmounts(q.used), WaitingPods: q.waitingPods, LongestWaitSeconds: q.longestWait.Seconds()})
		}
	}
	return samples
}
