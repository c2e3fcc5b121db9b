package gang

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
)

// Kueue's topology annotations name node labels, so they need no Topology object.
const (
	kueueRequiredKey      = "kueue.x-k8s.io/podset-required-topology"
	kueuePreferredKey     = "kueue.x-k8s.io/podset-preferred-topology"
	kueueSliceTopologyKey = "kueue.x-k8s.io/podset-slice-required-topology"
	kueueSliceSizeKey     = "kueue.x-k8s.io/podset-slice-size"
)

// kueueSlices makes one slice of a pod set that requires a topology and has no
// slices of its own, so that the gang's other pod sets may go elsewhere.
func kueueSlices(pod *v1.Pod) (topology, size value, whole bool) {
	if topology = valueIn(pod.Annotations, kueueSliceTopologyKey); topology.text != "" {
		return topology, valueIn(pod.Annotations, kueueSliceSizeKey), false
	}
	return valueIn(pod.Annotations, kueueRequiredKey), value{}, true
}

// kueuePolicy applies to the whole gang what Kueue asks for one pod set.
func kueuePolicy(pod *v1.Pod) (Policy, error) {
	var required value
	if pod.Annotations[kueueSliceTopologyKey] != "" {
		required = valueIn(pod.Annotations, kueueRequiredKey)
	}
	topology, topologyFault := parseOptional(required, parseNodeLabel)
	prefer, preferFault := parseOptional(valueIn(pod.Annotations, kueuePreferredKey), parseNodeLabels)
	return Policy{Topology: topology, PreferTopology: prefer}, cmp.Or(topologyFault, preferFault)
}
