package engine

import (
	"cmp"
	"reflect"
	"strconv"
	"strings"
)

// printWorkloads also checks that the totals agree with the queues' and with the API server's.
func (w *world) printWorkloads(options settings) {
	list := w.engine.Workloads(WorkloadQuery{Queue: options["queue"], All: options.has("all"), Limit: must(strconv.Atoi(cmp.Or(options["limit"], "99")))})
	for _, v := range list.Items {
		w.printf("| %s %s in %q, gang=%t bound=%d waiting=%d%s", v.Name, v.State, v.Queue, v.IsGang, v.BoundPods, v.WaitingPods, strings.TrimSuffix(": "+v.Reason, ": "))
	}
	w.printf("| workloads=%d omitted=%d bound=%d waiting=%d", list.Workloads, list.Omitted, list.BoundPods, list.WaitingPods)
	if options.has("queue") {
		return
	}
	s, pending := w.engine.Snapshot(), 0
	inQueues := s.Queues[0].WaitingPods
	for _, o := range s.Outside {
		inQueues += o.Pods
		w.printf("| outside: %d %s", o.Pods, o.Cause)
	}
	for _, p := range w.pods {
		if record := ReadPod(p); record.Node == "" && !record.Ended() {
			pending++
		}
	}
	if list.WaitingPods != pending || inQueues != pending || s.WaitingPods != pending {
		w.t.Errorf("%d pods are pending, but the workloads have %d, the queues %d and the snapshot %d", pending, list.WaitingPods, inQueues, s.WaitingPods)
	}
}

func (w *world) printClaims(node string, _ settings) {
	view, claims, _ := w.engine.Node(node)
	w.printf("| %s not-ready=%t", node, view.NotReady)
	for _, c := range claims {
		w.printf("|   %s by %s in %q: %s", c.Use, c.Name, c.Queue, c.Amount)
	}
}

func (w *world) search(text string, _ settings) {
	pods, workloads := w.engine.Search(text)
	w.printf("| pods %v and %d more; workloads %v", pods.Items, pods.Omitted, workloads.Items)
}

func (w *world) why(name string, _ settings) {
	x, _ := w.engine.Explain("ns", name)
	w.printf("%s is %d of %d, lacks [%s] in %q; %s", name, x.Position, x.InLine, x.Lacks, x.LacksIn, cmp.Or(x.Remedy, x.Reason))
	w.printHolders("held by", x.Holders)
	w.printHolders("behind", x.Ahead)
}

func (w *world) printHolders(label string, holders []Holder) {
	for _, h := range holders {
		w.printf("  %s %s: %s %v", label, h.Application, h.Amount, h.Nodes)
	}
}

func (w *world) when(name string, _ settings) {
	x, _ := w.engine.Explain("ns", name)
	w.printf("%s starts %s", name, w.describeStart(x))
}

func (w *world) describeStart(x Explanation) string {
	if x.Start.By.IsZero() {
		return "at no known time: " + x.Start.Unknown
	}
	return "in " + x.Start.By.Sub(w.now).String()
}

// try also checks that a preview leaves no trace.
func (w *world) try(name string, options settings) {
	var records []*Pod
	for range must(strconv.Atoi(cmp.Or(options["pods"], "1"))) {
		records = append(records, ReadPod(w.newPod(name, options)))
	}
	before := w.engine.Snapshot()
	x := w.engine.Preview(records)
	if after := w.engine.Snapshot(); !reflect.DeepEqual(before, after) {
		w.t.Errorf("a preview turned the books %+v into %+v", before, after)
	}
	w.printf("%s in %q: %s %v", x.Name, x.Queue, x.Reason, x.Nodes)
	if w.printHolders("evicts", x.Victims); x.Start != (Explanation{}).Start {
		w.printf("  starts %s", w.describeStart(x))
	}
}
