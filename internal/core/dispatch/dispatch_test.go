package dispatch_test

import (
	"slices"
	"testing"

	"github.com/berth/berth/internal/core/admission"
	ct "github.com/berth/berth/internal/core/coretest"
	"github.com/berth/berth/internal/core/dispatch"
	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/preempt"
	"github.com/berth/berth/internal/core/workload"
)

type world struct {
	*ct.World
	dispatcher *dispatch.Dispatcher
	members    []*workload.Pod
}

// newWorld has a gang of two, with room held on n1 and n2.
func newWorld(t *testing.T) world {
	w := world{World: ct.NewWorld(t, "[{name: default}]", ct.Node("n1", 2), ct.Node("n2", 2), ct.Node("n3", 2), ct.Node("small", 1))}
	w.dispatcher = dispatch.New(w.Set, w.Cache, admission.New(w.Set, preempt.NewEvictor(w.Set)))
	w.members = []*workload.Pod{w.Add(ct.Pod("g0", 2, ct.Gang("g", 2))), w.Add(ct.Pod("g1", 2, ct.Gang("g", 2)))}
	w.Review()
	w.members[0].Placeholder.Hold(w.Ledger.Node("n1"))
	w.members[1].Placeholder.Hold(w.Ledger.Node("n2"))
	w.members[0].Request().BeginRound()
	return w
}

func (w world) arrive(t *testing.T, member int, node string) {
	t.Helper()
	p := w.members[member]
	if refusal, arrived := w.dispatcher.Arrive(p, dispatch.BindRequest{Call: effect.CallID(member + 1), Pod: p.PodRef, Node: node}); !arrived {
		t.Fatalf("%s is refused: %s", p, refusal)
	}
	w.Review(w.dispatcher.WatchRound, w.dispatcher.OpenBarrier)
}

func TestSteerFollowsTheOffer(t *testing.T) {
	for name, test := range map[string]struct{ offered, want []string }{
		"the planned node is on offer": {[]string{"n3", "n1"}, []string{"n1"}},
		"another has room":             {[]string{"small", "n3"}, []string{"n3"}},
		"another member's will do":     {[]string{"n2"}, []string{"n2"}},
		"none will do":                 {[]string{"small"}, nil},
	} {
		w := newWorld(t)
		if got := w.dispatcher.Steer(w.members[0], test.offered); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
		if a, b := w.members[0].Placeholder.Node(), w.members[1].Placeholder.Node(); a == nil || b == nil || a == b {
			t.Errorf("%s: the members no longer have a node each", name)
		}
	}
}

func TestBarrierBindsAllOrNone(t *testing.T) {
	w := newWorld(t)
	w.arrive(t, 0, "n1")
	if got := ct.Effects[effect.BindPod](w.World); len(got) != 0 {
		t.Fatalf("with one member there: %v", got)
	}
	w.arrive(t, 1, "n2")
	if got := ct.Effects[effect.BindPod](w.World); len(got) != 2 {
		t.Errorf("with both: %v", got)
	}
}

func TestStalledRoundTurnsMembersBack(t *testing.T) {
	w := newWorld(t)
	w.arrive(t, 0, "n1")
	w.Clock.Advance(w.Clock.In(workload.StallLimit))
	w.Review(w.dispatcher.WatchRound)
	answers, r := ct.Effects[effect.AnswerBind](w.World), w.members[0].Request()
	if len(answers) != 1 || answers[0].Error == "" || r.IsTentative() || !r.IsBackingOff() {
		t.Errorf("answers %v; holds room: %t; backs off: %t", answers, r.IsTentative(), r.IsBackingOff())
	}
}
