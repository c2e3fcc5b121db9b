package report_test

import (
	"strings"
	"testing"

	"github.com/berth/berth/internal/core/admission"
	ct "github.com/berth/berth/internal/core/coretest"
	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/preempt"
	"github.com/berth/berth/internal/core/report"
)

// waiting has a gang of one wait beside a pod of 3 cpus on n1 and one of 4 on n2.
func waiting(t *testing.T, queue string, cpus int64) (*ct.World, *report.Reporter) {
	w := ct.NewWorld(t, "[{name: a}, {name: capped, resources: {max: {vcore: 4}}}, {name: closed, properties: {berth.dev/state: draining}}]", ct.Node("n1", 4), ct.Node("n2", 4))
	admitter := admission.New(w.Set, preempt.NewEvictor(w.Set))
	w.Add(ct.Pod("near", 3, ct.Label("queue", "a"), ct.On("n1")), ct.Pod("far", 4, ct.Label("queue", "capped"), ct.On("n2")))
	w.Add(ct.Pod("member", cpus, ct.Gang("g", 1), ct.Label("queue", queue)))
	for w.Review(admitter.Review); admitter.WakeRefused(); w.Review(admitter.Review) {
		admitter.Pass()
	}
	return w, report.New(w.Set, admitter)
}

func TestExplain(t *testing.T) {
	for _, test := range []struct {
		queue          string
		cpus           int64
		reason, holder string
	}{
		{"a", 2, "waits for room", "ns/near"},
		{"a", 5, "even if they were empty", ""},
		{"capped", 1, "too little cpu quota", "ns/far"},
		{"closed", 1, "is draining", ""},
	} {
		_, reporter := waiting(t, test.queue, test.cpus)
		x, _ := reporter.Explain("ns", "g")
		var holders []string
		for _, holder := range x.Holders {
			holders = append(holders, holder.Application)
		}
		if !strings.Contains(x.Reason, test.reason) || strings.Join(holders, " ") != test.holder {
			t.Errorf("%+v: %q, held by %v", test, x.Reason, holders)
		}
	}
}

func TestReasonIsAnnouncedOnceItHasStoodAndOnlyOnce(t *testing.T) {
	w, reporter := waiting(t, "a", 2)
	for sweep, want := range []int{0, 1, 0} {
		if reporter.Announce(); len(ct.Effects[effect.RecordEvent](w)) != want {
			t.Errorf("sweep %d should write %d events", sweep, want)
		}
	}
	if reporter.HasNews() {
		t.Error("it asks for more sweeps")
	}
}
