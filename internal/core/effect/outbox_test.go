package effect

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestOutboxGivesEachEffectOnceInOrder(t *testing.T) {
	var out Outbox
	out.Emit(MarkNode{Node: "n"})
	out.Log("marked", "node", "n")
	want := []Effect{MarkNode{Node: "n"}, Log{Message: "marked", Fields: []Field{{"node", "n"}}}}
	if diff := cmp.Diff(want, append(out.Take(), out.Take()...)); diff != "" {
		t.Error(diff)
	}
}

func TestWaitsFallInTheFirstBucketThatCoversThem(t *testing.T) {
	var c Counters
	for _, waited := range []time.Duration{-time.Second, time.Second, time.Second + 1, 7 * time.Hour} {
		c.CountBind(waited)
	}
	if want := [8]uint64{0: 2, 1: 1, 7: 1}; c.Waits != want || c.WaitTotal != 7*time.Hour+2*time.Second+1 {
		t.Errorf("got %v in all of %v, want %v", c.WaitTotal, c.Waits, want)
	}
}
