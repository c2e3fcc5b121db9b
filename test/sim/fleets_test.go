package sim

import (
	"flag"
	"io"
	"os"
	"testing"
)

var (
	fleetSeeds = flag.Uint64("sim.fleets", 12, "TestFleets runs this many storms of each kind")
	fleetTrace = flag.Uint64("sim.fleet", 0, "TestFleets runs only this seed, and prints its whole trace")
)

// fleets are the clusters that use what docs/gpus.md describes.
var fleets = []struct {
	name   string
	choose func(*options)
	shows  []string
}{
	{"models", func(o *options) { o.models = true }, []string{"pod binds under a model's maximum", "group keeps to its model", "model in a reason is verified"}},
	{"slices", func(o *options) { o.slices = true }, []string{"slice keeps to its rack"}},
	{"devices", func(o *options) { o.devices = true }, []string{"pod lacks only devices"}},
	{"devices-and-models", func(o *options) { o.devices, o.models = true, true }, []string{"pod lacks only devices", "pod binds under a model's maximum"}},
	{"models-and-loans", func(o *options) { o.models, o.jobsRetry = true, true }, []string{"pod borrows", "Berth recalls a loan"}},
}

// TestFleets plays storms on each of them.
func TestFleets(t *testing.T) {
	for _, fleet := range fleets {
		t.Run(fleet.name, func(t *testing.T) {
			first, last, trace := uint64(1), 2**fleetSeeds, io.Writer(nil)
			if *fleetTrace != 0 {
				first, last, trace = *fleetTrace, *fleetTrace, os.Stdout
			}
			seen := map[string]int{}
			for seed := first; seed <= last; seed += 2 {
				w, err := simulateWith(seed, trace, fleet.choose)
				if err != nil {
					t.Errorf("seed %d: %v\nreplay: go test ./test/sim -run TestFleets/%s -sim.fleet %d", seed, err, fleet.name, seed)
				}
				for what, times := range w.seen {
					seen[what] += times
				}
			}
			for _, what := range fleet.shows {
				if t.Logf("%9d %s", seen[what], what); seen[what] == 0 && trace == nil {
					t.Errorf("no run had %q", what)
				}
			}
		})
	}
}
