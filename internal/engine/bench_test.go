package engine

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/internal/core/preempt"
)

// An event does its work some number of times, and returns that number.
type event func() (times int)

// compare runs an event at two sizes in turns, and reports the ratio of the mean
// CPU times. Those include whatever timers fire in the simulated time that passes.
func compare(b *testing.B, name string, small, large int, prepare func(b *testing.B, size int) event) {
	b.Run(name, func(b *testing.B) {
		events := [2]event{prepare(b, small), prepare(b, large)}
		var spent, times [2]float64
		runtime.GC()
		for b.Loop() {
			for i, run := range events {
				start := cpuTime(b)
				times[i] += float64(run())
				spent[i] += float64((cpuTime(b) - start).Microseconds())
			}
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(spent[0]/times[0], fmt.Sprintf("µs/at-%d", small))
		b.ReportMetric(spent[1]/times[1], fmt.Sprintf("µs/at-%d", large))
		b.ReportMetric(spent[1]/times[1]/(spent[0]/times[0]), "ratio")
	})
}

// cpuTime is steadier than the clock on a machine that does other work.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func repeat(times int, run func()) event {
	return func() int {
		for range times {
			run()
		}
		return times
	}
}

// tenQueues gives each of q0 to q9 the same settings.
func tenQueues(extra string) string {
	var children []string
	for i := range 10 {
		children = append(children, fmt.Sprintf("{name: q%d%s}", i, extra))
	}
	return "[" + strings.Join(children, ",") + "]"
}

func BenchmarkCosts(b *testing.B) {
	compare(b, "gang-life", 2000, 10000, gangLife)
	compare(b, "pod-ends/gangs-wait-for-room", 50, 5000, func(b *testing.B, gangs int) event {
		return podEnds(withBacklog(newCluster(b, 500, 0, tenQueues("")), gangs, 10))
	})
	compare(b, "pod-ends/gangs-wait-for-quota", 50, 5000, func(b *testing.B, gangs int) event {
		return podEnds(withBacklog(newCluster(b, 500, 10, tenQueues(", resources: {max: {vcore: 15000}}")), gangs, 1))
	})
	compare(b, "pod-ends/topology-gang-waits", 500, 5000, func(b *testing.B, nodes int) event {
		c := newCluster(b, nodes, 0, tenQueues(""))
		c.addGang("g", 64, settings{"queue": "q1", "topology": "rack"})
		return podEnds(c)
	})
	compare(b, "daemonset-rollout", 500, 5000, daemonSetRollout)
	compare(b, "victims/found", 50, 500, func(b *testing.B, racks int) event { return victimSearch(b, racks, true) })
	compare(b, "victims/none", 50, 500, func(b *testing.B, racks int) event { return victimSearch(b, racks, false) })
	compare(b, "why/room", 15_000, 150_000, func(b *testing.B, pods int) event { return why(b, pods, "") })
	compare(b, "why/quota", 15_000, 150_000, func(b *testing.B, pods int) event {
		return why(b, pods, fmt.Sprintf(", resources: {max: {vcore: %d}}", pods))
	})
	compare(b, "filter/plain", 500, 5000, func(b *testing.B, nodes int) event { return filter(b, nodes, settings{}) })
	compare(b, "filter/member", 500, 5000, func(b *testing.B, nodes int) event {
		return filter(b, nodes, settings{"gang": "g", "min": "20"})
	})
}

// gangLife takes a gang from its first pod to the deletion of its last.
func gangLife(b *testing.B, members int) event {
	c := newCluster(b, 5000, 10, tenQueues(""))
	return func() int {
		records := c.startGang(b, "g", members)
		for _, record := range records {
			c.terminate(record)
			c.step(time.Millisecond)
		}
		for _, record := range records {
			c.DeletePod(record.UID)
			c.step(time.Millisecond)
		}
		c.step(2 * time.Minute)
		return 1
	}
}

// withBacklog adds gangs of 2 to 9 members, in four shapes, spread over some queues.
func withBacklog(c *cluster, gangs, queues int) *cluster {
	for i := range gangs {
		c.addGang("g"+strconv.Itoa(i), 2+i%8, settings{"queue": "q" + strconv.Itoa(i%queues), "cpu": strconv.Itoa(1 << (i / 8 % 4))})
	}
	return c
}

