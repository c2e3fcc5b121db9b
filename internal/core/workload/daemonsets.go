package workload

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/resources"
)

// DaemonSets decides which pods are required-node pods. Such a pod is in no
// queue and takes no turn. From the moment it is seen, its size is set against
// its node, so that nothing else gets the room that frees there.
//
// Anyone can name a DaemonSet as a pod's owner, so a pod is exempt only while
// that DaemonSet exists and could have made it.
type DaemonSets struct {
	set        *Set
	namespaces map[types.UID]string
	// notExempt name a DaemonSet, and are not exempt.
	notExempt model.ByAge[*Pod]
	// vacated is set once an exempt pod has gone, until TakeSuccessors.
	vacated bool
}

// Set records that a DaemonSet exists, and returns the pods that may be exempt now.
func (d *DaemonSets) Set(namespace string, uid types.UID) []*Pod {
	listed := d.set.Config.DaemonSetNamespaces
	if d.namespaces[uid] != "" || len(listed) > 0 && !slices.Contains(listed, namespace) {
		return nil
	}
	d.namespaces[uid] = namespace
	return d.NotExempt()
}

// Delete records that a DaemonSet is gone, and returns the pods that named it.
func (d *DaemonSets) Delete(uid types.UID) []*Pod {
	delete(d.namespaces, uid)
	var orphans model.ByAge[*Pod]
	for _, p := range d.set.pods {
		if p.Controller.ID == string(uid) {
			orphans.Add(p)
		}
	}
	return orphans
}

// NotExempt returns the pods that name a DaemonSet, and are not exempt.
func (d *DaemonSets) NotExempt() []*Pod { return slices.Clone(d.notExempt) }

// TakeSuccessors returns the pods that may take the place of an exempt pod, if
// one has gone since the last call.
func (d *DaemonSets) TakeSuccessors() []*Pod {
	if !d.vacated {
		return nil
	}
	d.vacated = false
	return d.NotExempt()
}

// Misjudges reports whether a pod has gained or lost its exemption since it was added.
func (d *DaemonSets) Misjudges(p *Pod) bool { return d.exemptNode(p) != p.RequiredNode }

func (d *DaemonSets) admit(p *Pod) {
	if p.RequiredNode = d.exemptNode(p); p.RequiredNode != p.DaemonNode {
		d.notExempt.Add(p)
	}
}

func (d *DaemonSets) forget(p *Pod) {
	d.notExempt.Remove(p)
	d.vacated = d.vacated || p.RequiredNode != ""
}

// exemptNode returns the node on which a pod is exempt, or "". A DaemonSet has
// one pod on a node, and two while one replaces the other. A pod that was bound
// in a queue stays there.
func (d *DaemonSets) exemptNode(p *Pod) string {
	if p.DaemonNode == "" || d.namespaces[types.UID(p.Controller.ID)] != p.Namespace {
		return ""
	}
	if p.Node != "" && p.ReadStamp() != nil {
		return ""
	}
	var siblings []*Pod
	if n := d.set.Ledger.Node(p.DaemonNode); n != nil {
		for other := range ledger.Owners[*Pod](n, ledger.Pinned, ledger.Required) {
			isSibling := other.RequiredNode != "" && other != p && other.Controller.ID == p.Controller.ID
			if isSibling && !other.WasSkippedFor(p.Pod) {
				siblings = append(siblings, other)
			}
		}
	}
	if len(siblings) == 0 || len(siblings) == 1 && isSurge(p, siblings[0]) {
		return p.DaemonNode
	}
	return ""
}

func isSurge(a, b *Pod) bool { return a.Revision != b.Revision || a.Terminating || b.Terminating }

// Resize books again what the required-node pods of a node need, which depends on the node.
func (d *DaemonSets) Resize(n *ledger.Node) {
	for p := range ledger.Owners[*Pod](n, ledger.Required) {
		d.set.Ledger.BookRoom(&p.Entry, ledger.Required, n, p.requiredRoom(n))
		p.Recheck()
	}
}

// Require sets a required-node pod's size against its node. It ignores other pods.
func (p *Pod) Require() {
	if p.RequiredNode != "" {
		n := p.set.Ledger.Open(p.RequiredNode)
		p.set.Ledger.BookRoom(&p.Entry, ledger.Required, n, p.requiredRoom(n))
		n.Touch()
	}
}

func (p *Pod) unrequire() {
	if p.RequiredNode != "" {
		p.Entry.Node().Touch()
		p.set.Ledger.Release(&p.Entry)
	}
}

// requiredRoom is nothing for a pod that could not run there even if all
// ordinary pods left: it would block the node for ever.
func (p *Pod) requiredRoom(n *ledger.Node) resources.Vector {
	roomWouldHelp := !p.GatedByOthers && (!p.Unschedulable || p.BlamesRoom)
	couldRun := n.Exists() && p.Shape.Allows(n.Object) && p.Size.FitsIn(n.Capacity())
	if p.IsBinding() || roomWouldHelp && couldRun {
		return p.Size
	}
	return resources.Vector{}
}
