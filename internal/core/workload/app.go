package workload

import (
	"cmp"
	"time"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/queues"
)

// Key has an id that the user gave, or else that of an owner or a pod.
type Key struct{ Namespace, ID, Owner string }

// KeyOf gives a bare pod and the pods it owns one key.
func KeyOf(record *model.Pod) (key Key, name string) {
	if inferred := record.Inferred(); inferred.ID != "" {
		return Key{Namespace: record.Namespace, Owner: inferred.ID}, inferred.Name
	}
	if id := record.Membership.Application; id != "" {
		return Key{Namespace: record.Namespace, ID: id}, id
	}
	owner := cmp.Or(record.Controller.ID, string(record.UID))
	return Key{Namespace: record.Namespace, Owner: owner}, cmp.Or(record.Controller.Name, record.Name)
}

// Class is which rules an application is under.
type Class uint8

const (
	// Queued applications take their turn in a queue.
	Queued Class = iota
	// System applications are in no queue, and go first.
	System
	// Foreign is a pod of another profile that shares the extender. It only keeps off held room.
	Foreign
)

// App is an application: the pods that share a queue, and perhaps form a gang.
type App struct {
	Key  Key
	Name string
	model.Age
	Class Class
	Pods  model.ByAge[*Pod]
	// Bound counts those of its pods that are, and running those of them that are not terminating.
	Bound, running int
	LastArrival    time.Time

	// Account is nil while the application is rejected.
	Account   *queues.Account
	Rejection string
	// User tells apart the applications that different limits apply to.
	User string
	// UserName is whose usage it is.
	UserName string

	// Gang is nil until a pod declares one. While Blocker is set, the
	// declaration is malformed or missing, and no pod may start.
	Gang         *Gang
	Blocker      string
	gangMentions int
	// topology is what its last gang required, for the pods that outlive that.
	topology string
	// Preempted are the pods that kube-scheduler has evicted since the last review.
	Preempted []*Pod

	History
	hasRun bool
	// PlaceholderPods keep its account open.
	PlaceholderPods int
	lastLender      *Request

	touched, ended bool
	reviews        clock.Pacer
	set            *Set
}

// History is what an application's finished pods have left behind.
type History struct {
	// Controller is the id of the controller that made them.
	Controller string
	// RanIn is their queue, and Requested the queue that they asked for.
	RanIn, Requested string
	// Successes counts the members that succeeded, and SucceededFrom is when the latest was bound.
	Successes     map[Role]int
	SucceededFrom time.Time
}

// Role is a task group of one controller's pods.
type Role struct{ Controller, Group string }

// RoleOf returns a pod's role.
func RoleOf(record *model.Pod) Role { return Role{record.Controller.ID, record.Membership.Group} }

// NoteSuccess counts a member that has done its work.
func (h *History) NoteSuccess(record *model.Pod, boundAt time.Time) {
	if h.Successes == nil {
		h.Successes = map[Role]int{}
	}
	h.Successes[RoleOf(record)]++
	h.SucceededFrom = clock.Later(h.SucceededFrom, boundAt)
}

func (a *App) String() string { return a.Key.Namespace + "/" + a.Name }

// MayBeNamedIn reports whether text that is written in a namespace may name the
// application or its queue. Whoever reads it may have no right to any other namespace.
func (a *App) MayBeNamedIn(namespace string) bool { return a.Key.Namespace == namespace }

// DescribeIn is how text that is written in a namespace refers to the application.
func (a *App) DescribeIn(namespace string) string {
	if a.MayBeNamedIn(namespace) {
		return "application " + a.String()
	}
	return "an application of another namespace"
}

// Queue returns the queue of an application that is not rejected.
func (a *App) Queue() *queues.Queue { return a.Account.Queue() }

// QueuePath is empty for an application that is rejected, or is in no queue.
func (a *App) QueuePath() string {
	if a.Account == nil || a.Class != Queued {
		return ""
	}
	return a.Queue().Path()
}

// Ended reports whether the application has given up its name.
func (a *App) Ended() bool { return a.ended }

// MayHaveGang reports whether it is in a queue, and any of its pods speaks of a gang.
func (a *App) MayHaveGang() bool { return !a.ended && a.Account != nil && !a.isPlain() }

func (a *App) isPlain() bool { return a.Gang == nil && a.gangMentions == 0 && a.Blocker == "" }

// Touch marks the application for review.
func (a *App) Touch() {
	if !a.touched {
		a.touched = true
		a.set.touchedApps = append(a.set.touchedApps, a)
	}
}

// TouchSoon is Touch for what happens once to each member. A review looks at
// every pod, so those of a large application are spaced out.
func (a *App) TouchSoon() {
	if a.Gang == nil {
		a.Touch()
		return
	}
	a.set.Clock.Pace(&a.reviews, len(a.Pods)+len(a.Gang.Request.Placeholders), a.Touch)
}

