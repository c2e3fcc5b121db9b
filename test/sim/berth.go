package sim

import (
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/queues"
)

// berth is one Berth process: the real engine, in a model of the service.
type berth struct {
	w         *world
	engine    *engine.Engine
	inference inference
	driver    driver
	judge     *judge
	started   bool
	stopped   bool
	killed    instant

	calls     table[engine.CallID, bindCall] // unanswered
	alarm     instant
	busy      map[string]instant // by object: when its last write ends
	busyUntil instant            // and when the last of all does
}

func (w *world) startBerth() {
	w.log("berth", "starts")
	b := &berth{w: w, engine: engine.New(w.options.config, wallTime(w.now)), inference: newInference(), driver: w.newDriver(), judge: newJudge(w), busy: map[string]instant{}}
	w.berth = b
	w.audit.upset()
	if saved := w.api.saved; saved.text != "" {
		w.must(b.engine.RestoreQueues(saved.text))
		b.judge.queues = saved.file // with the limits of the removed queues
		b.judge.toldQueues(saved.file)
	}
	w.restoreRecalls(b.engine)
	if w.api.usage != "" {
		w.must(b.engine.RestoreUsage(w.api.usage))
	}
	w.api.batchJobs.watch(w, &b.stopped, b.batchJobChanged)
	for _, list := range shuffled(w.dice, []func(){
		func() { w.api.pods.watch(w, &b.stopped, byUID(b.podChanged)) },
		func() { w.api.nodes.watch(w, &b.stopped, b.nodeChanged) },
		func() { w.api.budgets.watch(w, &b.stopped, b.budgetChanged) },
		func() { w.api.podGroups.watch(w, &b.stopped, b.podGroupChanged) },
		func() { w.api.owners.watch(w, &b.stopped, b.ownerChanged) },
		func() { w.api.daemonSets.watch(w, &b.stopped, b.daemonSetChanged) },
		func() { w.api.queues.watch(w, &b.stopped, b.queuesChanged) },
	}) {
		list()
	}
	b.step(func() {
		b.engine.PodsListed(strconv.Itoa(w.api.version))
		b.engine.Start()
		b.started = true
	})
}

func (b *berth) up() bool { return b.started && !b.stopped }

// kill is kill -9. Only writes already sent may still land.
func (b *berth) kill() { b.killForAtLeast(100 * time.Millisecond) }

func (b *berth) killForAtLeast(downtime time.Duration) {
	w := b.w
	w.log("berth", "is killed")
	w.seen["Berth is killed"]++
	b.stopped, b.killed = true, w.now
	for _, c := range b.calls.values {
		w.after(w.delay(), func() { c.finish(false) })
	}
	w.after(w.span(downtime, 10*time.Second), w.startBerth)
}

// step makes one call into the engine, has the judge review what came of it,
// and carries that out.
func (b *berth) step(call func()) {
	if b.stopped {
		return
	}
	w := b.w
	w.countStep()
	b.engine.Advance(wallTime(w.now))
	call()
	effects := b.engine.Effects()
	if !b.started {
		w.require(len(effects) == 0, contract, "effects before Start: %v", effects)
		return
	}
	for _, effect := range effects {
		w.logEffect(effect)
	}
	if len(effects) > 0 || !w.options.skipsQuietSteps {
		b.judge.review(effects, b.engine.Snapshot())
	}
	for _, effect := range effects {
		b.carryOut(effect)
	}
	b.setAlarm()
	if w.chance(w.weather.crash) {
		b.kill()
	}
}

func (b *berth) setAlarm() {
	deadline, ok := b.engine.NextDeadline()
	due := max(b.w.now, deadline.Sub(wallTime(0)))
	if !ok || b.alarm != 0 && b.alarm <= due {
		return
	}
	b.alarm = due
	b.w.at(due, func() {
		if b.alarm == due {
			b.alarm = 0
			b.step(func() { b.w.log("berth", "timer") })
		}
	})
}

func (b *berth) podChanged(old, p *pod) {
	b.step(func() {
		b.judge.toldPod(old, p)
		if p == nil {
			b.w.log("berth", "sees %s(%s) gone", old.Name, old.UID)
			b.inference.DeletePod(old.UID)
			b.driver.DeletePod(old.UID)
			b.engine.DeletePod(old.UID)
			return
		}
		b.w.log("berth", "sees %v", p)
		b.engine.SetPod(b.driver.SetPod(b.inference.follow(p)).Pod)
	})
}

