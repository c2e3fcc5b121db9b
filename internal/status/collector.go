package status

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/internal/usage"
)

// Queues, users and resources are the only label values that users choose.
const (
	maxQueueLabels    = 200
	maxUserLabels     = 100
	maxResourceLabels = 12
)

// collector turns one snapshot into the metrics of one scrape.
type collector struct {
	source Snapshotter
	access func() api.Access
	usage  func() (usage.Report, bool)
}

// Describe sends nothing, which tells the registry that the set of metrics
// varies: a standby has no books to report.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	out := scrape(metrics)
	snapshot, acting := c.source.Snapshot()
	out.gauge("berth_acting", "1 if this replica schedules; 0 if it is a standby or starting.")(oneIf(acting))
	refused := out.counter("berth_refused_writes_total", "Writes that the API server denied, by kind.", "write")
	for _, writes := range c.access().RefusedWrites {
		refused(float64(writes.Count), writes.Write)
	}
	if !acting {
		return
	}
	queues := reportedQueues(snapshot.Queues)
	room := roomOf(snapshot.Nodes)
	report, hasUsage := c.usage()
	names := reportedResources(room.allocatable, queues, report)
	out.gauge("berth_queues_omitted", "Queues that have no series of their own.")(float64(len(snapshot.Queues) - len(queues)))
	out.queues(queues)
	out.queueResources(queues, names)
	out.room(room, names)
	out.gangs(snapshot.Gangs, snapshot.Time)
	out.pods(snapshot)
	out.counters(snapshot.Counters)
	out.waits(snapshot.Counters)
	if hasUsage {
		out.usage(report, queues, names)
	}
}

// reportedQueues prefers the queues of the file, then those nearest the root.
// Load plays no part, since series would come and go with it.
func reportedQueues(all []engine.QueueView) []api.Queue {
	sorted := slices.SortedFunc(slices.Values(all), func(a, b engine.QueueView) int {
		return cmp.Or(
			cmp.Compare(oneIf(a.Created), oneIf(b.Created)),
			cmp.Compare(strings.Count(a.Path, "."), strings.Count(b.Path, ".")),
			strings.Compare(a.Path, b.Path),
		)
	})
	return convert(sorted[:min(len(sorted), maxQueueLabels)], wireQueue)
}

