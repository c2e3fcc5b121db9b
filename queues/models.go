package queues

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth/berth/internal/resources"
)

// platformModelLabels are the node labels in which NVIDIA's feature discovery,
// GKE, EKS and AKS name a GPU's model.
var platformModelLabels = []string{
	"nvidia.com/gpu.product",
	"cloud.google.com/gke-accelerator",
	"karpenter.k8s.aws/instance-gpu-name",
	"k8s.amazonaws.com/accelerator",
	"karpenter.azure.com/sku-gpu-name",
}

const modelRule = "a model is written like a label's value: 1 to 63 letters, digits and -_."

func isModel(text string) bool { return text != "" && len(validation.IsValidLabelValue(text)) == 0 }

// models reads a partition's models, which leaves their resources to the queues.
func (r *reader) models(v value) resources.Models {
	fields := r.object(v, "label", "names")
	models := resources.Models{Labels: platformModelLabels, ShortNames: map[string]string{}}
	if label := r.text(fields["label"]); label != "" {
		if models.Labels = []string{label}; len(validation.IsQualifiedName(label)) > 0 {
			r.fault(fields["label"], "%s is not the key of a node label", quote(label))
		}
	}
	for _, entry := range r.entries(fields["names"]) {
		if !isModel(entry.key) {
			r.fault(entry, "is not valid: %s", modelRule)
		}
		for _, long := range r.oneOrMore(entry) {
			switch other, taken := models.ShortNames[long]; {
			case !isModel(long):
				r.fault(entry, "%s is not valid: %s", quote(long), modelRule)
			case taken && other != entry.key:
				r.fault(entry, "%s already has the name %s", quote(long), other)
			}
			models.ShortNames[long] = entry.key
		}
	}
	return models
}

func (r *reader) oneOrMore(v value) []string {
	if v.isSet() && v.node.Kind == yaml.SequenceNode {
		return r.texts(v)
	}
	return []string{r.text(v)}
}

// onModel reads the part of a resource's name that follows its @.
func (r *reader) onModel(entry value, name resources.Name, model string) resources.Name {
	short, renamed := r.shortNames[model]
	switch {
	case !isModel(model):
		r.fault(entry, "does not name a model after its @: %s", modelRule)
	case slices.Contains(slices.Collect(maps.Values(r.shortNames)), model):
	case renamed:
		r.fault(entry, "names a model that models.names calls %s; write %s", short, resources.OnModel(name, short))
	default:
		if usual := r.spellingOf(model); usual != model {
			r.warn(entry, "letter case matters in a model; did you mean %s?", resources.OnModel(name, usual))
		}
	}
	return resources.OnModel(name, model)
}

// spellingOf returns how the file first wrote a model, whatever its letter case.
func (r *reader) spellingOf(model string) string {
	for _, long := range slices.Sorted(maps.Keys(r.shortNames)) {
		if short := r.shortNames[long]; strings.EqualFold(model, short) || strings.EqualFold(model, long) {
			return short
		}
	}
	if r.modelsBound == nil {
		r.modelsBound = map[string]string{}
	}
	key := strings.ToLower(model)
	r.modelsBound[key] = cmp.Or(r.modelsBound[key], model)
	return r.modelsBound[key]
}

// checkModelsPromised holds the guarantees of a resource's models, together, to the plain resource's max.
func (r *reader) checkModelsPromised(s *spec, promised map[resources.Name]int64) {
	for _, b := range s.Max {
		var sum int64
		for name, amount := range promised {
			if plain, model := resources.SplitModel(name); plain == b.Resource && model != "" {
				sum = min(sum+amount, unbounded)
			}
		}
		if sum > b.Amount {
			r.fault(s.at.get("resources").get("max"), "%s is less than the %s guaranteed of its models together", b, quantity(b.Resource, sum))
		}
	}
}

// namesByModel is a set of names such as nvidia.com/gpu@H100.
type namesByModel map[resources.Name]struct{}

func (names namesByModel) addFrom(s *settings) {
	quotas := []quota{s.Max, s.Guaranteed}
	for _, l := range s.Limits {
		quotas = append(quotas, l.Max)
	}
	for _, b := range slices.Concat(quotas...) {
		if resources.HasModel(b.Resource) {
			names[b.Resource] = struct{}{}
		}
	}
	if s.Template != nil {
		names.addFrom(s.Template)
	}
}

// noteModelsOf keeps what a namespace's annotations name by model, whether or not it has a queue yet.
func (t *Tree) noteModelsOf(namespace string, annotations map[string]string) {
	delete(t.annotatedModels, namespace)
	if strings.Contains(annotations[quotaAnnotation]+annotations[guaranteedAnnotation], "@") {
		annotated, _ := readNamespace(namespace, annotations)
		t.annotatedModels[namespace] = namesByModel{}
		t.annotatedModels[namespace].addFrom(&annotated)
	}
}

// ModelQuotas returns every RESOURCE@MODEL on which any queue sets a bound, in order.
func (t *Tree) ModelQuotas() []resources.Name {
	if t.boundModels == nil {
		t.boundModels = namesByModel{}
		t.root.walk(func(q *Queue) {
			if q.origin != created {
				t.boundModels.addFrom(&q.settings)
			}
		})
	}
	all := maps.Clone(t.boundModels)
	for _, names := range t.annotatedModels {
		maps.Copy(all, names)
	}
	return slices.Sorted(maps.Keys(all))
}

// Models returns what has to be counted by model for the tree's bounds to hold,
// which is nil unless one of them names a model.
func (t *Tree) Models() *Models {
	models := t.config.models
	for _, name := range t.ModelQuotas() {
		plain, _ := resources.SplitModel(name)
		models.Resources = append(models.Resources, plain)
	}
	if len(models.Resources) == 0 {
		return nil
	}
	slices.Sort(models.Resources)
	models.Resources = slices.Compact(models.Resources)
	return &models
}

// KeepFirst adds a request to what is set aside under one bound. Each model is
// kept for the first that waits for it, and so are the plain resources together.
func KeepFirst(kept, request resources.Vector) resources.Vector {
	if kept.Plain().IsZero() {
		kept = kept.Add(request.Plain())
	}
	for name, amount := range request.All() {
		if resources.HasModel(name) && kept.Get(name) == 0 {
			kept = kept.Add(resources.Of(name, amount))
		}
	}
	return kept
}
