package engine

import (
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/gang"
)

// orders yields every way to interleave the threads, each of which keeps its own order.
func orders(threads ...[]string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		done := true
		for i, thread := range threads {
			if len(thread) == 0 {
				continue
			}
			done = false
			rest := slices.Clone(threads)
			rest[i] = thread[1:]
			for tail := range orders(rest...) {
				if !yield(append([]string{thread[0]}, tail...)) {
					return
				}
			}
		}
		if done {
			yield(nil)
		}
	}
}

func executorTally(w *world) *gang.Tally { return &w.engine.workloads.Gangs()[0].Gang.Groups[1].Tally }

func TestTimeoutsInEveryOrder(t *testing.T) {
	const started = `
		restart placeholder-pods-after=0s
		node n1..2 cpu=2
		pod driver gang=s group=driver groups=driver:1x1,executor:3x1 timeout=4s
		schedule driver
		apply
		`
	tests := map[string]struct {
		setUp     string
		threads   [][]string
		wantTally gang.Tally
		wantBooks string
	}{
		"a replacement in flight is skipped": {
			setUp:     started + "pod e1 gang=s group=executor",
			threads:   [][]string{{"wait 4s"}, {"schedule e1", "apply e1"}, {"apply ph1"}, {"apply ph2 ph3"}},
			wantTally: gang.Tally{Count: 3, Replaced: 1, TimedOut: 2},
			wantBooks: "| root.ns used=2",
		},
		"a completing application runs again once its replacement is confirmed": {
			setUp:     started + "pod e1 gang=s group=executor",
			threads:   [][]string{{"wait 4s"}, {"pod driver is=succeeded"}, {"schedule e1", "apply e1"}, {"apply ph1"}},
			wantTally: gang.Tally{Count: 3, Replaced: 1, TimedOut: 2},
			wantBooks: "| root.ns used=1",
		},
		"the completion timer passes while the binding is in flight": {
			setUp:     started + "pod e1 gang=s group=executor\napply\nschedule e1",
			threads:   [][]string{{"pod driver is=succeeded"}, {"wait 4s", "wait 10s"}, {"apply e1"}},
			wantTally: gang.Tally{Count: 3, Replaced: 1, TimedOut: 2},
			wantBooks: "| root.ns used=1",
		},
		"a skipped placeholder whose member is deleted ends once": {
			setUp:     started + "pod e1 gang=s group=executor",
			threads:   [][]string{{"wait 4s"}, {"filter e1", "delete e1"}, {"apply ph1"}, {"apply"}},
			wantTally: gang.Tally{Count: 3, TimedOut: 3},
			wantBooks: "| root.ns used=1",
		},
		"a skipped placeholder whose binding is refused ends once": {
			setUp:     started + "pod e1 gang=s group=executor\napply\nschedule e1",
			threads:   [][]string{{"wait 4s"}, {"refuse e1"}, {"apply ph2 ph3"}},
			wantTally: gang.Tally{Count: 3, TimedOut: 3},
			wantBooks: "| root.ns used=1",
		},
		"placed and pending placeholders time out alike, and no later node revives them": {
			setUp:     started,
			threads:   [][]string{{"delete-node n2"}, {"wait 4s", "node n3 cpu=8"}, {"apply"}, {"apply"}},
			wantTally: gang.Tally{Count: 3, TimedOut: 3},
			wantBooks: "| root.ns used=1",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			for order := range orders(test.threads...) {
				w := newWorld(t)
				w.run(test.setUp)
				tally := executorTally(w)
				w.run(strings.Join(order, "\n") + "\napply\napply\napply\nwait 5m\napply")
				books, _, _ := strings.Cut(w.run("books"), "\n")
				if diff := cmp.Diff(test.wantTally, *tally) + cmp.Diff(test.wantBooks, books); diff != "" {
					t.Fatalf("after %q (-want +got):\n%s", order, diff)
				}
				if s := w.engine.Snapshot(); s.PlaceholderPods != 0 || s.Gangs[0].State != gang.Running {
					t.Fatalf("after %q: %d placeholder pods, gang %s", order, s.PlaceholderPods, s.Gangs[0].State)
				}
			}
		})
	}
}

func TestFailNeverMeetsABindInFlight(t *testing.T) {
	for order := range orders([]string{"schedule g1"}, []string{"schedule g2"}, []string{"wait 3s"}, []string{"apply g1"}) {
		w := newWorld(t)
		w.run("node n1 cpu=2\npod g1..2 gang=g min=2 timeout=3s on-timeout=fail")
		transcript := w.run(strings.Join(order, "\n") + "\napply\napply")
		bound, failed := strings.Count(transcript, " to n1"), strings.Count("\n"+transcript, "\nfail ")
		inTime := slices.Index(order, "wait 3s") > max(slices.Index(order, "schedule g1"), slices.Index(order, "schedule g2"))
		if inTime && (bound != 2 || failed != 0) || !inTime && (bound != 0 || failed != 2) {
			t.Errorf("after %q, %d are bound and %d failed:\n%s", order, bound, failed, transcript)
		}
	}
}
