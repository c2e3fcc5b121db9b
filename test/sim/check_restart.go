package sim

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/engine"
)

// checkRestart is P8: a Berth that started now would have the books of the one
// that has run all along. It waits for a moment with no write in flight.
func (a *auditor) checkRestart() {
	const quiet, gap = 1500 * time.Millisecond, 10 * time.Second
	w := a.w
	if w.now < max(a.lastWrite, a.lastUpset, w.berth.busyUntil)+quiet || a.lastReplay > a.lastWrite || w.now < a.lastReplay+gap || len(w.berth.calls.values) > 0 {
		return
	}
	a.lastReplay = w.now
	// A pod that came and went unseen by the informer is forgotten only in time.
	if len(w.berth.judge.offered.values) > 0 && w.now < a.calmFrom+2*time.Minute {
		return
	}
	isBack := func(p *pod) bool { return p.takesRoom() && w.berth.judge.writtenOff[p.UID] && !w.kubelets.isCutOff(p) }
	if w.excuses(nodeIsBack, slices.ContainsFunc(w.api.pods.values, isBack)) {
		return
	}
	w.seen["restart is compared"]++
	running, restarted := w.lastingBooks(w.berth.engine.Snapshot()), w.lastingBooks(w.secondBerth().Snapshot())
	lost := where(running, func(line string) bool { return !slices.Contains(restarted, line) })
	gained := where(restarted, func(line string) bool { return !slices.Contains(running, line) })
	w.require(len(lost)+len(gained) == 0, restarts, "a restart would turn %q into %q", lost, gained)
}

// secondBerth starts an engine on what the API server has. Its effects are dropped.
func (w *world) secondBerth() *engine.Engine {
	e := engine.New(w.options.config, wallTime(w.now))
	if w.api.saved.text != "" {
		w.must(e.RestoreQueues(w.api.saved.text))
	}
	e.SetQueues(w.parse(w.api.queueFile()))
	driver := w.newDriver()
	for _, n := range w.api.nodes.values {
		driver.setNode(e, n)
	}
	for _, b := range w.api.budgets.values {
		e.SetBudget(b.object())
	}
	for _, g := range w.api.podGroups.values {
		e.SetPodGroup(g.read())
	}
	for _, d := range w.api.daemonSets.values {
		e.SetDaemonSet(userNamespace, d.job.uid)
	}
	owners := newInference()
	for _, o := range w.api.owners.values {
		owners.SetOwner(o.read())
	}
	w.restoreRecalls(e)
	for _, b := range w.api.batchJobs.values {
		e.SetJob(b.read())
	}
	for _, p := range w.api.pods.values {
		e.SetPod(driver.SetPod(owners.read(p)).Pod)
	}
	e.PodsListed(strconv.Itoa(w.api.version))
	e.Start()
	e.Effects()
	return e
}

// lastingBooks writes out what must survive a restart. Back-offs do not, so a
// new Berth may admit at once what waits, and charge its queue.
func (w *world) lastingBooks(s engine.Snapshot) []string {
	lines := []string{fmt.Sprintf("%d pods wait", s.WaitingPods)}
	for _, q := range s.Queues {
		line := fmt.Sprintf("queue %s, draining %t", q.Path, q.Draining)
		unsettled := func(j *job) bool {
			return queue{path: q.Path}.contains(j.queue) && slices.ContainsFunc(w.api.podsOf(j), (*pod).waits)
		}
		completes := func(g engine.GangView) bool {
			return queue{path: q.Path}.contains(g.Queue) && g.State == gang.Completing
		}
		if !slices.ContainsFunc(w.jobs, unsettled) && !slices.ContainsFunc(w.berth.engine.Snapshot().Gangs, completes) {
			line += fmt.Sprintf(", is charged %v", amount(q.Used))
		}
		if q.Applications > 0 && slices.ContainsFunc(w.api.pods.values, func(p *pod) bool { return p.runs() && queue{path: q.Path}.contains(p.job.queue) }) {
			lines = append(lines, line)
		}
	}
	runs := func(g engine.GangView) bool {
		return slices.ContainsFunc(w.api.pods.values, func(p *pod) bool { return p.job.name == g.Name && p.runs() && !p.isPlaceholder() })
	}
	for _, g := range where(s.Gangs, runs) {
		for _, group := range g.Groups {
			// A new Berth cannot tell how long a waiting member has had room kept for it.
			toCome := max(0, group.Placeholders.Held+group.Placeholders.Waiting-(group.Members-group.Bound))
			lines = append(lines, fmt.Sprintf("gang %s in %s has %d bound in group %q, and room for %d to come", g.Name, g.Queue, group.Bound, group.Name, toCome))
		}
	}
	return lines
}
