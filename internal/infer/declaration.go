package infer

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/resources"
)

// Members returns the minimum of a gang.
func Members(d *gang.Declaration) (total int) {
	for _, group := range d.Groups {
		total += group.Min
	}
	return total
}

// firstMembers cuts a gang down to a count, at the cost of its last roles.
func firstMembers(whole *gang.Declaration, count int) *gang.Declaration {
	if count >= Members(whole) {
		return whole
	}
	cut := &gang.Declaration{Groups: slices.Clone(whole.Groups), Fingerprint: whole.Fingerprint + "/" + strconv.Itoa(count)}
	for i := range cut.Groups {
		cut.Groups[i].Min = min(cut.Groups[i].Min, count)
		count -= cut.Groups[i].Min
	}
	return cut
}

// countsOf leaves the shapes to be read from the pods, so that the gang waits
// until they all exist. That is safer where they are created together: a
// ResourceQuota or a missing volume then stops all of them, not just the last.
func countsOf(shaped *gang.Declaration) *gang.Declaration {
	counts := &gang.Declaration{Groups: slices.Clone(shaped.Groups)}
	for i := range counts.Groups {
		counts.Groups[i].Shape = nil
		counts.Fingerprint += strconv.Quote(counts.Groups[i].Name) + strconv.Itoa(counts.Groups[i].Min)
		if slicing := counts.Groups[i].Slicing; slicing.IsSet() {
			counts.Fingerprint += fmt.Sprint(slicing)
		}
	}
	return counts
}

// membersFor returns how many of a gang's first members ask for an amount.
func membersFor(whole *gang.Declaration, amount resources.Vector) (count int) {
	for _, group := range whole.Groups {
		for range group.Min {
			if amount.IsZero() {
				return count
			}
			amount, count = amount.Beyond(group.Shape.Request), count+1
		}
	}
	return count
}

// slicingOf takes the template's word, and else the workload's. That leaves out
// a lone driver and single-host replicas, which may run on nodes of no domain.
func (w workload) slicingOf(r role, ofWorkload gang.Slicing) gang.Slicing {
	slicing := r.template.Metadata.membership().Slicing
	if !slicing.IsSet() && (w.sharesIndex || r.count != 1 && (r.replica != 1 || ofWorkload.Size > 1)) {
		slicing = ofWorkload
	}
	if slicing.IsSet() && !w.sharesIndex {
		slicing.Set, slicing.Replica = r.name, r.replica
	}
	return slicing
}

// declaresGang reports whether a pod's own keys settle which gang it is in.
func declaresGang(m *gang.Membership) bool {
	return m.Declaration != nil || m.PodGroup != gang.PodGroupKey{} || m.Fault != nil
}
