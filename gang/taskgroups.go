package gang

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/resources"
)

// taskGroup is one entry of a task-groups list, in Berth's spelling or YuniKorn's.
type taskGroup struct {
	Name         string                        `json:"name"`
	MinMember    json.RawMessage               `json:"minMember"`
	MinResource  quantities                    `json:"minResource"`
	Labels       map[string]string             `json:"labels"`
	NodeSelector map[string]string             `json:"nodeSelector"`
	Tolerations  []v1.Toleration               `json:"tolerations"`
	Affinity     *v1.Affinity                  `json:"affinity"`
	Spread       []v1.TopologySpreadConstraint `json:"topologySpreadConstraints"`

	SliceTopology string          `json:"sliceTopology"`
	SliceSize     json.RawMessage `json:"sliceSize"`
}

// parseTaskGroups returns the groups in the order they were written.
func parseTaskGroups(text, namespace string) ([]Group, error) {
	entries, err := splitTaskGroups(text)
	if err != nil {
		return nil, err
	}
	groups := make([]Group, 0, len(entries))
	for i, entry := range entries {
		group, err := parseTaskGroup(entry, namespace)
		if err != nil && group.Name == "" {
			return nil, fmt.Errorf("group %d: %w", i+1, err)
		}
		if err != nil {
			return nil, fmt.Errorf("group %s: %w", quote(group.Name), err)
		}
		if slices.ContainsFunc(groups, func(g Group) bool { return g.Name == group.Name }) {
			return nil, fmt.Errorf("group %s is declared twice", quote(group.Name))
		}
		groups = append(groups, group)
	}
	return groups, checkMemberCount(groups)
}

func splitTaskGroups(text string) ([]json.RawMessage, error) {
	if len(text) > maxTaskGroupsBytes {
		return nil, fmt.Errorf("is %d bytes long; the limit is %d", len(text), maxTaskGroupsBytes)
	}
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if !strings.HasPrefix(text, "[") {
		return nil, fmt.Errorf("%s is not a JSON list of groups", quote(text))
	}
	entries, err := decodeJSON[[]json.RawMessage]([]byte(text))
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, errors.New("has no groups")
	}
	return entries, checkGroupCount(len(entries))
}

// parseTaskGroup returns the group's name even with an error, if it has one.
func parseTaskGroup(entry json.RawMessage, namespace string) (Group, error) {
	written, err := decodeJSON[taskGroup](entry)
	group := Group{Name: written.Name}
	if err = cmp.Or(err, written.checkRequired()); err != nil {
		return group, err
	}
	if group.Min, err = parseCount(strings.Trim(string(written.MinMember), `"`), 0); err != nil {
		return group, fmt.Errorf("minMember %w", err)
	}
	group.Slicing, err = parseSlicing(value{"sliceTopology", written.SliceTopology}, value{"sliceSize", strings.Trim(string(written.SliceSize), `"`)})
	if err != nil {
		return group, err
	}
	if group.Slicing.IsSet() {
		group.Slicing.Set = group.Name
	}
	group.Shape, err = written.shape(namespace)
	return group, err
}

func (g *taskGroup) checkRequired() error {
	switch {
	case g.Name == "":
		return errors.New("name is missing")
	case len(g.Name) > maxNameBytes:
		return fmt.Errorf("name is longer than %d bytes", maxNameBytes)
	case g.MinMember == nil:
		return errors.New("minMember is missing")
	case g.MinResource == nil:
		return errors.New("minResource is missing")
	}
	return nil
}

func (g *taskGroup) shape(namespace string) (*Shape, error) {
	requests, err := g.MinResource.parse()
	if err = cmp.Or(err, checkRequestable(requests)); err != nil {
		return nil, fmt.Errorf("minResource %w", err)
	}
	member := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: g.Labels},
		Spec: v1.PodSpec{
			NodeSelector:              g.NodeSelector,
			Tolerations:               slices.Concat(g.Tolerations, admittedTolerations(requests)),
			Affinity:                  g.Affinity,
			TopologySpreadConstraints: g.Spread,
		},
	}
	if err := checkConstraints(&member.Spec); err != nil {
		return nil, err
	}
	request := resources.FromList(requests).Add(resources.Slot())
	return newShape(request, nodeRulesOf(&member.Spec), peerRulesOf(member, g.Labels)), nil
}

// admittedTolerations are those that the admission plugin
// ExtendedResourceToleration will give the members, as on GKE. Where it does not
// run, the first member that a node does not suit has its group planned again.
func admittedTolerations(requests v1.ResourceList) []v1.Toleration {
	var tolerations []v1.Toleration
	for name, amount := range requests {
		if resources.IsExtended(name) && !amount.IsZero() {
			tolerations = append(tolerations, v1.Toleration{Key: string(name), Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoSchedule})
		}
	}
	return tolerations
}

// checkRequestable refuses a name such as gpu or vcore. No node has any, so the
// gang would wait for ever.
func checkRequestable(requests v1.ResourceList) error {
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if !isRequestable(name) {
			return fmt.Errorf("%s is not a resource that a pod can request, such as cpu, memory or nvidia.com/gpu", quote(string(name)))
		}
	}
	return nil
}

func isRequestable(name v1.ResourceName) bool {
	builtIn := name == v1.ResourceCPU || name == v1.ResourceMemory || name == v1.ResourceEphemeralStorage
	return builtIn || needsLimit(name) && isLabelKey(string(name))
}
