package fit

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/core/ledger"
)

// Topology is the node labels of which a gang must, or would like to, keep to one value.
type Topology struct {
	Required string
	// Preferred has the narrowest label first.
	Preferred []string
	// Anchors are the nodes on which the gang runs or holds room, oldest first.
	// They are all there is to know of its domain, so a restart cannot lose it.
	Anchors Nodes
}

// IsSet reports whether the topology asks for anything.
func (t Topology) IsSet() bool { return t.Required != "" || len(t.Preferred) > 0 }

// Domain is a set of nodes: those that have all of these labels.
type Domain []Label

// Label is one label of a node.
type Label struct{ Key, Value string }

// Contains reports whether a node that exists is in the domain.
func (d Domain) Contains(n *ledger.Node) bool {
	for _, label := range d {
		if value, ok := n.Object.Labels[label.Key]; !ok || value != label.Value {
			return false
		}
	}
	return true
}

// RequiredDomain is empty until an anchor has the required label. If nodes have
// been relabelled, the oldest anchor decides.
func (t Topology) RequiredDomain() Domain {
	if t.Required == "" {
		return nil
	}
	for n := range t.Anchors {
		if value, ok := n.Object.Labels[t.Required]; ok {
			return Domain{{t.Required, value}}
		}
	}
	return nil
}

// NarrowestDomain returns where a pod may go without spreading the gang.
func (t Topology) NarrowestDomain() Domain {
	domain := t.RequiredDomain()
	for _, key := range t.Preferred {
		if label, ok := sharedLabel(t.Anchors, key); ok {
			return append(domain, label)
		}
	}
	return domain
}

// SharedDomain returns the domain that has every one of the topology's labels
// on which all the nodes agree.
func (t Topology) SharedDomain(nodes Nodes) Domain {
	var domain Domain
	for _, key := range append([]string{t.Required}, t.Preferred...) {
		if label, ok := sharedLabel(nodes, key); ok {
			domain = append(domain, label)
		}
	}
	return domain
}

// sharedLabel returns the value of a label that all the nodes have, if there are any.
func sharedLabel(nodes Nodes, key string) (label Label, shared bool) {
	for n := range nodes {
		value, ok := n.Object.Labels[key]
		if !ok || shared && value != label.Value {
			return Label{}, false
		}
		label, shared = Label{key, value}, true
	}
	return label, shared
}

func (t Topology) isAnchored() bool {
	for range t.Anchors {
		return true
	}
	return false
}

// Tiers returns the domains in which to plan, in tiers from the narrowest that
// the topology prefers to the widest that it allows.
func (s *Search) Tiers() [][]Nodes {
	t := s.Topology
	if !t.IsSet() {
		return [][]Nodes{{s.scope()}}
	}
	within := t.RequiredDomain()
	var tiers [][]Nodes
	for _, key := range t.Preferred {
		if label, shared := sharedLabel(t.Anchors, key); shared {
			tiers = append(tiers, s.split(append(Domain{label}, within...), t.Required, ""))
		} else if !t.isAnchored() {
			tiers = append(tiers, s.split(nil, t.Required, key))
		}
	}
	return append(tiers, s.split(within, t.Required, ""))
}

func (s *Search) scope() Nodes {
	if s.Near != nil {
		return s.withSliceDomains(s.Near)
	}
	return s.Ledger.NodesFrom(s.From)
}

// split groups a domain's nodes by their values of up to two labels, leaving out
// the nodes that lack one.
func (s *Search) split(within Domain, outer, inner string) []Nodes {
	var parts []Nodes
	switch {
	case len(within) > 0:
		labelled := s.Ledger.PartitionBy(within[0].Key).Nodes[within[0].Value]
		parts = []Nodes{slices.Values(slices.DeleteFunc(slices.Clone(labelled), func(n *ledger.Node) bool { return !within.Contains(n) }))}
		parts = splitEach(parts, outer)
	case outer != "":
		parts = s.domainsInScope(outer)
	case inner != "":
		return s.domainsInScope(inner)
	default:
		return []Nodes{s.scope()}
	}
	return splitEach(parts, inner)
}

func (s *Search) domainsInScope(key string) []Nodes {
	all := s.Ledger.PartitionBy(key)
	values := all.Values
	if s.Near != nil {
		values = ledger.Split(s.scope(), key).Values
	}
	return domainsOf(all, values)
}

func splitEach(parts []Nodes, key string) []Nodes {
	if key == "" {
		return parts
	}
	var domains []Nodes
	for _, part := range parts {
		partition := ledger.Split(part, key)
		domains = append(domains, domainsOf(partition, partition.Values)...)
	}
	return domains
}

func domainsOf(partition *ledger.Partition, values []string) []Nodes {
	domains := make([]Nodes, len(values))
	for i, value := range values {
		domains[i] = slices.Values(partition.Nodes[value])
	}
	return domains
}

// tightestFirst orders domains by how many of the pods they have room for,
// which keeps the large ones for large gangs.
func (s *Search) tightestFirst(tier []Nodes) []Nodes {
	if len(tier) < 2 || len(s.Batches) == 0 {
		return tier
	}
	type sized struct {
		nodes Nodes
		slots int
	}
	main := s.mostNumerous()
	var roomy []sized
	for _, nodes := range tier {
		domain := sized{nodes: nodes}
		for n := range nodes {
			domain.slots += Slots(s.View, main.Shape, n)
		}
		if domain.slots >= main.Count {
			roomy = append(roomy, domain)
		}
	}
	slices.SortStableFunc(roomy, func(a, b sized) int { return cmp.Compare(a.slots, b.slots) })
	ordered := make([]Nodes, len(roomy))
	for i, domain := range roomy {
		ordered[i] = domain.nodes
	}
	return ordered
}
