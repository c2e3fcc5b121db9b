package ledger_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/core/coretest"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

type owner ledger.Lifetime

func (o owner) Lifetime() ledger.Lifetime { return ledger.Lifetime(o) }

func setUp(t *testing.T) (*ledger.Ledger, []*ledger.Node, *queues.Account) {
	var l ledger.Ledger
	l.SetNode(coretest.Node("n1", 8, "rack", "a"), coretest.Start)
	l.SetNode(coretest.Node("n2", 8, "rack", "b"), coretest.Start)
	l.TakeChanges()
	l.TakeTouched()
	account, err := queues.NewTree(queues.Default()).Place(queues.Request{Namespace: "ns"})
	if err != nil {
		t.Fatal(err)
	}
	return &l, slices.Collect(l.Nodes()), account
}

func TestSumsFollowAnySeriesOfBookings(t *testing.T) {
	l, nodes, account := setUp(t)
	entries, random := make([]ledger.Entry, 6), rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		if e := &entries[random.IntN(len(entries))]; random.IntN(4) == 0 {
			l.Release(e)
		} else {
			l.Book(e, ledger.Booking{
				Kind: ledger.Kind(random.IntN(int(ledger.Reserved))), Node: append(nodes, nil)[random.IntN(3)], Room: coretest.CPU(random.Int64N(5)),
				Account: account, Charge: coretest.CPU(random.Int64N(5)),
			})
		}
		var charged resources.Vector
		taken := map[*ledger.Node]resources.Vector{}
		for i := range entries {
			e := &entries[i]
			charged, taken[e.Node()] = charged.Add(e.Charge()), taken[e.Node()].Add(e.Room())
		}
		for _, n := range nodes {
			if want := n.Allocatable().Sub(taken[n]); !n.Free().Equal(want) {
				t.Fatalf("%s has %v free, want %v", n.Name, n.Free(), want)
			}
		}
		if !account.Used().Equal(charged) {
			t.Fatalf("the account uses %v, want %v", account.Used(), charged)
		}
	}
}

func TestReservationLeavesRoomFreeButNotUnreserved(t *testing.T) {
	l, nodes, _ := setUp(t)
	n, e := nodes[0], &ledger.Entry{}
	l.BookRoom(e, ledger.Reserved, n, coretest.CPU(6))
	if free, unreserved := coretest.CPUsIn(n.Free()), coretest.CPUsIn(n.Unreserved()); free != 8 || unreserved != 2 {
		t.Errorf("%d free and %d unreserved, want 8 and 2", free, unreserved)
	}
	l.Release(e)
	if n.Reservation() != nil || !slices.Contains(l.TakeChanges().Freed, n) {
		t.Error("ending a reservation does not free the node")
	}
}

func TestDryRunLeavesNoTrace(t *testing.T) {
	l, nodes, account := setUp(t)
	e := &ledger.Entry{}
	l.Book(e, ledger.Booking{Node: nodes[0], Room: coretest.CPU(5), Account: account, Charge: coretest.CPU(5)})
	sums := func() [3]int64 {
		return [...]int64{coretest.CPUsIn(nodes[0].Free()), coretest.CPUsIn(nodes[1].Free()), coretest.CPUsIn(account.Used())}
	}
	before, revision := sums(), l.Revision()

	tx := l.DryRun()
	tx.Free(e.Booking())
	tx.Take(ledger.Booking{Node: nodes[1], Room: coretest.CPU(2), Account: account, Charge: coretest.CPU(2)})
	if got, want := sums(), [...]int64{8, 6, 2}; got != want {
		t.Errorf("during the dry run: %v, want %v", got, want)
	}
	if tx.Rollback(); sums() != before || l.Revision() != revision {
		t.Errorf("after it: %v at revision %d, want %v at %d", sums(), l.Revision(), before, revision)
	}
}

func TestFreeBy(t *testing.T) {
	l, nodes, _ := setUp(t)
	n, at := nodes[0], coretest.Start.Add
	entries := []*ledger.Entry{{Owner: owner{Deadline: at(time.Hour)}}, {Owner: owner{}}, {Owner: owner{Lasting: true}}}
	for _, e := range entries {
		l.BookRoom(e, ledger.Running, n, coretest.CPU(2))
	}
	n.FreeBy(coretest.CPU(4), coretest.Start) // what it remembers must not outlast the next change
	l.ExpectGone(entries[1], at(time.Minute))
	for _, test := range []struct {
		cpus      int64
		now, want time.Time
	}{
		{4, coretest.Start, at(time.Minute)},
		{6, coretest.Start, at(time.Hour)},
		{7, coretest.Start, time.Time{}},
		{4, at(time.Minute + ledger.StuckAfter), at(time.Hour)},
	} {
		if got := n.FreeBy(coretest.CPU(test.cpus), test.now); !got.Equal(test.want) {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestDeletedNodeLastsAsLongAsItsEntries(t *testing.T) {
	l, nodes, _ := setUp(t)
	e := &ledger.Entry{}
	l.BookRoom(e, ledger.Running, nodes[0], coretest.CPU(1))
	l.PartitionBy("rack")
	l.DeleteNode("n1")
	if l.TakeTouched(); l.Node("n1") == nil || l.Node("n1").Exists() || !slices.Equal(l.PartitionBy("rack").Values, []string{"b"}) {
		t.Error("a deleted node with a pod on it should be known, and in no domain")
	}
	l.Release(e)
	if l.TakeTouched(); l.Node("n1") != nil {
		t.Error("it outlasts its last entry")
	}
}
