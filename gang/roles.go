package gang

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/resources"
)

// Role is a number of members that will all be like one pod.
type Role struct {
	Name    string
	Count   int
	Pod     *v1.Pod
	Slicing Slicing
}

// Declare returns the gang that has a task group for each role. It checks the
// roles as it would a task-groups annotation.
func Declare(roles []Role) (*Declaration, error) {
	if err := checkGroupCount(len(roles)); err != nil {
		return nil, err
	}
	groups := make([]Group, len(roles))
	for i, role := range roles {
		if err := role.check(); err != nil {
			return nil, fmt.Errorf("role %s: %w", quote(cmp.Or(role.Name, "pod")), err)
		}
		request, spec := resources.OfPod(role.Pod), role.Pod.Spec
		spec.Tolerations = slices.Concat(spec.Tolerations, admittedTolerations(request.List()))
		shape := newShape(request, nodeRulesOf(&spec), peerRulesOf(role.Pod, role.Pod.Labels))
		groups[i] = Group{Name: role.Name, Min: role.Count, Shape: shape, Slicing: role.Slicing}
	}
	if err := checkMemberCount(groups); err != nil {
		return nil, err
	}
	return (&Declaration{Groups: groups}).sealed(), nil
}

func (r Role) check() error {
	if r.Count < 0 || r.Count > maxMembers {
		return fmt.Errorf("%d is not a number of members from 0 to %d", r.Count, maxMembers)
	}
	return checkConstraints(&r.Pod.Spec)
}
