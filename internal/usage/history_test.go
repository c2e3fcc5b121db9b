package usage

import (
	"math"
	"strconv"
	"strings"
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
	h := New(at(0), day)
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
	h := New(at(0), day)
	h.Hold(at(0), Owner{User: "amy"}, gpus(2))
	for hour := range 24 {
		h.Waited(at(0).Add(time.Duration(hour)*time.Hour), Owner{User: "amy"}, 30*time.Minute)
		h.records(at(5))
	}
	h.Lost(at(1), Owner{User: "amy"}, gpus(2), 3*time.Hour)
	want := []Record{{Subject{User, "amy"}, Hours{gpu: 24 / math.Ln2}, Hours{gpu: 48}, Hours{gpu: 6}, 24, 12}}
	if diff := cmp.Diff(want, h.records(at(1)), nearly); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestModelsHaveTheirOwnHoursAndShares(t *testing.T) {
	const h100, a100 = gpu + "@H100", gpu + "@A100"
	h := New(at(0), day)
	h.Hold(at(0), amy, gpus(6).Add(resources.Of(h100, 4)).Add(resources.Of(a100, 2)))
	text, err := h.Report(at(1)).Save()
	if err != nil {
		t.Fatal(err)
	}
	if h, err = Restore(text, day); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(Hours{gpu: 144, h100: 96, a100: 48}, h.records(at(1))[0].Total, nearly); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	// All of a scarce model outweighs a small part of the total.
	if got := h.Share(at(1), OfUser("amy"), gpus(100).Add(resources.Of(h100, 4))); !cmp.Equal(got, 0.5, nearly) {
		t.Errorf("a share of %v, want 0.5", got)
	}
}

func TestARestartLosesNothing(t *testing.T) {
	h := New(at(0), 7*day)
	h.Hold(at(0), amy, gpus(8))
	h.Waited(at(0), amy, time.Hour)
	h.Lost(at(1), amy, gpus(1), day)
	text, err := h.Report(at(2)).Save()
	if err != nil {
		t.Fatal(err)
	}
	restored, err := Restore(text, 7*day)
	if err != nil {
		t.Fatal(err)
	}
	h.Hold(at(3), amy, gpus(2))
	restored.Resume(at(5), amy, gpus(2), at(3))
	restored.Resume(at(5), amy, gpus(8), at(0))
	if diff := cmp.Diff(h.Report(at(9)), restored.Report(at(9)), nearly); diff != "" {
		t.Errorf("(-never stopped +restored):\n%s", diff)
	}
}

func TestRestoreReadsOnlyVersion1(t *testing.T) {
	h, err := Restore(`{"v":1,"since":"2025-01-01T00:00:00Z","at":"2026-01-01T00:00:00Z","records":[{"kind":"queue","name":"root",
		"decayed":{"nvidia.com/gpu":8},"total":{"nvidia.com/gpu":9},"lost":{"nvidia.com/gpu":1},"starts":2,"waitHours":3}]}`, day)
	if err != nil {
		t.Fatal(err)
	}
	want := []Record{{Subject{Queue, "root"}, Hours{gpu: 4}, Hours{gpu: 9}, Hours{gpu: 1}, 2, 3}}
	if diff := cmp.Diff(want, h.records(at(1)), nearly); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	for _, text := range []string{`{"v":2}`, `{"v":1,`} {
		if _, err := Restore(text, day); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestTheLightestAreForgottenFirst(t *testing.T) {
	h := New(at(0), day)
	h.Hold(at(0), Owner{User: "heavy"}, gpus(100))
	h.Hold(at(1), Owner{User: "heavy"}, gpus(-100))
	h.Hold(at(2), Owner{User: "running"}, gpus(1))
	for i := range 5 * maxIdle {
		light := Owner{User: "a-light-user-" + strconv.Itoa(i)}
		h.Hold(at(1), light, gpus(1))
		h.Hold(at(2), light, gpus(-1))
	}
	if count := len(h.records(at(2))); count > 2*maxIdle+2 {
		t.Errorf("%d records are kept", count)
	}
	text, err := h.Report(at(4)).Save()
	if err != nil || len(text) > MaxSaved || len(text) < MaxSaved*9/10 {
		t.Fatalf("saved %d bytes (%v), want nearly %d", len(text), err, MaxSaved)
	}
	restored, err := Restore(text, day)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"heavy", "running"} {
		if restored.Share(at(4), Subject{User, name}, gpus(1)) == 0 {
			t.Errorf("%s is forgotten", name)
		}
	}
}

func TestOnlyWorkCallsForASave(t *testing.T) {
	h := New(at(0), day)
	h.Hold(at(0), amy, gpus(1))
	if !h.Report(at(2)).AddsTo(h.Report(at(1))) {
		t.Error("a running pod adds nothing")
	}
	h.Hold(at(2), amy, gpus(-1))
	if h.Report(at(4)).AddsTo(h.Report(at(3))) {
		t.Error("decay alone calls for a save")
	}
}

func TestNamesThatUsersChooseAreBounded(t *testing.T) {
	h := New(at(0), day)
	for i := range 2 * maxResources {
		h.Hold(at(0), Owner{User: strings.Repeat("€", 1000) + strconv.Itoa(i)}, resources.Of(resources.Name("example.com/r"+strconv.Itoa(i)), 1))
	}
	records := h.records(at(1))
	if len(records) != 1 || records[0].Name != strings.Repeat("€", maxUserName/3) || len(records[0].Total) != maxResources {
		t.Errorf("got %v", records)
	}
}
