package resources

import (
	"maps"
	"slices"
	"strings"
)

// modelMark joins a resource and a model into one name, as in nvidia.com/gpu@H100.
const modelMark = "@"

// OnModel returns the name under which a resource is counted on the nodes of one model.
func OnModel(name Name, model string) Name { return name + modelMark + Name(model) }

// SplitModel is the inverse of OnModel. The model is empty for a plain resource.
func SplitModel(name Name) (plain Name, model string) {
	before, after, _ := strings.Cut(string(name), modelMark)
	return Name(before), after
}

// HasModel reports whether a name is that of a resource on one model.
func HasModel(name Name) bool { return strings.Contains(string(name), modelMark) }

// Plain returns v without what it counts by model.
func (v Vector) Plain() Vector {
	byModel := func(e entry) bool { return HasModel(e.name) }
	if slices.ContainsFunc(v.others, byModel) {
		v.others = slices.DeleteFunc(slices.Clone(v.others), byModel)
	}
	return v
}

// ByModel returns only what v counts by model.
func (v Vector) ByModel() Vector { return v.Sub(v.Plain()) }

// Models says which resources are counted by model, and how a node's model is
// found. It is immutable. A nil *Models counts none.
type Models struct {
	// Resources are sorted.
	Resources []Name
	// Labels are node labels. The first that a node has gives its model.
	Labels []string
	// ShortNames has the model for each label value that is not its own name.
	ShortNames map[string]string
}

// Equal reports whether two would count everything the same.
func (m *Models) Equal(other *Models) bool {
	if m == nil || other == nil {
		return m == other
	}
	return slices.Equal(m.Resources, other.Resources) && slices.Equal(m.Labels, other.Labels) && maps.Equal(m.ShortNames, other.ShortNames)
}

// Of returns the model of a node that has these labels. It is empty if the node has none.
func (m *Models) Of(labels map[string]string) string {
	if m == nil {
		return ""
	}
	for _, key := range m.Labels {
		if value := labels[key]; value != "" {
			if short, ok := m.ShortNames[value]; ok {
				return short
			}
			return value
		}
	}
	return ""
}

// Concern reports whether v has a resource that is counted by model.
func (m *Models) Concern(v Vector) bool {
	return m != nil && slices.ContainsFunc(m.Resources, func(name Name) bool { return v.Get(name) > 0 })
}

// Count returns an amount as it is counted on a model: under its plain names,
// and under the model's too.
func (m *Models) Count(v Vector, model string) Vector {
	if v = v.Plain(); m == nil || model == "" {
		return v
	}
	for _, name := range m.Resources {
		if amount := v.Get(name); amount != 0 {
			v = v.Add(Of(OnModel(name, model), amount))
		}
	}
	return v
}
