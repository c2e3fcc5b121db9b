package advice_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/core/admission"
	"github.com/berth/berth/internal/core/advice"
	ct "github.com/berth/berth/internal/core/coretest"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/preempt"
)

// summary is an Advice by its names.
type summary struct {
	Holders, Bounds, Ahead []string
	Repairs                []advice.Repair
	Unplaced               int
}

func TestAdvice(t *testing.T) {
	inA, capped := ct.Label("queue", "a"), ct.Label("queue", "capped")
	cordoned := ct.Node("n2", 8)
	cordoned.Spec.Unschedulable = true
	for name, test := range map[string]struct {
		secondNode *v1.Node
		others     []*model.Pod
		asker      *model.Pod
		want       summary
	}{
		"only the holders that make room": {
			ct.Node("n2", 4),
			[]*model.Pod{ct.Pod("small", 1, inA, ct.On("n1")), ct.Pod("medium", 2, inA, ct.On("n1")), ct.Pod("large", 4, inA, ct.On("n2"))},
			ct.Pod("asker", 3, inA, ct.Gang("g", 1)),
			summary{Holders: []string{"medium"}},
		},
		"a bound and who holds it": {
			ct.Node("n2", 4),
			[]*model.Pod{ct.Pod("outsider", 1, inA, ct.On("n1")), ct.Pod("insider", 3, capped, ct.On("n1"))},
			ct.Pod("asker", 2, capped, ct.Gang("g", 1)),
			summary{Holders: []string{"insider"}, Bounds: []string{"root.capped cpu"}},
		},
		"a cordon before more nodes": {
			cordoned, nil, ct.Pod("asker", 8, inA, ct.Gang("g", 1)),
			summary{Repairs: []advice.Repair{{Node: "n2", Fault: advice.Cordoned}}},
		},
		"more nodes if none is large enough": {
			cordoned, nil, ct.Pod("asker", 9, inA, ct.Gang("g", 1)),
			summary{Unplaced: 1},
		},
		"a waiting gang is ahead, and no holder": {
			ct.Node("n2", 1),
			[]*model.Pod{ct.Pod("running", 4, inA, ct.On("n1")), ct.Pod("older", 4, inA, ct.Gang("first", 1))},
			ct.Pod("asker", 4, inA, ct.Gang("g", 1)),
			summary{Holders: []string{"running"}, Ahead: []string{"first"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := ct.NewWorld(t, "[{name: a}, {name: capped, resources: {max: {vcore: 4}}}]", ct.Node("n1", 4), test.secondNode)
			admitter := admission.New(w.Set, preempt.NewEvictor(w.Set))
			w.Add(append(test.others, test.asker)...)
			for w.Review(admitter.Review); admitter.WakeRefused(); w.Review(admitter.Review) {
				admitter.Pass()
			}
			free := w.Ledger.Node("n1").Free()
			if diff := cmp.Diff(test.want, summarize(advice.For(w.Pod("asker").Request(), w.Set, admitter))); diff != "" {
				t.Error(diff)
			}
			if !w.Ledger.Node("n1").Free().Equal(free) {
				t.Error("the dry run has changed the ledger")
			}
		})
	}
}

func summarize(a advice.Advice) summary {
	s := summary{Repairs: a.Repairs}
	for _, holder := range a.Holders {
		s.Holders = append(s.Holders, holder.App.Name)
	}
	for _, bound := range a.Bounds {
		s.Bounds = append(s.Bounds, bound.Queue.Path()+" "+string(bound.Resource))
	}
	for _, request := range a.Ahead {
		s.Ahead = append(s.Ahead, request.App.Name)
	}
	for _, unplaced := range a.Unplaced {
		s.Unplaced += unplaced.Count
	}
	return s
}
