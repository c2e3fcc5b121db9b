package kube

import (
	"strconv"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestVolcanoStatus(t *testing.T) {
	const waits, runs, succeeded, failed = v1.PodPending, v1.PodRunning, v1.PodSucceeded, v1.PodFailed
	for name, test := range map[string]struct {
		phase string
		pods  []v1.PodPhase
		want  volcanoStatus
	}{
		"new":                      {"", nil, volcanoStatus{Phase: "Inqueue"}},
		"Pending":                  {"Pending", nil, volcanoStatus{Phase: "Inqueue"}},
		"another scheduler's pods": {"Running", nil, volcanoStatus{Phase: "Running"}},
		"its pods wait":            {"Pending", []v1.PodPhase{waits, waits}, volcanoStatus{Phase: "Inqueue"}},
		"its minimum is bound":     {"Inqueue", []v1.PodPhase{runs, succeeded, waits}, volcanoStatus{"Running", 1, 1, 0}},
		"it has lost a pod":        {"Running", []v1.PodPhase{runs}, volcanoStatus{"Inqueue", 1, 0, 0}},
		"all have ended":           {"Running", []v1.PodPhase{succeeded, failed}, volcanoStatus{"Completed", 0, 1, 1}},
	} {
		pods := map[types.UID]v1.PodPhase{}
		for i, phase := range test.pods {
			pods[types.UID(strconv.Itoa(i))] = phase
		}
		group := volcanoGroup{minMember: 2, status: volcanoStatus{Phase: test.phase}}
		if got := group.wantedStatus(pods); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}
