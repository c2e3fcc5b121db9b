package status

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/internal/status/statustest"
	"github.com/berth/berth/internal/usage"
)

// samples scrapes Berth's own series, as name{labels} to value.
func samples(t *testing.T, metrics *Metrics) map[string]string {
	t.Helper()
	response := get(metrics.Handler(), "/metrics")
	if response.Code != http.StatusOK {
		t.Fatalf("status %d: %s", response.Code, response.Body)
	}
	values := map[string]string{}
	for line := range strings.Lines(response.Body.String()) {
		if last := strings.LastIndexByte(line, ' '); strings.HasPrefix(line, "berth_") {
			values[line[:last]] = strings.TrimSpace(line[last:])
		}
	}
	return values
}

func withEverySeries() *statustest.Berth {
	return &statustest.Berth{Shows: statustest.SmallCluster(), History: statustest.OneDay("amy"), Refused: []api.RefusedWrites{{Write: "patch a pod", Count: 19}}}
}

func TestMetricValues(t *testing.T) {
	metrics := NewMetrics(withEverySeries())
	metrics.ObserveHook("filter", 2*time.Millisecond)
	want := map[string]string{
		`berth_acting`: "1",
		`berth_hook_duration_seconds_bucket{hook="filter",le="0.001"}`:        "0",
		`berth_hook_duration_seconds_bucket{hook="filter",le="0.0025"}`:       "1",
		`berth_hook_duration_seconds_count{hook="bind"}`:                      "0",
		`berth_queue_used{queue="root.ml",resource="cpu"}`:                    "2.5",
		`berth_queue_waiting{queue="root.ml",resource="cpu"}`:                 "6",
		`berth_queue_guaranteed{queue="root.ml",resource="memory"}`:           "1024",
		`berth_queue_max{queue="root.ml",resource="nvidia.com/gpu"}`:          "0",
		`berth_queue_max{queue="root.ml",resource="memory"}`:                  "", // unlimited
		`berth_queue_applications{queue="root.ml"}`:                           "2",
		`berth_queue_waiting_pods{queue="root.ml"}`:                           "3",
		`berth_queue_draining{queue="root.ml"}`:                               "1",
		`berth_room{resource="cpu",state="used"}`:                             "2",
		`berth_room{resource="cpu",state="held"}`:                             "0.5",
		`berth_room{resource="cpu",state="reserved"}`:                         "1.5",
		`berth_room{resource="cpu",state="free"}`:                             "8",
		`berth_queue_usage_seconds{queue="root.ml",resource="cpu"}`:           "172800",
		`berth_user_lost_usage_seconds{resource="nvidia.com/gpu",user="amy"}`: "43200",
		`berth_user_started_pods{user="amy"}`:                                 "1",
		`berth_queue_waited_seconds{queue="root"}`:                            "1800",
		`berth_nodes`:                                         "2",
		`berth_reserved_nodes`:                                "1",
		`berth_gangs{state="waiting"}`:                        "1",
		`berth_gangs{state="failed"}`:                         "0",
		`berth_longest_gang_wait_seconds`:                     "60",
		`berth_placeholders_held`:                             "2",
		`berth_placeholder_pods`:                              "1",
		`berth_waiting_pods`:                                  "3",
		`berth_bypassed_pods_total`:                           "18",
		`berth_refused_writes_total{write="patch a pod"}`:     "19",
		`berth_binds_total`:                                   "11",
		`berth_failed_rounds_total`:                           "12",
		`berth_evictions_total`:                               "13",
		`berth_recalled_pods_total`:                           "8",
		`berth_reservations_cancelled_total`:                  "14",
		`berth_placeholders_ended_total{outcome="replaced"}`:  "15",
		`berth_placeholders_ended_total{outcome="timed_out"}`: "16",
		`berth_placeholders_ended_total{outcome="released"}`:  "17",
		`berth_pod_wait_seconds_bucket{le="5"}`:               "3",
		`berth_pod_wait_seconds_bucket{le="+Inf"}`:            "7",
		`berth_pod_wait_seconds_sum`:                          "60",
	}
	checkSamples(t, samples(t, metrics), want)
}

