package status

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/internal/status/statustest"
)

// eventLog is a Berth with one line, that keeps what is written.
type eventLog struct {
	statustest.Berth
	line    []engine.Place
	views   map[string]engine.NamespaceView
	written map[string]string
	writes  int
}

func (l *eventLog) Places() []engine.Place { return l.line }

func (l *eventLog) Namespaces(int) (map[string]engine.NamespaceView, bool) { return l.views, true }

func (l *eventLog) WritePlace(_ context.Context, pod engine.PodRef, message string) bool {
	l.written[pod.Name], l.writes = message, l.writes+1
	return true
}

func (l *eventLog) WriteReport(_ context.Context, namespace, _, encoded string) bool {
	l.written[namespace], l.writes = encoded, l.writes+1
	return true
}

// writesIn runs some rounds, and fails if any is over its budget.
func (l *eventLog) writesIn(t *testing.T, rounds, budget int, round func(context.Context)) (total int) {
	t.Helper()
	for range rounds {
		time.Sleep(5 * time.Second)
		l.writes = 0
		if round(t.Context()); l.writes > budget {
			t.Fatalf("%d writes in one round", l.writes)
		}
		total += l.writes
	}
	return total
}

func TestALongLineThatMovesCausesFewWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, start := &eventLog{written: map[string]string{}}, time.Now().Add(100*time.Hour)
		for i := range 10_000 {
			p := engine.Place{Pod: engine.PodRef{Name: fmt.Sprint(i), UID: types.UID(fmt.Sprint(i))}, Queue: "root.a", Position: i + 1}
			p.Start.By = start
			log.line = append(log.line, p)
		}
		w := &placeWriter{berth: log}
		if got := log.writesIn(t, 17, placesPerRound, w.round); got != 800 {
			t.Fatalf("%d writes in the 16 rounds after the first", got)
		}
		for _, p := range log.line[800:] { // as 184 more rounds would
			w.told[p.Pod.UID] = toldPlace{at: time.Now(), start: roundUp(start), band: bandOf(p.Position)}
		}
		log.line = log.line[1:]
		for i := range log.line {
			log.line[i].Position, log.line[i].Start.By = i+1, start.Add(-time.Hour)
		}
		if got := log.writesIn(t, 3, placesPerRound, w.round); got != 14 {
			t.Errorf("%d writes when the line moves up, want one for each of the 14 edges between bands", got)
		}
		for pod, want := range map[string]string{"1": "place 1 in the line of queue root.a; expected to start by 2000-01-05 03:00 UTC", "700": "place 501 to 1000 in"} {
			if !strings.HasPrefix(log.written[pod], want) {
				t.Errorf("pod %s was told %q, want %q", pod, log.written[pod], want)
			}
		}
		log.line[700].Start.By = start.Add(2 * time.Minute)
		if got := log.writesIn(t, 2, placesPerRound, w.round); got != 1 {
			t.Errorf("%d writes when one promise no longer holds", got)
		}
	})
}

func TestReportsAreWrittenInTurnAndOnlyForNews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &eventLog{written: map[string]string{}, views: map[string]engine.NamespaceView{}}
		for i := range 50 {
			log.views[fmt.Sprint("ns", i)] = engine.NamespaceView{WorkloadList: engine.WorkloadList{Workloads: 1}}
		}
		w := &reportWriter{berth: log, namespaces: map[string]*published{}}
		if got := log.writesIn(t, 20, reportsPerRound, w.round); got != 50 {
			t.Errorf("%d writes for 50 namespaces that do not change", got)
		}
		delete(log.views, "ns7")
		if got := log.writesIn(t, 20, reportsPerRound, w.round); got != 1 {
			t.Errorf("%d writes when one namespace empties", got)
		}
		time.Sleep(api.ReportRenewal)
		if got := log.writesIn(t, 20, reportsPerRound, w.round); got != 49 {
			t.Errorf("%d writes to renew 49 reports", got)
		}
	})
}

func TestAReportIsCutToFitAnAnnotation(t *testing.T) {
	var report api.Report
	for range workloadsReported {
		var reason strings.Builder
		for range 100 {
			reason.WriteString(rand.Text())
		}
		report.Workloads.Items = append(report.Workloads.Items, api.Workload{Gang: api.Gang{Reason: reason.String()}})
	}
	encoded := encodeToFit(report)
	got, err := api.DecodeReport(encoded)
	if list := got.Workloads; err != nil || len(encoded) > largestAnnotation || list.Omitted == 0 || len(list.Items)+list.Omitted != workloadsReported {
		t.Errorf("%d bytes, with %d listed and %d omitted: %v", len(encoded), len(list.Items), list.Omitted, err)
	}
}
