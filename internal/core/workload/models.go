package workload

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/resources"
)

// Where quota is set by model, what a request will be charged depends on the
// nodes that it gets. So it first makes a choice of models. Its wants and its
// demand are then those of that choice, and every other rule applies as it stands.

// mostChoices bounds the combinations of models that a gang's groups are tried in.
const mostChoices = 64

// Choice gives models to the wanted pods that use a resource which is counted by model.
type Choice []Share

// Share is a model for some pods of one group. A group's last share takes all that are left.
type Share struct {
	Group *Group // nil for a single pod
	Model string
	Pods  int
}

// Models returns the choice's models, in order of name.
func (c Choice) Models() []string {
	models := make([]string, len(c))
	for i, share := range c {
		models[i] = share.Model
	}
	slices.Sort(models)
	return slices.Compact(models)
}

// Key is equal for equal choices of one request.
func (c Choice) Key() string {
	var key strings.Builder
	for _, share := range c {
		key.WriteString(share.Model + "@" + strconv.Itoa(share.Pods) + " ")
	}
	return key.String()
}

// ModelsKey is equal for choices of the same models.
func (c Choice) ModelsKey() string { return strings.Join(c.Models(), " ") }

// ModelChooser keeps a request's choice of models, and its wants under that choice.
type ModelChooser struct {
	request *Request
	choice  Choice
	// narrowed is nil until asked for.
	narrowed *Wants
}

// Choice returns the present choice.
func (m *ModelChooser) Choice() Choice { return m.choice }

// Choose changes the request's wants and demand. It books nothing.
func (m *ModelChooser) Choose(choice Choice) {
	if !slices.Equal(m.choice, choice) {
		m.choice, m.narrowed = choice, nil
	}
}

// MayMix reports whether the pods of one group may be on different models.
func (m *ModelChooser) MayMix() bool {
	g := m.request.App.Gang
	return g != nil && g.Policy.MixModels
}

// narrow applies the choice to the request's plain wants.
func (m *ModelChooser) narrow(wants *Wants) *Wants {
	if m.choice == nil {
		return wants
	}
	if l := m.request.App.set.Ledger; m.narrowed == nil || m.narrowed.models != l.Models() {
		m.narrowed = wants.narrowed(l, m.choice)
	}
	return m.narrowed
}

// Option is the models that the wanted pods of one group could take, best first.
type Option struct {
	Group  *Group
	Offers []ledger.Offer
	// Sizes has the request of each of those pods, in the order in which shares take them.
	Sizes []resources.Vector
}

// Options has an entry for each group with wanted pods that are counted by model.
func (m *ModelChooser) Options() []Option {
	l := m.request.App.set.Ledger
	if l.Models() == nil {
		return nil
	}
	var options []Option
	wants := m.request.plainWants()
	for id, b := range wants.Batches {
		if !l.Models().Concern(b.Shape.Request) {
			continue
		}
		first, offers := wants.Placeholders[id][0], l.Offers(b.Shape)
		i := slices.IndexFunc(options, func(o Option) bool { return o.Group == first.Group })
		if i < 0 {
			i, options = len(options), append(options, Option{Group: first.Group, Offers: first.allowed(offers)})
		} else if !m.MayMix() {
			options[i].Offers = inBoth(options[i].Offers, offers)
		}
		if m.MayMix() {
			options[i].Sizes = append(options[i].Sizes, slices.Repeat([]resources.Vector{b.Shape.Request}, b.Count)...)
		}
	}
	return options
}

func offerOf(offers []ledger.Offer, model string) ledger.Offer {
	if i := slices.IndexFunc(offers, func(o ledger.Offer) bool { return o.Model == model }); i >= 0 {
		return offers[i]
	}
	return ledger.Offer{Model: model}
}

// inBoth returns the offers of the models that another list has too. With none,
// it keeps the first list, on which the request will prove too large.
func inBoth(offers, others []ledger.Offer) []ledger.Offer {
	both := slices.DeleteFunc(slices.Clone(offers), func(o ledger.Offer) bool { return offerOf(others, o.Model).Nodes == nil })
	if len(both) == 0 {
		return offers
	}
	return both
}

// allowed leaves only the model of the placeholder's group, once that has one.
func (ph *Placeholder) allowed(offers []ledger.Offer) []ledger.Offer {
	if model, tied := ph.groupModel(); tied {
		return []ledger.Offer{offerOf(offers, model)}
	}
	return offers
}

// groupModel returns the model on which the placeholder's group runs or holds
// quota. Those pods are all there is to know of it, so a restart cannot lose it.
func (ph *Placeholder) groupModel() (model string, tied bool) {
	r, group := ph.Request, ph.Group
	if !r.IsGang() {
		group = r.Single.Group
	}
	a, models := r.App, r.App.set.Ledger.Models()
	if group == nil || a.Gang == nil || r.Models.MayMix() || !a.Gang.HasStarted() && !a.Gang.Request.IsTentative() {
		return "", false
	}
	for _, p := range a.Pods {
		switch other := p.Request(); {
		case p.Group != group || !models.Concern(p.Size):
		case p.IsRunning() && p.Host().Exists() && a.Gang.HasStarted():
			return p.Host().Model(), true
		case other != nil && (p.Placeholder.IsHeld() || other != r && !other.IsGang() && !p.Placeholder.Charged().IsZero()):
			return p.Placeholder.Model(), true
		}
	}
	for _, other := range a.Gang.Request.Placeholders {
		if other.Group == group && other.Node().Exists() && models.Concern(other.Shape.Request) {
			return other.Node().Model(), true
		}
	}
	return "", false
}

