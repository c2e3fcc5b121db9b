package preempt

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// target is an application, as preemption sees it.
type target struct {
	app *workload.App // nil for another scheduler's pod
	// owners are its pods that control others, as a Spark driver does.
	owners map[types.UID]bool
	// spare counts each group's running members above its minimum.
	spare map[*workload.Group]int
	// core is the charge of what it cannot lose: its minimum members, and owners.
	core resources.Vector
	// indivisible is set if its PodGroup may be disrupted only whole.
	indivisible bool
	// interdependent is set for that, for a started gang, and while an owner of pods runs.
	interdependent bool
	// whole is the victim that is all of it, and parts are the pods and holds
	// taken one by one, which taking the whole supersedes.
	whole *Victim
	parts []*Victim
}

// Impact tells what applications can lose. It looks at each of them once.
type Impact map[*workload.App]*target

func (known Impact) of(a *workload.App) *target {
	if t := known[a]; t != nil {
		return t
	}
	started := a.Gang != nil && a.Gang.HasStarted()
	t := &target{app: a, indivisible: a.IsIndivisible(), owners: map[types.UID]bool{}, spare: map[*workload.Group]int{}}
	for _, p := range a.Pods {
		if owner := p.OwnerPod(); owner != "" {
			t.owners[owner] = true
		}
		if started && p.Stays() && p.Group != nil {
			if !t.isMember(p) {
				t.spare[p.Group] = -p.Group.Min
			}
			if t.spare[p.Group]++; t.spare[p.Group] <= 0 {
				t.core = t.core.Add(p.Entry.Charge())
			}
		}
	}
	for _, p := range a.Pods {
		if t.isStayingOwner(p) && p.Group == nil {
			t.core = t.core.Add(p.Entry.Charge())
		}
	}
	if started {
		t.core = t.core.Add(a.Gang.Request.Charged())
	}
	t.interdependent = t.indivisible || started || slices.ContainsFunc(a.Pods, t.isStayingOwner)
	known[a] = t
	return t
}

func (t *target) isStayingOwner(p *workload.Pod) bool { return t.owners[p.UID] && p.Stays() }

func (t *target) isMember(p *workload.Pod) bool {
	_, counted := t.spare[p.Group]
	return counted
}

// canLose reports whether the application goes on without the pod.
func (t *target) canLose(p *workload.Pod) bool {
	isNeededMember := t.isMember(p) && t.spare[p.Group] <= 0
	return !t.indivisible && !t.owners[p.UID] && !isNeededMember
}

// isBrokenWithout reports whether a pod that has left took its group below the minimum.
func (t *target) isBrokenWithout(p *workload.Pod) bool {
	if p.Group == nil || t.app.Gang == nil || !t.app.Gang.HasStarted() {
		return t.indivisible
	}
	return t.indivisible || t.spare[p.Group] < 0 || !t.isMember(p) && p.Group.Min > 0
}

func (t *target) lose(p *workload.Pod, count int) {
	if t.isMember(p) {
		t.spare[p.Group] -= count
	}
}

// Breaks reports whether losing the pods takes a gang below its minimum, or an
// application's owner away.
func (known Impact) Breaks(victims []*workload.Pod) bool {
	breaks := false
	for _, p := range victims {
		if p.App != nil && !p.IsLeaving() {
			t := known.of(p.App)
			breaks = breaks || !t.canLose(p)
			t.lose(p, 1)
			defer t.lose(p, -1)
		}
	}
	return breaks
}

// InvadesGuarantee reports whether the victims take a queue below its guarantee
// for a pod that, behind fences and offsets, does not outrank them. That queue
// would reclaim the room, and the two would evict each other for ever.
func (known Impact) InvadesGuarantee(l *ledger.Ledger, p *workload.Pod, victims []*workload.Pod) bool {
	if !isQueued(p) {
		return false
	}
	tx := l.DryRun()
	defer tx.Rollback()
	for _, v := range victims {
		if !isQueued(v) || v.IsLeaving() || queues.ComparePriority(p.App.Queue(), p.Priority, v.App.Queue(), v.Priority) > 0 {
			continue
		}
		lost := v.Entry.Charge()
		if !known.of(v.App).canLose(v) {
			lost = v.App.Account.Used()
		}
		if !v.App.Queue().CanSpare(lost, p.App.Queue()) {
			return true
		}
		tx.Free(ledger.Booking{Account: v.App.Account, Charge: lost})
	}
	return false
}

// IsGuaranteedAgainst is InvadesGuarantee for the room of a gang that is forming.
func IsGuaranteedAgainst(forming *workload.Request, p *workload.Pod) bool {
	if !isQueued(p) || forming.App.QueuePath() == "" {
		return false
	}
	owner, taker := forming.App.Queue(), p.App.Queue()
	return queues.ComparePriority(taker, p.Priority, owner, forming.Priority) <= 0 && !owner.CanSpare(forming.Charged(), taker)
}

func isQueued(p *workload.Pod) bool { return p.App != nil && p.App.QueuePath() != "" }
