package gang

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	sliceTopologyKey = "berth.dev/slice-topology"
	sliceSizeKey     = "berth.dev/slice-size"
	indexKey         = "berth.dev/index"
)

// These are the labels in which controllers number their pods, the copies of a
// set of pods that they make, and those sets. In each list the first that a pod has counts.
var (
	indexLabels = []string{
		indexKey, "batch.kubernetes.io/job-completion-index", "leaderworkerset.sigs.k8s.io/worker-index", "ray.io/replica-host-index",
		"training.kubeflow.org/replica-index", "volcano.sh/task-index", "apps.kubernetes.io/pod-index",
	}
	replicaLabels = []string{"jobset.sigs.k8s.io/job-index", "ray.io/worker-group-replica-index"}
	setLabels     = []string{
		"leaderworkerset.sigs.k8s.io/group-index", "jobset.sigs.k8s.io/replicatedjob-name", "ray.io/group", "training.kubeflow.org/replica-type",
	}
)

// Slice is some members that must share one value of a node label. The zero value is none.
type Slice struct {
	Topology string
	// Set tells apart the pods that are numbered separately.
	Set    string
	Number int
}

// Slicing is how a set of pods is cut into slices. The zero value leaves it uncut.
type Slicing struct {
	// Topology is a node label, in one value of which each slice must stay.
	Topology string
	// Size is how many pods a slice has. Without it a slice is one replica, such
	// as a JobSet's Job, or else the whole set.
	Size int
	// Replica is how many pods a replica has, if that is known.
	Replica int
	Set     string

	// NumberLabel, if set, is a pod label that has the number of its slice.
	NumberLabel string
	// Whole makes one slice of all replicas, and Lenient leaves a pod with no index out of any.
	Whole, Lenient bool
}

// IsSet reports whether there are slices.
func (s Slicing) IsSet() bool { return s.Topology != "" }

// Seats returns how many pods a slice is expected to have at most.
func (s Slicing) Seats() int {
	if s.Whole {
		return math.MaxInt
	}
	return cmp.Or(s.Size, s.Replica, math.MaxInt)
}

// Slice returns one of the slices.
func (s Slicing) Slice(number int) Slice { return Slice{s.Topology, s.Set, number} }

// SliceOf returns the slice of a pod that has these labels.
func (s Slicing) SliceOf(pod labels.Labels) (Slice, error) {
	if !s.IsSet() || s.Whole {
		return s.Slice(0), nil
	}
	if s.NumberLabel != "" {
		if number, numbered := numberIn(pod, s.NumberLabel); numbered {
			return s.Slice(number), nil
		}
		return Slice{Topology: s.Topology, Set: s.Set + "/" + pod.Get(s.NumberLabel)}, nil
	}
	replica, isReplicated := numberIn(pod, replicaLabels...)
	index, isIndexed := numberIn(pod, indexLabels...)
	if isWholeReplica := isReplicated && s.Replica == 1; isWholeReplica && !isIndexed {
		index, isIndexed = 0, true // KubeRay does not number a replica's only host
	}
	switch {
	case s.Size == 0 && s.Replica > 0 && !isReplicated:
		return Slice{}, fmt.Errorf("%s: the pod has no label that says which replica it is in, such as %s", sliceTopologyKey, replicaLabels[1])
	case s.Size == 0 || s.Size == s.Replica && isReplicated:
		return s.Slice(replica), nil
	case !isIndexed && s.Lenient:
		return Slice{}, nil
	case !isIndexed:
		return Slice{}, fmt.Errorf("%s: the pod has no index; use an Indexed Job, or give it the label %s with a whole number", sliceSizeKey, indexKey)
	case isReplicated && s.Replica == 0:
		return Slice{s.Topology, s.Set + "/" + strconv.Itoa(replica), index / s.Size}, nil
	}
	return s.Slice((replica*s.Replica + index) / s.Size), nil
}

func numberIn(pod labels.Labels, keys ...string) (number int, found bool) {
	for _, key := range keys {
		if text, ok := pod.Lookup(key); ok {
			parsed, err := strconv.ParseUint(text, 10, 31)
			return int(parsed), err == nil
		}
	}
	return 0, false
}

// slicingOf reads what a pod of a task group says, in Berth's spelling or Kueue's.
func slicingOf(pod *v1.Pod, group string) (Slicing, error) {
	topology, size := berthValue(pod, sliceTopologyKey), berthValue(pod, sliceSizeKey)
	var lenient, whole bool
	if topology.text == "" && size.text == "" {
		topology, size, whole = kueueSlices(pod)
		lenient = true
	}
	s, err := parseSlicing(topology, size)
	if err != nil || !s.IsSet() {
		return Slicing{}, err
	}
	s.Set, s.Whole, s.Lenient = group, whole, lenient
	for _, key := range setLabels {
		if set, ok := pod.Labels[key]; ok {
			s.Set = set
			break
		}
	}
	return s, nil
}

func parseSlicing(topology, size value) (Slicing, error) {
	if topology.text == "" && size.text != "" {
		return Slicing{}, faultf(size.key, "needs a node label to keep each slice within, as in %s", sliceTopologyKey)
	}
	key, keyFault := parseOptional(topology, parseNodeLabel)
	count, countFault := parseOptional(size, func(text string) (int, error) { return parseCount(text, 1) })
	return Slicing{Topology: key, Size: count}, cmp.Or(keyFault, countFault)
}
