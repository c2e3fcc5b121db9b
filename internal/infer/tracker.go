package infer

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// maxDepth ends a chain of owners that has a loop. Real ones have at most three.
const maxDepth = 8

// Config is what the operator of the cluster chooses.
type Config struct {
	// Kinds are those beyond the built-in ones.
	Kinds Kinds
	// ByDefault turns inference on where no label says otherwise.
	ByDefault bool
}

// Tracker keeps the inference for each pod current as its owners change. Tell
// it of pods, owners and namespaces in any order, and ask for the Changes. It
// is not safe for concurrent use.
type Tracker struct {
	kinds      Kinds
	byDefault  string
	namespaces map[string]string
	unreadable map[schema.GroupKind]string

	slots map[slotKey]*slot
	// awaited are the slots that a pod may be waiting for.
	awaited map[slotKey]*slot
	pods    map[types.UID]*trackedPod
	stale   map[*trackedPod]struct{}
	hasNews bool
}

type slotKey struct {
	schema.GroupKind
	namespace, name string
}

// slot is a name that an owner has, or that a pod's chain leads to.
type slot struct {
	key   slotKey
	owner *Owner
	// former are deleted owners of this name, kept while they have pods, which
	// would otherwise look like plain pods and start.
	former []*Owner
	// absent are the UIDs that were looked up and not found.
	absent     []types.UID
	dependents map[*trackedPod]struct{}
}

type trackedPod struct {
	Pod
	name      string
	slots     []*slot
	inference *Inference
	// awaits is the owner that is still being read, if any.
	awaits Ref
}

// NewTracker returns a tracker that knows nothing yet.
func NewTracker(config Config) *Tracker {
	return &Tracker{
		kinds:      config.Kinds.WithBuiltIn(),
		byDefault:  strconv.FormatBool(config.ByDefault),
		namespaces: map[string]string{},
		unreadable: map[schema.GroupKind]string{},
		slots:      map[slotKey]*slot{},
		awaited:    map[slotKey]*slot{},
		pods:       map[types.UID]*trackedPod{},
		stale:      map[*trackedPod]struct{}{},
	}
}

// Infer returns what is known about a pod now, without following it.
func (t *Tracker) Infer(pod Pod) *Inference {
	return t.chainOf(pod, func(slotKey) {}).infer(pod, t.outerSetting(pod.Namespace))
}

// SetPod returns a pod's inference, and whether that differs from the last one
// given for it. It follows the pod from then on.
func (t *Tracker) SetPod(name string, uid types.UID, pod Pod) (inference *Inference, changed bool) {
	old := t.pods[uid]
	if pod.Driver != nil {
		t.SetOwner(pod.Driver)
	}
	if old == nil && t.kinds.FirstOwner(pod) == (Ref{}) && !pod.Labels.Has(sparkRoleKey) {
		return nil, false
	}
	p := cmp.Or(old, &trackedPod{name: name})
	p.Pod, t.pods[uid] = pod, p
	changed = t.follow(p)
	return p.inference, changed
}

// DeletePod stops following a pod.
func (t *Tracker) DeletePod(uid types.UID) {
	p := t.pods[uid]
	if p == nil {
		return
	}
	if p.Driver != nil {
		t.DeleteOwner(p.Driver)
	}
	t.link(p, nil)
	delete(t.pods, uid)
	delete(t.stale, p)
}

// SetOwner records a workload.
func (t *Tracker) SetOwner(o *Owner) {
	s := t.open(slotKey{o.GroupKind, o.Namespace, o.Name})
	// Most changes are to parts of the status that Berth does not keep.
	if !reflect.DeepEqual(s.owner, o) {
		t.touch(s)
	}
	s.owner = o
}

// DeleteOwner records that a workload is gone.
func (t *Tracker) DeleteOwner(o *Owner) {
	s := t.slots[slotKey{o.GroupKind, o.Namespace, o.Name}]
	if s == nil || s.owner == nil || s.owner.UID != o.UID {
		return
	}
	former := *s.owner
	former.deleted = true
	s.owner, s.former = nil, append(s.former[max(0, len(s.former)-maxFormer+1):], &former)
	t.touch(s)
	t.closeIfUnused(s)
}

// maxFormer bounds a slot whose name is used again and again.
const maxFormer = 4

// SetUnreadable records why a kind cannot be read, or with "" that it can.
func (t *Tracker) SetUnreadable(kind schema.GroupKind, why string) {
	if t.unreadable[kind] == why {
		return
	}
	t.unreadable[kind], t.hasNews = why, true
	for key, s := range t.slots {
		if key.GroupKind == kind {
			t.touch(s)
		}
	}
}

// SetNamespace records a namespace's setting, which is empty once it is gone.
func (t *Tracker) SetNamespace(name, value string) {
	if t.namespaces[name] == value {
		return
	}
	if t.namespaces[name] = value; value == "" {
		delete(t.namespaces, name)
	}
	t.hasNews = true
	for _, p := range t.pods {
		if p.Namespace == name {
			t.stale[p] = struct{}{}
		}
	}
}

// Awaited is an owner that a pod names and that has not been seen. Either its
// watch is behind or it does not exist, and only asking can tell which.
type Awaited struct {
	Namespace string
	Ref
}

