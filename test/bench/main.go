// Command bench measures Berth beside the stock kube-scheduler, and prints
// Markdown. docs/performance.md describes the cases and the method.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/berth/berth/test/sandbox"
)

type settings struct {
	cases      []string
	rounds     int
	shrink     int
	rows       string
	profileDir string
}

func main() {
	var s settings
	pflag.StringSliceVar(&s.cases, "cases", caseNames(), "the cases to run")
	pflag.IntVar(&s.rounds, "rounds", 3, "how often to measure each row")
	pflag.IntVar(&s.shrink, "shrink", 1, "divide the numbers of nodes and pods by this, for a trial run")
	pflag.StringVar(&s.rows, "rows", "", "measure only the rows whose name matches this regular expression")
	pflag.StringVar(&s.profileDir, "profile", "", "write CPU and heap profiles of Berth to this directory")
	pflag.Parse()
	if err := s.validate(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	sandbox.Main(func(t sandbox.T) { run(t, s, os.Stdout) })
}

func (s settings) validate() error {
	for _, name := range s.cases {
		if !slices.Contains(caseNames(), name) {
			return fmt.Errorf("there is no case %q; there are %s", name, strings.Join(caseNames(), ", "))
		}
	}
	if _, err := regexp.Compile(s.rows); err != nil {
		return fmt.Errorf("--rows: %w", err)
	}
	if s.rounds < 1 {
		return errors.New("--rounds must be at least 1")
	}
	if s.shrink < 1 || s.shrink > maxShrink {
		return fmt.Errorf("--shrink must be from 1 to %d", maxShrink)
	}
	return nil
}

func run(t sandbox.T, s settings, out io.Writer) {
	l := newLab(t, s)
	fmt.Fprintf(out, "Kubernetes %s on %s/%s with %d cores. Median (range) of %d rounds.\n",
		l.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), s.rounds)
	for _, c := range cases(s.shrink) {
		if slices.Contains(s.cases, c.name) {
			began := time.Now()
			l.growTo(c.nodes)
			writeTable(out, c, l.measure(c))
			t.Logf("%s took %v", c.name, time.Since(began).Round(time.Second))
		}
	}
}

// measure takes turns between the contenders, and starts each round with a
// different one, so that a drift in the machine's speed favours none.
func (l *lab) measure(c benchCase) []row {
	var rows []row
	for _, entrant := range c.contenders {
		if (!entrant.nativeGangs || l.hasNativeGangs) && regexp.MustCompile(l.rows).MatchString(entrant.name) {
			rows = append(rows, row{contender: entrant})
		}
	}
	for round := range l.rounds {
		for turn := range rows {
			i := (round + turn) % len(rows)
			r := l.newRound(rows[i].contender, fmt.Sprintf("%s-row%d-round%d", c.name, i+1, round+1))
			c.run(r)
			r.end()
			rows[i].samples = append(rows[i].samples, r.sample)
			l.t.Logf("%s, round %d, %s: %.1f %s", c.name, round+1, r.name, r.sample[c.headline], c.headline.title)
		}
	}
	return rows
}
