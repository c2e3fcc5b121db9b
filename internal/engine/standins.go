package engine

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/gang"
)

const (
	deleteRetry = 2 * time.Second
	// createRetry also spaces pods that someone else deletes or a kubelet fails.
	createRetry = 10 * time.Second
	// unseenWait is how long a deleted pod that the informer never showed may
	// still turn up.
	unseenWait = 5 * time.Second
)

// standIn is a placeholder pod, from the moment that its creation is asked for
// until it is known to be gone. While it belongs to a placeholder, only the
// placeholder is in the books. Once dismissed, it is in them like any other pod
// that is terminating.
type standIn struct {
	pod
	placeholder *placeholder

	creating, seen, retired, deleting, deleted bool
}

func (e *Engine) isStandIn(record *Pod) bool {
	return record.placeholderOf != nil && record.Namespace == e.config.Namespace
}

func (e *Engine) tendStandIns(c *claim) {
	if !c.isGang() {
		return
	}
	var next time.Time
	for _, ph := range c.placeholders {
		switch due := e.standInDue(ph); {
		case due.IsZero() && ph.hasBoundStandIn():
			e.retire(ph.standIn)
		case due.IsZero():
			e.dismiss(ph)
		case ph.standIn != nil:
		case !e.reached(due):
			next = earlier(next, due)
		case !ph.isHeld() || ph.hasItsRoom():
			e.createStandIn(ph)
		}
	}
	e.reviewBy(c, next)
}

// standInDue returns from when a placeholder should have a pod, or zero.
func (e *Engine) standInDue(ph *placeholder) time.Time {
	from := ph.claim.shownSince
	if ph.isHeld() {
		from = ph.heldAt
	}
	if e.config.PlaceholderPodsAfter < 0 || from.IsZero() || ph.member != nil || ph.isGuess() && !ph.isVacancy() {
		return time.Time{}
	}
	return later(from.Add(e.config.PlaceholderPodsAfter), ph.claim.standInsAfter)
}

func (e *Engine) createStandIn(ph *placeholder) {
	c, a := ph.claim, ph.claim.app
	e.standInsCreated++
	spec := gang.PlaceholderPod{
		Name:                 e.standInPrefix + strconv.FormatInt(e.standInsCreated, 36),
		GangID:               string(a.gang.progress.ID),
		Application:          a.name,
		ApplicationNamespace: a.key.namespace,
		Group:                ph.group.Name,
		PriorityClass:        a.gang.founder.priorityClass,
		Shape:                ph.shape,
		GangLabels:           a.gang.founder.labels.unpack(),
	}
	if ph.isHeld() {
		spec.Node = ph.node.Name
	} else if required, _ := c.topology(); required != "" {
		for _, label := range requiredDomain(slices.Concat(anchorsOf(c), existing(c.reserved)), required) {
			spec.Domain = map[string]string{label.key: label.value}
		}
	}
	s := e.addStandIn(&Pod{PodRef: PodRef{Namespace: e.config.Namespace, Name: spec.Name}, Node: spec.Node, request: ph.shape.Request, created: e.now})
	s.creating = true
	s.standFor(ph)
	e.emit(CreatePlaceholderPod{spec})
}

func existing(nodes []*node) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n.Object == nil })
}

func (e *Engine) addStandIn(record *Pod) *standIn {
	s := &standIn{pod: pod{Pod: record, age: e.nextAge(record.created)}}
	e.standIns[record.Name] = s
	return s
}

func (s *standIn) standFor(ph *placeholder) {
	s.placeholder, s.app, s.node, ph.standIn = ph, ph.claim.app, ph.node, s
	s.app.standIns++
}

// dismiss parts a placeholder from its pod, if it has one.
func (e *Engine) dismiss(ph *placeholder) {
	if s := ph.standIn; s != nil {
		ph.standIn, s.placeholder = nil, nil
		e.orphan(s)
	}
}

func (e *Engine) orphan(s *standIn) {
	if s.node != nil {
		s.dismissed, s.goneBy = true, e.now
		s.node.Used.Set(&s.pod, s.request)
		e.leaving.add(&s.pod)
	}
	e.retire(s)
}

