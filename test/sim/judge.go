package sim

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/engine"
)

// judge keeps its own books of what one Berth process has been told and has
// asked for. Berth answers for those, not for a truth that it has yet to hear.
// The check_*.go files hold it to them.
type judge struct {
	w       *world
	pods    table[types.UID, pod] // as the informer last showed them
	offered table[types.UID, pod] // as the hooks showed them, before or after the informer
	gone    map[types.UID]*pod
	nodes   table[string, node]
	joined  map[string]instant // when each node was first shown
	budgets table[string, budget]
	queues  *queueFile
	owners  table[*job, owner]
	// wholeAt is when each gang last had all its members.
	wholeAt    map[*job]instant
	daemonSets table[*job, daemonSet]

	calls    table[engine.CallID, call]
	binding  table[types.UID, pod] // on the node asked for, until the informer agrees
	evicting map[types.UID]bool
	yielded  map[types.UID]bool // ever chosen as victims, here or in the preempt hook

	writtenOff map[types.UID]bool

	// placeholderPods may be in Berth's books, whether or not the informer shows them.
	placeholderPods table[string, pod]
	// disturbed are the nodes on which this step took room by no choice of Berth's.
	disturbed []string
	// preemption is the call of the preempt hook that this step answers.
	preemption *preemptCall
	// takers are the jobs that Berth has evicted for.
	takers     []*job
	quotaWaits map[*job]quotaWait

	// storedRecalls is what this Berth found when it started.
	storedRecalls string

	previous engine.Snapshot
}

// call is an unanswered call of the bind hook.
type call struct {
	engine.BindRequest
	opened instant
	hungUp bool
}

// history is the part of the books that must outlive a Berth process.
type history struct {
	gangs         table[*job, gangRecord]
	loans         table[*job, loanRecord]
	drainingSince map[string]instant
	queues        *queueFile // the last that any Berth was told
	// squeezed is when each limit may last have been passed by no act of Berth's.
	squeezed map[limitKey]instant
	// modelsSqueezed is the same for any model's maximum.
	modelsSqueezed instant
}

func newHistory() history {
	return history{drainingSince: map[string]instant{}, squeezed: map[limitKey]instant{}}
}

func newJudge(w *world) *judge {
	j := &judge{wholeAt: map[*job]instant{},
		w: w, joined: map[string]instant{}, gone: map[types.UID]*pod{}, evicting: map[types.UID]bool{}, yielded: map[types.UID]bool{},
		writtenOff: map[types.UID]bool{}, quotaWaits: map[*job]quotaWait{}, storedRecalls: w.api.recalls,
	}
	for _, r := range w.history.gangs.values {
		r.excuse(restarted)
	}
	return j
}

func (j *judge) toldPod(old, p *pod) {
	if p == nil {
		j.pods.set(old.UID, nil)
		j.gone[old.UID] = old
		j.binding.set(old.UID, nil)
		if old.isPlaceholder() {
			j.placeholderPods.set(old.Name, nil)
		}
		j.noteMember(old, nil)
		if old.job.completed != 0 && !hosts(j.known(), old.job) {
			j.w.history.gangs.set(old.job, nil)
		}
		return
	}
	j.pods.set(p.UID, p)
	j.offered.set(p.UID, nil)
	asked := j.binding.get(p.UID)
	arrived := p.takesRoom() && (old == nil || old.node == "") && (asked == nil || asked.node != p.node)
	switch {
	case p.isPlaceholder():
		if j.placeholderPods.set(p.Name, p) == nil && arrived {
			j.disturbed = append(j.disturbed, p.node)
		}
	case arrived || old != nil && !p.size.fitsIn(old.size):
		j.disturbed = append(j.disturbed, p.node)
		if wasWrittenOff := p.terminating() && p.deleted < j.w.now; j.w.berth.started || wasWrittenOff || !p.size.fitsIn(p.role.size) {
			j.squeeze(p.job)
		}
	}
	if !p.waits() {
		j.binding.set(p.UID, nil)
	}
	j.noteMember(old, p)
}

func (j *judge) toldNode(old, n *node) {
	if n == nil {
		j.nodes.set(old.name, nil)
	} else {
		j.nodes.set(n.name, n)
	}
	if old == nil {
		j.joined[n.name] = n.created
		if j.w.berth.started {
			j.joined[n.name] = j.w.now
		}
	}
	if old != nil && (n == nil || !n.open() || !old.size.fitsIn(n.size)) {
		j.disturbed = append(j.disturbed, old.name)
	}
}

// toldQueues keeps the last limits of a removed queue, which hold while it drains.
func (j *judge) toldQueues(file *queueFile) {
	file = file.clone()
	for i, q := range file.queues {
		if q.removed {
			file.queues[i] = queue{path: q.path}
			if j.queues != nil {
				file.queues[i] = j.queues.queues[i]
			}
			file.queues[i].removed = true
		}
		if since := j.w.history.drainingSince; !file.drains(q.path) {
			delete(since, q.path)
		} else if since[q.path] == 0 {
			since[q.path] = j.w.now
		}
	}
	j.noteLoweredLimits(file)
	j.queues = file
}

// shown notes kube-scheduler's copy of a pod.
func (j *judge) shown(p *pod) {
	if j.pods.get(p.UID) == nil {
		j.offered.set(p.UID, p)
	}
	j.noteShape(p)
}

func (j *judge) called(request engine.BindRequest) {
	j.calls.set(request.Call, &call{BindRequest: request, opened: j.w.now})
}

func (j *judge) done(effect engine.Effect, err error) {
	if err == nil {
		return
	}
	switch e := effect.(type) {
	case engine.BindPod:
		j.binding.set(e.Pod.UID, nil)
	case engine.EvictPod:
		delete(j.evicting, e.Pod.UID)
	}
}

