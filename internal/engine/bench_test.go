package engine

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	podsPerNode = 30
	sampleSize  = 100
)

// busyCluster is an engine with three quarters of each node in use.
type busyCluster struct {
	*Engine
	names   []string
	plain   *Pod
	member  *Pod
	counter int
}

func newBusyCluster(b *testing.B, size int) *busyCluster {
	w := newWorld(b)
	c := &busyCluster{Engine: w.engine, plain: ReadPod(w.newPod("p", nil)), member: ReadPod(w.newPod("m", settings{"gang": "g", "min": "20"}))}
	for i := range size {
		name := fmt.Sprintf("n%05d", i)
		c.names = append(c.names, name)
		w.setNode(name, settings{"cpu": "40"})
		for range podsPerNode {
			c.SetPod(c.another(c.plain, name))
		}
		c.Effects()
	}
	return c
}

func (c *busyCluster) another(template *Pod, node string) *Pod {
	c.counter++
	record := *template
	record.UID, record.Node = types.UID(strconv.Itoa(c.counter)), node
	return &record
}

func (c *busyCluster) sample() []string {
	first := c.counter * sampleSize % len(c.names)
	return c.names[first : first+sampleSize]
}

// step lets time pass, so that timers do not pile up.
func (c *busyCluster) step() {
	c.Effects()
	c.Advance(c.env.Clock.In(time.Millisecond))
}

// BenchmarkScale reports the cost of each operation at 500 nodes and 15,000
// pods and at 5,000 and 150,000, measured in turns, and the ratio of the two.
func BenchmarkScale(b *testing.B) {
	small, large := newBusyCluster(b, 500), newBusyCluster(b, 5000)
	operations := []struct {
		name string
		run  func(*busyCluster) time.Duration
	}{
		{"filter/plain", func(c *busyCluster) time.Duration { return c.timeFilter(c.plain, 1) }},
		{"filter/member", func(c *busyCluster) time.Duration { return c.timeFilter(c.member, 20) }},
		{"pod-event/bound", func(c *busyCluster) time.Duration {
			return c.timeEvents(c.plain, c.names[c.counter*7919%len(c.names)], 1)
		}},
		{"pod-event/member", func(c *busyCluster) time.Duration { return c.timeEvents(c.member, "", 20) }},
	}
	for _, operation := range operations {
		b.Run(operation.name, func(b *testing.B) {
			var atSmall, atLarge []time.Duration
			for b.Loop() {
				atSmall, atLarge = append(atSmall, operation.run(small)), append(atLarge, operation.run(large))
			}
			b.ReportMetric(median(atSmall), "ns/500-nodes")
			b.ReportMetric(median(atLarge), "ns/5000-nodes")
			b.ReportMetric(median(atLarge)/median(atSmall), "ratio")
		})
	}
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2])
}

func (c *busyCluster) add(template *Pod, node string, count int) []*Pod {
	records := make([]*Pod, count)
	for i := range records {
		records[i] = c.another(template, node)
		c.SetPod(records[i])
		c.step()
	}
	return records
}

func (c *busyCluster) remove(records []*Pod) {
	for _, record := range records {
		c.DeletePod(record.UID)
		c.step()
	}
}

func (c *busyCluster) timeFilter(template *Pod, count int) time.Duration {
	records := c.add(template, "", count)
	defer c.remove(records)
	start := time.Now()
	for _, record := range records {
		c.counter++
		if result := c.Filter(FilterRequest{Pod: record, Nodes: c.sample()}); len(result.Nodes) == 0 {
			panic(result.Reason)
		}
		c.step()
	}
	return time.Since(start) / time.Duration(count)
}

func (c *busyCluster) timeEvents(template *Pod, node string, count int) time.Duration {
	start := time.Now()
	c.remove(c.add(template, node, count))
	return time.Since(start) / time.Duration(2*count)
}

// BenchmarkLargeGang takes one gang from its first pod to its last binding.
func BenchmarkLargeGang(b *testing.B) {
	for _, size := range []int{2000, 10000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			c := newBusyCluster(b, 5000)
			template := ReadPod(newWorld(b).newPod("m", settings{"gang": "g", "min": strconv.Itoa(size)}))
			for b.Loop() {
				records := c.add(template, "", size)
				for i, record := range records {
					c.counter++
					result := c.Filter(FilterRequest{Pod: record, Nodes: c.sample()})
					c.Bind(BindRequest{Call: CallID(i + 1), Pod: record.PodRef, Node: result.Nodes[0]})
					for _, effect := range c.Effects() {
						c.Done(effect, nil)
						c.Effects()
					}
				}
				if !c.workloads.Pod(records[0].UID).IsBound() {
					b.Fatal("the gang did not start")
				}
				c.remove(records)
			}
		})
	}
}
