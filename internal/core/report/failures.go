package report

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
)

// A gang that has failed is shown for failureShown after its pods have gone.
const failureShown, failuresKept = 15 * time.Minute, 1000

type failure struct {
	WorkloadView
	key   workload.Key
	owner model.Controller
	at    time.Time
}

// NoteFailure remembers a gang that has timed out, whose pods will soon be gone.
func (r *Reporter) NoteFailure(g *workload.Gang) {
	last := len(r.failures) - 1
	if g.Phase != workload.Failed || len(g.App.Pods) == 0 || last >= 0 && r.failures[last].key == g.App.Key && r.failures[last].Created.Equal(g.Founder.Created) {
		return
	}
	f := failure{r.viewWork(work{app: g.App}), g.App.Key, g.Founder.Controller, r.Clock.Now()}
	f.WaitingPods, f.Waiting = 0, resources.Vector{}
	for i := range f.Groups {
		f.Groups[i].Members = 0
	}
	others := slices.DeleteFunc(r.recentFailures(), func(old failure) bool { return old.key == f.key })
	others = append(others, f)
	r.failures = others[max(0, len(others)-failuresKept):]
}

func (r *Reporter) recentFailures() []failure {
	for len(r.failures) > 0 && r.Clock.Reached(r.failures[0].at.Add(failureShown)) {
		model.Shift(&r.failures)
	}
	return r.failures
}
