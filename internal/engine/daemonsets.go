package engine

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// Anyone can name a DaemonSet as a pod's owner. A pod is a required-node pod,
// and so in no queue, only while that DaemonSet exists and could have made it.

// SetDaemonSet records that a DaemonSet exists.
func (e *Engine) SetDaemonSet(namespace string, uid types.UID) {
	listed := e.config.DaemonSetNamespaces
	if e.daemonSets[uid] == "" && (len(listed) == 0 || slices.Contains(listed, namespace)) {
		e.daemonSets[uid] = namespace
		e.reviewPretenders()
	}
}

// DeleteDaemonSet records that a DaemonSet is gone.
func (e *Engine) DeleteDaemonSet(uid types.UID) {
	delete(e.daemonSets, uid)
	var orphans byAge[*pod]
	for _, p := range e.pods {
		if p.controller.id == string(uid) {
			orphans.add(p)
		}
	}
	for _, p := range orphans {
		e.reviewExemption(p)
	}
}

// exemptNode returns the node on which a pod is exempt, or "". A DaemonSet has
// one pod on a node, and two while one replaces the other. A pod that was bound
// in a queue stays there.
func (e *Engine) exemptNode(record *Pod) string {
	if record.daemonNode == "" || e.daemonSets[types.UID(record.controller.id)] != record.Namespace || record.Node != "" && record.readStamp() != nil {
		return ""
	}
	var siblings []*pod
	if n := e.ledger.Get(record.daemonNode); n != nil {
		for _, entry := range slices.Concat(n.Used.Entries(), n.Required.Entries()) {
			if p := entry.Owner; p.requiredNode != "" && p.UID != record.UID && p.controller.id == record.controller.id {
				siblings = append(siblings, p)
			}
		}
	}
	if len(siblings) == 0 || len(siblings) == 1 && isSurge(record, siblings[0].Pod) {
		return record.daemonNode
	}
	return ""
}

func isSurge(a, b *Pod) bool { return a.revision != b.revision || a.terminating || b.terminating }

// reviewExemption starts a pod over if it has gained or lost its exemption.
func (e *Engine) reviewExemption(p *pod) {
	bindingUnseen := p.isBinding() || p.isBound() && p.Node == ""
	if bindingUnseen || e.exemptNode(p.Pod) == p.requiredNode {
		return
	}
	if p.isBound() {
		e.removePod(p, false)
		e.addPod(p.Pod)
		return
	}
	e.rejoin(p, p.Pod)
	next := e.pods[p.UID]
	next.hearsay = p.hearsay
	if p.hearsay {
		e.after(hearsayLife, func() { e.dropHearsay(next) })
	}
	if next.requiredNode != "" && next.refused {
		e.emit(e.wakePatch(next))
	}
}

func (e *Engine) reviewPretenders() {
	for _, p := range slices.Clone(e.pretenders) {
		e.reviewExemption(p)
	}
}
