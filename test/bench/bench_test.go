package main

import (
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/test/sandbox"
)

// TestEveryCaseRuns checks what a tiny run counts, and none of its timings.
func TestEveryCaseRuns(t *testing.T) {
	l := newLab(t, settings{rounds: 1, profileDir: t.TempDir()})
	for _, c := range cases(maxShrink) {
		l.growTo(c.nodes)
		for _, r := range l.measure(c) {
			got := r.samples[0]
			if got[startUp]+got[latency]+got[rate] <= 0 {
				t.Errorf("%s, %s: nothing was timed: %v", c.name, r.name, got)
			}
			if c.headline == rate && (got[writesPerPod] < 1 || r.contender == stock && got[writesPerPod] != 1) {
				t.Errorf("%s, %s: %v writes per pod; a binding is one, and the stock scheduler makes no other", c.name, r.name, got[writesPerPod])
			}
			if c.name == "backlog" && (got[gatedPods] > 0) != (r.otherPods > 0) {
				t.Errorf("%s, %s: %v pods were gated", c.name, r.name, got[gatedPods])
			}
		}
	}
	profile, err := os.Open(filepath.Join(l.profileDir, "handoff-row2-round1.cpu.prof"))
	sandbox.Must(t, "opening a profile", err)
	defer profile.Close()
	_, err = gzip.NewReader(profile)
	sandbox.Must(t, "reading a profile", err)
}

func TestTable(t *testing.T) {
	var got strings.Builder
	writeTable(&got, benchCase{name: "case", title: "title", headline: rate}, []row{
		{contender{name: "stock", baseline: "default"}, []sample{{rate: 300}, {rate: 100}, {rate: 200}}},
		{contender{name: "Berth"}, []sample{{rate: 400, peakMemory: 50.1}, {rate: 200, peakMemory: 50.2}, {rate: 220}}},
	})
	want := `
### case: title

|  | Pods a second | × default | Berth's peak MiB |
|---|--:|--:|--:|
| stock | 200 (100–300) | 1.00 |  |
| Berth | 220 (200–400) | 1.33 (1.10–2.00) | 50 |
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Errorf("table (-want +got):\n%s", diff)
	}
}

func TestBadSettings(t *testing.T) {
	for want, s := range map[string]settings{
		`no case "gang"`: {cases: []string{"gang"}, rounds: 1, shrink: 1},
		"--rows":         {rows: "(", rounds: 1, shrink: 1},
		"--rounds":       {shrink: 1},
		"--shrink":       {rounds: 1, shrink: maxShrink + 1},
	} {
		if err := s.validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("validating %+v: got %v, want an error with %q", s, err, want)
		}
	}
}
