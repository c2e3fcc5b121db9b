package infer

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

const lwsPrefix = "leaderworkerset.sigs.k8s.io/"

// leaderWorkerSet makes a gang of each group: one is of use without the others.
type leaderWorkerSet struct{}

func (leaderWorkerSet) describe(object *unstructured.Unstructured) (workload, error) {
	o, err := decode[struct {
		Spec struct {
			StartupPolicy string `json:"startupPolicy"`
			Group         struct {
				Size   *int32          `json:"size"`
				Leader *template       `json:"leaderTemplate"`
				Worker template        `json:"workerTemplate"`
				Claims []claimTemplate `json:"volumeClaimTemplates"`
			} `json:"leaderWorkerTemplate"`
		} `json:"spec"`
	}](object)
	group := o.Spec.Group
	leader, worker := *cmp.Or(group.Leader, &group.Worker), group.Worker
	leader.claims, worker.claims = group.Claims, group.Claims
	return workload{
		roles: []role{
			{name: "leader", count: 1, template: leader, apart: true},
			{name: "worker", count: countOf(group.Size) - 1, template: worker, firstIndex: 1},
		},
		inOrder: o.Spec.StartupPolicy == "LeaderReady" || object.GetAnnotations()[lwsPrefix+"exclusive-topology"] != "",
		splitBy: lwsPrefix + "group-index", sharesIndex: true,
	}, err
}

func (leaderWorkerSet) workloadOf(pod labels.Labels) string { return pod.Get(lwsPrefix + "name") }

func (leaderWorkerSet) roleOf(pod labels.Labels) string {
	if pod.Get(lwsPrefix+"worker-index") == "0" {
		return "leader"
	}
	return "worker"
}

// labelsOf is for the first group.
func (leaderWorkerSet) labelsOf(name string, r role, ordinal int) map[string]string {
	return merged(r.numbered(lwsPrefix+"worker-index", ordinal), map[string]string{lwsPrefix + "name": name, lwsPrefix + "group-index": "0"})
}
