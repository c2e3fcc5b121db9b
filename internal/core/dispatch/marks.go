package dispatch

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
)

// NodeMarks keeps autoscalers from removing reserved nodes, which may be empty.
type NodeMarks struct {
	*workload.Env
	marked map[string]bool
}

// NewNodeMarks knows of no marked node.
func NewNodeMarks(env *workload.Env) *NodeMarks { return &NodeMarks{env, map[string]bool{}} }

// NodeSeen notices a mark that may be an earlier run's, which Sync will take off.
func (m *NodeMarks) NodeSeen(object *v1.Node) {
	if _, marked := object.Annotations[model.ReservedAnnotation]; marked && !m.marked[object.Name] {
		m.marked[object.Name] = true
		m.Ledger.Open(object.Name).Touch()
	}
}

// Sync marks a node, or takes the mark off, as its reservation calls for.
func (m *NodeMarks) Sync(n *ledger.Node) {
	wanted := m.Config.MarkReservedNodes && n.Reservation() != nil
	if n.Exists() && wanted != m.marked[n.Name] {
		m.Out.Emit(effect.MarkNode{Node: n.Name, Reserved: wanted})
	}
	if wanted && n.Exists() {
		m.marked[n.Name] = true
	} else {
		delete(m.marked, n.Name)
	}
}