// checkSamples compares only the series that are wanted. An empty value means that there is none.
func checkSamples(t *testing.T, all, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for series := range want {
		got[series] = all[series]
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestStandbyReportsNoBooks(t *testing.T) {
	got := samples(t, NewMetrics(&statustest.Berth{Standby: true}))
	maps.DeleteFunc(got, func(series, _ string) bool { return strings.HasPrefix(series, "berth_hook_") })
	if diff := cmp.Diff(map[string]string{"berth_acting": "0"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestLabelsAreBounded(t *testing.T) {
	snapshot := statustest.LargeCluster(100, 10_000, 1000)
	snapshot.Queues = append(snapshot.Queues, engine.QueueView{Path: "root.zoo.in-the-file"})
	for i := range snapshot.Nodes {
		node, queue := &snapshot.Nodes[i], &snapshot.Queues[i]
		node.Allocatable = node.Allocatable.Add(resources.Of(resources.Name(fmt.Sprint("example.com/offered-", i)), 1))
		queue.Waiting = resources.Of(resources.Name(fmt.Sprint("example.com/invented-", i)), 1)
	}
	got := samples(t, NewMetrics(&statustest.Berth{Shows: snapshot}))
	if limit := 200*(2*12+3) + 200; len(got) > limit {
		t.Errorf("%d series, want at most %d", len(got), limit)
	}
	if got["berth_queues_omitted"] != "9802" {
		t.Errorf("%s queues omitted, want 9802", got["berth_queues_omitted"])
	}
	series := strings.Join(slices.Collect(maps.Keys(got)), "\n")
	for text, want := range map[string]bool{`"root"`: true, "in-the-file": true, "offered": true, "invented": false, "team-9999": false} {
		if strings.Contains(series, text) != want {
			t.Errorf("some series mentions %s: %t, want %t", text, !want, want)
		}
	}
}

func TestOnlyTheHeaviestUsersHaveSeries(t *testing.T) {
	history := usage.New(statustest.Noon, time.Hour)
	for i := range 2 * maxUserLabels {
		history.Hold(statustest.Noon, usage.Owner{User: fmt.Sprint(i)}, statustest.Cores(float64(i+1)))
	}
	got := samples(t, NewMetrics(&statustest.Berth{History: history.Report(statustest.Noon.Add(time.Hour))}))
	for i := range 2 * maxUserLabels {
		if _, has := got[fmt.Sprintf(`berth_user_started_pods{user="%d"}`, i)]; has != (i >= maxUserLabels) {
			t.Errorf("user %d has a series: %t", i, has)
		}
	}
}

func TestLastCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		metrics := NewMetrics(&statustest.Berth{})
		metrics.ObserveHook("bind", 0)
		time.Sleep(time.Minute)
		metrics.ObserveHook("bind", 0)
		if diff := cmp.Diff(map[string]time.Time{"bind": time.Now()}, metrics.LastCalls()); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

var (
	selectorPattern = regexp.MustCompile(`(berth_\w+)(?:\{(.*?)\})?`)
	// A matcher's value counts only if it is a constant: a variable begins with $.
	matcherPattern = regexp.MustCompile(`(\w+)[=!~]+\\?"(\w+\\?")?`)
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// selects reports whether a series has the name, and the labels that matchers names.
func selects(series, name, matchers string) bool {
	for _, m := range matcherPattern.FindAllStringSubmatch(matchers, -1) {
		if !strings.Contains(series, m[1]+`="`+strings.ReplaceAll(m[2], `\`, "")) {
			return false
		}
	}
	got, _, _ := strings.Cut(series, "{")
	return got == name || got == name+"_count"
}

func TestEveryMetricInUseExists(t *testing.T) {
	all := slices.Collect(maps.Keys(samples(t, NewMetrics(withEverySeries()))))
	for _, path := range []string{"manifests/monitoring/alerts.yaml", "manifests/monitoring/dashboard.json", "docs/observing.md"} {
		selectors := selectorPattern.FindAllStringSubmatch(readFile(t, "../../"+path), -1)
		if len(selectors) == 0 {
			t.Errorf("%s uses no metric", path)
		}
		for _, s := range selectors {
			if !slices.ContainsFunc(all, func(series string) bool { return selects(series, s[1], s[2]) }) {
				t.Errorf("%s uses %s, which selects nothing", path, s[0])
			}
		}
	}
}

func TestEveryMetricIsDocumented(t *testing.T) {
	manual := readFile(t, "../../docs/observing.md")
	scraped := get(NewMetrics(withEverySeries()).Handler(), "/metrics").Body.String()
	for _, family := range regexp.MustCompile(`# TYPE (berth_\w+)`).FindAllStringSubmatch(scraped, -1) {
		if !strings.Contains(manual, "`"+family[1]+"`") {
			t.Errorf("docs/observing.md leaves out %s", family[1])
		}
	}
}
