package engine

import (
	"github.com/berth/berth/internal/core/advice"
	"github.com/berth/berth/internal/core/report"
)

// These are the questions that the engine answers beside Snapshot, and its answers.
//
//nolint:revive // each is described where it is defined
type (
	WorkloadQuery = report.WorkloadQuery
	WorkloadList  = report.WorkloadList
	WorkloadView  = report.WorkloadView
	Outside       = report.Outside
	Bound         = report.Bound
	Repair        = advice.Repair
	NamespaceView = report.NamespaceView
	Place         = report.Place
	Claim         = report.Claim
	Match         = report.Match
	Matches       = report.Matches
)

// Workloads lists gangs and plain workloads, whether or not they are in a queue.
func (e *Engine) Workloads(query WorkloadQuery) WorkloadList { return e.reporter.Workloads(query) }

// Node returns a node's room and who has it.
func (e *Engine) Node(name string) (view NodeView, claims []Claim, exists bool) {
	return e.reporter.Node(name)
}

// Search finds pods and workloads by any part of their names.
func (e *Engine) Search(text string) (pods, workloads Matches) { return e.reporter.Search(text) }

// Preview says what would become of the largest application among some pods, if they were created now.
func (e *Engine) Preview(records []*Pod) Explanation { return e.reporter.Preview(records) }

// Namespaces returns a view of each namespace that has work.
func (e *Engine) Namespaces(limit int) map[string]NamespaceView { return e.reporter.Namespaces(limit) }

// Places returns the place of every pod that is in a queue's line.
func (e *Engine) Places() []Place { return e.reporter.Places() }
