package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/berth/berth/internal/status/api"
)

// QueueTable shows the tree, with a line for each resource of each queue.
func QueueTable(queues api.Queues) Table {
	table := Table{{"QUEUE", "STATE", "APPS", "WAITING PODS", "RESOURCE", "USED", "GUARANTEED", "MAX", "WAITING"}}
	for _, q := range queues.Items {
		name := strings.Repeat("  ", strings.Count(q.Path, ".")) + q.Path[strings.LastIndex(q.Path, ".")+1:]
		lead := []string{name, stateOf(q), strconv.Itoa(q.Applications), strconv.Itoa(q.WaitingPods)}
		table = append(table, queueRows(lead, q)...)
	}
	for _, o := range queues.Outside {
		table = append(table, queueRows([]string{"(no queue)", o.Cause, none, strconv.Itoa(o.Pods)}, api.Queue{Waiting: o.Waiting})...)
	}
	return table
}

func queueRows(lead []string, q api.Queue) (rows Table) {
	for _, resource := range resourcesOf(q) {
		rows = append(rows, append(lead, resource,
			formatAmountOf(q.Used, resource), formatAmountOf(q.Guaranteed, resource),
			formatAmountOf(q.Max, resource), formatAmountOf(q.Waiting, resource)))
		lead = make([]string, len(lead))
	}
	return rows
}

// stateOf names what most keeps new work out of a queue.
func stateOf(q api.Queue) string {
	switch {
	case q.Draining:
		return "Draining"
	case q.Full:
		return "Full"
	case len(q.AtMax) > 0:
		return "AtMax"
	case len(q.LimitsReached) > 0:
		return "AtLimit"
	}
	return "Active"
}

// QueueWarning says that the queues shown are not those of the present file, if so.
func QueueWarning(queues api.Queues) string {
	if queues.Refused == "" {
		return ""
	}
	return "Warning: queues.yaml was refused, and the last good queues stay in force: " + printable(queues.Refused) + "\n"
}

// resourcesOf leaves pod slots out unless the queue limits them.
func resourcesOf(q api.Queue) []string {
	all := api.Amounts{}
	maps.Copy(all, q.Used)
	maps.Copy(all, q.Waiting)
	delete(all, string(v1.ResourcePods))
	maps.Copy(all, q.Guaranteed)
	maps.Copy(all, q.Max)
	if len(all) == 0 {
		return []string{none}
	}
	return slices.Sorted(maps.Keys(all))
}

// GangTable shows a line for each workload.
func GangTable(gangs api.Workloads, withNamespace bool) Table {
	table := Table{{"NAMESPACE", "NAME", "QUEUE", "STATE", "MIN", "MEMBERS", "BOUND", "HELD", "TIME LEFT", "AGE", "REASON"}}
	for _, g := range gangs.Items {
		table = append(table, gangRow(g, gangs.Time))
	}
	if !withNamespace {
		for i := range table {
			table[i] = table[i][1:]
		}
	}
	return table
}

// GangTotals adds up the workloads, and says how many are not listed.
func GangTotals(list api.Workloads) string {
	t := list.Totals
	text := fmt.Sprintf("%s, with %s bound and %d waiting.", count(t.Workloads, "workload"), count(t.BoundPods, "pod"), t.WaitingPods)
	if plain := t.Workloads - len(list.Items) - list.Omitted; plain > 0 {
		text += fmt.Sprintf(" Not listed without --all: %s.", count(plain, "running plain workload"))
	}
	if list.Omitted > 0 {
		text += fmt.Sprintf(" The list is cut short by %d.", list.Omitted)
	}
	return text
}

func gangRow(g api.Workload, now time.Time) []string {
	var minimum, held int
	for _, group := range g.Groups {
		minimum += group.Min
		held += group.Placeholders.Held
	}
	least, left := none, none
	if len(g.Groups) > 0 {
		least = strconv.Itoa(minimum)
	}
	if !g.Deadline.IsZero() {
		left = elapsed(now, g.Deadline)
	}
	return []string{
		g.Namespace, g.Name, cmp.Or(g.Queue, none), g.State,
		least, strconv.Itoa(g.BoundPods + g.WaitingPods), strconv.Itoa(g.BoundPods), strconv.Itoa(held),
		left, elapsed(g.Created, now), g.Reason,
	}
}

func elapsed(from, to time.Time) string { return duration.HumanDuration(max(0, to.Sub(from))) }
