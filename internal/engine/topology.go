package engine

import (
	"cmp"
	"iter"
	"slices"
)

// domain is a set of nodes: those that have all of these labels.
type domain []nodeLabel

type nodeLabel struct{ key, value string }

func (d domain) contains(n *node) bool {
	for _, label := range d {
		if value, ok := n.Object.Labels[label.key]; !ok || value != label.value {
			return false
		}
	}
	return true
}

// topology returns the labels that a claim must and would like to keep to one
// value of. A pod beyond its gang's minimum follows only the first.
func (c *claim) topology() (required string, preferred []string) {
	g := c.app.gang
	switch {
	case g == nil && c.solo.membership.Group != "":
		return cmp.Or(c.policy().Topology, c.app.topology), nil
	case g == nil:
		return c.app.topology, nil
	case c.isGang():
		return g.policy.Topology, g.policy.PreferTopology
	}
	return g.policy.Topology, nil
}

func (c *claim) hasTopology() bool {
	required, preferred := c.topology()
	return required != "" || len(preferred) > 0
}

// anchorsOf returns the nodes on which an application runs or holds room. They
// are all there is to know of its domain, so a restart cannot lose it.
func anchorsOf(c *claim) []*node {
	var anchors []*node
	add := func(n *node) {
		if n != nil && n.Object != nil {
			anchors = append(anchors, n)
		}
	}
	for _, p := range c.app.pods {
		if p.isRunning() {
			add(p.node)
		} else if !p.isBound() && p.placeholder != nil && !p.placeholder.claim.isGang() && p.placeholder.claim != c {
			add(p.placeholder.node)
		}
	}
	if g := c.app.gang; g != nil {
		for _, ph := range g.claim.placeholders {
			add(ph.node)
		}
	}
	return anchors
}

// sharedLabel returns the value of a label that all the nodes have.
func sharedLabel(nodes []*node, key string) (nodeLabel, bool) {
	if len(nodes) == 0 {
		return nodeLabel{}, false
	}
	label := domain{{key, nodes[0].Object.Labels[key]}}
	return label[0], !slices.ContainsFunc(nodes, func(n *node) bool { return !label.contains(n) })
}

// sharesDomain reports whether a node is in every domain that holds all of the
// claim's reserved nodes.
func (c *claim) sharesDomain(n *node) bool {
	required, preferred := c.topology()
	return !slices.ContainsFunc(append([]string{required}, preferred...), func(key string) bool {
		label, shared := sharedLabel(existing(c.reserved), key)
		return shared && !domain{label}.contains(n)
	})
}

// requiredDomain is empty until an anchor has the label. If nodes have been
// relabelled, the oldest anchor decides.
func requiredDomain(anchors []*node, key string) domain {
	for _, n := range anchors {
		if value, ok := n.Object.Labels[key]; ok {
			return domain{{key, value}}
		}
	}
	return nil
}

// domainOf returns where a placeholder may move without spreading its gang.
func (e *Engine) domainOf(c *claim) domain {
	if !c.hasTopology() {
		return nil
	}
	required, preferred := c.topology()
	anchors := anchorsOf(c)
	d := requiredDomain(anchors, required)
	if len(c.shunned) > 0 {
		return d // kube-scheduler may have no node for it where it would like to be
	}
	for _, key := range preferred {
		if label, ok := sharedLabel(anchors, key); ok {
			return append(d, label)
		}
	}
	return d
}

// domainsOf returns the sets of nodes in which a claim may be planned, in tiers
// from the narrowest that it prefers to the widest that it allows.
func (e *Engine) domainsOf(c *claim) [][]iter.Seq[*node] {
	if !c.hasTopology() {
		return [][]iter.Seq[*node]{{e.ledger.From(e.cursor)}}
	}
	required, preferred := c.topology()
	anchors := anchorsOf(c)
	within := requiredDomain(anchors, required)
	var tiers [][]iter.Seq[*node]
	for _, key := range preferred {
		if label, shared := sharedLabel(anchors, key); shared {
			tiers = append(tiers, e.split(append(domain{label}, within...), required, ""))
		} else if len(anchors) == 0 {
			tiers = append(tiers, e.split(nil, required, key))
		}
	}
	return append(tiers, e.split(within, required, ""))
}

// split groups a domain's nodes by their values of up to two labels, leaving
// out the nodes that lack one.
func (e *Engine) split(within domain, outer, inner string) []iter.Seq[*node] {
	index := map[[2]string]int{}
	var parts [][]*node
	for n := range e.ledger.All() {
		outerValue, hasOuter := n.Object.Labels[outer]
		innerValue, hasInner := n.Object.Labels[inner]
		if !within.contains(n) || !hasOuter && outer != "" || !hasInner && inner != "" {
			continue
		}
		values := [2]string{outerValue, innerValue}
		if _, known := index[values]; !known {
			index[values], parts = len(parts), append(parts, nil)
		}
		parts[index[values]] = append(parts[index[values]], n)
	}
	domains := make([]iter.Seq[*node], len(parts))
	for i, part := range parts {
		domains[i] = slices.Values(part)
	}
	return domains
}

// tightestFirst orders domains by how many of the claim's pods they have room
// for, which keeps the large ones for large gangs.
func (e *Engine) tightestFirst(c *claim, tier []iter.Seq[*node], batches []batch) []iter.Seq[*node] {
	if len(tier) < 2 || len(batches) == 0 {
		return tier
	}
	type sized struct {
		nodes iter.Seq[*node]
		slots int
	}
	main := slices.MaxFunc(batches, func(a, b batch) int { return cmp.Compare(a.Count, b.Count) })
	var roomy []sized
	for _, nodes := range tier {
		d := sized{nodes: nodes}
		for n := range nodes {
			if main.Shape.Allows(n.Object) {
				d.slots += main.Shape.Request.CountIn(e.room(c, n))
			}
		}
		if d.slots >= main.Count {
			roomy = append(roomy, d)
		}
	}
	slices.SortStableFunc(roomy, func(a, b sized) int { return cmp.Compare(a.slots, b.slots) })
	ordered := make([]iter.Seq[*node], len(roomy))
	for i, d := range roomy {
		ordered[i] = d.nodes
	}
	return ordered
}