// retire asks for the deletion, once any creation has resolved.
func (e *Engine) retire(s *standIn) {
	s.retired = true
	if !s.creating && !s.deleting && e.standIns[s.Name] == s {
		s.deleting = true
		e.emit(DeletePlaceholderPod{Name: s.Name})
	}
}

func (e *Engine) creationDone(name string, err error) {
	s := e.standIns[name]
	if s == nil {
		return
	}
	s.creating = false
	if err != nil {
		e.log("placeholder pod not created", Field{"pod", name}, Field{"error", err.Error()})
		e.tellOfRefusal(s, err)
		e.delayNext(s)
	}
	switch {
	case errors.Is(err, ErrRefused) && !s.seen:
		e.forgetStandIn(s)
	case err != nil || s.retired:
		e.retire(s)
	case !s.seen:
		e.after(hearsayLife, func() {
			if !s.seen {
				e.retire(s)
			}
		})
	}
}

// tellOfRefusal tells each of a gang's pods, once, that its placeholder pods
// cannot be made. Only the first refusal of a batch looks at the pods.
func (e *Engine) tellOfRefusal(s *standIn, err error) {
	if !errors.Is(err, ErrRefused) || s.placeholder == nil || !e.reached(s.placeholder.claim.standInsAfter) {
		return
	}
	for _, p := range s.app.pods {
		if !p.toldOfRefusal {
			p.toldOfRefusal = true
			e.tell(p, "NoPlaceholderPod", "other schedulers and autoscalers cannot see the room of gang "+s.app.name+
				", because a placeholder pod in namespace "+e.config.Namespace+" was "+err.Error())
		}
	}
}

func (e *Engine) deletionDone(name string, err error) {
	s := e.standIns[name]
	switch {
	case s == nil:
	case err != nil:
		e.after(deleteRetry, func() {
			s.deleting = false
			e.retire(s)
		})
	case !s.seen:
		s.deleted = true
		e.after(unseenWait, func() {
			if !s.seen {
				e.forgetStandIn(s)
			}
		})
	default:
		// What was seen may be a late creation that the deletion came before.
		e.after(unseenWait, func() {
			s.deleting = false
			e.retire(s)
		})
	}
}

func (e *Engine) delayNext(s *standIn) {
	if s.placeholder != nil && !s.retired {
		s.placeholder.claim.standInsAfter = e.now.Add(createRetry)
	}
}

func (e *Engine) standInSeen(record *Pod) {
	s := e.standIns[record.Name]
	if s == nil {
		s = e.addStandIn(record)
		if record.Node != "" {
			s.node = e.ledger.Open(record.Node)
		}
		e.orphan(s)
	} else if !s.seen && s.deleted {
		// A creation that timed out may have landed after its deletion.
		s.deleting = false
	}
	s.seen, e.standInByUID[record.UID] = true, s
	if s.retired || record.terminating || record.ended() {
		e.delayNext(s)
		e.retire(s)
	}
}

func (e *Engine) standInDeleted(uid types.UID) {
	if s := e.standInByUID[uid]; s != nil {
		delete(e.standInByUID, uid)
		e.rememberGone(uid)
		e.delayNext(s)
		e.forgetStandIn(s)
	}
}

func (e *Engine) forgetStandIn(s *standIn) {
	if e.standIns[s.Name] != s {
		return
	}
	delete(e.standIns, s.Name)
	if ph := s.placeholder; ph != nil {
		ph.standIn, s.placeholder, ph.claim.progressAt = nil, nil, e.now
		if ph.isHeld() {
			e.hold(ph, ph.node)
		}
	}
	if s.dismissed {
		e.vacate(&s.pod)
	}
	if s.node != nil {
		for _, entry := range s.node.Held.Entries() {
			e.touch(entry.Owner.claim) // its member may have been waiting for this
		}
	}
	if s.app != nil {
		s.app.standIns--
		e.touchApp(s.app)
	}
}
