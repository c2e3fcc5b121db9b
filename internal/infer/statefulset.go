package infer

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type replicated struct {
	Spec struct {
		Replicas            *int32                         `json:"replicas"`
		PodManagementPolicy appsv1.PodManagementPolicyType `json:"podManagementPolicy"`
		Template            template                       `json:"template"`
		Ordinals            appsv1.StatefulSetOrdinals     `json:"ordinals"`
		Claims              []claimTemplate                `json:"volumeClaimTemplates"`
	} `json:"spec"`
}

func (r replicated) roles() []role {
	r.Spec.Template.claims = r.Spec.Claims
	return []role{{count: countOf(r.Spec.Replicas), template: r.Spec.Template, firstIndex: int(r.Spec.Ordinals.Start)}}
}

type statefulSet struct{ oneRole }

func (statefulSet) describe(object *unstructured.Unstructured) (workload, error) {
	o, err := decode[replicated](object)
	return workload{roles: o.roles(), inOrder: o.Spec.PodManagementPolicy != appsv1.ParallelPodManagement}, err
}

// replicaSet is a gang only if it has Volcano's annotation, which it inherits
// from its Deployment. A service's replicas are otherwise useful one by one.
type replicaSet struct{ oneRole }

var replicaSetKind = newKind("apps", "v1", "ReplicaSet", "replicasets", replicaSet{})

func (s replicaSet) describe(object *unstructured.Unstructured) (workload, error) {
	if _, isGang := object.GetAnnotations()[volcanoMinimumKey]; !isGang {
		return workload{}, nil
	}
	roles, err := s.looseRoles(object)
	return workload{roles: roles}, err
}

func (replicaSet) looseRoles(object *unstructured.Unstructured) ([]role, error) {
	o, err := decode[replicated](object)
	roles := o.roles()
	roles[0].unindexed = true
	return roles, err
}
