package kube

import (
	"context"
	"encoding/json"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// patch is the parts of a pod, a node, a ConfigMap or an event that Berth
// changes. A null removes its key; a UID or a version is a precondition.
type patch struct {
	Metadata      metadataPatch     `json:"metadata,omitzero"`
	Spec          specPatch         `json:"spec,omitzero"`
	Status        statusPatch       `json:"status,omitzero"`
	Data          map[string]string `json:"data,omitempty"`
	Message       string            `json:"message,omitempty"`
	LastTimestamp metav1.Time       `json:"lastTimestamp,omitzero"`
}

type metadataPatch struct {
	UID             types.UID          `json:"uid,omitempty"`
	ResourceVersion string             `json:"resourceVersion,omitempty"`
	Annotations     map[string]*string `json:"annotations,omitempty"`
}

type specPatch struct {
	SchedulingGates []gatePatch `json:"schedulingGates"`
}

type gatePatch struct {
	Directive string `json:"$patch"`
	Name      string `json:"name"`
}

type statusPatch struct {
	NominatedNodeName *string           `json:"nominatedNodeName,omitempty"`
	Phase             v1.PodPhase       `json:"phase,omitempty"`
	Reason            string            `json:"reason,omitempty"`
	Message           string            `json:"message,omitempty"`
	Conditions        []v1.PodCondition `json:"conditions,omitempty"`
}

// patcher is the Patch method of a generated client whose objects are O.
type patcher[O any] interface {
	Patch(ctx context.Context, name string, kind types.PatchType, data []byte, options metav1.PatchOptions, subresources ...string) (O, error)
}

func applyPatch[O any](ctx context.Context, client patcher[O], name string, p patch, subresources ...string) error {
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	_, err = client.Patch(ctx, name, types.StrategicMergePatchType, data, metav1.PatchOptions{}, subresources...)
	return err
}
