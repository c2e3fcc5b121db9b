package preempt

import (
	"time"

	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
)

// restartCost is the run time that any eviction is taken to waste, in stopping
// and starting again. It keeps a large job that has just started from looking free.
const restartCost = 5 * time.Minute

// lossOf measures work in seconds of the whole cluster, by the pod's dominant
// resource. Berth cannot see checkpoints, so all that a pod has run counts.
func (e *Evictor) lossOf(size resources.Vector, ran time.Duration) float64 {
	return size.ShareOf(e.Ledger.Allocatable()) * (ran + restartCost).Seconds()
}

// isTooNew reports whether its queue's minimum run time still protects a victim.
// A whole gang goes by its oldest pod, or each replacement would protect it anew.
func (s *search) isTooNew(v *Victim) bool {
	if v.isRecall || len(v.pods) == 0 {
		return false
	}
	left := MinRuntimeLeft(v.pods[0])
	for _, p := range v.pods[1:] {
		left = min(left, MinRuntimeLeft(p))
	}
	if left > 0 {
		s.Clock.NoLaterThan(s.Clock.In(left), &s.maturing, s.Matured)
	}
	return left > 0
}

// MinRuntimeLeft returns how much longer a bound pod is safe from preemption.
func MinRuntimeLeft(p *workload.Pod) time.Duration {
	if !isQueued(p) || p.IsLeaving() {
		return 0
	}
	return max(0, p.App.Queue().MinRuntime()-p.HasRunFor())
}
