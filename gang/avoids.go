package gang

import (
	"slices"

	v1 "k8s.io/api/core/v1"
)

// Avoids reports whether a pod with these labels may keep the shape off a node,
// by required anti-affinity or spread. Namespaces are not looked at.
func (s *Shape) Avoids(podLabels map[string]string) bool {
	if s == nil || s.peers == nil {
		return false
	}
	return slices.ContainsFunc(s.peers.apart, func(t v1.PodAffinityTerm) bool { return matches(t.LabelSelector, podLabels) }) ||
		slices.ContainsFunc(s.peers.spread, func(c v1.TopologySpreadConstraint) bool { return matches(c.LabelSelector, podLabels) })
}
