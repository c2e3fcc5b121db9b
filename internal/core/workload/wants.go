package workload

import (
	"cmp"
	"slices"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/resources"
)

// Wants is a request's wanted placeholders, in the planner's terms.
type Wants struct {
	// Batches has one for each task group, shape and slice topology.
	Batches []fit.Batch
	// Placeholders has each batch's, at its ID.
	Placeholders [][]*Placeholder
	// uncharged is the quota that they lack, and charged what they have.
	uncharged, charged resources.Vector
	// models are the rules under which a choice was applied.
	models *resources.Models
}

func (r *Request) wantsChanged() { r.Version, r.wants = r.Version+1, nil }

// Wants returns the placeholders that need a node. It must not be changed.
func (r *Request) Wants() *Wants { return r.Models.narrow(r.plainWants()) }

// plainWants leaves the choice of models out.
func (r *Request) plainWants() *Wants {
	if r.wants != nil {
		return r.wants
	}
	type kind struct {
		group           *Group
		shape, topology string
	}
	w := &Wants{}
	ids := map[kind]int{}
	for _, ph := range r.Placeholders {
		if ph.IsHeld() {
			continue
		}
		k := kind{ph.Group, ph.Shape.Key(), ph.slice.Topology}
		id, known := ids[k]
		if !known {
			id, ids[k] = len(ids), len(ids)
			w.Batches, w.Placeholders = append(w.Batches, ph.plainBatch()), append(w.Placeholders, nil)
		}
		w.Placeholders[id] = append(w.Placeholders[id], ph)
		w.Batches[id].ID, w.Batches[id].Count = id, len(w.Placeholders[id])
		w.uncharged, w.charged = w.uncharged.Add(ph.Shape.Request.Beyond(ph.Charged())), w.charged.Add(ph.Charged())
	}
	w.orderSlices()
	r.wants, r.Models.narrowed = w, nil
	return w
}

// Batch returns a placeholder that has its quota, alone, to be moved within its model.
func (ph *Placeholder) Batch() fit.Batch {
	b := ph.plainBatch()
	if ph.isByModel() {
		b.Shape = ph.Request.App.set.Ledger.Narrow(b.Shape, ph.Model())
	}
	return b
}

// plainBatch has the nodes of the peers that the placeholder must keep away from.
func (ph *Placeholder) plainBatch() fit.Batch {
	var b fit.Batch
	if b.Shape, b.Count = ph.Shape, 1; ph.slice.Topology != "" {
		b.Slicing = fit.Slicing{Slices: []gang.Slice{ph.slice}, Homes: ph.Request.App.homes}
	}
	if ph.Group == nil || len(ph.Shape.ApartBy()) == 0 {
		return b
	}
	for _, p := range ph.Request.App.Pods {
		if p.Group == ph.Group && p.Host().Exists() {
			b.Beside = append(b.Beside, p.Host())
		}
	}
	for _, other := range ph.Request.Placeholders {
		if other != ph && other.Group == ph.Group && other.Node().Exists() {
			b.Beside = append(b.Beside, other.Node())
		}
	}
	return b
}

// Topology returns where the request must, and would like to, stay. A pod
// beyond its gang's minimum follows only what is required.
func (r *Request) Topology() fit.Topology {
	t := fit.Topology{Required: r.App.topology}
	switch g := r.App.Gang; {
	case r.IsGang():
		t.Required, t.Preferred = g.Policy.Topology, g.Policy.PreferTopology
	case g != nil:
		t.Required = g.Policy.Topology
	case r.Single.Membership.Group != "":
		t.Required = cmp.Or(r.Single.Membership.Policy.Topology, t.Required)
	}
	if t.IsSet() {
		t.Anchors = r.anchors
	}
	return t
}

// anchors yields the nodes on which the request's application runs or holds room.
func (r *Request) anchors(yield func(*ledger.Node) bool) {
	a, pods := r.App, r.App.Pods
	if r.IsForming() && a.Bound == 0 {
		pods = nil // none runs, and none takes its own turn yet
	}
	for _, p := range pods {
		var n *ledger.Node
		if p.IsRunning() {
			n = p.Host()
		} else if other := p.Request(); other != nil && other != r && !other.IsGang() {
			n = p.Placeholder.Node()
		}
		if n.Exists() && !yield(n) {
			return
		}
	}
	if a.Gang == nil {
		return
	}
	for _, ph := range a.Gang.Request.Placeholders {
		if ph.Node().Exists() && !yield(ph.Node()) {
			return
		}
	}
}

// CouldUse reports whether a node's labels and taints suit any of the request's pods.
func (r *Request) CouldUse(n *ledger.Node) bool {
	return n.Exists() && slices.ContainsFunc(r.Placeholders, func(ph *Placeholder) bool { return ph.Shape.Allows(n.Object) })
}

// Capacity returns what a node could give the request once everything that can
// leave has. The pods that it depends on will stay until it has started.
func (r *Request) Capacity(n *ledger.Node) resources.Vector {
	room := n.Capacity().Sub(LostToStuckPods(r, n))
	if r.App.Bound == 0 {
		return room
	}
	for p := range ledger.Owners[*Pod](n, ledger.Running) {
		if p.App == r.App && !p.Terminating && (r.IsGang() || r.Single.OwnerPod() == p.UID) {
			room = room.Sub(p.Size)
		}
	}
	return room
}
