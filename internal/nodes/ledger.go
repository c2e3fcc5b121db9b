// Package nodes is the ledger of room: what is used, held, required and
// reserved on each node. It keeps the books and reports what changed; who may
// have the room is for its caller to decide.
package nodes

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

// Ledger holds every node. Its zero value is empty.
type Ledger[Pod, Placeholder, Claim comparable] struct {
	byName         map[string]*Node[Pod, Placeholder, Claim]
	present        []*Node[Pod, Placeholder, Claim] // those with an Object, by name
	allocatable    resources.Vector
	freed, touched []*Node[Pod, Placeholder, Claim]
}

// Get returns the named node, or nil.
func (l *Ledger[P, H, C]) Get(name string) *Node[P, H, C] { return l.byName[name] }

// Open returns the named node, adding a page for it if there is none: a pod
// can be seen before its node, and outlive it.
func (l *Ledger[P, H, C]) Open(name string) *Node[P, H, C] {
	if n := l.byName[name]; n != nil {
		return n
	}
	n := &Node[P, H, C]{Name: name, ledger: l}
	n.Used.changed, n.Held.changed, n.Required.changed = n.book, n.book, n.book
	if l.byName == nil {
		l.byName = map[string]*Node[P, H, C]{}
	}
	l.byName[name] = n
	return n
}

// Set records a node, and reports whether that changes where pods can run.
func (l *Ledger[P, H, C]) Set(object *v1.Node, now time.Time) bool {
	n := l.Open(object.Name)
	old, allocatable := n.Object, resources.FromList(object.Status.Allocatable)
	n.Object = object
	if old == nil {
		n.Joined = now
		l.present = slices.Insert(l.present, l.position(n.Name), n)
	} else if allocatable.Equal(n.Listed()) && admitsSamePods(old, object) {
		return false
	}
	l.resize(n, allocatable)
	n.MarkFreed()
	return true
}

func admitsSamePods(a, b *v1.Node) bool {
	return a.Spec.Unschedulable == b.Spec.Unschedulable && maps.Equal(a.Labels, b.Labels) &&
		equality.Semantic.DeepEqual(a.Spec.Taints, b.Spec.Taints)
}

// Delete records that a node is gone. Its page stays while it has entries.
func (l *Ledger[P, H, C]) Delete(name string) {
	if n := l.byName[name]; n != nil && n.Object != nil {
		i := l.position(name)
		l.present = slices.Delete(l.present, i, i+1)
		n.Object = nil
		l.resize(n, resources.Vector{})
	}
}

func (l *Ledger[P, H, C]) resize(n *Node[P, H, C], allocatable resources.Vector) {
	if growth := allocatable.Sub(n.Listed()); !growth.IsZero() {
		l.allocatable, n.free = l.allocatable.Add(growth), n.free.Add(growth).Sub(n.unlisted)
		n.allocatable, n.unlisted = allocatable, resources.Vector{}
	}
	n.Touch()
}

func (l *Ledger[P, H, C]) position(name string) int {
	i, _ := slices.BinarySearchFunc(l.present, name, func(n *Node[P, H, C], name string) int {
		return strings.Compare(n.Name, name)
	})
	return i
}

// Len returns the number of nodes that exist.
func (l *Ledger[P, H, C]) Len() int { return len(l.present) }

// Allocatable returns the size of the cluster.
func (l *Ledger[P, H, C]) Allocatable() resources.Vector { return l.allocatable }

// All yields the nodes that exist, by name.
func (l *Ledger[P, H, C]) All() iter.Seq[*Node[P, H, C]] { return l.From("") }

// From is like All, but begins at a name and wraps around.
func (l *Ledger[P, H, C]) From(name string) iter.Seq[*Node[P, H, C]] {
	return func(yield func(*Node[P, H, C]) bool) {
		first := l.position(name)
		for _, part := range [...][]*Node[P, H, C]{l.present[first:], l.present[:first]} {
			for _, n := range part {
				if !yield(n) {
					return
				}
			}
		}
	}
}

// HasFreed reports whether TakeFreed would return anything.
func (l *Ledger[P, H, C]) HasFreed() bool { return len(l.freed) > 0 }

// TakeFreed returns the nodes that may have gained room since the last call.
func (l *Ledger[P, H, C]) TakeFreed() []*Node[P, H, C] {
	freed := l.freed
	l.freed = nil
	for _, n := range freed {
		n.freed = false
	}
	return freed
}

// TakeTouched returns the nodes that changed in any way since the last call,
// and closes the pages of those that are gone and empty.
func (l *Ledger[P, H, C]) TakeTouched() []*Node[P, H, C] {
	touched := l.touched
	l.touched = nil
	for _, n := range touched {
		n.touched = false
		if n.isBlank() {
			delete(l.byName, n.Name)
		}
	}
	return touched
}
