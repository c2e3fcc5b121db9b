package replay

import (
	"fmt"
	"hash/fnv"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/internal/trace"
	"github.com/berth/berth/queues"
)

// modelLabel is the node label by which jobs select their models.
const modelLabel = "nvidia.com/gpu.product"

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]+`)

// modelValue spells a model as NVIDIA's feature discovery does, with hyphens for
// spaces. A name that no label could hold gets a hash, to keep it apart from others.
func modelValue(model string) string {
	value := strings.Join(strings.Fields(model), "-")
	if len(validation.IsValidLabelValue(value)) == 0 {
		return value
	}
	hash := fnv.New32a()
	hash.Write([]byte(model))
	return strings.TrimLeft(fmt.Sprintf("%.50s-%x", notAlphanumeric.ReplaceAllString(model, "-"), hash.Sum32()), "-")
}

// modelValues has the label value of each gpu_model in a cluster.
type modelValues map[string]string

func modelValuesOf(cluster trace.Cluster) modelValues {
	values := modelValues{}
	for _, node := range cluster {
		if _, known := values[node.Model]; !known {
			values[node.Model] = modelValue(node.Model)
		}
	}
	return values
}

// acceptedBy goes by the nodes' spelling, as a job's may be in another letter case.
func (values modelValues) acceptedBy(job trace.Job) (accepted []string) {
	for model, value := range values {
		if job.Accepts(trace.Node{Model: model}) {
			accepted = append(accepted, value)
		}
	}
	slices.Sort(accepted)
	return accepted
}

// modelLabels also puts a node's model where the queues look for it.
func modelLabels(value string, counted *queues.Models) map[string]string {
	labels := map[string]string{modelLabel: value}
	if counted != nil {
		labels[counted.Labels[0]] = value
	}
	return labels
}

// Warnings says what in the queues has no effect, in itself or on this cluster.
func (in Input) Warnings() []string {
	if in.Queues == nil {
		return nil
	}
	tree, present := queues.NewTree(in.Queues), map[string]bool{}
	counted := tree.Models()
	for _, value := range modelValuesOf(in.Cluster) {
		present[counted.Of(modelLabels(value, counted))] = true
	}
	delete(present, "")
	found := "no gpu_model"
	if len(present) > 0 {
		found = strings.Join(slices.Sorted(maps.Keys(present)), ", ")
	}
	warnings := slices.Clone(in.Queues.Warnings())
	for _, name := range tree.ModelQuotas() {
		if _, model := resources.SplitModel(name); !present[model] {
			warnings = append(warnings, fmt.Sprintf("no node has the model of %s; the nodes have %s", name, found))
		}
	}
	return warnings
}
