package replay

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/queues"
)

const (
	// samples is how often a replay looks at the engine's books.
	samples = 2000
	// giveUpAfter ends a replay in which jobs wait, but none runs or is to come.
	giveUpAfter = 24 * time.Hour
)

// epoch is the engine's time at second 0 of a trace.
var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// world is a cluster in which every call and write takes no time.
type world struct {
	Input
	clock
	engine *engine.Engine
	scheduler
	models modelValues

	pods map[types.UID]*pod
	// arriving has the indexes of the jobs that are submitted at this moment.
	arriving []int
	// unfinished has the submitted jobs by their index in the trace.
	unfinished map[int]*job
	finished   int
	// lastEvent is when something last happened outside the engine.
	lastEvent time.Duration
	lost      float64
	result    Result
	asks      bool
}

func newWorld(in Input) *world {
	from, to := in.Span()
	order, outcomes := in.arrivals()
	w := &world{
		Input:      in,
		asks:       in.HasLimits(),
		clock:      newClock(from),
		scheduler:  newScheduler(in.Cluster),
		models:     modelValuesOf(in.Cluster),
		pods:       map[types.UID]*pod{},
		unfinished: map[int]*job{},
		result:     Result{Scheduler: "Berth", Outcomes: outcomes},
	}
	w.startEngine()
	for _, i := range order {
		w.at(in.Jobs[i].Submit, func() { w.arriving = append(w.arriving, i) })
	}
	gap := (to - from) / samples
	for i := range samples {
		w.at(from+time.Duration(i)*gap+gap/2, w.sample)
	}
	return w
}

// startEngine turns placeholder pods off: they are for autoscalers and other
// schedulers, and a replay has neither.
func (w *world) startEngine() {
	w.engine = engine.New(engine.Config{
		Namespace:            "berth-system",
		SchedulerNames:       []string{schedulerName},
		PlaceholderPodsAfter: engine.Never,
		TrustUserInfo:        true,
	}, w.wallTime())
	counted := queues.NewTree(cmp.Or(w.Queues, queues.Default())).Models()
	for _, n := range w.nodes {
		w.engine.SetNode(engine.ReadNode(n.object(modelLabels(w.models[n.Model], counted))))
	}
	if w.Queues != nil {
		w.engine.SetQueues(w.Queues)
	}
	w.engine.Start()
}

func (w *world) wallTime() time.Time { return epoch.Add(w.now) }

// step moves to the next moment at which something happens, and reports whether
// there was one.
func (w *world) step() bool {
	due, pending := w.next()
	if !pending {
		due = w.lastEvent + giveUpAfter
	}
	deadline, set := w.engine.NextDeadline()
	switch {
	case !pending && len(w.unfinished) == 0:
		return false
	case set && deadline.Sub(epoch) < due:
		w.now = max(w.now, deadline.Sub(epoch))
	case pending:
		w.now, w.lastEvent = due, due
	default:
		return false
	}
	w.engine.Advance(w.wallTime())
	w.runDue()
	for i, index := range w.arriving {
		// A gang is admitted as soon as its pods exist, and would pass an earlier
		// pod that kube-scheduler has yet to try.
		if i > 0 && w.Jobs[index].Pods > 1 {
			w.settle()
		}
		w.submit(index)
	}
	w.settle()
	w.arriving = nil
	return true
}

// settle lets the engine and kube-scheduler do all that they can at this moment.
func (w *world) settle() {
	w.carryOutEffects()
	w.schedulePods()
}

// carryOutEffects ignores the writes that only tell people something.
func (w *world) carryOutEffects() {
	for effects := w.engine.Effects(); len(effects) > 0; effects = w.engine.Effects() {
		for _, effect := range effects {
			switch effect := effect.(type) {
			case engine.BindPod:
				w.engine.Done(effect, nil)
				w.bind(w.pods[effect.Pod.UID], effect)
			case engine.AnswerBind:
				w.bindAnswered(effect)
			case engine.PatchPod:
				if effect.Annotations[engine.WakeAnnotation] != "" {
					w.enqueue(w.pods[effect.Pod.UID])
				}
			case engine.EvictPod:
				w.evict(w.pods[effect.Pod.UID])
				w.engine.Done(effect, nil)
			}
		}
	}
}

func (w *world) sample() {
	sample := Sample{At: w.now, Lost: w.lost}
	for _, n := range w.engine.Snapshot().Nodes {
		free := n.Allocatable.Get(gpu) - n.Used.Get(gpu) - n.Held.Get(gpu)
		sample.IdleReserved += int(max(0, min(free, n.Reserved.Get(gpu))))
	}
	w.result.Samples = append(w.result.Samples, sample)
}

// explainUnfinished asks once for each kind of job, as an answer is costly.
func (w *world) explainUnfinished() {
	type kind struct {
		queue, user string
		shape       shape
	}
	reasons := map[kind]string{}
	for i := range w.Jobs {
		j := w.unfinished[i]
		if j == nil {
			continue
		}
		k := kind{j.Queue, j.User, shapeOf(j.Job)}
		if reasons[k] == "" {
			why, _ := w.engine.Explain(j.pods[0].Namespace, j.pods[0].Name)
			reasons[k] = cmp.Or(why.Reason, "Berth did not start it")
		}
		j.outcome.Refusal = reasons[k]
	}
}
