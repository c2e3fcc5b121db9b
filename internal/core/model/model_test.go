package model

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestByAgeStaysSortedThroughAnyChanges(t *testing.T) {
	var set ByAge[Age]
	want, random := map[Age]bool{}, rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		if age := Age(random.IntN(50)); random.IntN(2) == 0 {
			set.Add(age)
			want[age] = true
		} else {
			set.Remove(age)
			delete(want, age)
		}
		if sorted := slices.Sorted(maps.Keys(want)); !slices.Equal(set, sorted) {
			t.Fatalf("got %v, want %v", set, sorted)
		}
	}
}

func TestArrivalBreaksOnlyTiesOfAge(t *testing.T) {
	second := time.Unix(1000, 0)
	if ages := []Age{NewAge(second, 7), NewAge(second, 8), NewAge(second.Add(time.Second), 1)}; !slices.IsSorted(ages) {
		t.Errorf("%v are not in order", ages)
	}
}

func TestRolloutKeepsOneController(t *testing.T) {
	read := func(hash string) Controller {
		return ReadPod(&v1.Pod{ObjectMeta: metav1.ObjectMeta{
			Labels:          map[string]string{"pod-template-hash": hash},
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "web-" + hash, Controller: new(true)}},
		}}).Controller
	}
	if old, next := read("abc"), read("def"); old != next || old.Name != "web" {
		t.Errorf("the ReplicaSets of one Deployment are %+v and %+v", old, next)
	}
}

func TestLabelsSurvivePacking(t *testing.T) {
	want := map[string]string{"app": "web", "example.com/empty": ""}
	if got := packLabels(want).Map(); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
