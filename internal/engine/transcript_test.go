package engine

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/admission"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// TestScripts compares each script in testdata with its expected transcript.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata/scripts", func(t *testing.T, path string) {
		var w *world
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "new" {
				w = newWorld(t)
			}
			return w.run(d.Input)
		})
	})
}

// collect writes down the engine's effects. Patches land at once; whatever has
// an outcome waits for "apply" or "refuse".
func (w *world) collect() {
	for effects := w.engine.Effects(); len(effects) > 0; effects = w.engine.Effects() {
		for _, effect := range effects {
			w.note(effect)
			if w.subjectOf(effect) != "" {
				w.inFlight = append(w.inFlight, effect)
			}
		}
	}
	w.checkBooks()
	w.checkRefusals()
}

func (w *world) note(effect Effect) {
	switch effect := effect.(type) {
	case AnswerBind:
		if effect.Error != "" {
			w.printf("bind of %s fails: %s", w.calls[effect.Call], effect.Error)
		}
	case BindPod:
		w.printf("bind %s to %s", effect.Pod.Name, effect.Node)
	case PatchPod:
		w.patch(effect)
	case LiftGate:
		w.printf("lift gate of %s", effect.Pod.Name)
	case FailPod:
		w.printf("fail %s", effect.Pod.Name)
	case EvictPod:
		w.printf("evict %s", effect.Pod.Name)
	case CreatePlaceholderPod:
		class := effect.Build("", "", metav1.OwnerReference{}).Spec.PriorityClassName
		w.printf("create %s on %s%s", w.alias(effect.Name), cmp.Or(effect.Node, "no node"+domainOf(effect)), strings.TrimSuffix(" as "+class, " as "))
	case DeletePlaceholderPod:
		w.printf("delete %s", w.alias(effect.Name))
	case MarkNode:
		w.mark(effect)
	case SaveQueues:
		w.saved = effect.Text
	case SaveRecalls:
		w.recalls = effect.Text
	case RecordEvent:
		w.printf("event on %s: %s", effect.Pod.Name, effect.Message)
	case Log:
		if effect.Message == "admission did not settle" {
			w.t.Fatal(effect.Message)
		}
		if strings.HasPrefix(effect.Message, "reservation cancelled") {
			w.printf("log: %s %v", effect.Message, effect.Fields)
		}
	}
}

func domainOf(effect CreatePlaceholderPod) string {
	for key, value := range effect.Domain {
		return ", in " + key + " " + value
	}
	return strings.TrimSuffix(", in one "+effect.TogetherBy, ", in one ")
}

func (w *world) patch(effect PatchPod) {
	switch {
	case effect.Nominate:
		w.printf("nominate %s for %s", effect.Pod.Name, cmp.Or(effect.Node, "no node"))
	case effect.Annotations[WakeAnnotation] != "":
		w.printf("wake %s", effect.Pod.Name)
	default:
		w.printf("stamp %s", effect.Pod.Name)
	}
	if p := w.pods[effect.Pod.Name]; p != nil {
		maps.Copy(p.Annotations, effect.Annotations)
	}
}

func (w *world) mark(effect MarkNode) {
	w.printf("mark %s: %t", effect.Node, effect.Reserved)
	if w.nodes[effect.Node].Annotations = nil; effect.Reserved {
		w.nodes[effect.Node].Annotations = map[string]string{ReservedAnnotation: "true"}
	}
}

