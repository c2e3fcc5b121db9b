package checkpoint_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/checkpoint"
	ct "github.com/berth/berth/internal/core/coretest"
	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
)

const teams = "[{name: a}]"

func describe(w *ct.World) string {
	a := w.App("ns", "g")
	if a == nil {
		return "ended"
	}
	return fmt.Sprintf("phase %d in %s with %d bound and %d placeholders", a.Gang.Phase, a.QueuePath(), a.Bound, len(a.Gang.Request.Placeholders))
}

// A gang loses members at random times. After each step, a restart from its
// pods and their stamps must find what never stopping has.
func TestRestoreEqualsNeverHavingStopped(t *testing.T) {
	for seed := range uint64(20) {
		random, w := rand.New(rand.NewPCG(seed, 1)), ct.NewWorld(t, teams, ct.Node("n1", 8))
		saver, stored := checkpoint.New(w.Set, w.Cache), map[string]model.Pod{}
		g := w.AddRunningGang("g", 1, []string{"n1", "n1", "n1", "n1"}, ct.Label("queue", "a"))
		checkpoint.Revise(g)
		for _, p := range g.App.Pods {
			record := *p.Pod.Pod
			record.Stamp = checkpoint.Stamp(p, w.Clock.Now())[gang.StampAnnotation]
			stored[p.Name] = record
		}
		for step := range 8 {
			if random.IntN(2) == 0 {
				victim := stored["g"+strconv.Itoa(random.IntN(4))]
				w.Cache.Delete(victim.UID)
				delete(stored, victim.Name)
			} else {
				w.Clock.Advance(w.Clock.In(workload.ReplacementWait))
			}
			w.Review(func(r *workload.Request) { saver.Save(r.App) })
			for _, patch := range ct.Effects[effect.PatchPod](w) {
				record := stored[patch.Pod.Name]
				record.Stamp = patch.Annotations[gang.StampAnnotation]
				stored[record.Name] = record
			}
			if got, want := describe(restart(t, w.Clock.Now(), stored)), describe(w); got != want {
				t.Fatalf("seed %d, step %d: a restart finds %s, want %s", seed, step, got, want)
			}
		}
	}
}

func restart(t *testing.T, now time.Time, stored map[string]model.Pod) *ct.World {
	w := ct.NewWorld(t, "[{name: other}]", ct.Node("n1", 8)) // the stamps, not the rules, name the queue
	w.Clock.Advance(now)
	var records []*model.Pod
	for _, record := range stored {
		records = append(records, &record)
	}
	w.Recovering = true
	checkpoint.New(w.Set, w.Cache).Restore(records)
	w.Review()
	return w
}

// The oldest pod names the gang, and is still waiting when the rest are evicted.
func TestTheNextRunIsNotTakenForTheLast(t *testing.T) {
	w := ct.NewWorld(t, teams, ct.Node("n1", 8))
	w.Add(ct.Pod("g0", 1, ct.Gang("g", 1), ct.Label("queue", "a")))
	member := w.Add(ct.Pod("g1", 1, ct.Gang("g", 1), ct.Label("queue", "a"), ct.On("n1")))
	w.Review()
	last := w.App("ns", "g").Gang
	last.Phase = workload.Running
	checkpoint.Revise(last)

	evicted := *member.Pod.Pod
	evicted.Stamp = checkpoint.Stamp(member, w.Clock.Now())[gang.StampAnnotation]
	evicted.Terminating, evicted.GraceEnds = true, w.Clock.In(time.Minute)
	w.Add(&evicted)
	w.Review()
	if next := w.App("ns", "g").Gang; next.Progress.ID == last.Progress.ID {
		t.Errorf("the next run has the last one's ID, %s", last.Progress.ID)
	}
}
