package gang

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// volcanoDefaultQueue is what Volcano's CRD fills in when no queue is named.
const volcanoDefaultQueue = "default"

func volcanoPodGroup(pod *v1.Pod) value {
	return valueIn(pod.Annotations, "scheduling.k8s.io/group-name")
}

// volcanoQueue is the queue of a plain workload. Volcano reads it only to make
// a PodGroup, so a pod that already has one goes where that says.
func volcanoQueue(pod *v1.Pod) value {
	queue := valueIn(pod.Annotations, "scheduling.volcano.sh/queue-name")
	if queue.text == volcanoDefaultQueue || volcanoPodGroup(pod).text != "" {
		return value{}
	}
	return queue
}

func volcanoRole(pod *v1.Pod) value { return labelOrAnnotation(pod, "volcano.sh/task-spec") }

type volcanoSpec struct {
	minimums
	MinTaskMember map[string]json.Number `json:"minTaskMember"`
	Queue         string                 `json:"queue"`
	Topology      volcanoTopology        `json:"networkTopology"`
	SubGroups     []volcanoSubGroup      `json:"subGroupPolicy"`
}

type volcanoTopology struct {
	Mode string `json:"mode"`
	Tier string `json:"highestTierName"`
}

// nodeLabel is empty unless the tier is named after one. A bare word, or a
// tier's number, means something only in a tree of HyperNodes.
func (t volcanoTopology) nodeLabel() string {
	if strings.Contains(t.Tier, "/") && isLabelKey(t.Tier) {
		return t.Tier
	}
	return ""
}

func (t volcanoTopology) policy() Policy {
	if key := t.nodeLabel(); key != "" && t.Mode == "soft" {
		return Policy{PreferTopology: []string{key}}
	}
	return Policy{Topology: t.nodeLabel()}
}

type volcanoSubGroup struct {
	Name      string          `json:"name"`
	Size      int             `json:"subGroupSize"`
	LabelKeys []string        `json:"matchLabelKeys"`
	Topology  volcanoTopology `json:"networkTopology"`
}

// cut slices the role of the same name, as a Volcano Job's partitionPolicy asks.
func (s volcanoSubGroup) cut(groups []Group) {
	i := slices.IndexFunc(groups, func(g Group) bool { return g.Name == s.Name })
	if key := s.Topology.policy().Topology; key != "" && i >= 0 && len(s.LabelKeys) == 1 {
		groups[i].Slicing = Slicing{Topology: key, Size: max(0, s.Size), Set: s.Name, NumberLabel: s.LabelKeys[0]}
	}
}

func (s volcanoSpec) declare() (*Declaration, error) {
	declaration, err := s.asGang()
	if err != nil {
		return nil, err
	}
	roles, err := s.roles()
	if err != nil {
		return nil, fmt.Errorf("minTaskMember %w", err)
	}
	// Volcano ignores the roles' minimums when minMember is less than their sum.
	switch total, named := declaration.members(), membersOf(roles); {
	case total > named:
		declaration.Groups = slices.Concat(roles, []Group{{Min: total - named}})
	case total == named || total == 0:
		declaration.Groups = roles
	}
	for _, subGroup := range s.SubGroups {
		subGroup.cut(declaration.Groups)
	}
	declaration.Policy = s.Topology.policy()
	if s.Queue != volcanoDefaultQueue {
		declaration.Queue = s.Queue
	}
	return declaration.ifAnything(), nil
}

func (s volcanoSpec) roles() ([]Group, error) {
	if err := checkGroupCount(len(s.MinTaskMember)); err != nil {
		return nil, err
	}
	var roles []Group
	for _, name := range slices.Sorted(maps.Keys(s.MinTaskMember)) {
		if name == "" {
			return nil, errors.New("has a role with no name")
		}
		count, err := parseCount(s.MinTaskMember[name].String(), 0)
		if err != nil {
			return nil, fmt.Errorf("of %s: %w", quote(name), err)
		}
		roles = append(roles, Group{Name: name, Min: count})
	}
	return roles, checkMemberCount(roles)
}