// reportedResources takes names from queues' limits, then from nodes, and never
// from pods, which may ask for anything. A resource comes before its models.
func reportedResources(offered resources.Vector, queues []api.Queue, history usage.Report) []string {
	limited, charged := api.Amounts{}, api.Amounts{}
	for _, q := range queues {
		maps.Copy(limited, q.Guaranteed)
		maps.Copy(limited, q.Max)
		maps.Copy(charged, q.Used)
	}
	// The history keeps a model's series from coming and going with its pods.
	for _, record := range recordsOf(history, usage.Queue) {
		maps.Copy(charged, wireHours(record.Total))
	}
	sorted := func(amounts api.Amounts) []string { return slices.Sorted(maps.Keys(amounts)) }
	nodesModels := slices.DeleteFunc(sorted(charged), isPlain)
	names := []string{string(v1.ResourceCPU), string(v1.ResourceMemory), string(v1.ResourcePods)}
	for _, name := range slices.Concat(convert(sorted(limited), plainName), sorted(limited), sorted(wireAmounts(offered)), nodesModels) {
		if len(names) < maxResourceLabels && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func plainName(name string) string {
	plain, _ := resources.SplitModel(resources.Name(name))
	return string(plain)
}

func isPlain(name string) bool { return !resources.HasModel(resources.Name(name)) }

// clusterRoom is the sum of all nodes.
type clusterRoom struct {
	allocatable, used, held, reserved, free resources.Vector
	nodes, reservedNodes                    int
}

func roomOf(nodes []engine.NodeView) clusterRoom {
	room := clusterRoom{nodes: len(nodes)}
	for _, n := range nodes {
		reserved := keptFree(n)
		room.allocatable = room.allocatable.Add(n.Allocatable)
		room.used = room.used.Add(n.Used)
		room.held = room.held.Add(n.Held)
		room.reserved = room.reserved.Add(reserved)
		room.free = room.free.Add(n.Allocatable.Beyond(n.Used.Add(n.Held).Add(reserved)))
		if n.ReservedFor != "" {
			room.reservedNodes++
		}
	}
	return room
}

type scrape chan<- prometheus.Metric

// family emits one sample of a metric.
type family func(value float64, labelValues ...string)

func (s scrape) gauge(name, help string, labels ...string) family {
	return s.family(prometheus.GaugeValue, prometheus.NewDesc(name, help, labels, nil))
}

func (s scrape) counter(name, help string, labels ...string) family {
	return s.family(prometheus.CounterValue, prometheus.NewDesc(name, help, labels, nil))
}

func (s scrape) family(kind prometheus.ValueType, desc *prometheus.Desc) family {
	return func(value float64, labelValues ...string) {
		metric, err := prometheus.NewConstMetric(desc, kind, value, labelValues...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		s <- metric
	}
}

func (s scrape) queues(queues []api.Queue) {
	applications := s.gauge("berth_queue_applications", "Applications in the queue and below it.", "queue")
	waiting := s.gauge("berth_queue_waiting_pods", "Pods waiting in the queue and below it.", "queue")
	draining := s.gauge("berth_queue_draining", "1 if the queue takes no new applications.", "queue")
	for _, q := range queues {
		applications(float64(q.Applications), q.Path)
		waiting(float64(q.WaitingPods), q.Path)
		draining(oneIf(q.Draining), q.Path)
	}
}

func (s scrape) queueResources(queues []api.Queue, names []string) {
	used := s.gauge("berth_queue_used", "Cores, bytes or units charged to the queue.", "queue", "resource")
	waiting := s.gauge("berth_queue_waiting", "Cores, bytes or units that wait in the queue.", "queue", "resource")
	guaranteed := s.gauge("berth_queue_guaranteed", "The queue's guarantee, where it sets one.", "queue", "resource")
	maximum := s.gauge("berth_queue_max", "The queue's maximum, where it sets one.", "queue", "resource")
	for _, q := range queues {
		for _, name := range names {
			used(q.Used[name], q.Path, name)
			waiting(q.Waiting[name], q.Path, name)
			if amount, set := q.Guaranteed[name]; set {
				guaranteed(amount, q.Path, name)
			}
			if amount, set := q.Max[name]; set {
				maximum(amount, q.Path, name)
			}
		}
	}
}

func (s scrape) room(room clusterRoom, names []string) {
	s.gauge("berth_nodes", "Nodes in the cluster.")(float64(room.nodes))
	s.gauge("berth_reserved_nodes", "Nodes that a waiting application has reserved.")(float64(room.reservedNodes))
	emit := s.gauge("berth_room", "Cores, bytes or units on all nodes, by state.", "state", "resource")
	for state, total := range map[string]resources.Vector{"used": room.used, "held": room.held, "reserved": room.reserved, "free": room.free} {
		amounts := wireAmounts(total)
		for _, name := range names {
			if isPlain(name) { // a node's view has no model
				emit(amounts[name], state, name)
			}
		}
	}
}

func (s scrape) gangs(gangs []engine.GangView, now time.Time) {
	counts := map[gang.State]int{gang.Waiting: 0, gang.Admitted: 0, gang.Running: 0, gang.Degraded: 0, gang.Completing: 0, gang.Failed: 0}
	var longest time.Duration
	for _, g := range gangs {
		counts[g.State]++
		if g.State == gang.Waiting || g.State == gang.Admitted {
			longest = max(longest, now.Sub(g.Created))
		}
	}
	emit := s.gauge("berth_gangs", "Gangs, by state.", "state")
	for state, count := range counts {
		emit(float64(count), strings.ToLower(string(state)))
	}
	s.gauge("berth_longest_gang_wait_seconds", "Age of the oldest gang that has not started.")(longest.Seconds())
}

func (s scrape) pods(snapshot engine.Snapshot) {
	var held int
	for _, g := range snapshot.Gangs {
		for _, group := range g.Groups {
			held += group.Placeholders.Held
		}
	}
	s.gauge("berth_placeholders_held", "Placeholders that hold room on a node.")(float64(held))
	s.gauge("berth_placeholder_pods", "Placeholder pods, bound or pending.")(float64(snapshot.PlaceholderPods))
	s.gauge("berth_waiting_pods", "Pods that wait to be bound.")(float64(snapshot.WaitingPods))
}

func (s scrape) counters(c engine.Counters) {
	s.counter("berth_binds_total", "Pods bound.")(float64(c.Binds))
	s.counter("berth_bypassed_pods_total", "Pods of a scheduler that Berth serves that were bound without it.")(float64(c.Bypasses))
	s.counter("berth_failed_rounds_total", "Times an admitted gang did not gather and gave its room back.")(float64(c.FailedRounds))
	s.counter("berth_evictions_total", "Pods evicted by preemption.")(float64(c.Evictions))
	s.counter("berth_recalled_pods_total", "Evicted pods that had borrowed room or quota.")(float64(c.Recalls))
	s.counter("berth_reservations_cancelled_total", "Reservations cancelled.")(float64(c.ReservationsCancelled))
	ended := s.counter("berth_placeholders_ended_total", "Placeholders that have ended, by outcome.", "outcome")
	ended(float64(c.PlaceholdersReplaced), "replaced")
	ended(float64(c.PlaceholdersTimedOut), "timed_out")
	ended(float64(c.PlaceholdersReleased), "released")
}

func (s scrape) waits(c engine.Counters) {
	var count uint64
	buckets := map[float64]uint64{}
	for i, bound := range engine.WaitBuckets() {
		count += c.Waits[i]
		buckets[bound.Seconds()] = count
	}
	desc := prometheus.NewDesc("berth_pod_wait_seconds", "Time from a pod's creation to its binding.", nil, nil)
	s <- prometheus.MustNewConstHistogram(desc, count+c.Waits[len(c.Waits)-1], c.WaitTotal.Seconds(), buckets)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