// podEnds ends ten pods a second. Each is replaced, so that the cluster stays full.
func podEnds(c *cluster) event {
	c.step(time.Minute)
	return repeat(200, func() {
		i := c.counter * 7919 % len(c.running)
		c.DeletePod(c.running[i].UID)
		c.step(50 * time.Millisecond)
		c.running[i] = c.add(c.running[i], c.running[i].Node)
		c.step(50 * time.Millisecond)
	})
}

// daemonSetRollout replaces a hundred pods a second while a gang has nodes reserved.
func daemonSetRollout(b *testing.B, nodes int) event {
	c := newCluster(b, nodes, 1, tenQueues(""))
	c.SetDaemonSet("ns", "agent")
	template, agents := c.template(settings{"daemon": "any"}), make([]*Pod, nodes)
	replace := func(i int) {
		agents[i] = c.copyOf(template, "")
		agents[i].DaemonNode = c.nodes[i]
		c.SetPod(agents[i])
		c.step(0)
		if !c.schedule(agents[i], c.nodes[i:i+1]) {
			b.Fatal("filter refused a DaemonSet's pod")
		}
	}
	for i := range agents {
		replace(i)
	}
	c.addGang("g", 8, settings{"queue": "q1", "cpu": "8"})
	c.step(time.Minute)
	return func() int {
		for i := range agents {
			c.DeletePod(agents[i].UID)
			replace(i)
			c.step(10 * time.Millisecond)
		}
		return nodes
	}
}

// victimSearch is for an urgent gang that needs part of one rack, or more than any has.
func victimSearch(b *testing.B, racks int, fits bool) event {
	c := newCluster(b, racks*nodesPerRack, 0, tenQueues(""))
	members := 8
	if !fits {
		members = nodesPerRack + 1
	}
	c.addGang("g", members, settings{"queue": "q1", "cpu": "16", "priority": "9", "topology": "rack"})
	r := c.workloads.App("ns", "g").Gang.Request
	return repeat(1, func() {
		if _, found := c.evictor.Choose(r, c.admitter.View(r).Search(r.Wants().Batches), preempt.Grounds{Priority: true}, nil); found != fits {
			b.Fatalf("found victims: %t", found)
		}
	})
}

// why asks about a gang that is not first in line, and so has reserved nothing.
func why(b *testing.B, pods int, limits string) event {
	c := newCluster(b, pods/podsPerNode, 0, tenQueues(limits))
	c.addGang("g", 8, settings{"queue": "q0", "cpu": "8"})
	return repeat(20, func() {
		if x, _ := c.Explain("ns", "g"); len(x.Holders) == 0 {
			b.Fatalf("%+v names nobody", x)
		}
	})
}

func filter(b *testing.B, nodes int, options settings) event {
	c := newCluster(b, nodes, 10, tenQueues(""))
	options["queue"] = "q0"
	template := c.template(options)
	var records []*Pod
	for range 20 {
		records = append(records, c.add(template, ""))
	}
	return repeat(1000, func() {
		c.counter++
		if result := c.Filter(FilterRequest{Pod: records[c.counter%len(records)], Nodes: c.nodes[200 : 200+sampleSize]}); len(result.Nodes) == 0 {
			b.Fatal(result.Reason)
		}
		c.step(0)
	})
}

// BenchmarkChurn runs 50 one-minute pods a second, each of a Job of its own, and
// reports the heap after an hour against that after 20 minutes. By then the
// longest that anything is remembered has passed.
func BenchmarkChurn(b *testing.B) {
	const perMinute = 50 * 60
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	for b.Loop() {
		c := newCluster(b, 500, 10, tenQueues(""))
		live, early := make([]*Pod, perMinute), 0.0
		for i := range 60 * perMinute {
			if old := live[i%perMinute]; old != nil {
				c.DeletePod(old.UID)
			}
			name := "job" + strconv.Itoa(i)
			options := settings{"queue": "q1", "job": name}
			if i%2 == 0 {
				options["gang"], options["min"] = name, "1"
			}
			live[i%perMinute] = c.add(c.template(options), "")
			if !c.schedule(live[i%perMinute], c.sample()) {
				b.Fatal("filter refused a pod")
			}
			if c.step(20 * time.Millisecond); i == 20*perMinute {
				early = heap()
			}
		}
		late := heap()
		b.ReportMetric(early, "MiB/at-20m")
		b.ReportMetric(late, "MiB/at-60m")
		b.ReportMetric(late/early, "ratio")
		runtime.KeepAlive(c)
	}
}