// memberLeft is prompt for the last that ran, as the gang may then be over.
func (a *App) memberLeft() {
	if len(a.Pods) == 0 || a.running == 0 && a.Gang != nil && a.Gang.hadRunning {
		a.Touch()
	} else {
		a.TouchSoon()
	}
}

// Recheck notes that the reason of each of its waiting pods may have changed.
func (a *App) Recheck() {
	for _, p := range a.Pods {
		p.Recheck()
	}
}

func (a *App) countGangMentions(removed, added *model.Pod) {
	if a.Class == Foreign {
		return
	}
	if removed != nil && removed.MentionsGang() {
		a.gangMentions--
	}
	if added != nil && added.MentionsGang() {
		a.gangMentions++
	}
}

func (a *App) noteBound(p *Pod) {
	if a.Bound++; !p.Terminating {
		a.running++
	}
	a.hasRun = true
	if p.Controller.ID != "" && p.OwnerPod() == "" {
		a.Controller = p.Controller.ID
	}
	if g := a.Gang; g != nil && (g.Phase == Starting || g.Phase == Binding) {
		g.Phase = Running
		a.Touch()
	}
}

func (a *App) notePreempted(p *Pod) {
	if p.Preempted && !p.Evicted && p.MentionsGang() {
		a.Preempted = append(a.Preempted, p)
	}
}

// IsIndivisible reports whether its PodGroup may be disrupted only whole.
func (a *App) IsIndivisible() bool {
	return len(a.Pods) > 0 && a.set.podGroups[a.Pods[0].Membership.PodGroup].DisruptAll
}

// AppFor returns the application that a pod would join, or nil if it would begin one.
func (s *Set) AppFor(record *model.Pod) *App {
	key, _ := KeyOf(record)
	return s.apps[key]
}

// join puts a pod in its application, beginning one if need be.
func (s *Set) join(p *Pod) {
	a := s.appOf(p)
	p.App, a.LastArrival = a, s.Clock.Now()
	p.joinedAs = p.Inferred().ID
	a.Pods.Add(p)
	a.countGangMentions(nil, p.Pod.Pod)
	if g := a.Gang; g != nil {
		g.Request.RetryBy(s.Clock.Now())
		if ph := g.readyPlaceFor(p); ph != nil {
			p.takePlace(ph)
			return
		}
	}
	if a.Account == nil {
		s.Queues.Place(a)
	} else if a.isPlain() && !p.IsBound() {
		p.requestAlone()
	}
	a.Touch()
}

func (s *Set) appOf(p *Pod) *App {
	key, name := KeyOf(p.Pod.Pod)
	class := Queued
	if !s.Config.Serves(p.Pod.Pod) {
		key, name, class = Key{Namespace: p.Namespace, Owner: "profile/" + string(p.UID)}, p.Name, Foreign
	} else if s.Config.IsSystem(p.Namespace) {
		class = System
	}
	if s.apps[key] == nil {
		s.apps[key] = &App{Key: key, Name: name, Age: p.Age, Class: class, set: s}
	}
	return s.apps[key]
}

func (a *App) leave(p *Pod, succeeded bool) {
	a.Pods.Remove(p)
	if !p.Terminating {
		a.notePreempted(p)
	}
	if p.IsRunning() {
		a.running--
	}
	if p.IsBound() && p.Group != nil {
		a.Gang.Request.wantsChanged() // it kept away from this member, or depended on it
	}
	a.countGangMentions(p.Pod.Pod, nil)
	switch {
	case !p.IsBound():
		p.unpair()
	case succeeded && p.Group != nil:
		a.Bound--
		a.NoteSuccess(p.Pod.Pod, p.BoundAt)
	default:
		a.Bound--
		a.keepVacancy(p)
	}
	if a.Account == nil && len(a.Pods) > 0 {
		a.set.Queues.Place(a)
	}
	a.memberLeft()
}

// EndIfEmpty ends an application that has nothing left. Its account stays open
// until its last pod, placeholder pods included, has gone.
func (a *App) EndIfEmpty() {
	if len(a.Pods) == 0 && a.Gang == nil {
		a.End()
	}
	if a.ended && len(a.Pods)+a.PlaceholderPods == 0 && a.Account != nil {
		a.Account.Close()
		a.Account = nil
	}
}

// End frees the application's name.
func (a *App) End() {
	if a.ended {
		return
	}
	a.ended = true
	delete(a.set.apps, a.Key)
	a.set.Queues.forget(a)
	if a.hasRun && a.Controller != "" && a.QueuePath() != "" {
		a.set.Queues.Remember(a.Key, History{Controller: a.Controller, RanIn: a.QueuePath(), Requested: a.Requested, Successes: a.Successes})
	}
}
