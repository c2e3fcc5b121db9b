package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/berth/berth/internal/queuefile"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// checkModels warns of a model that the queues name and no node has. Such a
// maximum caps nothing, and such a guarantee gives nothing.
func checkModels(ctx context.Context, kube kubernetes.Interface, queueFile *v1.ConfigMap) []Finding {
	const check = "models"
	tree := treeIn(queueFile)
	models := tree.Models()
	if models == nil {
		return nil
	}
	nodes, err := kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return []Finding{{check, Warning, "not checked: " + oneLine(err)}}
	}
	present := map[string]bool{}
	for i := range nodes.Items {
		present[models.Of(nodes.Items[i].Labels)] = true
	}
	delete(present, "")
	missing := slices.DeleteFunc(tree.ModelQuotas(), func(name resources.Name) bool {
		_, model := resources.SplitModel(name)
		return present[model]
	})
	found := cmp.Or(strings.Join(slices.Sorted(maps.Keys(present)), ", "), "no model in the label "+strings.Join(models.Labels, " or "))
	if len(missing) > 0 {
		return []Finding{{check, Warning, "no node has the model of " + strings.Join(mapped(missing, resources.Name.String), ", ") +
			"; the nodes have " + found + ". Unless its nodes are scaled to zero, correct the name, or models in " + queuefile.Key}}
	}
	return []Finding{{check, OK, "each model in " + queuefile.Key + " is on a node; the nodes have " + found}}
}

// treeIn returns the default queues for a file that is missing or invalid, which checkQueueFile reports.
func treeIn(queueFile *v1.ConfigMap) *queues.Tree {
	if queueFile != nil {
		if text, err := queuefile.FromConfigMap(queueFile); err == nil {
			if config, err := queues.Parse(text); err == nil {
				return queues.NewTree(config)
			}
		}
	}
	return queues.NewTree(queues.Default())
}
