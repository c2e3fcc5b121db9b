// Package sim drives the real engine through a seeded model of a cluster, in
// virtual time, and checks Berth's promises after every step.
// docs/simulation.md describes the model and the checks.
package sim

import (
	"fmt"
	"io"
	"runtime/debug"
	"time"

	"github.com/berth/berth/internal/engine"
)

// world is one run.
type world struct {
	clock
	dice
	options options
	weather weather

	api       *apiServer
	kubelets  kubelets
	scheduler *scheduler
	berth     *berth
	history   history
	audit     *auditor

	jobs         []*job // that have not ended
	expected     int    // jobs yet to be submitted
	lastProgress instant
	repaired     bool
	nodeCount    int
	lastCall     engine.CallID

	steps, stepLimit int
	seen             map[string]int // how often each notable thing happened, and each excuse was used
	trace            io.Writer      // nil for none
}

// options are how Berth and kube-scheduler are set up.
type options struct {
	devices          bool // a DRA driver provides the GPUs
	config           engine.Config
	webhook          bool
	sample           int // how many nodes filter is offered at most
	keepsNominations bool
	skipsBackOff     bool
	jobsRetry        bool // so they may borrow
	skipsQuietSteps  bool // the judge reviews only steps that have effects
	slices           bool // gangs keep slices of their members to a rack each
	models           bool // queues bound the GPUs of each pool
	// sharing is by queue, for a storm.
	sharing map[string]sharing
}

func newWorld(seed uint64, trace io.Writer) *world {
	w := &world{dice: newDice(seed), weather: calm(), history: newHistory(), seen: map[string]int{}, trace: trace}
	w.now = time.Second
	w.api, w.kubelets = &apiServer{w: w}, kubelets{w}
	w.audit = &auditor{w: w}
	w.options.sample = 100
	w.options.config = engine.Config{Namespace: berthNamespace, SchedulerNames: []string{ourScheduler}}
	return w
}

func (w *world) log(who, format string, args ...any) {
	if w.trace != nil {
		_, _ = fmt.Fprintf(w.trace, "%10.3f %-9s %s\n", w.now.Seconds(), who, fmt.Sprintf(format, args...))
	}
}

func (w *world) countStep() {
	w.steps++
	if w.steps > w.stepLimit {
		w.fail(promptness, "still busy after %d steps", w.stepLimit)
	}
}

// rule names what a check stands for.
type rule string

const (
	wholeGangs    rule = "P1"
	heldRoom      rule = "P2"
	endsOnce      rule = "P3"
	requiredNodes rule = "P4"
	draining      rule = "P5"
	promptness    rule = "P6"
	reasons       rule = "P7"
	evictions     rule = "eviction"
	topology      rule = "topology"
	timeouts      rule = "timeout"
	restarts      rule = "P8"
	contract      rule = "contract"
)

// violation is a broken rule. It ends the run.
type violation struct {
	rule rule
	when instant
	text string
}

func (v violation) Error() string {
	return fmt.Sprintf("%s broken at %.3f: %s", v.rule, v.when.Seconds(), v.text)
}

func (w *world) fail(broken rule, format string, args ...any) {
	panic(violation{broken, w.now, fmt.Sprintf(format, args...)})
}

func (w *world) require(ok bool, broken rule, format string, args ...any) {
	if !ok {
		w.fail(broken, format, args...)
	}
}

func (w *world) must(err error) {
	if err != nil {
		w.fail(contract, "%v", err)
	}
}

// play runs a script, and returns its violation or the engine's panic.
func (w *world) play(script func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case violation:
			err = cause
			w.logBooks()
		default:
			err = fmt.Errorf("panic at %.3f: %v\n%s", w.now.Seconds(), cause, debug.Stack())
		}
	}()
	script()
	return nil
}

func (w *world) logBooks() {
	books := w.berth.engine.Snapshot()
	for _, g := range books.Gangs {
		w.log("books", "gang %s %s %v reserves %v: %s", g.Name, g.State, g.Groups, g.ReservedNodes, g.Reason)
	}
	for _, n := range where(books.Nodes, func(n engine.NodeView) bool { return !n.Allocatable.IsZero() }) {
		w.log("books", "node %s of %v", n.Name, amount(n.Allocatable).String()+
			setOnly("used", amount(n.Used), "held", amount(n.Held), "reserved", amount(n.Reserved), "for", n.ReservedFor))
	}
}
