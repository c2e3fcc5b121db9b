package report

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/replay"
)

func TestEstimates(t *testing.T) {
	started := func(minute int) replay.Outcome {
		return replay.Outcome{Asked: true, Estimate: time.Hour, FirstStart: time.Duration(minute) * time.Minute}
	}
	unanswered, refused := replay.Outcome{Asked: true, FirstStart: time.Hour}, replay.Outcome{Asked: true, Refusal: "too large"}
	for name, test := range map[string]struct {
		outcomes []replay.Outcome
		want     []string
	}{
		"nobody asked": {outcomes: []replay.Outcome{{}, refused}},
		"no answers":   {[]replay.Outcome{unanswered}, []string{"Berth", "1", "0.0%", "-", "-", "-"}},
		"a minute over is on time": {
			[]replay.Outcome{started(30), started(61), started(50), started(62), unanswered, refused, {}},
			[]string{"Berth", "5", "80.0%", "75.0%", "10.0", "2.0"},
		},
	} {
		var got []string
		for _, row := range (Report{Results: []replay.Result{{Outcomes: test.outcomes}}}).estimates() {
			got = append(got, row[1])
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}

	r := sample()
	r.Results[0].Outcomes[1].Asked = true
	if text := written(t, r.WriteText); !strings.Contains(text, "Expected starts") {
		t.Errorf("the report lacks the estimates:\n%s", text)
	}
}
