package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/internal/status/statustest"
)

// monitored is a Berth whose reads take a set time.
type monitored struct {
	*statustest.Berth
	pulse api.Pulse
	cost  time.Duration
	held  atomic.Int64
}

func (m *monitored) Pulse(context.Context) api.Pulse { return m.pulse }

func (m *monitored) hold() {
	time.Sleep(m.cost)
	m.held.Add(int64(m.cost))
}

func (m *monitored) Snapshot() (engine.Snapshot, bool) {
	m.hold()
	return m.Berth.Snapshot()
}

func (m *monitored) Explain(namespace, name string) (engine.Explanation, bool) {
	m.hold()
	return m.Berth.Explain(namespace, name)
}

func decode[T any](t *testing.T, handler http.Handler, target string) (body T) {
	t.Helper()
	if err := json.Unmarshal(get(handler, target).Body.Bytes(), &body); err != nil {
		t.Fatal(err)
	}
	return body
}

func TestHealth(t *testing.T) {
	later := statustest.Noon.Add(time.Minute) // the last hook was called at noon
	tests := map[string]struct {
		pulse   api.Pulse
		shows   engine.Snapshot
		standby bool
		want    string
	}{
		"idle":                  {pulse: api.Pulse{Busy: time.Second, LeaseAge: 2 * time.Second}, shows: engine.Snapshot{Time: later}},
		"a backlog":             {shows: engine.Snapshot{Time: statustest.Noon, UndecidedPods: 500}},
		"a bypass, then a hook": {shows: engine.Snapshot{Counters: engine.Counters{Bypasses: 1}, LastBypass: statustest.Noon.Add(-time.Second)}},
		"a bypass since":        {shows: engine.Snapshot{Counters: engine.Counters{Bypasses: 1}, LastBypass: later}, want: "kube-scheduler: kube-scheduler binds pods without calling Berth, so gangs and queues do not apply."},
		"untried pods":          {shows: engine.Snapshot{Time: later, UndecidedPods: 1}, want: "kube-scheduler: kube-scheduler is not calling Berth, and has left 1 pod untried."},
		"a stale Lease":         {pulse: api.Pulse{LeaseAge: 7 * time.Second}, want: "kube-scheduler: kube-scheduler has not renewed its Lease for 7s."},
		"a stuck engine":        {pulse: api.Pulse{Busy: 4 * time.Second}, want: "berth: Berth has been stuck in one step for 4s."},
		"a standby":             {standby: true, want: "berth: This replica of Berth is a standby, or still starting."},
		"a silent API server":   {pulse: api.Pulse{APIError: fmt.Errorf("get: %w", context.DeadlineExceeded)}, want: "kube-apiserver: The API server did not answer Berth within 3s."},
		"a refusal to be read":  {pulse: api.Pulse{APIError: errors.New("Unauthorized")}, want: "kube-apiserver: Berth cannot read from the API server: Unauthorized."},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				monitor := NewMonitor(&monitored{Berth: &statustest.Berth{Shows: tc.shows, Standby: tc.standby}, pulse: tc.pulse})
				var got []string
				for _, problem := range decode[api.Health](t, monitor, api.HealthPath).Problems {
					got = append(got, string(problem.Component)+": "+problem.Message)
				}
				if got := strings.Join(got, "\n"); got != tc.want {
					t.Errorf("got %q, want %q", got, tc.want)
				}
			})
		})
	}
}

func TestHealthDoesNotWaitForAStuckEngine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		monitor := NewMonitor(&monitored{Berth: &statustest.Berth{}, cost: time.Hour, pulse: api.Pulse{Busy: time.Minute}})
		for range 3 {
			start := time.Now()
			if health := decode[api.Health](t, monitor, api.HealthPath); len(health.Problems) != 1 || time.Since(start) > time.Second {
				t.Errorf("%+v after %s, want one problem at once", health, time.Since(start))
			}
			time.Sleep(2 * time.Second)
		}
		time.Sleep(time.Hour)
	})
}

// A read takes 100 ms of simulated time, so that one viewer who had no allowance would take 10%.
func TestViewersKeepToTheirAllowance(t *testing.T) {
	for _, viewers := range []int{1, 20, 200} {
		synctest.Test(t, func(t *testing.T) {
			berth := &monitored{Berth: &statustest.Berth{Shows: statustest.SmallCluster()}, cost: 100 * time.Millisecond}
			rationed := &rationedSource{Source: berth}
			questions := share(ration(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { berth.hold() })))
			start := time.Now()
			var viewing sync.WaitGroup
			for i := range viewers {
				viewing.Go(func() {
					for time.Since(start) < time.Hour {
						get(questions, fmt.Sprint("/?name=", i))
						time.Sleep(time.Second)
					}
				})
			}
			for time.Since(start) < time.Hour {
				rationed.Snapshot()
				time.Sleep(time.Second)
			}
			defer viewing.Wait()
			if got := float64(berth.held.Load()) / float64(time.Since(start)); got < 0.025 || got > 0.028 {
				t.Errorf("%d viewers had the engine for %.1f%% of the time, want two allowances of 1.3%%", viewers, 100*got)
			}
		})
	}
}

func TestViewersShareAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		berth := &monitored{Berth: &statustest.Berth{Shows: statustest.SmallCluster()}, cost: time.Millisecond}
		monitor := NewMonitor(berth)
		var viewing sync.WaitGroup
		for range 20 {
			viewing.Go(func() {
				if got := get(monitor, api.WhyPath+"?namespace=etl&name=nightly"); !strings.Contains(got.Body.String(), "nightly") {
					t.Errorf("got %s", got.Body)
				}
			})
		}
		viewing.Wait()
		if got := time.Duration(berth.held.Load()) / berth.cost; got != 2 {
			t.Errorf("%d reads, want one snapshot and one explanation", got)
		}
	})
}

func TestHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		berth := &monitored{Berth: &statustest.Berth{}}
		monitor := NewMonitor(berth)
		go monitor.Run(t.Context())
		time.Sleep(time.Second)
		for minute := range 400 {
			snapshot := statustest.SmallCluster()
			snapshot.Time, snapshot.Queues[0].WaitingPods = statustest.Noon.Add(time.Duration(minute)*time.Minute), minute
			berth.Change(func() { berth.Shows, berth.Standby = snapshot, minute == 300 })
			time.Sleep(time.Minute)
		}
		samples := decode[api.List[api.Sample]](t, monitor, api.HistoryPath+"?queue=root").Items
		want := api.Sample{Time: statustest.Noon.Add(40 * time.Minute), Used: api.Amounts{"cpu": 2.5}, WaitingPods: 40, LongestWaitSeconds: 41 * 60}
		if diff := cmp.Diff(want, samples[0]); diff != "" {
			t.Errorf("the oldest sample (-want +got):\n%s", diff)
		}
		if len(samples) != 360 {
			t.Errorf("%d samples, want six hours of them, less a minute as a standby, and the present", len(samples))
		}
	})
}

func TestHistoryOfTooManyQueues(t *testing.T) {
	moments := []moment{momentOf(statustest.LargeCluster(1, 10_000, 0))}
	if kept, root, last := len(moments[0].queues), samplesOf("root", moments), samplesOf("root.team-9999", moments); kept != maxSampledQueues || len(root) != 1 || len(last) != 0 {
		t.Errorf("kept %d queues, with %v for the root and %v for one left out", kept, root, last)
	}
}

// BenchmarkViewers opens pages on 5,000 nodes, 150,000 running pods and 10,000
// waiting ones, and reports the share of a minute for which they hold the
// engine's lock. Each page asks what the overview does, and has a different gang
// open. "unshared" is the same without a Monitor. Run it with -benchtime 1x.
func BenchmarkViewers(b *testing.B) {
	run := func(name string, pages int, serve func(Monitored) http.Handler) {
		b.Run(fmt.Sprint(name, "/pages=", pages), func(b *testing.B) {
			cluster := statustest.HugeCluster(30)
			handler := serve(cluster)
			start, held := time.Now(), cluster.Held()
			for b.Loop() {
				view(handler, pages, time.Minute)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*float64(cluster.Held()-held)/float64(time.Since(start)), "%-locked")
		})
	}
	for _, pages := range []int{1, 20} {
		run("monitor", pages, func(source Monitored) http.Handler { return NewMonitor(source) })
	}
	run("unshared", 20, func(source Monitored) http.Handler { return NewHandler(source) })
}

// view does not wait for the requests that are open when its time is up.
func view(handler http.Handler, pages int, span time.Duration) {
	end := time.Now().Add(span)
	for i := range pages {
		poll := func(route string, interval time.Duration) {
			go func() {
				for time.Sleep(interval * time.Duration(i) / time.Duration(pages)); time.Now().Before(end); time.Sleep(min(interval, time.Until(end))) {
					get(handler, "/api/v1/"+route)
				}
			}()
		}
		for _, route := range []string{"health", "replica", "queues", "nodes", "workloads?all=true&state=Waiting&limit=3"} {
			poll(route, 2*time.Second)
		}
		poll("history?queue=root", 10*time.Second)
		poll(fmt.Sprintf("workloads?all=true&namespace=%s&search=training-%d", statustest.Namespace(4+i), i), 10*time.Second)
		poll(fmt.Sprintf("why?namespace=%s&name=training-%d", statustest.Namespace(4+i), i), 10*time.Second)
	}
	time.Sleep(span)
}

func TestWorkloadsByState(t *testing.T) {
	handler := NewHandler(statustest.GPUCluster())
	states := decode[api.Workloads](t, handler, api.WorkloadsPath+"?all=true&limit=0").Totals.States
	listed := map[string]int{}
	for _, w := range decode[api.Workloads](t, handler, api.WorkloadsPath+"?all=true").Items {
		listed[w.State]++
	}
	if diff := cmp.Diff(listed, states); diff != "" || len(states) < 5 {
		t.Errorf("the counts %v differ from the list (-listed +counted):\n%s", states, diff)
	}
	invalid := decode[api.Workloads](t, handler, api.WorkloadsPath+"?state=Invalid")
	if len(invalid.Items) != 1 || invalid.Items[0].Name != "misdeclared" || !cmp.Equal(invalid.Totals.States, states) {
		t.Errorf("state=Invalid gives %+v", invalid)
	}
}
