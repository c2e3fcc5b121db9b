package compat

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/queues"
	"github.com/berth/berth/test/sandbox"
)

const released = "testdata/" + sandbox.ReleasedCommit + "/"

func TestReleasedStampsOpen(t *testing.T) {
	at := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	want := []gang.Stamp{
		{Queue: "root.web"},
		{Queue: "root.2024", At: at, Progress: gang.Progress{ID: "first", Revision: 1, Deadline: at.Add(15 * time.Minute)}},
		{Queue: "root.2024", At: at, Progress: gang.Progress{ID: "first", Revision: 2, Filled: true, Vacancies: map[string]int{"worker": 2}, VacantUntil: at.Add(time.Minute)}},
		{Queue: "root.2024", At: at, Progress: gang.Progress{ID: "first", Revision: 3, Expired: "run"}},
		{Queue: "root.2024", At: at, Progress: gang.Progress{ID: "first", Revision: 4, Expired: "fail"}},
	}
	stamps := strings.Fields(read(t, released+"stamps.jsonl"))
	for i := range want {
		want[i].Version, want[i].Pod = 1, "pod"
		if diff := cmp.Diff(&want[i], gang.ReadStamp("pod", stamps[i])); diff != "" {
			t.Errorf("%s (-want +got):\n%s", stamps[i], diff)
		}
	}
}

// The file is as berth drain left it. Its outline is what the release made of it.
func TestReleasedQueueFileOpens(t *testing.T) {
	config, err := queues.Parse([]byte(read(t, released+"queues.yaml")))
	sandbox.Must(t, "reading queues.yaml", err)
	if diff := cmp.Diff(read(t, released+"queues.outline"), outline(queues.NewTree(config))); diff != "" {
		t.Errorf("the queues (-released +today):\n%s", diff)
	}
}

// The state has that file, and a queue in use that an earlier file had.
func TestReleasedStateOpens(t *testing.T) {
	tree, err := queues.Restore(read(t, released+"state.json"))
	sandbox.Must(t, "reading berth-state", err)
	if diff := cmp.Diff(read(t, released+"state.outline"), outline(tree)); diff != "" {
		t.Errorf("the queues (-released +today):\n%s", diff)
	}
}

// outline describes what a tree does: its queues, where it puts pods, and what it lets a user have.
func outline(tree *queues.Tree) string {
	var text strings.Builder
	for _, namespace := range []string{"shop", "lab"} {
		for _, queue := range []string{"", "root.2024", "root.no", "root.web"} {
			placed := "nowhere"
			if account, err := tree.Place(queues.Request{Queue: queue, Namespace: namespace, User: queues.User{Name: "bob", Groups: []string{namespace}}}); err == nil {
				placed = account.Queue().Path()
			}
			fmt.Fprintf(&text, "a pod of %s that asks for %q goes to %s\n", namespace, queue, placed)
		}
	}
	fmt.Fprintf(&text, "preemption=%t\n", tree.PreemptionEnabled())
	describe(&text, tree, tree.Root())
	return text.String()
}

func describe(text *strings.Builder, tree *queues.Tree, q *queues.Queue) {
	fmt.Fprintf(text, "%s leaf=%t draining=%t fair=%t delay=%s guaranteed=%s max=%s", q.Path(), q.IsLeaf(), q.Draining(), q.SortsFairly(),
		q.PreemptionDelay(), amounts(q.Guaranteed()), amounts(q.Max()))
	if q.IsLeaf() {
		threeCores := queues.ResourcesOf(v1.ResourceList{v1.ResourceCPU: resource.MustParse("3")})
		alice := tree.Adopt(q.Path(), queues.Request{User: queues.User{Name: "alice"}})
		fmt.Fprintf(text, " aliceMayHave3Cores=%t", alice.Check(threeCores, nil) == nil)
	}
	text.WriteString("\n")
	for _, child := range q.Children() {
		describe(text, tree, child)
	}
}

func amounts(list v1.ResourceList) string {
	thousandths := map[v1.ResourceName]int64{}
	for name, quantity := range list {
		thousandths[name] = quantity.MilliValue()
	}
	return strings.TrimPrefix(fmt.Sprint(thousandths), "map")
}
