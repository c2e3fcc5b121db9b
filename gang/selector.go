package gang

import "maps"

// NodeSelector returns the labels that the shape requires of a node, apart from its affinity.
func (s *Shape) NodeSelector() map[string]string {
	if s.nodes == nil {
		return nil
	}
	return maps.Clone(s.nodes.selector)
}
