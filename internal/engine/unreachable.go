package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/resources"
)

func isUnreachable(n *node) bool {
	return n != nil && n.Object != nil &&
		slices.ContainsFunc(n.Object.Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeUnreachable })
}

// isLost reports whether a pod's grace period has passed on a node whose kubelet
// cannot confirm its end. It stays Terminating until that node returns.
func (e *Engine) isLost(record *Pod) bool {
	return record.terminating && e.reached(record.graceEnds) && isUnreachable(e.ledger.Get(record.Node))
}

// writeOff takes a lost pod out of its application, as if it had gone. Only its
// room stays taken.
func (e *Engine) writeOff(p *pod) {
	if p.app != nil && e.pods[p.UID] == p && e.isLost(p.Pod) {
		e.charge(p.app, &p.charge, resources.Vector{})
		e.leave(p, false)
		p.app, p.group = nil, nil
	}
}
