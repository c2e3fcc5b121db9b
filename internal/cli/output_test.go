package cli

import (
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/berth/berth/internal/status/api"
)

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

func TestTables(t *testing.T) {
	queues := api.Queues{Outside: []api.Outside{{Cause: "rejected", Pods: 2, Waiting: api.Amounts{"cpu": 3}}}}
	queues.Items = []api.Queue{
		{Path: "root"},
		{Path: "root.ml", Draining: true, Applications: 2, WaitingPods: 3,
			Used: api.Amounts{"cpu": 0.25, "memory": 1536 << 20, "pods": 1}, Waiting: api.Amounts{"cpu": 6},
			Guaranteed: api.Amounts{"cpu": 4}, Max: api.Amounts{"nvidia.com/gpu": 0}},
		{Path: "root.ml.small", Max: api.Amounts{"pods": 2000}, Full: true},
	}
	gangs := api.Workloads{List: api.List[api.Workload]{Time: noon, Items: []api.Workload{
		{BoundPods: 2, WaitingPods: 1, Gang: api.Gang{Namespace: "etl", Name: "spark", Queue: "root.etl", State: "Running", Created: noon.Add(-time.Minute), Deadline: noon.Add(14 * time.Minute),
			Groups: []api.Group{{Min: 1, Members: 1, Bound: 1}, {Min: 4, Members: 2, Bound: 1, Placeholders: api.Placeholders{Held: 3}}}}},
		{WaitingPods: 2, Gang: api.Gang{Namespace: "ml", Name: "train", State: "Rejected", Reason: "no queue", Created: noon.Add(time.Minute)}},
	}}}
	tests := map[string]struct {
		table Table
		want  string
	}{
		"queues": {QueueTable(queues), `
QUEUE        STATE      APPS   WAITING PODS   RESOURCE         USED    GUARANTEED   MAX    WAITING
root         Active     0      0              -                -       -            -      -
  ml         Draining   2      3              cpu              0.25    4            -      6
                                              memory           1.5Gi   -            -      -
                                              nvidia.com/gpu   -       -            0      -
    small    Full       0      0              pods             -       -            2000   -
(no queue)   rejected   -      2              cpu              -       -            -      3
`},
		"gangs": {GangTable(gangs, true), `
NAMESPACE   NAME    QUEUE      STATE      MIN   MEMBERS   BOUND   HELD   TIME LEFT   AGE   REASON
etl         spark   root.etl   Running    5     3         2       3      14m         60s
ml          train   -          Rejected   -     2         0       0      -           0s    no queue
`},
		"why, waiting": {WhyTable(api.Explanation{
			Namespace: "ml", Name: "train-0", Application: "train", Queue: "root.ml", Waiting: true, Reason: "no room", Position: 2, InLine: 3,
			Needs: api.Amounts{"cpu": 8, "memory": 1 << 40}, Lacks: api.Amounts{"cpu": 1.5}, Remedy: "add a node",
			Holders: []api.Holder{{Application: "etl/spark", Queue: "root.etl", Amount: api.Amounts{"cpu": 4}}, {Application: "dns", Amount: api.Amounts{"cpu": 1}}},
		}), `
Name:          ml/train-0
Application:   train
Queue:         root.ml
Status:        Waiting
Reason:        no room
In line:       2 of 3
Needs:         cpu=8 memory=1Ti
Lacks:         cpu=1.5 on nodes
Held by:       etl/spark (root.etl): cpu=4
               dns (no queue): cpu=1
To start:      add a node
`},
		"why, running": {WhyTable(api.Explanation{Namespace: "ml", Name: "web"}), `
Name:     ml/web
Status:   Not waiting
`},
		"control characters": {Table{{"a\x1b[2J\tb\n\u009b\u202e", "café 学習"}}, `
a\x1b[2J\tb\n\u009b\u202e   café 学習
`},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			var got strings.Builder
			if err := tc.table.Print(&got); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(tc.want[1:], got.String()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestJSONAndYAMLAreExactAndPrintable(t *testing.T) {
	want := api.Explanation{Name: "a\x1b[2J\r\x7f\u0085\u009b🙂", Reason: "line\nbreak", Needs: api.Amounts{"memory": 1<<40 + 1, "cpu": 0.001}}
	for _, format := range Formats() {
		var out strings.Builder
		if err := Print(&out, Format(format), want, WhyTable); err != nil {
			t.Fatal(err)
		}
		if strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Errorf("%s has a control character: %q", format, out.String())
		}
		var got api.Explanation
		if err := yaml.UnmarshalStrict([]byte(out.String()), &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", format, diff)
		}
	}
}

func TestCompletionsOfferOnlyPlainNames(t *testing.T) {
	if diff := cmp.Diff([]string{"train"}, Completions([]string{"etl", "train", "tr\x1b[2J", "tr\n:0", "tr$(id)"}, "tr")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
