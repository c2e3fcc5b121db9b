package forecast

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/core/admission"
	ct "github.com/berth/berth/internal/core/coretest"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/preempt"
)

func TestStarts(t *testing.T) {
	inA, capped := ct.Label("queue", "a"), ct.Label("queue", "capped")
	after := func(wait time.Duration) Start { return Start{By: ct.Start.Add(wait)} }
	waiter := func(name string, cpus int64, options ...ct.Option) *model.Pod {
		return ct.Pod(name, cpus, append(options, ct.Gang(name, 1))...)
	}
	// Each case has one node of 4 cpus, and asks about the pod "last".
	for name, test := range map[string]struct {
		pods []*model.Pod
		want Start
	}{
		"when enough has ended": {
			[]*model.Pod{ct.Pod("short", 2, inA, ct.On("n"), ct.Limit(time.Hour)), ct.Pod("long", 2, inA, ct.On("n"), ct.Limit(3*time.Hour)), waiter("last", 2, inA)},
			after(time.Hour),
		},
		"after those ahead have had their time": {
			[]*model.Pod{ct.Pod("running", 4, inA, ct.On("n"), ct.Limit(time.Hour)), waiter("ahead", 4, inA, ct.Limit(2*time.Hour)), waiter("last", 4, inA)},
			after(3 * time.Hour),
		},
		"when quota frees, though there is room": {
			[]*model.Pod{ct.Pod("running", 2, capped, ct.On("n"), ct.Limit(time.Hour)), waiter("last", 1, capped)},
			after(time.Hour),
		},
		"unknown behind a pod with no limit": {
			[]*model.Pod{ct.Pod("short", 2, inA, ct.On("n"), ct.Limit(time.Hour)), ct.Pod("endless", 2, inA, ct.On("n")), waiter("last", 3, inA)},
			Start{Unknown: noLimits},
		},
		"unknown behind a waiting gang with no limit": {
			[]*model.Pod{ct.Pod("running", 4, inA, ct.On("n"), ct.Limit(time.Hour)), waiter("ahead", 4, inA), waiter("last", 4, inA)},
			Start{Unknown: noLimits},
		},
		"never if it is too large": {
			[]*model.Pod{ct.Pod("running", 4, inA, ct.On("n"), ct.Limit(time.Hour)), waiter("last", 5, inA)},
			NotByTime(),
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := ct.NewWorld(t, "[{name: a}, {name: capped, resources: {max: {vcore: 2}}}]", ct.Node("n", 4))
			admitter := admission.New(w.Set, preempt.NewEvictor(w.Set))
			w.Add(test.pods...)
			for w.Review(admitter.Review); admitter.WakeRefused(); w.Review(admitter.Review) {
				admitter.Pass()
			}
			free := w.Ledger.Node("n").Free()
			if got := Run(w.Env, admitter, nil).StartOf(w.Pod("last").Request()); !got.By.Equal(test.want.By) || got.Unknown != test.want.Unknown {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
			if !w.Ledger.Node("n").Free().Equal(free) {
				t.Error("the dry run has changed the ledger")
			}
		})
	}
}