// Awaited returns the owners of a kind that pods are waiting for.
func (t *Tracker) Awaited(kind schema.GroupKind) []Awaited {
	found := map[Awaited]struct{}{}
	for key, s := range t.awaited {
		if key.GroupKind != kind {
			continue
		}
		wanted := false
		for p := range s.dependents {
			if p.awaits.GroupKind == kind && p.awaits.Name == key.name {
				found[Awaited{key.namespace, p.awaits}], wanted = struct{}{}, true
			}
		}
		if !wanted {
			delete(t.awaited, key)
		}
	}
	return slices.Collect(maps.Keys(found))
}

// SetMissing records that an awaited owner does not exist.
func (t *Tracker) SetMissing(a Awaited) {
	if s := t.slots[slotKey{a.GroupKind, a.Namespace, a.Name}]; s != nil && !slices.Contains(s.absent, a.UID) {
		s.absent = append(s.absent, a.UID)
		t.touch(s)
	}
}

// Change is a pod's new inference.
type Change struct {
	Pod       types.NamespacedName
	Inference *Inference
}

// Changes returns the pods whose inference differs from the last one given for
// them, in order of name.
func (t *Tracker) Changes() []Change {
	if len(t.stale) == 0 {
		return nil
	}
	var changes []Change
	stale := t.stale
	t.stale = map[*trackedPod]struct{}{} // A map that was once large is slow to walk.
	for p := range stale {
		if changed := t.follow(p); changed {
			changes = append(changes, Change{types.NamespacedName{Namespace: p.Namespace, Name: p.name}, p.inference})
		}
	}
	slices.SortFunc(changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(a.Pod.Namespace, b.Pod.Namespace), cmp.Compare(a.Pod.Name, b.Pod.Name))
	})
	return changes
}

// TakeNews reports whether Infer may answer differently than before the last
// call. It is for pods that are not followed, and so are never among the Changes.
func (t *Tracker) TakeNews() (hadNews bool) {
	hadNews, t.hasNews = t.hasNews, false
	return hadNews
}

// follow infers again, and notes which slots the answer depends on.
func (t *Tracker) follow(p *trackedPod) (changed bool) {
	var slots []*slot
	c := t.chainOf(p.Pod, func(key slotKey) { slots = append(slots, t.open(key)) })
	t.link(p, slots)
	if p.awaits = (Ref{}); c.gap == unread {
		last := slots[len(slots)-1]
		p.awaits, t.awaited[last.key] = c.next, last
	}
	delete(t.stale, p)
	next := c.infer(p.Pod, t.outerSetting(p.Namespace))
	if next.Equal(p.inference) {
		return false
	}
	p.inference = next
	return true
}

func (t *Tracker) outerSetting(namespace string) setting {
	if value, ok := t.namespaces[namespace]; ok {
		return setting{value, "namespace " + namespace}
	}
	return setting{value: t.byDefault}
}

func (t *Tracker) chainOf(pod Pod, visit func(slotKey)) (c chain) {
	for c.next = t.kinds.FirstOwner(pod); c.next != (Ref{}) && len(c.owners) < maxDepth; {
		isPod := c.next.GroupKind == sparkSubmitKind.GroupKind
		isFollowed := t.kinds.Find(c.next.GroupKind) != nil || isPod && len(c.owners) == 0
		if !isFollowed {
			c.gap = unknownKind
			break
		}
		key := slotKey{c.next.GroupKind, pod.Namespace, c.next.Name}
		visit(key)
		o, absent := t.slots[key].find(c.next.UID)
		if pod.Driver != nil && len(c.owners) == 0 {
			o = pod.Driver
		}
		switch c.detail = t.unreadable[key.GroupKind]; {
		case o != nil:
			c.owners, c.next = append(c.owners, o), o.Parent
			continue
		case c.detail != "":
			c.gap = unreadable
		case absent || isPod: // A driver is seen before its executors, on the same watch.
			c.gap = missing
		default:
			c.gap = unread
		}
		break
	}
	return c
}

// find returns the owner with a UID, or with none the latest of the name.
func (s *slot) find(uid types.UID) (o *Owner, absent bool) {
	if s == nil {
		return nil, false
	}
	if s.owner != nil && (uid == "" || s.owner.UID == uid) {
		return s.owner, false
	}
	for _, former := range slices.Backward(s.former) {
		if uid == "" || former.UID == uid {
			return former, false
		}
	}
	return nil, slices.Contains(s.absent, uid)
}

func (t *Tracker) open(key slotKey) *slot {
	s := t.slots[key]
	if s == nil {
		s = &slot{key: key}
		t.slots[key] = s
	}
	return s
}

func (t *Tracker) closeIfUnused(s *slot) {
	if len(s.dependents) > 0 {
		return
	}
	s.former, s.absent, s.dependents = nil, nil, nil
	delete(t.awaited, s.key)
	if s.owner == nil {
		delete(t.slots, s.key)
	}
}

func (t *Tracker) link(p *trackedPod, slots []*slot) {
	for _, s := range slots {
		if s.dependents == nil {
			s.dependents = map[*trackedPod]struct{}{}
		}
		s.dependents[p] = struct{}{}
	}
	for _, s := range p.slots {
		if !slices.Contains(slots, s) {
			delete(s.dependents, p)
			t.closeIfUnused(s)
		}
	}
	p.slots = slots
}

func (t *Tracker) touch(s *slot) {
	t.hasNews = true
	maps.Copy(t.stale, s.dependents)
}
