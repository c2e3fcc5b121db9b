package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

// WriteText writes the tables for a terminal.
func (r Report) WriteText(w io.Writer) error {
	if _, err := fmt.Fprintln(w, r.headline()); err != nil {
		return err
	}
	for _, s := range r.sections() {
		if _, err := fmt.Fprintf(w, "\n%s\n", s.Title); err != nil {
			return err
		}
		if err := s.Rows.Print(w); err != nil {
			return err
		}
	}
	return nil
}

// WriteOutcomes writes what Berth did with each job as CSV, in the trace's order.
// A job that never ran has no starts.
func (r Report) WriteOutcomes(w io.Writer) error {
	seconds := func(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) }
	rows := [][]string{{"job", "first_start_s", "last_start_s", "lost_gpu_s", "evicted_pods"}}
	for i, outcome := range r.Results[0].Outcomes {
		var first, last string
		if outcome.Refusal == "" {
			first, last = seconds(outcome.FirstStart), seconds(outcome.LastStart)
		}
		rows = append(rows, []string{asText(r.Jobs[i].ID), first, last, strconv.FormatFloat(outcome.Lost, 'f', 0, 64), strconv.Itoa(outcome.EvictedPods)})
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// asText keeps a spreadsheet from running a cell as a formula.
func asText(cell string) string {
	if strings.IndexAny(cell, "=+-@") == 0 {
		return "'" + cell
	}
	return cell
}