// find returns Berth's best knowledge of a pod that an effect names.
func (j *judge) find(ref engine.PodRef) *pod {
	if p := j.pods.get(ref.UID); p != nil {
		return p
	}
	p := j.offered.get(ref.UID)
	if p == nil {
		p = j.gone[ref.UID]
	}
	if p == nil {
		j.w.fail(contract, "an effect names %v, which Berth has never been shown", ref)
	}
	return p
}

// known lists the pods that Berth must count. It leaves out one that came and
// went unseen by the informer, of whose end Berth may never be told.
func (j *judge) known() []*pod {
	pods := slices.Clone(j.pods.values)
	for _, p := range j.binding.values {
		if i := slices.Index(pods, j.pods.get(p.UID)); i >= 0 {
			pods[i] = p
		} else if j.w.api.pod(p.PodRef) != nil {
			pods = append(pods, p)
		}
	}
	return pods
}

// step is one step of the engine, in the judge's books.
type step struct {
	before, after  []*pod
	bindingBefore  []*pod // with those that known leaves out
	bound, evicted []*pod
	effects        []engine.Effect
	snapshot       engine.Snapshot
}

func (j *judge) review(effects []engine.Effect, snapshot engine.Snapshot) {
	s := &step{before: j.known(), bindingBefore: slices.Clone(j.binding.values), effects: effects, snapshot: snapshot}
	j.countQuotaWaits()
	for _, effect := range effects {
		j.enter(s, effect)
	}
	s.after = s.before
	if len(s.bound) > 0 {
		s.after = j.known()
	}
	j.checkCalls(s)
	j.checkWholeGangs(s)
	j.checkTopology(s)
	promises := j.promises(s)
	j.checkRoom(s, promises)
	j.checkQuota(s, promises)
	j.checkOwners(s)
	j.checkDegraded(s)
	j.checkModels(s)
	j.checkSlices(s)
	j.checkTallies(s)
	j.checkLedger(s)
	j.checkRequiredNodes(s)
	j.checkDraining(s)
	j.checkEvictions(s)
	j.checkPreemptHook(s)
	j.noteQuotaWaits(s)
	j.forgetEmptiedQueues(s)
	j.previous, j.disturbed, j.preemption = snapshot, nil, nil
	if snapshot.PlaceholderPods == 0 {
		j.placeholderPods = table[string, pod]{}
	}
}

func (j *judge) enter(s *step, effect engine.Effect) {
	switch e := effect.(type) {
	case engine.BindPod:
		p := *j.find(e.Pod)
		j.checkAsked(&p, e)
		j.checkLoan(&p, e)
		if p.waits() {
			p.node = e.Node
			j.binding.set(p.UID, &p)
			s.bound = append(s.bound, &p)
		}
		if p.job.isGang() {
			r := j.w.history.record(p.job)
			r.began = cmp.Or(r.began, j.w.now)
		}
		if p.job.kind == daemon {
			j.disturbed = append(j.disturbed, e.Node)
		}
	case engine.CreatePlaceholderPod:
		j.placeholderPods.set(e.Name, &pod{node: e.Node, size: sizeOf(e.Shape.Request.List())})
	case engine.RecordEvent:
		if e.Reason == "TimedOut" {
			j.checkTimeout(j.find(e.Pod).job)
		}
	case engine.EvictPod:
		j.evicting[e.Pod.UID], j.yielded[e.Pod.UID] = true, true
		s.evicted = append(s.evicted, j.find(e.Pod))
	case engine.Log:
		j.w.require(e.Message != "admission did not settle", promptness, "%s", e.Message)
	case engine.FailPod:
		j.checkFailure(s, j.find(e.Pod))
	}
}

// isRequired reports whether Berth can tell that a pod is a DaemonSet's.
func (j *judge) isRequired(p *pod) bool { return j.daemonSets.get(p.job) != nil }

// stays reports whether a pod runs and has not been asked to go.
func (j *judge) stays(p *pod) bool { return p.runs() && !j.evicting[p.UID] }

// usedOn counts placeholder pods too.
func usedOn(pods []*pod, node string) size {
	return sum(pods, func(p *pod) bool { return p.node == node && !p.ended() })
}

func workOn(pods []*pod, node string) size {
	return sum(pods, func(p *pod) bool { return p.node == node && !p.ended() && !p.isPlaceholder() })
}

func sum(pods []*pod, match func(*pod) bool) size {
	var amount size
	for _, p := range pods {
		if match(p) {
			amount = amount.plus(p.size)
		}
	}
	return amount
}

// namesakes are the pods that Berth may take for members of a job's gang.
func namesakes(pods []*pod, j *job) []*pod {
	return where(pods, func(p *pod) bool { return p.job.name == j.name && !p.isPlaceholder() })
}

// gangsOf lists the gangs that some pods belong to, once each.
func gangsOf(pods []*pod) []*job {
	var jobs []*job
	for _, p := range pods {
		if p.job.isGang() && !slices.Contains(jobs, p.job) {
			jobs = append(jobs, p.job)
		}
	}
	return jobs
}

// The views of a snapshot are zero if it has none of that name.

func nodeView(s engine.Snapshot, name string) engine.NodeView {
	return first(s.Nodes, func(view engine.NodeView) bool { return view.Name == name })
}

func gangView(s engine.Snapshot, name string) engine.GangView {
	return first(s.Gangs, func(view engine.GangView) bool { return view.Name == name })
}

func queueView(s engine.Snapshot, path string) engine.QueueView {
	return first(s.Queues, func(view engine.QueueView) bool { return view.Path == path })
}
