package preempt_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/berth/berth/internal/core/admission"
	ct "github.com/berth/berth/internal/core/coretest"
	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/preempt"
)

const teams = "[{name: a, resources: {guaranteed: {vcore: 2}}}, {name: b, resources: {guaranteed: {vcore: 4}}}]"

// evictFor fills n1 with a gang of 2 x 1 and a pod of 2, all of queue a, and evicts for a newcomer.
func evictFor(t *testing.T, newcomer *model.Pod, grounds preempt.Grounds) (*ct.World, *preempt.Evictor, []effect.EvictPod) {
	t.Helper()
	w := ct.NewWorld(t, teams, ct.Node("n1", 4))
	evictor := preempt.NewEvictor(w.Set)
	admitter := admission.New(w.Set, evictor)
	w.AddRunningGang("g", 1, []string{"n1", "n1"}, ct.Label("queue", "a"))
	w.Add(ct.Pod("plain", 2, ct.Label("queue", "a"), ct.On("n1")))
	r := w.Add(newcomer).Request()
	w.Review()

	choice, found := evictor.Choose(r, admitter.View(r).Search(r.Wants().Batches), grounds, nil)
	if used := ct.CPUsIn(w.Queues.Tree.Root().Used()); used != 4 || ct.CPUsIn(w.Ledger.Node("n1").Free()) != 0 {
		t.Errorf("the search has changed the books: %d cpus are charged", used)
	}
	if found {
		for _, v := range choice.Victims {
			evictor.Evict(v, r)
		}
	}
	return w, evictor, ct.Effects[effect.EvictPod](w)
}

func TestChoose(t *testing.T) {
	priority, guarantee := preempt.Grounds{Priority: true}, preempt.Grounds{Guarantee: true}
	for name, test := range map[string]struct {
		queue    string
		cpus     int64
		priority int32
		grounds  preempt.Grounds
		want     []string
	}{
		"a plain pod goes before a gang":        {"a", 2, 9, priority, []string{"plain"}},
		"a gang goes whole":                     {"a", 3, 9, priority, []string{"g0", "g1", "plain"}},
		"nobody goes in vain":                   {"a", 5, 9, priority, nil},
		"equal priority is no ground":           {"a", 2, 0, priority, nil},
		"a guarantee takes what is borrowed":    {"b", 2, 0, guarantee, []string{"plain"}},
		"the victim's queue keeps its own part": {"b", 3, 0, guarantee, nil},
	} {
		_, _, evictions := evictFor(t, ct.Pod("new", test.cpus, ct.Label("queue", test.queue), ct.Priority(test.priority)), test.grounds)
		var got []string
		for _, e := range evictions {
			got = append(got, e.Pod.Name)
		}
		if slices.Sort(got); !slices.Equal(got, test.want) {
			t.Errorf("%s: evicted %v, want %v", name, got, test.want)
		}
	}
}

func TestVictimIsSparedIfItsEvictionIsRefused(t *testing.T) {
	w, evictor, evictions := evictFor(t, ct.Pod("new", 2, ct.Label("queue", "b")), preempt.Grounds{Guarantee: true})
	if w.Pod("plain").Stays() {
		t.Fatal("the victim is not expected to leave")
	}
	if evictor.Done(evictions[0], errors.New("its budget forbids it")); !w.Pod("plain").Stays() {
		t.Error("it is still expected to")
	}
}
