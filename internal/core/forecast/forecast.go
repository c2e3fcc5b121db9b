// Package forecast says by when waiting requests will start. It plays the line
// forward in a dry run of the ledger, with every pod running to its time limit
// and nothing new arriving. Nothing that it does affects scheduling.
//
// It follows admission's main rules: queue order, quota, the reservation of
// whoever is first for some nodes, and backfill. It leaves out preemption and loans.
package forecast

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/core/admission"
	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

const (
	// mostEffort bounds a run. One unit is about the cost of looking at a node.
	mostEffort = 400_000
	// turnEffort is the cost of trying a request under one choice of models.
	turnEffort = 10
	// deepest is how far down each line a run goes.
	deepest = 500
)

// These are why a start is not known.
const (
	noLimits = "work that is in its way has no time limit (activeDeadlineSeconds)"
	tooFar   = "it is too far back in line to tell"
)

// Start is by when a request will start, or else why that is not known.
type Start struct {
	By      time.Time
	Unknown string
}

// NotByTime is the start of a request for which something other than time has to change.
func NotByTime() Start { return Start{Unknown: "waiting alone will not start it"} }

// Forecast is the outcome of one run.
type Forecast struct {
	starts map[*workload.Request]Start
	// rest is for the requests that took no part in the run.
	rest Start
	// Effort is the work that the run took.
	Effort int
}

// StartOf is for a request that was in line during the run.
func (f Forecast) StartOf(r *workload.Request) Start { return cmp.Or(f.starts[r], f.rest) }

// line is the requests of one leaf, or those that go ahead of all, in order.
type line struct {
	leaf    *queues.Queue
	waiting []*contender
	// isCut is set if the real line is longer. next is the pass's place in it.
	isCut bool
	next  int
}

type contender struct {
	*workload.Request
	class *class
	reservation
}

// class is what the requests that get the same answer share.
type class struct {
	// It waits, reserves and sets quota aside for its need, but starts on any of its ways.
	need
	// ways has a need for each choice of models, best first. It is nil until asked for.
	ways      []need
	refusedIn int
}

// need is the room and the quota that a request wants, under one choice of models.
type need struct {
	batches []fit.Batch
	demand  resources.Vector
}

func needOf(request *workload.Request) need { return need{request.Wants().Batches, request.Demand()} }

type run struct {
	Forecast
	ledger   *ledger.Ledger
	admitter *admission.Admitter
	tx       *ledger.Tx
	now      time.Time
	passes   int

	lines []*line
	endings
	roomByShape map[string]*fit.RoomFor
	reservers   []*contender
	reservedFor map[*ledger.Node]*contender
	aside       map[*queues.Queue]resources.Vector
}

// Run forecasts for every request in line, and for a newcomer that is not, unless that is nil.
func Run(env *workload.Env, admitter *admission.Admitter, newcomer *workload.Request) Forecast {
	r := &run{
		Forecast: Forecast{starts: map[*workload.Request]Start{}, rest: Start{Unknown: noLimits}},
		ledger:   env.Ledger, admitter: admitter, tx: env.Ledger.DryRun(), now: env.Clock.Now(), endings: endingsIn(env.Ledger, env.Clock.Now()),
		roomByShape: map[string]*fit.RoomFor{}, reservedFor: map[*ledger.Node]*contender{},
	}
	defer r.tx.Rollback()
	r.lineUp(newcomer)
	if r.due.Len() == 0 {
		return r.Forecast
	}
	unstarted := r.play()
	for _, l := range r.lines {
		for _, c := range l.waiting {
			r.starts[c.Request] = Start{Unknown: unstarted}
		}
	}
	r.rest = Start{Unknown: tooFar}
	return r.Forecast
}

// play runs for as long as it can tell what happens, and returns why it cannot for the rest.
func (r *run) play() (unknown string) {
	for r.pass(); r.due.Len() > 0 && slices.ContainsFunc(r.lines, (*line).waits); r.pass() {
		if r.Effort > mostEffort || slices.ContainsFunc(r.lines, (*line).hasRunOut) {
			return tooFar
		}
		r.advance()
	}
	return noLimits
}

func (l *line) waits() bool { return len(l.waiting) > 0 }

func (l *line) hasRunOut() bool { return l.isCut && !l.waits() }

func (r *run) lineUp(newcomer *workload.Request) {
	byLeaf := map[*queues.Queue]*line{}
	join := func(leaf *queues.Queue, request *workload.Request, c *class) {
		if byLeaf[leaf] == nil {
			byLeaf[leaf] = &line{leaf: leaf}
			r.lines = append(r.lines, byLeaf[leaf])
		}
		byLeaf[leaf].waiting = append(byLeaf[leaf].waiting, &contender{Request: request, class: c})
	}
	for _, actual := range r.admitter.Classes() {
		head, shortage := actual.Head(), actual.Refusal().Shortage
		isHopeless := actual.FitsNoNodes() || shortage != nil && shortage.Never || head.Readiness != workload.Ready
		c, joined := &class{need: needOf(head)}, 0
		for request := range actual.Requests() {
			if isHopeless {
				r.starts[request] = NotByTime()
			} else if joined++; joined > deepest+1 || r.due.Len() == 0 {
				break
			} else {
				join(actual.Leaf(), request, c)
			}
		}
	}
	if newcomer != nil {
		join(newcomer.App.Queue(), newcomer, &class{need: needOf(newcomer)})
	}
	for _, l := range r.lines {
		order := r.admitter.Order(l.leaf)
		slices.SortFunc(l.waiting, func(a, b *contender) int { return order(a.Request, b.Request) })
		l.waiting, l.isCut = l.waiting[:min(len(l.waiting), deepest)], len(l.waiting) > deepest
		for _, c := range l.waiting {
			r.adoptReservation(c)
		}
	}
}

