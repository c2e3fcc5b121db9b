package advice

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
)

// Nodes that are repaired or added have a model too, whose quota the request will
// need. So advice is always for one choice of models, even if admission has none.

// chooseModels keeps the choice that the request waits under, unless that takes
// more repairs or new nodes than another.
func (q *inquiry) chooseModels(speaker *workload.Request) {
	waitsUnder, options := speaker.Models.Choice(), speaker.Models.Options()
	defer speaker.Models.Choose(waitsUnder)
	under := func(choice workload.Choice) *inquiry {
		speaker.Models.Choose(choice)
		trial := *q
		trial.choice, trial.wants, trial.demand = choice, speaker.Wants(), speaker.Demand()
		trial.Bounds, trial.ByModel = q.request.App.Account.Excesses(trial.demand), trial.demand.ByModel()
		trial.chooseNodes()
		return &trial
	}
	leftOut := func(o workload.Option) bool {
		return !slices.ContainsFunc(waitsUnder, func(s workload.Share) bool { return s.Group == o.Group })
	}
	best, isPartial := under(waitsUnder), slices.ContainsFunc(options, leftOut)
	if isPartial || !best.fitsTodaysNodes() {
		for i, choice := range workload.Choices(best.widened(options)) {
			if trial := under(choice); i == 0 && isPartial || trial.asksLessThan(best) {
				best = trial
			}
		}
	}
	*q = *best
}

func (q *inquiry) fitsTodaysNodes() bool { return len(q.Repairs)+len(q.Unplaced) == 0 }

func (q *inquiry) asksLessThan(other *inquiry) bool {
	return cmp.Or(
		cmp.Compare(q.Plan.Missing, other.Plan.Missing), cmp.Compare(len(q.Repairs), len(other.Repairs)), cmp.Compare(len(q.Bounds), len(other.Bounds)),
	) < 0
}

// widened adds to each group's offers the models that it could have on other nodes than today's.
func (q *inquiry) widened(options []workload.Option) []workload.Option {
	for i, option := range options {
		var pods []*workload.Placeholder
		for _, batch := range q.wants.Placeholders {
			if ph := batch[0]; ph.Group == option.Group && q.workloads.Ledger.Models().Concern(ph.Shape.Request) {
				pods = append(pods, ph)
			}
		}
		for _, model := range q.modelsFor(pods) {
			if !slices.ContainsFunc(options[i].Offers, func(o ledger.Offer) bool { return o.Model == model }) {
				options[i].Offers = append(slices.Clip(options[i].Offers), ledger.Offer{Model: model})
			}
		}
	}
	return options
}

// modelsFor returns the models of the nodes that some pods of one group select, however small or faulty.
func (q *inquiry) modelsFor(pods []*workload.Placeholder) (found []string) {
	models := q.workloads.Ledger.Models()
	if selected := models.Of(pods[0].Shape.NodeSelector()); selected != "" {
		return []string{cmp.Or(pods[0].TiedModel(), selected)}
	}
	seen := map[string]bool{}
	for n := range q.workloads.Ledger.Nodes() {
		if seen[n.Model()] || n.Model() == "" && !models.Concern(n.Listed()) {
			continue
		}
		node := mended(n.Object, taints)
		if slices.ContainsFunc(pods, func(ph *workload.Placeholder) bool { return !ph.Shape.Allows(node) }) {
			continue
		}
		if seen[n.Model()] = true; pods[0].MayMoveTo(n) {
			found = append(found, n.Model())
		}
	}
	slices.Sort(found)
	return found
}

// sizeOf returns what a pod of a batch is charged on the model that was chosen for it.
func (q *inquiry) sizeOf(b fit.Batch) resources.Vector {
	ph := q.wants.Placeholders[b.ID][0]
	for _, share := range q.choice {
		if q.workloads.Ledger.Narrow(ph.Shape, share.Model).Key() == b.Shape.Key() {
			return q.workloads.Ledger.Models().Count(b.Shape.Request, share.Model)
		}
	}
	return b.Shape.Request
}
