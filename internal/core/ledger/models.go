package ledger

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/resources"
)

// A model is one more dimension of a charge. Owners book plain amounts, and the
// ledger adds RESOURCE@MODEL for the model of the entry's node.

// Offer is the nodes of one model that suit a shape.
type Offer struct {
	// Model is empty for the nodes that have none.
	Model string
	Nodes []*Node
	// Preference is the shape's for the best of them.
	Preference int64
}

// Models returns what is counted by model, which is nil if nothing is.
func (t *nodeTable) Models() *resources.Models { return t.models }

// Model returns the node's model. It is empty for nil, and a deleted node keeps its last.
func (n *Node) Model() string {
	if n == nil {
		return ""
	}
	return n.model
}

// Model returns the model on which the entry is charged. It outlasts the entry's room.
func (e *Entry) Model() string { return e.model }

// Assign sets the model of an entry that has no node, for its next charge.
func (e *Entry) Assign(model string) { e.model = model }

// SetModels counts every charge again under new rules.
func (l *Ledger) SetModels(models *resources.Models) {
	if l.models.Equal(models) {
		return
	}
	l.models, l.allocatable = models, l.allocatable.Plain()
	for _, n := range l.present {
		n.model = models.Of(n.Object.Labels)
		l.allocatable = l.allocatable.Add(models.Count(n.Listed(), n.model).ByModel())
		n.MarkFreed()
	}
	for _, name := range slices.Sorted(maps.Keys(l.byName)) {
		l.recharge(l.byName[name])
	}
	l.nodesChanged()
}

// remodel is called when a node's labels may have changed.
func (l *Ledger) remodel(n *Node) {
	if model := l.models.Of(n.Object.Labels); model != n.model {
		l.allocatable = l.allocatable.Sub(l.models.Count(n.Listed(), n.model)).Add(l.models.Count(n.Listed(), model))
		n.model = model
		l.recharge(n)
	}
}

func (l *Ledger) recharge(n *Node) {
	for _, e := range n.entries {
		e.model = n.model
		l.BookQuota(e, e.booking.Account, e.Charge())
	}
}

// Offers returns the models that have a node on which a pod of the shape could
// run, the one that it prefers first. The result must not be changed.
func (t *nodeTable) Offers(shape *gang.Shape) []Offer {
	const shapesKept = 1024 // users make the shapes, so they could fill memory
	if offers, known := t.offers[shape.Key()]; known {
		return offers
	}
	byModel := map[string]*Offer{}
	for _, n := range t.present {
		if !shape.Request.FitsIn(n.allocatable) || !shape.Allows(n.Object) {
			continue
		}
		preference, offer := shape.Preference(n.Object), byModel[n.model]
		if offer == nil {
			offer = &Offer{Model: n.model, Preference: preference}
			byModel[n.model] = offer
		}
		offer.Nodes, offer.Preference = append(offer.Nodes, n), max(offer.Preference, preference)
	}
	var offers []Offer
	for _, model := range slices.Sorted(maps.Keys(byModel)) {
		offers = append(offers, *byModel[model])
	}
	slices.SortStableFunc(offers, func(a, b Offer) int { return int(b.Preference - a.Preference) })
	if t.offers == nil || len(t.offers) >= shapesKept {
		t.offers = map[string][]Offer{}
	}
	t.offers[shape.Key()] = offers
	return offers
}

// Narrow returns a shape that allows only the nodes of one model.
func (t *nodeTable) Narrow(shape *gang.Shape, model string) *gang.Shape {
	return shape.Within("@"+model, func(node *v1.Node) bool { return t.models.Of(node.Labels) == model })
}
