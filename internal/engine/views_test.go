package engine

import (
	"cmp"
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
