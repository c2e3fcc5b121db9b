package devices

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/resources"
)

// mostSelections bounds how often each node is counted, as users write the selectors.
const mostSelections = 64

// Resolve returns a pod with its devices, and does not record it. It is for
// kube-scheduler's copy of a pod. Call Changes before the core sees the result.
func (t *Tracker) Resolve(record *model.Pod) *model.Pod {
	// With no class, either there is no DRA or Berth may not see it.
	if len(t.classes) == 0 || !mayUseDRA(record) {
		return record
	}
	r := resolution{Tracker: t, pod: record}
	for name, amount := range record.Size.All() {
		r.addRequested(name, amount)
	}
	for _, reference := range record.Claims {
		r.addClaim(reference)
	}
	if r.Counted.IsZero() && len(record.Claims) == 0 {
		return record
	}
	if r.Unplanned != "" || len(t.slices) == 0 {
		r.Counted = resources.Vector{}
	}
	return record.WithDevices(r.Devices)
}

// Sketch is Resolve for pods that do not exist, given as some copies of each template.
// They share the claims that they name. It keeps no copy, but the nodes go on counting their selectors.
func (t *Tracker) Sketch(templates ...[]*model.Pod) []*model.Pod {
	var sharers []*model.Pod
	for _, copies := range templates {
		// Two are enough to make a claim shared, and to have only the first of a gang pay.
		sharers = append(sharers, copies[:min(2, len(copies))]...)
	}
	for _, record := range sharers {
		t.SetPod(record)
	}
	resolved := slices.Concat(templates...)
	for i, record := range resolved {
		resolved[i] = t.Resolve(record)
	}
	for _, record := range sharers {
		t.DeletePod(record.UID)
	}
	return resolved
}

// resolution adds up one pod's devices.
type resolution struct {
	*Tracker
	pod *model.Pod
	model.Devices
}

// addRequested takes a resource that a container requests, which a class may provide.
func (r *resolution) addRequested(name resources.Name, amount int64) {
	classes := r.providers[name]
	if class, namesClass := strings.CutPrefix(string(name), resources.DeviceClassPrefix); namesClass {
		classes = []string{class}
		r.claim(r.extendedName(class), amount)
	}
	for _, class := range classes {
		r.checkCountable(class)
	}
	if len(classes) > 0 {
		r.Counted = r.Counted.Add(resources.Of(name, amount))
	}
}

func (r *resolution) addClaim(reference model.ClaimRef) {
	key := types.NamespacedName{Namespace: r.pod.Namespace, Name: reference.Name}
	claim := cmp.Or(r.claims[key], r.templates[types.NamespacedName{Namespace: r.pod.Namespace, Name: reference.Template}])
	if claim == nil {
		r.Missing = cmp.Or(r.Missing, reference.String())
		return
	}
	if claim.unplanned != "" {
		r.giveUp(reference.String() + " " + claim.unplanned)
	}
	if sharers := r.claimUsers[key]; sharers != nil {
		if len(sharers.pods) > 1 {
			r.giveUp("other pods share " + reference.String())
		}
		if !sharers.charges(r.pod) {
			return
		}
	}
	// kube-scheduler allocates just before it binds. Until then the pod's size stays as it was planned.
	demands := claim.asked
	if claim.isAllocated && r.pod.Node != "" {
		demands = claim.allocated
	}
	for _, d := range demands {
		r.addDemand(d)
	}
}

// addDemand counts devices under each of their names. The class's own name
// keeps the pod off nodes that have the extended resource from a device plugin.
func (r *resolution) addDemand(d demand) {
	r.claim(r.extendedName(d.class), d.count)
	r.claim(selectionOf(d.class, nil).resource, d.count)
	r.checkCountable(d.class)
	if len(d.selectors) == 0 {
		return
	}
	if counted := r.startCounting(d.selection); counted {
		r.claim(d.resource, d.count)
	} else {
		r.giveUp("too many different selectors are in use")
	}
}

func (r *resolution) claim(name resources.Name, count int64) {
	if name != "" {
		amount := resources.Of(name, count)
		r.Claimed, r.Counted = r.Claimed.Add(amount), r.Counted.Add(amount)
	}
}

func (r *resolution) checkCountable(class string) {
	if r.irregular[class] > 0 {
		r.giveUp("DeviceClass " + class + " has devices that are partitioned, shared, or not on one node")
	}
}

func (r *resolution) giveUp(why string) { r.Unplanned = cmp.Or(r.Unplanned, why) }

// startCounting has the nodes count a selection, and reports whether they do.
func (r *resolution) startCounting(s selection) (counted bool) {
	if _, known := r.selections[s.resource]; known {
		return true
	}
	if len(r.selections) >= mostSelections {
		used := r.Claimed
		for _, p := range r.pods {
			used = used.Max(p.resolved.Size)
		}
		maps.DeleteFunc(r.selections, func(name resources.Name, _ selection) bool { return used.Get(name) == 0 })
	}
	if len(r.selections) >= mostSelections {
		return false
	}
	r.addSelection(s)
	return true
}
