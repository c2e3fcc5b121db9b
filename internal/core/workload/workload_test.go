package workload_test

import (
	"testing"

	"github.com/berth/berth/gang"
	ct "github.com/berth/berth/internal/core/coretest"
	"github.com/berth/berth/internal/core/workload"
)

func newWorld(t *testing.T) *ct.World { return ct.NewWorld(t, "[{name: default}]", ct.Node("n1", 8)) }

func expectBooks(t *testing.T, w *ct.World, wantFree, wantCharged int64) {
	t.Helper()
	if free, charged := ct.CPUsIn(w.Ledger.Node("n1").Free()), ct.CPUsIn(w.Queues.Tree.Root().Used()); free != wantFree || charged != wantCharged {
		t.Errorf("%d cpus are free and %d charged, want %d and %d", free, charged, wantFree, wantCharged)
	}
}

func TestGangIsIncompleteUntilItsMembersExist(t *testing.T) {
	w := newWorld(t)
	first := w.Add(ct.Pod("g0", 2, ct.Gang("g", 2), ct.Priority(5)))
	w.Review()
	r := first.Request()
	if r.Readiness != workload.Incomplete || ct.CPUsIn(r.Demand()) != 4 {
		t.Errorf("with one of two members: readiness %d and a demand of %v", r.Readiness, r.Demand())
	}
	w.Add(ct.Pod("g1", 2, ct.Gang("g", 2), ct.Priority(3)))
	extra := w.Add(ct.Pod("g2", 2, ct.Gang("g", 2)))
	if w.Review(); r.Readiness != workload.Ready || r.Priority != 3 || extra.Request() != nil {
		t.Errorf("with three: readiness %d, priority %d, and the third waits in %v", r.Readiness, r.Priority, extra.Request())
	}
}

func TestWithdrawGivesEverythingBack(t *testing.T) {
	w := newWorld(t)
	p := w.Add(ct.Pod("g0", 2, ct.Gang("g", 2)), ct.Pod("g1", 2, ct.Gang("g", 2)))
	w.Review()
	for _, ph := range p.Request().Placeholders {
		ph.Hold(w.Ledger.Node("n1"))
	}
	expectBooks(t, w, 4, 4)
	p.App.Gang.Start()
	p.Request().Withdraw("")
	expectBooks(t, w, 8, 0)
	if g := p.App.Gang; g.Phase != workload.Forming || g.Groups[0].Tally != (gang.Tally{Count: 2, Waiting: 2}) {
		t.Errorf("phase %d with %+v, want it forming with both wanted", g.Phase, g.Groups[0].Tally)
	}
}

func TestBoundPodTakesOverFromItsPlaceholder(t *testing.T) {
	w := newWorld(t)
	p := w.Add(ct.Pod("p", 3))
	r := p.Request()
	p.Placeholder.Hold(w.Ledger.Node("n1"))
	w.Add(ct.Pod("p", 3, ct.On("n1")))
	if expectBooks(t, w, 5, 3); !r.Closed() {
		t.Error("its request is still open")
	}
	w.Cache.Delete("p")
	w.Review()
	if expectBooks(t, w, 8, 0); w.Queues.Tree.Root().Applications() != 0 {
		t.Error("its account is still open")
	}
}

func TestLostMemberKeepsItsQuotaForAWhile(t *testing.T) {
	w := newWorld(t)
	w.AddRunningGang("g", 2, []string{"n1", "n1"})
	w.Cache.Delete("g1")
	w.Review()
	expectBooks(t, w, 6, 4)
	w.Clock.Advance(w.Clock.In(workload.ReplacementWait))
	w.Review()
	expectBooks(t, w, 6, 2)
}

func TestNoTwoRequestsOutrankEachOther(t *testing.T) {
	w := ct.NewWorld(t, "[{name: a}, {name: b}]")
	request := func(name, queue string, priority int32) *workload.Request {
		return w.Add(ct.Pod(name, 1, ct.Label("queue", queue), ct.Priority(priority))).Request()
	}
	old, young, elsewhere, urgent, promised := request("old", "a", 0), request("young", "a", 0), request("elsewhere", "b", 0), request("urgent", "b", 9), request("promised", "b", 0)
	w.Review()
	promised.Promise()
	for _, test := range []struct {
		first, second *workload.Request
		want          bool
	}{{old, young, true}, {old, elsewhere, false}, {urgent, old, true}, {promised, urgent, true}} {
		if test.first.Outranks(test.second) != test.want || test.second.Outranks(test.first) {
			t.Errorf("%s should outrank %s: %t, and never the reverse", test.first.App, test.second.App, test.want)
		}
	}
}
