package checkpoint

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
)

// A loan is in its borrower's stamp. A recall outlasts the pods that it evicts,
// so recalls are stored beside the queues.

const recallsVersion = 1

type savedRecalls struct {
	Version int               `json:"v"`
	Recalls []workload.Recall `json:"recalls"`
}

// SaveRecalls stores which controllers have been recalled, if that has changed.
func (c *Checkpoint) SaveRecalls() {
	controllers := c.workloads.Controllers
	if !controllers.Changed {
		return
	}
	controllers.Changed = false
	recalls := slices.SortedFunc(maps.Values(controllers.Recalls()), func(a, b workload.Recall) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.ID, b.ID))
	})
	text, _ := json.Marshal(savedRecalls{recallsVersion, recalls}) // fails only for a year past 9999
	c.Out.Emit(effect.SaveRecalls{Text: string(text)})
}

// RestoreRecalls brings back what SaveRecalls stored.
func (c *Checkpoint) RestoreRecalls(text string) error {
	var saved savedRecalls
	if err := json.Unmarshal([]byte(text), &saved); err != nil {
		return err
	}
	if saved.Version != recallsVersion {
		return fmt.Errorf("it has version %d, and this release reads only %d", saved.Version, recallsVersion)
	}
	for _, recall := range saved.Recalls {
		c.workloads.Controllers.Remember(recall)
	}
	return nil
}

// lenderOf names the request that may recall the pod by its first member. Once
// that pod is bound or gone, the stamp is that of a loan that has ended.
func lenderOf(p *workload.Pod) types.UID {
	if lender := p.Lender(); lender != nil {
		if i := slices.IndexFunc(lender.App.Pods, func(member *workload.Pod) bool { return isPartOf(member, lender) }); i >= 0 {
			return lender.App.Pods[i].UID
		}
	}
	return ""
}

func isPartOf(p *workload.Pod, r *workload.Request) bool {
	return !p.IsBound() && (r.IsGang() || r.Single == p)
}

// restoreLoans needs every request to exist. A borrower that is terminating may
// have been recalled just before Berth stopped, with no time to store that.
func (c *Checkpoint) restoreLoans(records []*model.Pod) {
	for _, record := range records {
		p, stamp := c.workloads.Pod(record.UID), record.ReadStamp()
		if p == nil || p.App == nil || !p.IsBound() || stamp == nil {
			continue
		}
		switch lender := waitingRequestOf(c.workloads.Pod(stamp.Lender)); {
		case lender == nil:
		case p.Terminating:
			c.workloads.Controllers.NoteRecall(record, p.Age)
		case p.App.Gang == nil:
			p.Borrow(lender)
		case p.Lender() == nil:
			p.App.Gang.Borrow(lender)
		}
	}
}

func waitingRequestOf(p *workload.Pod) *workload.Request {
	switch {
	case p == nil || p.IsBound() || p.App == nil:
		return nil
	case p.App.Gang != nil && p.App.Gang.Phase == workload.Forming:
		return p.App.Gang.Request
	}
	return p.Request()
}
