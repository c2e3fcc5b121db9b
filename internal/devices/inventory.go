package devices

import (
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/resources"
)

// inventory knows how many devices of each selection each node has.
type inventory struct {
	allocator
	// providers has the classes that name each extended resource. There are two while one replaces the other.
	providers map[resources.Name][]string
	// selections are counted besides the classes.
	selections map[resources.Name]selection

	slices map[string]*slice
	byNode map[string][]*slice
	byPool map[pool][]*slice
	// irregular counts, by class, the slices with devices that a number cannot
	// stand for. remote counts those of them that are not one node's.
	irregular, remote map[string]int

	// counts has, by node, what has been counted since the node's devices last changed.
	counts     map[string]map[resources.Name]int64
	staleNodes map[string]struct{}
	// reclassified is set when any pod may resolve differently.
	reclassified bool
}

type pool struct{ driver, name string }

type slice struct {
	*resourcev1.ResourceSlice
	// irregularFor are the classes that select one of its irregular devices.
	irregularFor []string
}

func (s *slice) node() string { return ptr.Deref(s.Spec.NodeName, "") }
func (s *slice) pool() pool   { return pool{s.Spec.Driver, s.Spec.Pool.Name} }

// isIrregular is true of a device that is not one whole thing on one node.
func (s *slice) isIrregular(device *resourcev1.Device) bool {
	return s.node() == "" || len(device.ConsumesCounters) > 0 || ptr.Deref(device.AllowMultipleAllocations, false)
}

func newInventory() inventory {
	return inventory{
		allocator: newAllocator(), selections: map[resources.Name]selection{},
		slices: map[string]*slice{}, byNode: map[string][]*slice{}, byPool: map[pool][]*slice{},
		irregular: map[string]int{}, remote: map[string]int{},
		counts: map[string]map[resources.Name]int64{}, staleNodes: map[string]struct{}{},
	}
}

func (v *inventory) setClass(name string, class *resourcev1.DeviceClass) {
	put(v.classes, name, class)
	v.providers = map[resources.Name][]string{}
	for _, class := range slices.Sorted(maps.Keys(v.classes)) {
		if extended := v.extendedName(class); extended != "" {
			v.providers[extended] = append(v.providers[extended], class)
		}
	}
	for _, s := range v.slices {
		v.tally(s, -1)
		v.classify(s)
	}
	v.reclassified = true
	v.recountAll()
}

// extendedName returns the extended resource that a class names, if any.
func (v *inventory) extendedName(class string) resources.Name {
	if c := v.classes[class]; c != nil {
		return resources.Name(ptr.Deref(c.Spec.ExtendedResourceName, ""))
	}
	return ""
}

func (v *inventory) setSlice(name string, object *resourcev1.ResourceSlice) {
	irregular, remote, hadNone := len(v.irregular), len(v.remote), len(v.slices) == 0
	old := v.slices[name]
	delete(v.slices, name)
	if object != nil {
		s := &slice{ResourceSlice: object}
		v.slices[name], v.byNode[s.node()], v.byPool[s.pool()] = s, append(v.byNode[s.node()], s), append(v.byPool[s.pool()], s)
		v.classify(s)
		v.recountPool(s.pool())
	}
	// The tallies only grow and then only shrink, so their sizes show any change.
	mostIrregular, mostRemote := len(v.irregular), len(v.remote)
	if old != nil {
		v.recountPool(old.pool())
		v.tally(old, -1)
		unlist(v.byNode, old.node(), old)
		unlist(v.byPool, old.pool(), old)
	}
	if mostRemote != remote || mostRemote != len(v.remote) {
		v.recountAll()
	}
	if mostIrregular != irregular || mostIrregular != len(v.irregular) || hadNone || len(v.slices) == 0 {
		v.reclassified = true
	}
}

func unlist[K comparable](index map[K][]*slice, key K, s *slice) {
	if index[key] = slices.DeleteFunc(index[key], func(other *slice) bool { return other == s }); len(index[key]) == 0 {
		delete(index, key)
	}
}

func (v *inventory) classify(s *slice) {
	s.irregularFor = nil
	for name, class := range v.classes {
		if slices.ContainsFunc(s.Spec.Devices, func(d resourcev1.Device) bool { return s.isIrregular(&d) && v.selects(class, s.Spec.Driver, &d) }) {
			s.irregularFor = append(s.irregularFor, name)
		}
	}
	v.tally(s, 1)
}

func (v *inventory) tally(s *slice, by int) {
	add := func(tally map[string]int, class string) {
		if tally[class] += by; tally[class] == 0 {
			delete(tally, class)
		}
	}
	for _, class := range s.irregularFor {
		if add(v.irregular, class); s.node() == "" {
			add(v.remote, class)
		}
	}
}

func (v *inventory) recountPool(p pool) {
	for _, s := range v.byPool[p] {
		delete(v.counts, s.node())
		v.staleNodes[s.node()] = struct{}{}
	}
}

func (v *inventory) recountAll() {
	clear(v.counts)
	v.markAllNodes()
}

func (v *inventory) addSelection(s selection) {
	v.selections[s.resource] = s
	v.markAllNodes()
}

func (v *inventory) markAllNodes() {
	for node := range v.byNode {
		v.staleNodes[node] = struct{}{}
	}
}

// countsOn leaves out a class that has irregular devices within the node's reach.
// The core then goes by the nodes that kube-scheduler offers.
func (v *inventory) countsOn(node string) (amounts resources.Vector) {
	local := v.byNode[node]
	if len(local) == 0 {
		return amounts
	}
	known, current := v.counts[node], map[resources.Name]int64{}
	count := func(s selection) int64 {
		irregular := v.remote[s.class] > 0 || slices.ContainsFunc(local, func(l *slice) bool { return slices.Contains(l.irregularFor, s.class) })
		n, counted := known[s.resource]
		if !counted && !irregular {
			n = v.count(node, v.poolsOf(local), s)
		}
		current[s.resource], amounts = n, amounts.Add(resources.Of(s.resource, n))
		return n
	}
	extended := resources.Vector{}
	for class := range v.classes {
		if n, name := count(selectionOf(class, nil)), v.extendedName(class); name != "" {
			extended = extended.Max(resources.Of(name, n))
		}
	}
	for _, s := range v.selections {
		if current[selectionOf(s.class, nil).resource] > 0 {
			count(s)
		}
	}
	v.counts[node] = current
	return amounts.Add(extended)
}

// poolsOf returns every slice of the pools that some slices are in. The allocator ignores a pool that it has only part of.
func (v *inventory) poolsOf(some []*slice) (all []*resourcev1.ResourceSlice) {
	for _, s := range some {
		if slices.Contains(all, s.ResourceSlice) {
			continue
		}
		for _, other := range v.byPool[s.pool()] {
			all = append(all, other.ResourceSlice)
		}
	}
	return all
}