// pass starts all that can start now, in the order of admission.
func (r *run) pass() {
	r.passes++
	r.aside = map[*queues.Queue]resources.Vector{}
	turns, byLeaf := queues.NewTurns(r.ledger.Allocatable()), map[*queues.Queue]*line{}
	offer := func(l *line) {
		for l.next < len(l.waiting) && l.waiting[l.next].class.refusedIn == r.passes {
			l.next, r.Effort = l.next+1, r.Effort+1
		}
		if l.next < len(l.waiting) {
			turns.Set(l.leaf, l.waiting[l.next].Priority, uint64(l.waiting[l.next].Age))
		} else {
			turns.Remove(l.leaf)
		}
	}
	for _, l := range r.lines {
		for l.next = 0; l.leaf == nil && l.next < len(l.waiting); {
			r.tryNext(l)
		}
	}
	for _, l := range r.lines {
		if byLeaf[l.leaf] = l; l.leaf != nil {
			offer(l)
		}
	}
	for leaf := turns.Next(); leaf != nil; leaf = turns.Next() {
		r.tryNext(byLeaf[leaf])
		offer(byLeaf[leaf])
	}
}

func (r *run) tryNext(l *line) {
	r.Effort += turnEffort
	if c := l.waiting[l.next]; r.Effort <= mostEffort && r.try(c) {
		l.waiting = slices.Delete(l.waiting, l.next, l.next+1)
	} else {
		c.class.refusedIn = r.passes
		l.next++
	}
}

func (r *run) try(c *contender) (started bool) {
	isRefusedNow := r.passes == 1 && c.InLine // perhaps for a rule that the run leaves out
	if !isRefusedNow && slices.ContainsFunc(r.waysOf(c), func(way need) bool { return r.tryWay(c, way) }) {
		return true
	}
	if shortage := c.App.Account.Check(c.class.demand, r.aside); shortage != nil {
		r.unreserve(c)
		r.setAside(c, shortage)
	} else {
		r.reserve(c, r.search(c, c.class.need))
	}
	return false
}

func (r *run) waysOf(c *contender) []need {
	if c.class.ways == nil {
		r.admitter.View(c.Request).UnderEachChoice(func() { c.class.ways = append(c.class.ways, needOf(c.Request)) })
		if len(c.class.ways) > 1 && c.Models.MayMix() {
			r.Effort += r.ledger.NodeCount()
		}
	}
	r.Effort += turnEffort * (len(c.class.ways) - 1)
	return c.class.ways
}

func (r *run) tryWay(c *contender, way need) (started bool) {
	if c.App.Account.Check(way.demand, r.aside) != nil {
		return false
	}
	search := r.search(c, way)
	if slices.ContainsFunc(way.batches, func(b fit.Batch) bool { return !r.roomFor(b).Holds(search.View, b.Count) }) {
		return false
	}
	r.Effort += r.ledger.NodeCount()
	plan := search.OnFreeRoom()
	if plan.Missing == 0 {
		r.start(c, way.demand, plan)
	}
	return plan.Missing == 0
}

func (r *run) search(c *contender, way need) *fit.Search {
	search := r.admitter.View(c.Request).Search(way.batches)
	search.View = view{search.View, r, c}
	return search
}

func (r *run) roomFor(b fit.Batch) *fit.RoomFor {
	if r.roomByShape[b.Shape.Key()] == nil {
		r.roomByShape[b.Shape.Key()] = fit.NewRoomFor(b.Shape, r.ledger)
		r.Effort += r.ledger.NodeCount()
	}
	return r.roomByShape[b.Shape.Key()]
}

func (r *run) setAside(c *contender, shortage *queues.Shortage) {
	for q := c.App.Queue(); shortage.Kind == queues.OverMax && !shortage.Never && q != nil && shortage.Queue.Contains(q); q = q.Parent() {
		if _, taken := r.aside[q]; !taken {
			r.aside[q] = c.class.demand
		}
	}
}

func (r *run) start(c *contender, demand resources.Vector, plan fit.Plan) {
	r.unreserve(c)
	r.starts[c.Request] = Start{By: r.now}
	end := c.EndsAt
	if c.Runtime > 0 {
		end = clock.Earlier(end, r.now.Add(c.Runtime))
	}
	r.take(ledger.Booking{Account: c.App.Account, Charge: demand}, end)
	for _, n := range plan.NodesByName() {
		r.take(ledger.Booking{Node: n, Room: plan.Taken[n]}, end)
	}
}

func (r *run) take(b ledger.Booking, until time.Time) {
	if r.tx.Take(b); !until.IsZero() {
		r.plan(b, until)
	}
}

// advance moves on to the next moment at which anything ends.
func (r *run) advance() {
	if next := r.due.Peek().at; next.After(r.now) {
		r.now = next
	}
	var freed []*ledger.Node
	for r.due.Len() > 0 && !r.due.Peek().at.After(r.now) {
		b := r.pop()
		if r.tx.Free(b); b.Node != nil {
			freed = append(freed, b.Node)
		}
	}
	for _, room := range r.roomByShape {
		room.Add(freed)
	}
	r.Effort += len(freed) * (1 + len(r.roomByShape))
}
