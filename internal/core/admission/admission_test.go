package admission

import (
	"testing"
	"time"

	ct "github.com/berth/berth/internal/core/coretest"
	"github.com/berth/berth/internal/core/preempt"
	"github.com/berth/berth/internal/core/workload"
)

type world struct {
	*ct.World
	admitter *Admitter
}

// newWorld fills two nodes of 4 cpus with the pods p0 to p7, of queue a.
func newWorld(t *testing.T, queues string, spareCPUs int64) world {
	w := world{World: ct.NewWorld(t, queues, ct.Node("n1", 4), ct.Node("n2", 4+spareCPUs))}
	w.admitter = New(w.Set, preempt.NewEvictor(w.Set))
	for i, node := range []string{"n1", "n1", "n1", "n1", "n2", "n2", "n2", "n2"} {
		w.Add(ct.Pod("p"+string(rune('0'+i)), 1, ct.Label("queue", "a"), ct.On(node)))
	}
	return w
}

func (w world) settle() {
	for w.Review(w.admitter.Review); w.admitter.WakeRefused(); w.Review(w.admitter.Review) {
		w.admitter.Pass()
	}
}

func (w world) addGang(name string, cpus int64) *workload.Request {
	p := w.Add(ct.Pod(name+"0", cpus, ct.Gang(name, 2), ct.Label("queue", "a")), ct.Pod(name+"1", cpus, ct.Gang(name, 2), ct.Label("queue", "a")))
	w.settle()
	return p.Request()
}

func TestRefusalEndsOnlyWhenEnoughHasFreed(t *testing.T) {
	for name, test := range map[string]struct {
		queues    string
		spareCPUs int64
		want      Cause
	}{
		"room":  {"[{name: a}]", 0, LacksRoom},
		"quota": {"[{name: a, resources: {max: {vcore: 8}}}]", 8, LacksQuota},
	} {
		w := newWorld(t, test.queues, test.spareCPUs)
		r := w.addGang("g", 2)
		if got := w.admitter.View(r).Refusal().Cause; got != test.want {
			t.Errorf("%s: the cause is %d, want %d", name, got, test.want)
		}
		passes := w.admitter.passes
		w.Cache.Delete("p0")
		w.Cache.Delete("p1")
		w.Cache.Delete("p2")
		if w.settle(); w.admitter.passes != passes {
			t.Errorf("%s: it was tried again with 3 of 4 cpus free", name)
		}
		w.Cache.Delete("p3")
		if w.settle(); !r.IsTentative() {
			t.Errorf("%s: it is not admitted with 4 free", name)
		}
	}
}

func TestGangThatCannotFitReservesNothing(t *testing.T) {
	w := newWorld(t, "[{name: a}]", 0)
	huge, large := w.addGang("huge", 5), w.addGang("large", 4)
	w.Clock.Advance(w.Clock.In(time.Minute))
	w.settle()
	if view := w.admitter.View(huge); view.Refusal().Cause != TooLarge || len(view.Reserved()) != 0 {
		t.Errorf("the huge gang has cause %d, and %d nodes", view.Refusal().Cause, len(view.Reserved()))
	}
	if got := len(w.admitter.View(large).Reserved()); got != 2 {
		t.Errorf("the gang behind it has %d of 2 nodes", got)
	}
}

func TestReservedRoomIsKeptOnlyFromThoseBehind(t *testing.T) {
	w := newWorld(t, "[{name: a}]", 0)
	w.addGang("g", 4)
	w.Clock.Advance(w.Clock.In(time.Minute))
	w.Cache.Delete("p0")
	young, urgent := w.Add(ct.Pod("young", 1, ct.Label("queue", "a"))), w.Add(ct.Pod("urgent", 1, ct.Label("queue", "a"), ct.Priority(9)))
	w.settle()
	for p, want := range map[*workload.Pod]bool{young: false, urgent: true} {
		if got := w.admitter.View(p.Request()).Fits(p.Placeholder, w.Ledger.Node("n1")); got != want {
			t.Errorf("%s may use the freed cpu: %t", p, got)
		}
	}
}
