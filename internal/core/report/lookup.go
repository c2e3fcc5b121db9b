package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
)

// Use is on what terms a workload has room on a node.
type Use string

// The uses of room.
const (
	Used     Use = "used"
	Held     Use = "held"
	Reserved Use = "reserved"
	// Lent is used or held by a borrower, which the lender may recall.
	Lent Use = "lent"
)

// Claim is the room that one workload has on a node, on one kind of terms.
type Claim struct {
	Use                    Use
	Namespace, Name, Queue string
	Pods                   int
	Amount                 resources.Vector
}

// Node returns a node's room and who has it, largest first.
func (r *Reporter) Node(name string) (view NodeView, claims []Claim, exists bool) {
	n := r.Ledger.Node(name)
	if !n.Exists() {
		return view, nil, false
	}
	for e := range n.Entries(ledger.Running, ledger.Pinned, ledger.Stuck, ledger.Dismissed, ledger.Held, ledger.Required, ledger.Reserved) {
		claim := r.claimOf(e)
		same := func(c Claim) bool {
			return c.Use == claim.Use && c.Namespace == claim.Namespace && c.Name == claim.Name
		}
		if i := slices.IndexFunc(claims, same); i >= 0 {
			claims[i].Pods, claims[i].Amount = claims[i].Pods+claim.Pods, claims[i].Amount.Add(claim.Amount)
		} else {
			claims = append(claims, claim)
		}
	}
	slices.SortStableFunc(claims, func(a, b Claim) int {
		return cmp.Compare(b.Amount.ShareOf(n.Allocatable()), a.Amount.ShareOf(n.Allocatable()))
	})
	return r.viewNode(n), claims, true
}

func (r *Reporter) claimOf(e *ledger.Entry) Claim {
	claim := Claim{Use: Used, Namespace: r.Config.Namespace, Name: "placeholder pods", Pods: 1, Amount: e.Room()}
	switch owner := e.Owner.(type) {
	case *workload.Pod:
		if claim.Namespace, claim.Name = owner.Namespace, workloadName(owner); owner.App != nil {
			claim.Queue = owner.App.QueuePath()
		}
		if !owner.IsBound() {
			claim.Use = Reserved
		} else if owner.Lender() != nil {
			claim.Use = Lent
		}
	case *workload.Placeholder:
		a := owner.Request.App
		claim.Use, claim.Namespace, claim.Name, claim.Queue = Held, a.Key.Namespace, a.Name, a.QueuePath()
		if owner.Request.Lender() != nil {
			claim.Use = Lent
		}
	case *workload.Request:
		a, keptFree := owner.App, e.Room().Sub(fit.Shortfall(e.Room(), e.Node().Free()))
		claim = Claim{Use: Reserved, Namespace: a.Key.Namespace, Name: a.Name, Queue: a.QueuePath(), Amount: keptFree}
	}
	return claim
}

func workloadName(p *workload.Pod) string {
	if p.App != nil {
		return p.App.Name
	}
	_, name := workload.KeyOf(p.Pod.Pod)
	return name
}

// Match is a pod or a workload that a search has found.
type Match struct {
	Namespace, Name string
	// Workload and Node are a pod's.
	Workload, Node string
}

// Matches are the first of a kind that a search has found: an exact match, and then by name.
type Matches struct {
	Items   []Match
	Omitted int
}

// MatchesKept is how many of a kind a search returns.
const MatchesKept = 20

// Add counts a match of the text, and keeps it if it is among the first.
func (m *Matches) Add(text string, match Match) {
	i, _ := slices.BinarySearchFunc(m.Items, match, func(a, b Match) int {
		return cmp.Or(model.TrueFirst(a.Name == text, b.Name == text), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
	})
	if m.Items = slices.Insert(m.Items, i, match); len(m.Items) > MatchesKept {
		m.Items, m.Omitted = m.Items[:MatchesKept], m.Omitted+1
	}
}

// Search finds the pods and the workloads that have the text in their names. It looks at every pod.
func (r *Reporter) Search(text string) (pods, workloads Matches) {
	for _, p := range r.workloads.Pods() {
		if strings.Contains(p.Name, text) {
			pods.Add(text, Match{p.Namespace, p.Name, workloadName(p), p.Node})
		}
	}
	query := WorkloadQuery{Search: text}
	r.eachWork(func(w work) {
		if namespace, name, queue, owner := w.identity(); query.matches(namespace, name, queue, owner) {
			workloads.Add(text, Match{Namespace: namespace, Name: name})
		}
	})
	return pods, workloads
}
