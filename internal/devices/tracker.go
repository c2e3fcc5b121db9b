// Package devices turns what DRA publishes into plain resources, so that the
// core counts devices in its one ledger and knows nothing of claims.
//
// A node gains an amount for each class of device that it has, and a pod's size
// gains what its claims ask for. Kubernetes' own allocator decides which devices
// count. Which device a pod gets is left to kube-scheduler.
//
// Like the core, the package does no I/O and is not safe for concurrent use.
package devices

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/resources"
)

// Tracker joins nodes to their slices, and pods to their claims.
type Tracker struct {
	inventory
	nodes             map[string]*v1.Node
	claims, templates map[types.NamespacedName]*Claim
	// pods has only those that may use DRA.
	pods                      map[types.UID]*pod
	claimUsers, templateUsers map[types.NamespacedName]*users
	stalePods                 map[*pod]struct{}
	arrivals                  uint64
}

type pod struct {
	// given is the record that the tracker was given, and resolved the one that it last returned.
	given, resolved *model.Pod
	age             model.Age
}

// Change is a pod, with its devices.
type Change struct {
	Pod *model.Pod
	// Notice is set when there is a new reason why a waiting pod's devices are not planned.
	Notice string
}

// NewTracker returns a tracker that knows of no device.
func NewTracker() *Tracker {
	return &Tracker{
		inventory: newInventory(), nodes: map[string]*v1.Node{}, pods: map[types.UID]*pod{}, stalePods: map[*pod]struct{}{},
		claims: map[types.NamespacedName]*Claim{}, templates: map[types.NamespacedName]*Claim{},
		claimUsers: map[types.NamespacedName]*users{}, templateUsers: map[types.NamespacedName]*users{},
	}
}

// SetClass records a DeviceClass, which is nil once it is gone.
func (t *Tracker) SetClass(name string, class *resourcev1.DeviceClass) { t.setClass(name, class) }

// SetSlice records a ResourceSlice, which is nil once it is gone.
func (t *Tracker) SetSlice(name string, slice *resourcev1.ResourceSlice) { t.setSlice(name, slice) }

// SetClaim records a ResourceClaim, which is nil once it is gone.
func (t *Tracker) SetClaim(key types.NamespacedName, claim *Claim) {
	put(t.claims, key, claim)
	t.markUsers(t.claimUsers[key])
}

// SetTemplate records a ResourceClaimTemplate, which is nil once it is gone.
func (t *Tracker) SetTemplate(key types.NamespacedName, claim *Claim) {
	put(t.templates, key, claim)
	t.markUsers(t.templateUsers[key])
}

func put[K comparable, V any](in map[K]*V, key K, value *V) {
	if in[key] = value; value == nil {
		delete(in, key)
	}
}

// SetNode records a node, and returns it with its devices in its allocatable.
func (t *Tracker) SetNode(node *v1.Node) *v1.Node {
	t.nodes[node.Name] = node
	counts := t.countsOn(node.Name)
	if counts.IsZero() {
		return node
	}
	extended := *node
	extended.Status.Allocatable = counts.List()
	for name, listed := range node.Status.Allocatable {
		// As in kube-scheduler, a device plugin goes before a DRA driver.
		if !listed.IsZero() || counts.Get(name) == 0 {
			extended.Status.Allocatable[name] = listed
		}
	}
	return &extended
}

// DeleteNode records that a node is gone.
func (t *Tracker) DeleteNode(name string) { delete(t.nodes, name) }

// SetPod records a pod, and returns it with its devices.
func (t *Tracker) SetPod(record *model.Pod) Change {
	if record.Ended() || !mayUseDRA(record) {
		t.DeletePod(record.UID)
		return Change{Pod: record}
	}
	p := t.pods[record.UID]
	if p == nil {
		t.arrivals++
		p = &pod{given: record, resolved: record, age: model.NewAge(record.Created, t.arrivals)}
		t.pods[record.UID] = p
		t.addUser(p)
	} else if old := p.given; old.Node != record.Node || gangOf(old) != gangOf(record) || !slices.Equal(old.Claims, record.Claims) {
		t.removeUser(p)
		p.given = record
		t.addUser(p)
	}
	p.given = record
	return t.update(p)
}

// DeletePod records that a pod is gone.
func (t *Tracker) DeletePod(uid types.UID) {
	if p := t.pods[uid]; p != nil {
		t.removeUser(p)
		delete(t.pods, uid)
		delete(t.stalePods, p)
	}
}

// mayUseDRA leaves out a bound pod whose extended resources are its whole size already.
func mayUseDRA(record *model.Pod) bool {
	for name := range record.Size.All() {
		if resources.IsDeviceCount(name) || record.Node == "" && resources.IsExtended(name) {
			return true
		}
	}
	return len(record.Claims) > 0
}

func (t *Tracker) update(p *pod) Change {
	old := p.resolved.Unplanned()
	p.resolved = t.Resolve(p.given)
	change := Change{Pod: p.resolved}
	if why := p.resolved.Unplanned(); why != old && why != "" && p.given.Node == "" {
		change.Notice = "Berth cannot plan this pod's devices, and leaves their fit to kube-scheduler: " + why
	}
	return change
}

// Changes returns the nodes and pods that have to be given to the core again.
func (t *Tracker) Changes() (nodes []*v1.Node, pods []Change) {
	if t.reclassified {
		t.reclassified = false
		for _, p := range t.pods {
			t.stalePods[p] = struct{}{}
		}
	}
	if len(t.stalePods) > 0 {
		pods = t.changedPods()
	}
	if len(t.staleNodes) == 0 {
		return nil, pods
	}
	for _, name := range slices.Sorted(maps.Keys(t.staleNodes)) {
		if node := t.nodes[name]; node != nil {
			nodes = append(nodes, t.SetNode(node))
		}
	}
	t.staleNodes = map[string]struct{}{}
	return nodes, pods
}

func (t *Tracker) changedPods() (changes []Change) {
	for _, p := range slices.SortedFunc(maps.Keys(t.stalePods), byAge) {
		old := p.resolved
		if change := t.update(p); !change.Pod.HasSameDevices(old) {
			changes = append(changes, change)
		}
	}
	t.stalePods = map[*pod]struct{}{}
	return changes
}

func byAge(a, b *pod) int { return cmp.Compare(a.age, b.age) }
