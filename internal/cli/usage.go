package cli

import (
	"encoding/csv"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/berth/berth/internal/status/api"
)

// UsedResources returns the names of the resources that anyone has used, in order.
func UsedResources(report api.UsageReport) []string {
	used := api.Amounts{}
	for _, u := range slices.Concat(report.Queues, report.Users) {
		maps.Copy(used, u.Hours)
	}
	return slices.Sorted(maps.Keys(used))
}

// MainResource returns the first kind of GPU that has been used, or else CPU.
func MainResource(report api.UsageReport) string {
	for _, name := range UsedResources(report) {
		if strings.HasSuffix(name, "/gpu") {
			return name
		}
	}
	return string(v1.ResourceCPU)
}

// eachUsage visits the queues, and then the users.
func eachUsage(report api.UsageReport, visit func(kind string, u api.Usage)) {
	for _, u := range report.Queues {
		visit("queue", u)
	}
	for _, u := range report.Users {
		visit("user", u)
	}
}

// UsageTable shows the hours of one resource, and the waits.
func UsageTable(report api.UsageReport, resource string) Table {
	table := Table{{"KIND", "NAME", "HOURS", "DECAYED", "LOST", "PODS STARTED", "MEAN WAIT"}}
	hours := func(of api.Amounts) string { return formatAmount(resource, math.Round(of[resource]*100)/100) }
	eachUsage(report, func(kind string, u api.Usage) {
		wait := none
		if u.StartedPods > 0 {
			wait = duration.HumanDuration(time.Duration(u.WaitHours / float64(u.StartedPods) * float64(time.Hour)))
		}
		table = append(table, []string{kind, u.Name, hours(u.Hours), hours(u.DecayedHours), hours(u.LostHours), strconv.FormatInt(u.StartedPods, 10), wait})
	})
	return table
}

// WriteUsageCSV writes a row for each queue and user, with three columns for each resource.
func WriteUsageCSV(w io.Writer, report api.UsageReport, resources []string) error {
	number := func(n float64) string { return strconv.FormatFloat(n, 'f', 6, 64) }
	rows := [][]string{{"kind", "name", "started pods", "wait hours"}}
	for _, name := range resources {
		rows[0] = append(rows[0], spreadsheetText(name+" hours"), spreadsheetText(name+" decayed hours"), spreadsheetText(name+" lost hours"))
	}
	eachUsage(report, func(kind string, u api.Usage) {
		row := []string{kind, spreadsheetText(u.Name), strconv.FormatInt(u.StartedPods, 10), number(u.WaitHours)}
		for _, name := range resources {
			row = append(row, number(u.Hours[name]), number(u.DecayedHours[name]), number(u.LostHours[name]))
		}
		rows = append(rows, row)
	})
	return csv.NewWriter(w).WriteAll(rows)
}

// spreadsheetText keeps a spreadsheet from reading a cell as a formula or a number.
func spreadsheetText(text string) string {
	if text = printable(text); strings.IndexFunc(text, unicode.IsLetter) != 0 {
		return "'" + text
	}
	return text
}
