package usage

import (
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/berth/berth/internal/resources"
)

const (
	gpu = "nvidia.com/gpu"
	day = 24 * time.Hour
)

var (
	amy    = Owner{Queue: "root.a", User: "amy"}
	nearly = cmpopts.EquateApprox(1e-9, 0)
)

func at(days int) time.Time {
	return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).AddDate(0, 0, days)
}

func gpus(count int64) resources.Vector { return resources.Of(gpu, count) }

func TestSharesRiseAndDecay(t *testing.T) {
	h := New(day)
	expect := func(days int, subject Subject, want float64) {
		t.Helper()
		if got := h.Share(at(days), subject, gpus(16)); !cmp.Equal(got, want, nearly) {
			t.Errorf("day %d: %v has a share of %v, want %v", days, subject, got, want)
		}
	}
	h.Hold(at(0), amy, gpus(8))
	h.Hold(at(0), Owner{Queue: "root.b"}, gpus(4))
	expect(1, Subject{User, "amy"}, 0.25)
	expect(100, Subject{Queue, "root.a"}, 0.5)
	expect(100, Subject{Queue, "root"}, 0.75)
	expect(100, Subject{Queue, "amy"}, 0)
	h.Hold(at(100), amy, gpus(-8))
	expect(101, Subject{Queue, "root.a"}, 0.25)
	expect(99, Subject{Queue, "root.a"}, 0.5) // the clock of a new leader may be behind
}

func TestRecordsDoNotDependOnHowOftenTheyAreTouched(t *testing.T) {
	h := New(day)
	h.Hold(at(0), Owner{User: "amy"}, gpus(2))
	for hour := range 24 {
		h.Waited(at(0).Add(time.Duration(hour)*time.Hour), Owner{User: "amy"}, 30*time.Minute)
		h.Records(at(5))
	}
	h.Lost(at(1), Owner{User: "amy"}, gpus(2), 3*time.Hour)
	want := []Record{{Subject{User, "amy"}, Hours{gpu: 24 / math.Ln2}, Hours{gpu: 48}, Hours{gpu: 6}, 24, 12}}
	if diff := cmp.Diff(want, h.Records(at(1)), nearly); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestARestartLosesNothing(t *testing.T) {
	h := New(7 * day)
	h.Hold(at(0), amy, gpus(8))
	h.Waited(at(0), amy, time.Hour)
	h.Lost(at(1), amy, gpus(1), day)
	text, err := h.Save(at(2))
	if err != nil {
		t.Fatal(err)
	}
	restored, savedAt, err := Restore(text, 7*day)
	if err != nil {
		t.Fatal(err)
	}
	restored.Hold(savedAt, amy, gpus(8))
	if diff := cmp.Diff(h.Records(at(9)), restored.Records(at(9)), nearly); diff != "" {
		t.Errorf("(-never stopped +restored):\n%s", diff)
	}
}

func TestRestoreReadsOnlyVersion1(t *testing.T) {
	h, _, err := Restore(`{"v":1,"at":"2026-01-01T00:00:00Z","records":[{"kind":"queue","name":"root",
		"decayed":{"nvidia.com/gpu":8},"total":{"nvidia.com/gpu":9},"lost":{"nvidia.com/gpu":1},"starts":2,"waitHours":3}]}`, day)
	if err != nil {
		t.Fatal(err)
	}
	want := []Record{{Subject{Queue, "root"}, Hours{gpu: 4}, Hours{gpu: 9}, Hours{gpu: 1}, 2, 3}}
	if diff := cmp.Diff(want, h.Records(at(1)), nearly); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	for _, text := range []string{`{"v":2}`, `{"v":1,`} {
		if _, _, err := Restore(text, day); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestTheLightestAreForgottenFirst(t *testing.T) {
	h := New(day)
	h.Hold(at(0), Owner{User: "heavy"}, gpus(100))
	h.Hold(at(1), Owner{User: "heavy"}, gpus(-100))
	h.Hold(at(2), Owner{User: "running"}, gpus(1))
	for i := range 5 * maxIdle {
		light := Owner{User: "a-light-user-" + strconv.Itoa(i)}
		h.Hold(at(1), light, gpus(1))
		h.Hold(at(2), light, gpus(-1))
	}
	if count := len(h.Records(at(2))); count > 2*maxIdle+2 {
		t.Errorf("%d records are kept", count)
	}
	text, err := h.Save(at(4))
	if err != nil || len(text) > MaxSaved || len(text) < MaxSaved*9/10 {
		t.Fatalf("saved %d bytes (%v), want nearly %d", len(text), err, MaxSaved)
	}
	restored, _, err := Restore(text, day)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"heavy", "running"} {
		if restored.Share(at(4), Subject{User, name}, gpus(1)) == 0 {
			t.Errorf("%s is forgotten", name)
		}
	}
}
