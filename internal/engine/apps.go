package engine

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// memorySpan is how long an ended application's controller may carry on as if
// it had not ended.
const memorySpan = 15 * time.Minute

// appKey has an id that the user gave, or else that of an owner or a pod.
type appKey struct{ namespace, id, owner string }

// app is an application: the pods that share a queue, and perhaps form a gang.
type app struct {
	key  appKey
	name string
	age
	since time.Time
	pods  byAge[*pod]

	// account is nil while the application is rejected.
	account   *queues.Account
	rejection string
	requested string
	user      string
	// unqueued applications are the system's and other profiles'.
	unqueued, foreign bool

	// gang is nil until a pod declares one. While blocker is set, the
	// declaration is malformed or missing, and no pod may start.
	gang         *gangState
	blocker      string
	gangMentions int
	// topology is what its last gang required, for the pods that outlive that.
	topology string
	// indivisible is set if its PodGroup is disrupted only whole.
	indivisible bool
	lastArrival time.Time

	bound      int
	hasRun     bool
	controller string
	successes  map[success]int
	// ranIn is the queue of its pods that finished before a restart.
	ranIn string
	// succeededFrom is when the latest member that succeeded was bound.
	succeededFrom time.Time
	standIns      int
	// preempted are the pods that kube-scheduler has evicted since the last review.
	preempted []*pod

	stale, ended bool
}

type success struct{ controller, group string }

// memory is what outlasts an application that had a controller.
type memory struct {
	controller, queue, requested string
	successes                    map[success]int
}

func (a *app) String() string { return a.key.namespace + "/" + a.name }

func (a *app) queue() *queues.Queue { return a.account.Queue() }

func (a *app) queuePath() string {
	if a.account == nil || a.unqueued {
		return ""
	}
	return a.queue().Path()
}

func (a *app) isPlain() bool { return a.gang == nil && a.gangMentions == 0 && a.blocker == "" }

func (a *app) countGangMentions(removed, added *Pod) {
	if a.foreign {
		return
	}
	if removed != nil && removed.mentionsGang() {
		a.gangMentions--
	}
	if added != nil && added.mentionsGang() {
		a.gangMentions++
	}
}

func (a *app) noteBound(p *pod) {
	a.bound++
	a.hasRun = true
	if p.controller.id != "" && p.ownerPod() == "" {
		a.controller = p.controller.id
	}
}

func (a *app) noteSuccess(record *Pod) {
	if a.successes == nil {
		a.successes = map[success]int{}
	}
	a.successes[success{record.controller.id, record.membership.Group}]++
}

// keyOf gives a bare pod and the pods it owns one key.
func keyOf(record *Pod) (key appKey, name string) {
	if id := record.membership.Application; id != "" {
		return appKey{namespace: record.Namespace, id: id}, id
	}
	owner := cmp.Or(record.controller.id, string(record.UID))
	return appKey{namespace: record.Namespace, owner: owner}, cmp.Or(record.controller.name, record.Name)
}

// join puts a pod in its application, beginning one if need be.
func (e *Engine) join(p *pod) {
	a := e.appFor(p)
	p.app, a.lastArrival = a, e.now
	a.pods.add(p)
	a.countGangMentions(nil, p.Pod)
	if a.gang != nil {
		e.rouse(a.gang.claim, e.now)
	}
	if a.account == nil {
		e.place(a)
	} else if a.isPlain() && p.Node == "" {
		e.openSolo(p)
	}
	e.touchApp(a)
}

func (e *Engine) appFor(p *pod) *app {
	key, name := keyOf(p.Pod)
	foreign := !e.serves(p.Pod)
	if foreign {
		key, name = appKey{namespace: p.Namespace, owner: "profile/" + string(p.UID)}, p.Name
	}
	if a := e.apps[key]; a != nil && a.gang != nil {
		e.endIfSuperseded(a, p)
	}
	if a := e.apps[key]; a != nil {
		return a
	}
	a := &app{key: key, name: name, age: p.age, since: e.now, foreign: foreign}
	a.unqueued = foreign || e.isSystem(p.Namespace)
	e.apps[key] = a
	return a
}

func (e *Engine) isSystem(namespace string) bool {
	return namespace == metav1.NamespaceSystem || namespace == e.config.Namespace
}

func (e *Engine) leave(p *pod, succeeded bool) {
	a := p.app
	a.pods.remove(p)
	if !p.terminating {
		a.notePreempted(p)
	}
	a.countGangMentions(p.Pod, nil)
	switch {
	case !p.isBound():
		e.unpair(p)
	case succeeded && p.group != nil:
		a.bound--
		a.noteSuccess(p.Pod)
		a.succeededFrom = later(a.succeededFrom, p.boundAt)
	default:
		a.bound--
		e.holdForReplacement(p)
	}
	if a.account == nil && len(a.pods) > 0 {
		e.place(a)
	}
	e.touchApp(a)
}

// charge changes one of an application's charges to a new amount. Every change
// of quota goes through here.
func (e *Engine) charge(a *app, charged *resources.Vector, amount resources.Vector) {
	if charged.Equal(amount) {
		return
	}
	a.account.Charge(amount)
	a.account.Refund(*charged)
	e.usageEpoch++
	// A larger charge may have taken the quota of a gang whose clock is running.
	e.passWanted = e.passWanted || !charged.FitsIn(amount) || e.timing
	*charged = amount
}

func (e *Engine) reviewApp(a *app) {
	if !a.ended && a.account != nil && !a.isPlain() {
		e.reviewGang(a)
		e.finishPreemption(a)
	}
	if len(a.pods) == 0 && a.gang == nil {
		e.endApp(a)
	}
	switch {
	case !a.ended:
		e.persist(a)
	case len(a.pods) == 0 && a.standIns == 0 && a.account != nil:
		a.account.Close()
		a.account = nil
	}
}

// endApp frees the application's name. Its account stays open until its last
// pod, placeholder pods included, has gone.
func (e *Engine) endApp(a *app) {
	if a.ended {
		return
	}
	a.ended = true
	delete(e.apps, a.key)
	e.rejected.remove(a)
	if a.hasRun && a.controller != "" && a.queuePath() != "" {
		e.remember(a.key, &memory{a.controller, a.queuePath(), a.requested, a.successes})
	}
}

func (e *Engine) remember(key appKey, m *memory) {
	e.memories[key] = m
	e.after(memorySpan, func() {
		if e.memories[key] == m {
			delete(e.memories, key)
		}
	})
}
