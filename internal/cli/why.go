package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/status/api"
)

// holdersShown bounds the text. JSON and YAML have every holder.
const holdersShown = 40

// WhyTable shows an explanation as labelled lines, leaving out the empty ones.
func WhyTable(e api.Explanation) Table {
	status := "Not waiting"
	if e.Waiting {
		status = "Waiting"
	}
	table := slices.Concat(
		Table{
			{"Name:", e.Namespace + "/" + e.Name},
			{"Application:", e.Application},
			{"Queue:", e.Queue},
			{"Status:", status},
			{"Reason:", e.Reason},
			{"In line:", placeInLine(e)},
			{"Starts:", expectedStart(e.Start, time.Now())},
			{"On nodes:", strings.Join(e.Nodes, ", ")},
			{"Needs:", formatAmounts(e.Needs)},
		},
		labelled("Preempts:", holderLines(e.Victims, 0)),
		labelled("Lacks:", shortfalls(e)),
		labelled("Held by:", holderLines(e.Holders, 0)),
		labelled("Behind:", holderLines(e.Ahead, e.AheadOmitted)),
		Table{{"To start:", e.Remedy}},
	)
	return slices.DeleteFunc(table, func(row []string) bool { return row[1] == "" })
}

// PreviewTable is WhyTable for work that does not exist, and so has no status.
func PreviewTable(e api.Explanation) Table {
	return slices.DeleteFunc(WhyTable(e), func(row []string) bool { return row[0] == "Status:" })
}

func labelled(label string, lines []string) (rows Table) {
	for _, line := range lines {
		rows, label = append(rows, []string{label, line}), ""
	}
	return rows
}

func placeInLine(e api.Explanation) string {
	if e.Position == 0 {
		return ""
	}
	return fmt.Sprintf("%d of %d", e.Position, e.InLine)
}

func expectedStart(start api.Start, now time.Time) string {
	switch {
	case start.Unknown != "":
		return "not known: " + start.Unknown
	case start.By.IsZero():
		return ""
	}
	return fmt.Sprintf("by %s, in %s, unless new work goes first", start.By.Add(time.Minute-1).Local().Format("2006-01-02 15:04 MST"), elapsed(now, start.By))
}

func shortfalls(e api.Explanation) (lines []string) {
	for _, b := range e.Bounds {
		line := b.Resource + "=" + formatAmount(b.Resource, b.Missing)
		if b.Resource == "" {
			line = count(int(b.Missing), "place") + " for applications"
		}
		if b.Holder != "" {
			line += " under the limit of " + b.Holder
		}
		lines = append(lines, line+" in queue "+b.Queue)
	}
	onNodes := e.LacksOnNodes
	if e.LacksIn == "" {
		onNodes = e.Lacks
	} else if len(e.Bounds) == 0 && len(e.Lacks) > 0 {
		lines = append(lines, formatAmounts(e.Lacks)+" in queue "+e.LacksIn)
	}
	if len(onNodes) > 0 {
		lines = append(lines, formatAmounts(onNodes)+" on nodes")
	}
	return lines
}

func holderLines(holders []api.Holder, omitted int) (lines []string) {
	for _, h := range holders[:min(len(holders), holdersShown)] {
		line := fmt.Sprintf("%s (%s): %s", h.Application, cmp.Or(h.Queue, "no queue"), formatAmounts(h.Amount))
		switch {
		case h.Unnamed > 0:
			line = count(h.Unnamed, "other workload") + ": " + formatAmounts(h.Amount)
		case len(h.Nodes) > 2:
			line += " on " + count(len(h.Nodes), "node")
		case len(h.Nodes) > 0:
			line += " on " + strings.Join(h.Nodes, " and ")
		}
		lines = append(lines, line)
	}
	if more := omitted + len(holders) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more; see -o yaml", more))
	}
	return lines
}
