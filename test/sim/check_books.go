package sim

import (
	"slices"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/resources"
)

// bindingsOf counts a job's pods that Berth has asked to bind, and not yet seen bound.
func (j *judge) bindingsOf(name string) (count int) {
	for _, p := range j.binding.values {
		if p.job.name == name {
			count++
		}
	}
	return count
}

// checkTallies is P3: every placeholder is in one phase, and an end is final.
func (j *judge) checkTallies(s *step) {
	for _, view := range s.snapshot.Gangs {
		for _, g := range view.Groups {
			t := g.Placeholders
			whole := t.Count == t.Waiting+t.Held+t.Replaced+t.TimedOut+t.Released
			surplus := t.Waiting + t.Held - g.Min
			tooMany := surplus > 0 && !j.w.excuses(bindingInFlight, surplus <= j.bindingsOf(view.Name))
			if !whole || min(t.Waiting, t.Held, t.Replaced, t.TimedOut, t.Released) < 0 || tooMany {
				j.w.fail(endsOnce, "group %q of %s, with a minimum of %d, counts %+v", g.Name, view.Name, g.Min, t)
			}
			was := earlierTally(j.previous, view, g.Name)
			if t.Count >= was.Count && (t.Replaced < was.Replaced || t.TimedOut < was.TimedOut || t.Released < was.Released) {
				j.w.fail(endsOnce, "group %q of %s went from %+v to %+v", g.Name, view.Name, was, t)
			}
		}
	}
}

// earlierTally is zero unless the gang was, and is, running. A name's next run
// counts from zero again.
func earlierTally(earlier engine.Snapshot, view engine.GangView, group string) gang.Tally {
	i := slices.IndexFunc(earlier.Gangs, func(v engine.GangView) bool { return v.Name == view.Name && v.Created.Equal(view.Created) })
	if i >= 0 && view.State == gang.Running && earlier.Gangs[i].State == gang.Running {
		for _, g := range earlier.Gangs[i].Groups {
			if g.Name == group {
				return g.Placeholders
			}
		}
	}
	return gang.Tally{}
}

func amount(v resources.Vector) size {
	return size{int(v.Get("cpu") / 1000), int(v.Get(gpuResource)), int(v.Get("pods"))}
}

// covers is stricter than fitsIn: a negative amount covers nothing.
func (s size) covers(t size) bool { return s.least(t) == t }

// checkLedger audits the engine's books against the judge's, so that a missed
// charge or a double release shows at once, and not when it does harm.
func (j *judge) checkLedger(s *step) {
	onNode, inQueue := make(map[string]size, len(s.snapshot.Nodes)), map[string]size{}
	for _, p := range s.after {
		if p.takesRoom() && !p.isPlaceholder() {
			onNode[p.node] = onNode[p.node].plus(p.size)
		}
		if j.isCharged(p) {
			inQueue[p.job.queue] = inQueue[p.job.queue].plus(p.size)
		}
	}
	for _, view := range s.snapshot.Nodes {
		if amount(view.Used) != onNode[view.Name] || !amount(view.Held).covers(size{}) {
			j.explainNode(view, s)
		}
	}
	for _, view := range s.snapshot.Queues {
		var want size
		for path, charge := range inQueue {
			if (queue{path: view.Path}).contains(path) {
				want = want.plus(charge)
			}
		}
		if used := amount(view.Used); !used.covers(want) {
			j.w.fail(endsOnce, "queue %s is charged %v, but its pods take %v", view.Path, used, want)
		}
	}
}

// explainNode fails unless a difference is due to placeholder pods on their way
// out, or to Bindings in flight, which may count as used or as held.
func (j *judge) explainNode(view engine.NodeView, s *step) {
	used, held := amount(view.Used), amount(view.Held)
	seen, inFlight := workOn(j.pods.values, view.Name), workOn(j.binding.values, view.Name)
	asked := sum(s.after, func(p *pod) bool {
		return p.node == view.Name && p.job.kind != daemon && j.binding.get(p.UID) != nil
	})
	tooLittle := !used.covers(seen) || !held.covers(size{}) || !used.plus(held).covers(seen.plus(asked))
	paused := sum(j.placeholderPods.values, func(p *pod) bool { return p.node == view.Name })
	tooMuch := !seen.plus(inFlight).plus(paused).covers(used)
	if tooLittle || tooMuch {
		j.w.fail(endsOnce, "node %s has %v used and %v held, but its pods take %v and Bindings in flight %v", view.Name, used, held, seen, inFlight)
	}
}
