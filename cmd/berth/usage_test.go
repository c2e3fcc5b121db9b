package main

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/status"
	"github.com/berth/berth/internal/status/statustest"
)

func runUsage(t *testing.T, user, flags string) (string, error) {
	t.Helper()
	server := httptest.NewServer(status.NewHandler(&statustest.Berth{History: statustest.OneDay(user)}))
	defer server.Close()
	var out strings.Builder
	root := newRootCommand("berth")
	root.SetOut(&out)
	root.SetArgs(append([]string{"usage", "--status-url", server.URL}, strings.Fields(flags)...))
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func TestUsagePrints(t *testing.T) {
	for flags, want := range map[string]string{
		"": `Hours of nvidia.com/gpu since 2026-01-04T12:00:00Z. Decayed hours halve every 24 hours.
KIND    NAME      HOURS   DECAYED   LOST   PODS STARTED   MEAN WAIT
queue   root      96      69.25     12     1              30m
queue   root.ml   96      69.25     12     1              30m
user    amy       96      69.25     12     1              30m
`,
		"--by user --resource cpu": `Hours of cpu since 2026-01-04T12:00:00Z. Decayed hours halve every 24 hours.
KIND   NAME   HOURS   DECAYED   LOST   PODS STARTED   MEAN WAIT
user   amy    48      34.62     6      1              30m
`,
		"--by queue -o csv": `kind,name,started pods,wait hours,cpu hours,cpu decayed hours,cpu lost hours,nvidia.com/gpu hours,nvidia.com/gpu decayed hours,nvidia.com/gpu lost hours
queue,root,1,0.500000,48.000000,34.624681,6.000000,96.000000,69.249362,12.000000
queue,root.ml,1,0.500000,48.000000,34.624681,6.000000,96.000000,69.249362,12.000000
`,
	} {
		got, err := runUsage(t, "amy", flags)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("berth usage %s: %v (-want +got):\n%s", flags, err, diff)
		}
	}
}

func TestUsageKeepsNamesAsText(t *testing.T) {
	for user, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@a": "'@a", " =1": "' =1", "\t=1": `'\t=1`, "007": "'007", //nolint:gocritic // the space is the case
		"a,=1": `"a,=1"`, "a\n=1": `a\n=1`, "zoë": "zoë",
	} {
		if got, err := runUsage(t, user, "--by user -o csv"); !strings.Contains(got, "\nuser,"+want+",1,") {
			t.Errorf("user %q: got %q, %v; want the cell %s", user, got, err, want)
		}
	}
}

func TestUsageNamesABadFlag(t *testing.T) {
	for flags, want := range map[string]string{
		"-o xml": "use json, yaml or csv", "--by team": "use queue or user", "--resource gpu": "cpu, nvidia.com/gpu",
	} {
		if _, err := runUsage(t, "amy", flags); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("berth usage %s: got %v, want %q", flags, err, want)
		}
	}
}
