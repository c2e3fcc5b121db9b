package clock

import (
	"slices"
	"testing"
	"time"
)

var start = time.Unix(1000, 0)

func TestTimersRunEarliestFirstThenInOrderSet(t *testing.T) {
	c := New(start)
	var ran []string
	for _, timer := range []struct {
		name  string
		delay time.Duration
	}{{"late", 3}, {"first", 1}, {"second", 1}, {"never", 9}} {
		c.After(timer.delay, func() { ran = append(ran, timer.name) })
	}
	c.Advance(start.Add(3))
	c.Advance(start)
	if want := []string{"first", "second", "late"}; !slices.Equal(ran, want) || !c.Now().Equal(start.Add(3)) {
		t.Errorf("ran %v by %v, want %v", ran, c.Now(), want)
	}
}

func TestAlarmSetsOnlyTimersThatAreSooner(t *testing.T) {
	c, runs := New(start), 0
	var alarm Alarm
	for _, at := range []time.Time{start.Add(5), start.Add(5), start.Add(7), start.Add(2), start, {}} {
		c.NoLaterThan(at, &alarm, func() { runs++ })
	}
	if c.Advance(start.Add(9)); runs != 2 {
		t.Errorf("%d timers ran, want those at 5 and 2", runs)
	}
}

func TestPace(t *testing.T) {
	for _, test := range []struct{ size, wantAtOnce, wantInAll int }{{paceFrom - 1, 100, 100}, {paceFrom, 1, 2}} {
		c, runs := New(start), 0
		var pacer Pacer
		for range 100 {
			c.Pace(&pacer, test.size, func() { runs++ })
		}
		atOnce := runs
		if c.Advance(start.Add(time.Second)); atOnce != test.wantAtOnce || runs != test.wantInAll {
			t.Errorf("%+v: %d ran at once and %d in all", test, atOnce, runs)
		}
	}
}

func TestBackOff(t *testing.T) {
	for failures, want := range map[int]time.Duration{0: 2, 1: 4, 3: 16, 4: 30, 1 << 40: 30} {
		if got := BackOff(2, failures, 30); got != want {
			t.Errorf("after %d failures: %v, want %v", failures, got, want)
		}
	}
}
