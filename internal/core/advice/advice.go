// Package advice works out what would let a waiting request start. It tries its
// answer in a dry run of the ledger, so the answer is enough and not just a clue.
// Nothing that it does affects scheduling.
package advice

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/core/admission"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// Advice is all that stands between a request and its start. It starts once the
// nodes are repaired and added, the bounds that are Never are raised, the holders
// have ended and those ahead have left the line. Raising every bound instead
// spares the holders that have no Nodes.
type Advice struct {
	// Plan is where it would then run, and Lacks what is not free there now.
	Plan  fit.Plan
	Lacks resources.Vector
	// ByModel is the quota that it would need of the models that it waits for.
	ByModel resources.Vector
	Repairs []Repair
	// Unplaced are the pods for which today's nodes have no room, however empty.
	Unplaced []Unplaced
	Bounds   []queues.Excess
	Holders  []*Holder
	// Ahead are the waiting requests that may take the room or quota first.
	Ahead []*workload.Request
}

// Holder is work that has to end.
type Holder struct {
	// App is nil for a pod that is in no application, and then Pod is set.
	App *workload.App
	Pod *workload.Pod
	// Amount is what it has on Nodes or, if it holds only quota, its whole charge.
	Amount resources.Vector
	Nodes  []string
	// Stuck is set if a pod of it is long past its grace period.
	Stuck bool
}

// IsEmpty reports whether nothing that Berth knows of is in the way.
func (a Advice) IsEmpty() bool {
	return len(a.Repairs)+len(a.Unplaced)+len(a.Bounds)+len(a.Holders)+len(a.Ahead) == 0
}

// inquiry is the work on one request's advice.
type inquiry struct {
	Advice
	workloads *workload.Set
	admitter  *admission.Admitter
	request   *workload.Request
	view      admission.View
	choice    workload.Choice
	wants     *workload.Wants
	demand    resources.Vector
	tx        *ledger.Tx
	promising []*ledger.Node
	// holders has each by its application, or else its pod.
	holders map[holderKey]*Holder
}

type holderKey struct {
	app *workload.App
	pod *workload.Pod
}

// For advises a request that has wanted placeholders. It need not be in line.
func For(request *workload.Request, workloads *workload.Set, admitter *admission.Admitter) Advice {
	view, speaker := admitter.View(request), request
	if request.InLine {
		speaker = view.Head()
	}
	q := &inquiry{
		workloads: workloads, admitter: admitter, request: request, view: view,
		tx: workloads.Ledger.DryRun(), holders: map[holderKey]*Holder{},
	}
	defer q.tx.Rollback()
	q.chooseModels(speaker)
	rivals := q.rivalsByOrder()
	q.freeRoom()
	q.freeQuota()
	q.findAhead(rivals)
	total := workloads.Ledger.Allocatable()
	slices.SortStableFunc(q.Holders, func(a, b *Holder) int { return cmp.Compare(b.Amount.ShareOf(total), a.Amount.ShareOf(total)) })
	return q.Advice
}

// holder returns the entry for an application or a pod, and whether it is new.
func (q *inquiry) holder(key holderKey) (h *Holder, isNew bool) {
	if h = q.holders[key]; h != nil {
		return h, false
	}
	h = &Holder{App: key.app, Pod: key.pod}
	q.holders[key], q.Holders = h, append(q.Holders, h)
	return h, true
}
