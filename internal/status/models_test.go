package status

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/internal/status/statustest"
	"github.com/berth/berth/internal/usage"
	"github.com/berth/berth/queues"
)

const (
	anyGPU  = "nvidia.com/gpu"
	h100    = anyGPU + "@H100"
	h100CPU = "cpu@H100"
	a100    = anyGPU + "@A100"
	l4      = anyGPU + "@L4"
)

// withModels has a queue that bounds only H100s. It runs on those and on A100s, and has run on an L4.
func withModels() *statustest.Berth {
	used := resources.Of(anyGPU, 5).Add(resources.Of(h100, 2)).Add(resources.Of(a100, 3)).Add(resources.Of(h100CPU, 1500))
	history, owner := usage.New(statustest.Noon, time.Hour), usage.Owner{Queue: "root", User: "amy"}
	history.Hold(statustest.Noon, owner, used.Add(resources.Of(l4, 1)))
	return &statustest.Berth{History: history.Report(statustest.Noon.Add(time.Hour)), Shows: engine.Snapshot{
		Nodes: []engine.NodeView{{Name: "n", Allocatable: resources.Of(anyGPU, 8)}},
		Queues: []engine.QueueView{{
			Path: "root", Used: used, Waiting: resources.Of(h100, 4), Standing: queues.Standing{AtMax: []resources.Name{h100}},
			Guaranteed: v1.ResourceList{h100: resource.MustParse("1")},
			Max:        v1.ResourceList{h100: resource.MustParse("2"), h100CPU: resource.MustParse("2500m")},
		}},
	}}
}

func TestMetricsByModel(t *testing.T) {
	checkSamples(t, samples(t, NewMetrics(withModels())), map[string]string{
		`berth_queue_used{queue="root",resource="nvidia.com/gpu"}`:               "5",
		`berth_queue_used{queue="root",resource="nvidia.com/gpu@H100"}`:          "2",
		`berth_queue_used{queue="root",resource="nvidia.com/gpu@A100"}`:          "3",
		`berth_queue_used{queue="root",resource="nvidia.com/gpu@L4"}`:            "0",
		`berth_queue_used{queue="root",resource="cpu@H100"}`:                     "1.5",
		`berth_queue_waiting{queue="root",resource="nvidia.com/gpu@H100"}`:       "4",
		`berth_queue_guaranteed{queue="root",resource="nvidia.com/gpu@H100"}`:    "1",
		`berth_queue_max{queue="root",resource="nvidia.com/gpu@H100"}`:           "2",
		`berth_queue_max{queue="root",resource="nvidia.com/gpu@A100"}`:           "", // unlimited
		`berth_queue_usage_seconds{queue="root",resource="nvidia.com/gpu@H100"}`: "7200",
		`berth_user_usage_seconds{resource="nvidia.com/gpu@L4",user="amy"}`:      "3600",
		`berth_room{resource="nvidia.com/gpu",state="free"}`:                     "8",
		`berth_room{resource="nvidia.com/gpu@H100",state="free"}`:                "", // unknown, which is not 0
	})
}

func TestModelsDoNotCrowdOutTheirTotal(t *testing.T) {
	berth := withModels()
	for i := range maxResourceLabels {
		berth.Shows.Queues[0].Max[resources.OnModel(anyGPU, fmt.Sprint(i))] = resource.MustParse("1")
	}
	if got := samples(t, NewMetrics(berth))[`berth_queue_used{queue="root",resource="nvidia.com/gpu"}`]; got != "5" {
		t.Errorf("%q GPUs are used, want 5", got)
	}
}

func TestAPIByModel(t *testing.T) {
	var list api.Queues
	var report api.UsageReport
	for route, into := range map[string]any{"queues": &list, "usage": &report} {
		if err := json.Unmarshal(get(NewHandler(withModels()), "/api/v1/"+route).Body.Bytes(), into); err != nil {
			t.Fatal(err)
		}
	}
	want := []api.Queue{{
		Path: "root", Guaranteed: api.Amounts{h100: 1}, Max: api.Amounts{h100: 2, h100CPU: 2.5}, AtMax: []string{h100},
		Used: api.Amounts{anyGPU: 5, h100: 2, a100: 3, h100CPU: 1.5}, Waiting: api.Amounts{h100: 4}, SetAside: api.Amounts{},
	}}
	if diff := cmp.Diff(want, list.Items); diff != "" {
		t.Errorf("queues (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(api.Amounts{anyGPU: 5, h100: 2, a100: 3, l4: 1, h100CPU: 1.5}, report.Users[0].Hours); diff != "" {
		t.Errorf("hours (-want +got):\n%s", diff)
	}
}
