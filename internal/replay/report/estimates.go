package report

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/internal/cli"
)

// punctual is how long after its estimate a start still counts as on time.
const punctual = time.Minute

// estimates compares the starts that waiting jobs were given with those that they got. It is nil if none waited.
func (r Report) estimates() cli.Table {
	var asked int
	var early, late []time.Duration
	for _, outcome := range r.Results[0].Outcomes {
		if !outcome.Asked || outcome.Refusal != "" {
			continue
		}
		asked++
		switch miss := outcome.FirstStart - outcome.Estimate; {
		case outcome.Estimate == 0:
		case miss > punctual:
			late = append(late, miss)
		default:
			early = append(early, max(0, -miss))
		}
	}
	if asked == 0 {
		return nil
	}
	given := len(early) + len(late)
	return cli.Table{
		{"Measure", "Berth"},
		{"Jobs asked", strconv.Itoa(asked)},
		{"Given a time", percent(given, asked)},
		{"Of those, started by it", percent(len(early), given)},
		{"Median minutes early", medianMinutes(early)},
		{"Median minutes late, of the rest", medianMinutes(late)},
	}
}

func percent(part, whole int) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole))
}

func medianMinutes(spans []time.Duration) string {
	if len(spans) == 0 {
		return "-"
	}
	slices.Sort(spans)
	return fmt.Sprintf("%.1f", spans[len(spans)/2].Minutes())
}
