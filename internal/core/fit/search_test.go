package fit_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/berth/berth/internal/core/coretest"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/resources"
)

// plainView sees all free room.
type plainView struct{ fit.View }

func (plainView) Room(n *ledger.Node) resources.Vector     { return n.Free() }
func (plainView) Capacity(n *ledger.Node) resources.Vector { return n.Capacity() }
func (plainView) Avoids(*ledger.Node) bool                 { return false }
func (plainView) Reserves(*ledger.Node) bool               { return false }

// cluster has one node of 4 cpus for each letter, which is its rack.
func cluster(racks string) *ledger.Ledger {
	var l ledger.Ledger
	for i, rack := range racks {
		l.SetNode(coretest.Node(string(rack)+strconv.Itoa(i), 4, "rack", string(rack)), coretest.Start)
	}
	return &l
}

func batch(count int, cpus int64) (b fit.Batch) {
	b.Count, b.Shape = count, coretest.Pod("p", cpus).Shape
	return b
}

func racksOf(plan fit.Plan) string {
	if plan.Missing > 0 {
		return "none"
	}
	var racks []string
	for n := range plan.Taken {
		racks = append(racks, n.Name[:1])
	}
	slices.Sort(racks)
	return strings.Join(racks, "")
}

func TestOnFreeRoom(t *testing.T) {
	required, preferred := fit.Topology{Required: "rack"}, fit.Topology{Preferred: []string{"rack"}}
	for name, test := range map[string]struct {
		racks    string
		batches  []fit.Batch
		topology fit.Topology
		anchor   string
		want     string
	}{
		"packs":                       {"aaa", []fit.Batch{batch(4, 2)}, fit.Topology{}, "", "aa"},
		"spreads large to fit small":  {"aa", []fit.Batch{batch(2, 1), batch(2, 3)}, fit.Topology{}, "", "aa"},
		"takes the tightest rack":     {"aaabb", []fit.Batch{batch(2, 4)}, required, "", "bb"},
		"keeps to its anchor's rack":  {"aaabb", []fit.Batch{batch(2, 4)}, required, "a0", "aa"},
		"never spans what it may not": {"aabb", []fit.Batch{batch(3, 4)}, required, "", "none"},
		"spans if it only prefers":    {"aabb", []fit.Batch{batch(4, 4)}, preferred, "", "aabb"},
	} {
		l := cluster(test.racks)
		test.topology.Anchors = slices.Values(ledger.Existing([]*ledger.Node{l.Node(test.anchor)}))
		search := fit.Search{Ledger: l, View: plainView{}, Batches: test.batches, Topology: test.topology}
		if got := racksOf(search.OnFreeRoom()); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestFitsWhenEmptyCountsOnlyPinnedPods(t *testing.T) {
	for kind, want := range map[ledger.Kind]bool{ledger.Running: true, ledger.Pinned: false} {
		l := cluster("a")
		l.BookRoom(&ledger.Entry{}, kind, l.Node("a0"), coretest.CPU(1))
		search := fit.Search{Ledger: l, View: plainView{}, Batches: []fit.Batch{batch(1, 4)}}
		if search.OnFreeRoom().Missing == 0 || search.FitsWhenEmpty() != want {
			t.Errorf("beside an entry of kind %d, it should not fit now, and fit later: %t", kind, want)
		}
	}
}

func TestRoomForFollowsTheLedger(t *testing.T) {
	l, pod := cluster("aa"), &ledger.Entry{}
	room := fit.NewRoomFor(batch(1, 2).Shape, l)
	expect := func(want int) {
		t.Helper()
		if room.Add(l.TakeChanges().Freed); room.Unreserved() != want {
			t.Errorf("%d pods fit, want %d", room.Unreserved(), want)
		}
	}
	expect(4)
	l.BookRoom(pod, ledger.Running, l.Node("a0"), coretest.CPU(3))
	expect(2)
	l.BookRoom(&ledger.Entry{}, ledger.Reserved, l.Node("a1"), coretest.CPU(1))
	expect(1)
	l.Release(pod)
	expect(3)
}
