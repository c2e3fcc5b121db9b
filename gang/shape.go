package gang

import (
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/resources"
)

// Shape is what a pod asks of a node. It is immutable, and holds nothing of the
// pod it was read from.
type Shape struct {
	// Request includes the pod slot.
	Request resources.Vector

	key   string
	nodes *nodeRules // nil if any node will do
	peers *peerRules // nil if other pods do not matter
	// within narrows the nodes further, unless it is nil.
	within func(*v1.Node) bool
}

// ShapeOf returns a pod's shape.
func ShapeOf(pod *v1.Pod) *Shape {
	return newShape(resources.OfPod(pod), nodeRulesOf(&pod.Spec), peerRulesOf(pod, nil))
}

type shapeID struct{ key, peers string }

var shapes shared[shapeID, Shape]

func newShape(request resources.Vector, nodes *nodeRules, peers *peerRules) *Shape {
	key := make([]byte, 0, 128)
	for name, amount := range request.All() {
		key = append(append(key, name...), '=')
		key = append(strconv.AppendInt(key, amount, 10), ' ')
	}
	id := shapeID{string(append(key, nodes.identity()...)), peers.identity()}
	if known := shapes.find(id); known != nil {
		return known
	}
	return shapes.keep(id, &Shape{Request: request, key: id.key, nodes: nodes, peers: peers})
}

// Key is equal for shapes with equal requests and node constraints.
func (s *Shape) Key() string { return s.key }

// WithRequest returns a shape with the same constraints and another request.
func (s *Shape) WithRequest(request resources.Vector) *Shape {
	return newShape(request, s.nodes, s.peers)
}

// Within returns a shape for planning that allows only some of the nodes. The
// name stands for them in its key.
func (s *Shape) Within(name string, nodes func(*v1.Node) bool) *Shape {
	narrow := *s
	narrow.key, narrow.within = s.key+name, nodes
	return &narrow
}

// SameNodes reports whether two shapes have equal node constraints.
func (s *Shape) SameNodes(other *Shape) bool { return s.nodes.identity() == other.nodes.identity() }

// Allows reports whether a node's labels, taints and cordon admit the shape.
// It does not look at room, and does not allocate.
func (s *Shape) Allows(node *v1.Node) bool {
	if node.Spec.Unschedulable && !s.nodes.tolerates(&cordon) {
		return false
	}
	for i := range node.Spec.Taints {
		taint := &node.Spec.Taints[i]
		if taint.Effect != v1.TaintEffectPreferNoSchedule && !s.nodes.tolerates(taint) {
			return false
		}
	}
	return (s.within == nil || s.within(node)) && (s.nodes == nil || s.nodes.selects(node))
}

// discouragement weighs a PreferNoSchedule taint like the strongest preference.
const discouragement = 100

// Preference is higher for a node that the shape would rather have.
func (s *Shape) Preference(node *v1.Node) int64 {
	var score int64
	if s.nodes != nil {
		score = s.nodes.score(node)
	}
	for i := range node.Spec.Taints {
		taint := &node.Spec.Taints[i]
		if taint.Effect == v1.TaintEffectPreferNoSchedule && !s.nodes.tolerates(taint) {
			score -= discouragement
		}
	}
	return score
}

// ApartBy returns the node labels in which two pods of this shape cannot share
// a value. "" stands for the node itself.
func (s *Shape) ApartBy() []string {
	if s.peers == nil {
		return nil
	}
	return s.peers.apartBy
}
