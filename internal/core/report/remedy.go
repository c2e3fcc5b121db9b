package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/core/advice"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
)

// remedy puts advice in words. It names no other work, so anyone may read it.
func (r *Reporter) remedy(x *Explanation, request *workload.Request, found advice.Advice) string {
	var steps []string
	if request.Readiness == workload.Incomplete {
		steps = append(steps, createMembers)
	}
	steps = append(steps, repairSteps(x.Repairs)...)
	for _, pods := range found.Unplaced {
		steps = append(steps, r.unplacedStep(request, pods))
	}
	if required := boundsWhere(x.Bounds, true); len(required) > 0 {
		steps = append(steps, "raise "+raises(required)+", or ask for less")
	}
	if len(x.Ahead) > 0 {
		steps = append(steps, "wait for the "+plural(len(x.Ahead), "workload")+" that may go before it, or withdraw "+pronoun(len(x.Ahead)))
	}
	if len(x.Holders) > 0 {
		steps = append(steps, holderStep(x))
	}
	return strings.Join(steps, "; then ")
}

func repairSteps(repairs []advice.Repair) (steps []string) {
	nodes := map[string][]string{}
	for _, repair := range repairs {
		nodes[repair.Fault] = append(nodes[repair.Fault], repair.Node)
	}
	for _, fault := range slices.Sorted(maps.Keys(nodes)) {
		switch names := nodeList(nodes[fault]); fault {
		case advice.Cordoned:
			steps = append(steps, "uncordon "+names)
		case advice.NotReady:
			steps = append(steps, "make "+names+" ready again")
		default:
			steps = append(steps, "tolerate the taint "+strings.TrimPrefix(fault, "tainted ")+", or remove it from "+names)
		}
	}
	return steps
}

func (r *Reporter) unplacedStep(request *workload.Request, pods advice.Unplaced) string {
	for _, key := range [...]string{request.Topology().Required, request.Slicing().Topology} {
		if key != "" && len(r.Ledger.PartitionBy(key).Values) == 0 {
			return "correct its topology, or label the nodes: none has the label " + key
		}
	}
	if !pods.SelectsNoNode {
		size := pods.Shape.Request.Sub(resources.Of("pods", 1))
		return fmt.Sprintf("add nodes that suit it%s, with room for %s of %s, or ask for less", inTopology(request), plural(pods.Count, "more pod"), size)
	}
	selector := pods.Shape.NodeSelector()
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		switch labelled := r.Ledger.PartitionBy(key); {
		case len(labelled.Values) == 0:
			return "correct its node selector, or add such nodes: none has the label " + key
		case labelled.Nodes[selector[key]] == nil:
			return fmt.Sprintf("correct its node selector, or add such nodes: none has %s=%s, only %s", key, selector[key], abridged(labelled.Values))
		}
	}
	return "correct its node selector and affinity, or add such nodes: none matches them all"
}

func boundsWhere(bounds []Bound, never bool) []Bound {
	return slices.DeleteFunc(slices.Clone(bounds), func(b Bound) bool { return b.Never != never })
}

// holderStep says what must end, and which bounds may be raised instead.
func holderStep(x *Explanation) string {
	optional := boundsWhere(x.Bounds, false)
	step := "wait for the " + plural(len(x.Holders), "workload") + " in its way to end, or stop " + pronoun(len(x.Holders))
	if slices.ContainsFunc(x.Holders, func(h Holder) bool { return h.Stuck }) {
		step += " (pods that are stuck terminating must be deleted by force)"
	}
	switch onNodes := len(slices.DeleteFunc(slices.Clone(x.Holders), func(h Holder) bool { return len(h.Nodes) == 0 })); {
	case onNodes == 0:
		step = "raise " + raises(optional) + "; or else " + step
	case onNodes < len(x.Holders):
		step += fmt.Sprintf(" (only the %d on its nodes, if you raise %s)", onNodes, raises(optional))
	}
	return step
}

// raises names bounds that come from the leaf up, with each queue's resources together.
func raises(bounds []Bound) string {
	var parts []string
	for i, b := range bounds {
		amount, what := resources.Of(b.Resource, b.Missing).String(), "the max"
		if b.Resource == "" {
			amount, what = fmt.Sprint(b.Missing), "maxapplications"
		}
		switch sameAsLast := i > 0 && bounds[i-1].Queue == b.Queue && bounds[i-1].Holder == b.Holder; {
		case sameAsLast && b.Resource != "":
			parts[len(parts)-1] += " " + amount
		case b.Holder == "":
			parts = append(parts, fmt.Sprintf("%s of queue %s by %s", what, b.Queue, amount))
		case b.Resource == "":
			parts = append(parts, fmt.Sprintf("maxapplications of %s in queue %s by %s", b.Holder, b.Queue, amount))
		default:
			parts = append(parts, fmt.Sprintf("the limit of %s in queue %s by %s", b.Holder, b.Queue, amount))
		}
	}
	return strings.Join(parts, " and ")
}

func nodeList(names []string) string {
	if len(names) == 1 {
		return "node " + names[0]
	}
	return "nodes " + abridged(names)
}

func abridged(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func plural(n int, noun string) string {
	if n == 1 {
		return "one " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func pronoun(n int) string {
	if n == 1 {
		return "it"
	}
	return "them"
}