// Choices returns the ways to keep each group on one model, best first. It is
// empty if no model is at stake, or no node could take the request.
func Choices(options []Option) []Choice {
	options = slices.DeleteFunc(slices.Clone(options), func(o Option) bool { return len(o.Offers) == 0 })
	if len(options) == 0 {
		return nil
	}
	choices := []Choice{nil}
	for _, option := range options {
		if len(choices)*len(option.Offers) > mostChoices && len(options) > 1 {
			return uniformChoices(options)
		}
		var longer []Choice
		for _, choice := range choices {
			for _, offer := range option.Offers {
				longer = append(longer, append(slices.Clone(choice), Share{Group: option.Group, Model: offer.Model}))
			}
		}
		choices = longer
	}
	return choices
}

// uniformChoices has one choice for each model, with every group on it that can be.
func uniformChoices(options []Option) (choices []Choice) {
	tried := map[string]bool{}
	for _, option := range options {
		for _, offer := range option.Offers {
			if tried[offer.Model] {
				continue
			}
			tried[offer.Model] = true
			choice := make(Choice, len(options))
			for i, o := range options {
				same := slices.IndexFunc(o.Offers, func(other ledger.Offer) bool { return other.Model == offer.Model })
				choice[i] = Share{Group: o.Group, Model: o.Offers[max(0, same)].Model}
			}
			choices = append(choices, choice)
		}
	}
	return choices
}

// narrowed returns the wants under a choice: each batch keeps to its model's nodes, and will be charged for it.
func (w *Wants) narrowed(l *ledger.Ledger, choice Choice) *Wants {
	out, left := &Wants{models: l.Models()}, slices.Clone(choice)
	var byModel resources.Vector
	for id, whole := range w.Batches {
		for placeholders := w.Placeholders[id]; len(placeholders) > 0; {
			b := whole
			b.ID, b.Count = len(out.Batches), len(placeholders)
			if i := slices.IndexFunc(left, func(s Share) bool { return s.Group == placeholders[0].Group }); i >= 0 && l.Models().Concern(b.Shape.Request) {
				model := left[i].Model
				if isLast := i+1 == len(left) || left[i+1].Group != left[i].Group; !isLast {
					b.Count = min(b.Count, left[i].Pods)
					if left[i].Pods -= b.Count; left[i].Pods == 0 {
						left = slices.Delete(left, i, i+1)
					}
				}
				b.Shape, byModel = l.Narrow(b.Shape, model), byModel.Add(l.Models().Count(b.Shape.Request.Times(b.Count), model).ByModel())
			}
			if first := whole.Count - len(placeholders); len(b.Slices) > 0 {
				b.Slices = b.Slices[first : first+b.Count]
			}
			out.Batches, out.Placeholders = append(out.Batches, b), append(out.Placeholders, placeholders[:b.Count])
			placeholders = placeholders[b.Count:]
		}
	}
	out.uncharged = w.uncharged.Add(byModel.Beyond(w.charged))
	return out
}

// isByModel reports whether the placeholder's charge depends on its node.
func (ph *Placeholder) isByModel() bool {
	return ph.Request.App.set.Ledger.Models().Concern(ph.Shape.Request)
}

// ChargeOn books the quota of a placeholder that has no node yet.
func (ph *Placeholder) ChargeOn(model string) {
	ph.entry.Assign(model)
	ph.Charge()
}

// Model returns the model on which the placeholder is charged, if it is.
func (ph *Placeholder) Model() string { return ph.entry.Model() }

// SizeOn returns what the placeholder is charged on a model.
func (ph *Placeholder) SizeOn(model string) resources.Vector {
	return ph.Request.App.set.Ledger.Models().Count(ph.Size(), model)
}

// TiedModel returns the model that the placeholder's group is on, if it has one.
func (ph *Placeholder) TiedModel() (model string) {
	if ph.isByModel() {
		model, _ = ph.groupModel()
	}
	return model
}

// MayMoveTo reports whether the placeholder could be on a node without taking its group off its model.
func (ph *Placeholder) MayMoveTo(n *ledger.Node) bool {
	if !ph.isByModel() {
		return true
	}
	model, tied := ph.groupModel()
	return !tied || model == n.Model()
}

// Unmet returns the quota that a wanted placeholder lacks, on the model that it waits for or else prefers.
func (ph *Placeholder) Unmet(size resources.Vector) resources.Vector {
	l := ph.Request.App.set.Ledger
	if !ph.isByModel() || !ph.Charged().IsZero() {
		return size.Beyond(ph.Charged())
	}
	var chosen, preferred string
	if i := slices.IndexFunc(ph.Request.Models.choice, func(s Share) bool { return s.Group == ph.Group }); i >= 0 {
		chosen = ph.Request.Models.choice[i].Model
	}
	if offers := l.Offers(ph.Shape); len(offers) > 0 {
		preferred = offers[0].Model
	}
	return l.Models().Count(size, cmp.Or(chosen, preferred))
}