// checkBooks holds after every command: the tallies add up, and the queues are
// charged exactly what pods and placeholders say they are.
func (w *world) checkBooks() {
	w.t.Helper()
	var charged resources.Vector
	add := func(b ledger.Booking) {
		if b.Account != nil && w.engine.workloads.Queues.Tree.Root().Contains(b.Account.Queue()) {
			charged = charged.Add(b.Charge)
		}
	}
	for _, p := range w.engine.workloads.Pods() {
		if add(p.Entry.Booking()); p.Request() != nil && !p.IsPaired() {
			add(p.Placeholder.Booking())
		}
	}
	for entry := range w.engine.env.Ledger.Leaving() {
		if entry.Booking().Kind == ledger.Dismissed {
			add(entry.Booking())
		}
	}
	for _, a := range w.engine.workloads.Gangs() {
		add(ledger.Booking{Account: a.Account, Charge: a.Gang.Padding()})
		open := 0
		for _, ph := range a.Gang.Request.Placeholders {
			add(ph.Booking())
		}
		for _, g := range a.Gang.Groups {
			n := g.Tally
			if open += n.Waiting + n.Held; n.Count != n.Waiting+n.Held+n.Replaced+n.TimedOut+n.Released || min(n.Waiting, n.Held) < 0 {
				w.t.Fatalf("gang %s: tally %+v does not add up", a, n)
			}
		}
		if open != len(a.Gang.Request.Placeholders) {
			w.t.Fatalf("gang %s: the tallies show %d open placeholders of %d", a, open, len(a.Gang.Request.Placeholders))
		}
	}
	if used := w.engine.workloads.Queues.Tree.Root().Used(); !used.Equal(charged) {
		w.t.Fatalf("the queues are charged %q, but their applications hold %q", used, charged)
	}
}

// checkRefusals finds a forgotten wake-up: a request that sleeps on a refusal which no longer holds.
func (w *world) checkRefusals() {
	w.t.Helper()
	for _, p := range w.engine.workloads.Waiting() {
		r := p.Request()
		if r == nil || !r.InLine {
			continue
		}
		view := w.engine.admitter.View(r)
		if view.Head() != r {
			continue
		}
		switch refusal := view.Refusal(); {
		case refusal.Cause == admission.Untried:
			w.t.Fatalf("%s is in line, and has not been tried", p)
		case refusal.Cause != admission.LacksQuota:
			if view.Search(r.Wants().Batches).OnFreeRoom().Missing == 0 {
				w.t.Fatalf("%s sleeps for want of room, but fits", p)
			}
		case refusal.Shortage.Kind != queues.SetAside && r.App.Account.Check(r.Demand(), nil) == nil:
			w.t.Fatalf("%s sleeps for want of quota, but has it", p)
		}
	}
}

func (w *world) printBooks() {
	s := w.engine.Snapshot()
	before := len(w.out)
	for _, q := range s.Queues[1:] {
		if q.Applications > 0 || q.Draining {
			w.printf("| %s%s%s", q.Path, cpuColumn("used", q.Used), map[bool]string{true: " draining"}[q.Draining])
		}
	}
	for _, g := range s.Gangs {
		w.printf("| gang %s %s%s", g.Name, g.State, tallies(g))
	}
	for _, n := range s.Nodes {
		if line := cpuColumn("used", n.Used) + cpuColumn("held", n.Held) + cpuColumn("reserved", n.Reserved); line != "" {
			w.printf("| %s%s%s", n.Name, line, strings.TrimRight(" "+n.ReservedFor, " "))
		}
	}
	if len(w.out) == before {
		w.printf("| empty")
	}
}

func cpuColumn(label string, amount resources.Vector) string {
	if amount.IsZero() {
		return ""
	}
	return fmt.Sprintf(" %s=%g", label, float64(amount.Get(v1.ResourceCPU))/1000)
}

func tallies(g GangView) string {
	var sum gang.Tally
	for _, group := range g.Groups {
		n := group.Placeholders
		sum = gang.Tally{Waiting: sum.Waiting + n.Waiting, Held: sum.Held + n.Held, Replaced: sum.Replaced + n.Replaced, TimedOut: sum.TimedOut + n.TimedOut, Released: sum.Released + n.Released}
	}
	var text strings.Builder
	for i, count := range []int{sum.Waiting, sum.Held, sum.Replaced, sum.TimedOut, sum.Released} {
		if count > 0 {
			fmt.Fprintf(&text, " %s=%d", []string{"waiting", "held", "replaced", "timed-out", "released"}[i], count)
		}
	}
	return text.String()
}
