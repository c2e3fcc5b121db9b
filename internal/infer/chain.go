package infer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/gang"
)

// Pod is what inference needs of a pod.
type Pod struct {
	Namespace, Scheduler string
	Labels               labels.Labels
	// Setting is from SettingOf, Controller from ControllerOf, and Driver from ReadDriver.
	Setting    string
	Controller Ref
	Driver     *Owner
	// Membership is what the pod says itself.
	Membership *gang.Membership
}

// FirstOwner returns where a pod's chain of owners begins, or zero if Berth has
// no reason to follow it.
func (ks Kinds) FirstOwner(pod Pod) Ref {
	switch {
	case strings.EqualFold(pod.Setting, "false") || pod.Membership.Leftover:
		return Ref{}
	case pod.Driver != nil:
		return pod.Driver.Ref
	}
	for _, k := range ks {
		if l, ok := k.adapter.(labeller); ok {
			if name := l.workloadOf(pod.Labels); name != "" {
				return Ref{GroupKind: k.GroupKind, Name: name}
			}
		}
	}
	// A watch on every ReplicaSet is only worth it for those who came from Volcano.
	if pod.Controller.GroupKind == replicaSetKind.GroupKind && pod.Scheduler != "volcano" {
		return Ref{}
	}
	if pod.Controller.Kind == "DaemonSet" || pod.Controller.Kind == "Node" {
		return Ref{}
	}
	if pod.Controller.GroupKind == sparkSubmitKind.GroupKind && !pod.Labels.Has(sparkRoleKey) {
		return Ref{}
	}
	return pod.Controller
}

// chain is a pod's owners, nearest first, as far as they could be followed.
type chain struct {
	owners []*Owner
	// next is the owner that could not be read, and gap says why.
	next Ref
	gap  gap
	// detail is the API server's reason for an unreadable kind.
	detail string
}

type gap int

const (
	noGap gap = iota
	unread
	unreadable
	missing
	unknownKind
)

// infer is the one place where the rules of inference meet. outer is the
// setting of the pod's namespace, or else the cluster's.
func (c chain) infer(pod Pod, outer setting) *Inference {
	if c.gap == unread {
		// Even the setting may be on the owner, so no pod goes ahead of it.
		return &Inference{Hold: "waiting for Berth to read its owner, " + c.next.String(), Unread: true}
	}
	var i Inference
	for _, o := range c.owners {
		i.Queue = cmp.Or(i.Queue, o.volcanoQueue)
	}
	switch s := c.setting(pod, outer); strings.ToLower(s.value) {
	case "true":
		c.inferTerms(&i)
		c.inferGang(&i, pod)
	case "false", "":
	default:
		i.Hold = s.fault()
	}
	c.inferShapes(&i, pod)
	if i.Equal(&Inference{}) {
		return nil
	}
	return new(i)
}

// setting is a value of Key, and the object that has it.
type setting struct{ value, source string }

func (s setting) fault() string {
	return fmt.Sprintf("%s on %s: %.64q is not true or false", Key, s.source, s.value)
}

// setting returns the nearest.
func (c chain) setting(pod Pod, outer setting) setting {
	if pod.Setting != "" {
		return setting{pod.Setting, "the pod"}
	}
	for _, o := range c.owners {
		if o.setting != "" {
			return setting{o.setting, o.String()}
		}
	}
	return outer
}

// inferTerms sets all that does not depend on who the other members are.
func (c chain) inferTerms(i *Inference) {
	var queue string
	for _, o := range c.owners {
		queue, i.Policy = cmp.Or(queue, o.queue), i.Policy.Or(o.policy)
		i.EndsAt, i.Hold = earliest(i.EndsAt, o.endsAt), cmp.Or(o.hold(), i.Hold)
	}
	i.Queue = cmp.Or(queue, i.Queue)
	if c.gap == unreadable {
		i.Hold = fmt.Sprintf("Berth cannot read its owner, %s: %s", c.next, c.detail)
	}
}

func (o *Owner) hold() string {
	switch {
	case o.deleted:
		return o.String() + " has been deleted"
	case o.suspended:
		return o.String() + " is suspended"
	}
	return o.fault
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// gangOwner returns the index of the outermost owner that describes pods, or -1.
func (c chain) gangOwner() int {
	found := -1
	for index, o := range c.owners {
		if o.kind == sparkSubmitKind {
			return index // whatever made the driver knows nothing of its executors
		}
		if len(o.stages) > 0 || o.fault != "" {
			found = index
		}
	}
	return found
}

func (c chain) inferGang(i *Inference, pod Pod) {
	index := c.gangOwner()
	switch {
	case namesItsGang(pod):
		return
	case index < 0:
		i.Notice = c.notice(pod)
		return
	}
	o := c.owners[index]
	if o.declared {
		return
	}
	i.ID, i.Name, i.Role = string(o.UID), o.Name, o.kind.adapter.roleOf(pod.Labels)
	if o.fault != "" {
		return
	}
	s := o.stages[o.stageOf(i.Role)]
	var part string
	if len(o.stages) > 1 {
		part = s.whole.Groups[0].Name
	}
	if o.splitBy != "" {
		part = pod.Labels.Get(o.splitBy)
	}
	if part != "" {
		i.ID, i.Name = i.ID+"/"+part, i.Name+"-"+part
	}
	stopped := slices.ContainsFunc(c.owners[index:], func(o *Owner) bool { return o.hold() != "" })
	if !stopped && Members(s.minimum) > 1 {
		i.Gang = s.minimum
	}
	for _, outer := range c.owners[index:] {
		i.GangEndsAt = earliest(i.GangEndsAt, outer.endsAt)
	}
}

// namesItsGang reports whether a person has said which gang a pod is in. The id
// that Spark puts on all its pods does not count.
func namesItsGang(pod Pod) bool {
	m := pod.Membership
	return declaresGang(m) || m.Group != "" || m.Application != "" && m.Application != pod.Labels.Get("spark-app-selector")
}

func (c chain) notice(pod Pod) string {
	const consequence = ", so the pod is scheduled alone"
	switch {
	case pod.Labels.Has(sparkRoleKey) && (c.gap == noGap || c.next.GroupKind == sparkSubmitKind.GroupKind):
		return "its Spark driver does not say how many executors it has" + consequence + "; declare them with the annotation berth.dev/task-groups"
	case c.gap == missing:
		return fmt.Sprintf("its owner, %s, does not exist%s", c.next, consequence)
	case c.gap == unknownKind && len(c.owners) == 0:
		return fmt.Sprintf("its owner is a %s, a kind that Berth does not know%s", c.next.GroupKind, consequence)
	}
	return ""
}

// inferShapes describes the members of a gang that is declared by hand. It
// needs no setting: such a job could not start without.
func (c chain) inferShapes(i *Inference, pod Pod) {
	index, m := c.gangOwner(), pod.Membership
	if index < 0 || !declaresGang(m) {
		return
	}
	o := c.owners[index]
	if !o.inOrder || o.fault != "" {
		return
	}
	role := o.kind.adapter.roleOf(pod.Labels)
	// An operator puts all its pods in a PodGroup, but a person may have labelled only some.
	coversWorkload := m.Declaration == nil || o.declaredByAll
	if coversWorkload && (m.Group == "" || m.Group == role) {
		i.Role, i.Shapes, i.Members = role, o.stages[o.stageOf(role)].whole, o.members
	}
}
