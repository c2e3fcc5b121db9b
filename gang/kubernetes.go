package gang

import (
	"encoding/json"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func kubernetesPodGroup(pod *v1.Pod) value {
	if group := pod.Spec.SchedulingGroup; group != nil && group.PodGroupName != nil {
		return value{"spec.schedulingGroup.podGroupName", *group.PodGroupName}
	}
	return value{}
}

// kubernetesSpec has the fields that every version of the API spells alike.
type kubernetesSpec struct {
	SchedulingPolicy struct {
		Gang *struct {
			MinCount json.Number `json:"minCount"`
		} `json:"gang"`
	} `json:"schedulingPolicy"`
	SchedulingConstraints struct {
		Topology []struct {
			Key string `json:"key"`
		} `json:"topology"`
	} `json:"schedulingConstraints"`
}

func (s kubernetesSpec) declare() (*Declaration, error) {
	if s.SchedulingPolicy.Gang == nil {
		return nil, nil
	}
	count, err := parseCount(s.SchedulingPolicy.Gang.MinCount.String(), 1)
	if err != nil {
		return nil, fmt.Errorf("minCount %w", err)
	}
	declaration := Declaration{Groups: []Group{{Min: count}}}
	// kube-scheduler enforces the constraint; the plan has to agree with it.
	if topology := s.SchedulingConstraints.Topology; len(topology) > 0 {
		declaration.Policy.Topology = topology[0].Key
	}
	return declaration.sealed(), nil
}

// disruptsAll reads disruptionMode, which was a word in v1alpha2 and is a union since.
func disruptsAll(object *unstructured.Unstructured) bool {
	word, _, _ := unstructured.NestedString(object.Object, "spec", "disruptionMode")
	_, all, _ := unstructured.NestedMap(object.Object, "spec", "disruptionMode", "all")
	return all || word == "PodGroup"
}