func (b *berth) daemonSetChanged(old, current *daemonSet) {
	b.step(func() {
		if current == nil {
			b.w.log("berth", "sees %v gone", old)
			b.judge.daemonSets.set(old.job, nil)
			b.engine.DeleteDaemonSet(old.job.uid)
			return
		}
		b.w.log("berth", "sees %v", current)
		b.judge.daemonSets.set(current.job, current)
		b.engine.SetDaemonSet(userNamespace, current.job.uid)
	})
}

func (b *berth) nodeChanged(old, n *node) {
	b.step(func() {
		b.judge.toldNode(old, n)
		if n == nil {
			b.w.log("berth", "sees %s gone", old.name)
			b.engine.DeleteNode(old.name)
			return
		}
		b.w.log("berth", "sees %v", n)
		b.driver.setNode(b.engine, n)
	})
}

func (b *berth) budgetChanged(old, current *budget) {
	b.step(func() {
		if current == nil {
			b.w.log("berth", "sees the budget of %s gone", old.key())
			b.judge.budgets.set(old.key(), nil)
			b.engine.DeleteBudget(userNamespace, old.key())
			return
		}
		b.w.log("berth", "sees %v", current)
		b.judge.budgets.set(current.key(), current)
		b.engine.SetBudget(current.object())
	})
}

func (b *berth) podGroupChanged(old, current *podGroup) {
	b.step(func() {
		if current == nil {
			b.w.log("berth", "sees %v gone", old)
			b.engine.DeletePodGroup(old.read().Key)
			return
		}
		b.w.log("berth", "sees %v", current)
		b.engine.SetPodGroup(current.read())
	})
}

func (w *world) parse(file *queueFile) *queues.Config {
	config, err := queues.Parse([]byte(file.text()))
	w.must(err)
	return config
}

func (b *berth) queuesChanged(_, file *queueFile) {
	config := b.w.parse(file)
	b.step(func() {
		b.w.log("berth", "sees %v", file)
		b.judge.toldQueues(file)
		b.engine.SetQueues(config)
	})
}

func (b *berth) filter(p *pod, nodes []string) []string {
	var result engine.FilterResult
	b.step(func() {
		result = b.engine.Filter(engine.FilterRequest{Pod: b.driver.Resolve(b.inference.read(p)), Nodes: nodes})
		b.w.log("berth", "filter %s(%s) %v: %v %s", p.Name, p.UID, nodes, result.Nodes, result.Reason)
		b.judge.filtered(p, nodes, result)
	})
	return result.Nodes
}

func (b *berth) prioritize(p *pod, nodes []string) (scores []int64) {
	b.step(func() { scores = b.engine.Prioritize(p.UID, nodes) })
	return scores
}

func (b *berth) preempt(p *pod, candidates map[string][]types.UID) (allowed map[string][]types.UID) {
	b.step(func() {
		allowed = b.engine.Preempt(b.driver.Resolve(b.inference.read(p)), candidates)
		b.w.log("berth", "preempt for %s %v: %v", p.Name, candidates, allowed)
		b.judge.preempted(p, candidates, allowed)
	})
	return allowed
}

func (b *berth) bind(c *bindCall) {
	if !b.up() {
		c.finish(false)
		return
	}
	b.w.lastCall++
	c.Call = b.w.lastCall
	b.calls.set(c.Call, c)
	b.step(func() {
		b.w.log("berth", "bind call %d: %s(%s) on %s", c.Call, c.Pod.Name, c.Pod.UID, c.Node)
		b.judge.called(c.BindRequest)
		b.engine.Bind(c.BindRequest)
	})
}

func (b *berth) hangUp(c *bindCall) {
	if b.calls.set(c.Call, nil) == nil {
		return
	}
	b.step(func() {
		b.w.log("berth", "bind call %d hangs up", c.Call)
		b.w.seen["bind call hangs up"]++
		b.judge.calls.get(c.Call).hungUp = true
		b.engine.CancelBind(c.BindRequest)
	})
}

// parks is the webhook, which fails open.
func (b *berth) parks(p *pod) (park bool) {
	if config := b.w.options.config; config.GateAllPods && b.up() && config.MayGate(engine.ReadPod(p.object())) {
		return true
	}
	if b.w.options.webhook && b.up() {
		b.step(func() { park = b.engine.ShouldPark(b.driver.Resolve(b.inference.read(p))) })
	}
	return park
}
