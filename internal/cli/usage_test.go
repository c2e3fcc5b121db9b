package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/status/api"
)

func TestUsageByModel(t *testing.T) {
	const gpu, h100 = "nvidia.com/gpu", "nvidia.com/gpu@H100"
	report := api.UsageReport{Queues: []api.Usage{{
		Name: "root", Hours: api.Amounts{gpu: 10, h100: 4, "memory@H100": 2 << 30}, DecayedHours: api.Amounts{gpu: 7, h100: 3}, LostHours: api.Amounts{h100: 1},
	}}}
	if got := MainResource(report); got != gpu {
		t.Errorf("the main resource is %s, want the total of all models", got)
	}
	for resource, want := range map[string][]string{h100: {"4", "3", "1"}, "memory@H100": {"2Gi", "0", "0"}} {
		if diff := cmp.Diff(want, UsageTable(report, resource)[1][2:5]); diff != "" {
			t.Errorf("hours of %s (-want +got):\n%s", resource, diff)
		}
	}
	var csv strings.Builder
	if err := WriteUsageCSV(&csv, report, UsedResources(report)); err != nil {
		t.Fatal(err)
	}
	for _, lineEnd := range []string{"," + h100 + " lost hours\n", ",4.000000,3.000000,1.000000\n"} {
		if !strings.Contains(csv.String(), lineEnd) {
			t.Errorf("no line ends in %q:\n%s", lineEnd, &csv)
		}
	}
}
