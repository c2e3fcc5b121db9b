package ledger

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth/berth/internal/resources"
)

// nodeTable is the nodes, and which of them have changed.
type nodeTable struct {
	byName      map[string]*Node
	present     []*Node // those that exist, by name
	allocatable resources.Vector
	lastJoined  time.Time
	// partitions are made on demand, by label key, and last until a node changes.
	partitions map[string]*Partition
	// offers are like them, by the key of a shape.
	offers map[string][]Offer
	models *resources.Models
	journal
}

// Node returns the named node, or nil.
func (t *nodeTable) Node(name string) *Node { return t.byName[name] }

// Open returns the named node, adding it if need be: a pod can be seen before
// its node, and outlive it.
func (t *nodeTable) Open(name string) *Node {
	if t.byName == nil {
		t.byName = map[string]*Node{}
	}
	if t.byName[name] == nil {
		t.byName[name] = &Node{Name: name, table: t}
	}
	return t.byName[name]
}

// SetNode records a node.
func (l *Ledger) SetNode(object *v1.Node, now time.Time) {
	n := l.Open(object.Name)
	l.setNode(n, object, now)
	l.remodel(n)
}

func (t *nodeTable) setNode(n *Node, object *v1.Node, now time.Time) {
	old, allocatable := n.Object, resources.FromList(object.Status.Allocatable)
	n.Object = object
	if old == nil {
		if n.Joined = now; now.After(t.lastJoined) {
			t.lastJoined = now
		}
		t.present = slices.Insert(t.present, t.position(n.Name), n)
	} else if allocatable.Equal(n.Listed()) && admitsSamePods(old, object) {
		return
	}
	t.resize(n, allocatable)
	n.MarkFreed()
}

func admitsSamePods(a, b *v1.Node) bool {
	return a.Spec.Unschedulable == b.Spec.Unschedulable && maps.Equal(a.Labels, b.Labels) &&
		equality.Semantic.DeepEqual(a.Spec.Taints, b.Spec.Taints)
}

// DeleteNode records that a node is gone. It is kept while it has entries.
func (t *nodeTable) DeleteNode(name string) {
	if n := t.byName[name]; n.Exists() {
		i := t.position(name)
		t.present = slices.Delete(t.present, i, i+1)
		n.Object = nil
		t.resize(n, resources.Vector{})
	}
}

func (t *nodeTable) resize(n *Node, allocatable resources.Vector) {
	if growth := allocatable.Sub(n.Listed()); !growth.IsZero() {
		t.allocatable, n.free = t.allocatable.Add(t.models.Count(growth, n.model)), n.free.Add(growth).Sub(n.unlisted)
		n.allocatable, n.unlisted = allocatable, resources.Vector{}
	}
	t.nodesChanged()
	n.Touch()
}

func (t *nodeTable) nodesChanged() { t.changes.Nodes, t.partitions, t.offers = true, nil, nil }

func (t *nodeTable) position(name string) int {
	i, _ := slices.BinarySearchFunc(t.present, name, func(n *Node, name string) int { return strings.Compare(n.Name, name) })
	return i
}

// NodeCount returns the number of nodes that exist.
func (t *nodeTable) NodeCount() int { return len(t.present) }

// Allocatable returns the size of the cluster.
func (t *nodeTable) Allocatable() resources.Vector { return t.allocatable }

// LastJoined returns when the newest node became known.
func (t *nodeTable) LastJoined() time.Time { return t.lastJoined }

// Nodes yields the nodes that exist, by name.
func (t *nodeTable) Nodes() iter.Seq[*Node] { return t.NodesFrom("") }

// NodesFrom is like Nodes, but begins at a name and wraps around.
func (t *nodeTable) NodesFrom(name string) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		first := t.position(name)
		for _, part := range [...][]*Node{t.present[first:], t.present[:first]} {
			for _, n := range part {
				if !yield(n) {
					return
				}
			}
		}
	}
}

// Partition is the nodes that have one label, by its value.
type Partition struct {
	// Values are in the order of their first nodes' names.
	Values []string
	Nodes  map[string][]*Node
}

// PartitionBy returns the nodes by their value of a label. It must not be changed.
func (t *nodeTable) PartitionBy(key string) *Partition {
	const keysKept = 64 // users name the keys, so they could fill memory
	if p := t.partitions[key]; p != nil {
		return p
	}
	if t.partitions == nil || len(t.partitions) >= keysKept {
		t.partitions = map[string]*Partition{}
	}
	t.partitions[key] = Split(t.Nodes(), key)
	return t.partitions[key]
}

// Split is PartitionBy for some of the nodes that exist.
func Split(nodes iter.Seq[*Node], key string) *Partition {
	p := &Partition{Nodes: map[string][]*Node{}}
	for n := range nodes {
		if value, ok := n.Object.Labels[key]; ok {
			if p.Nodes[value] == nil {
				p.Values = append(p.Values, value)
			}
			p.Nodes[value] = append(p.Nodes[value], n)
		}
	}
	return p
}

// TakeTouched returns the nodes that changed in any way since the last call,
// and forgets those that are gone and have no entries.
func (t *nodeTable) TakeTouched() []*Node {
	touched := t.touched
	t.touched = nil
	for _, n := range touched {
		n.touched = false
		if !n.Exists() && len(n.entries) == 0 && t.byName[n.Name] == n {
			delete(t.byName, n.Name)
		}
	}
	return touched
}

// Existing returns those of the nodes that exist.
func Existing(nodes []*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return !n.Exists() })
}
