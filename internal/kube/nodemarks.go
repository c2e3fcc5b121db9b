package kube

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/engine"
)

// scaleDownGuards keep Cluster Autoscaler and Karpenter from removing a node.
var scaleDownGuards = []string{"cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"}

func (w *writer) markNode(ctx context.Context, e engine.MarkNode) error {
	node, err := w.client.Nodes().Get(ctx, e.Node, metav1.GetOptions{})
	if err != nil {
		return ignoreNotFound(err)
	}
	changes := markChanges(node.Annotations, e.Reserved)
	if changes == nil {
		return nil
	}
	return ignoreNotFound(applyPatch(ctx, w.client.Nodes(), e.Node, patch{
		Metadata: metadataPatch{ResourceVersion: node.ResourceVersion, Annotations: changes},
	}))
}

// markChanges returns what to change in a node's annotations. The mark's value
// is "v1" and the guards that Berth set, so that it removes no others, even
// after a restart.
func markChanges(annotations map[string]string, reserved bool) map[string]*string {
	mark, marked := annotations[engine.ReservedAnnotation]
	if marked == reserved {
		return nil
	}
	changes := map[string]*string{engine.ReservedAnnotation: nil}
	owned := []string{"v1"}
	for _, guard := range scaleDownGuards {
		if _, present := annotations[guard]; reserved && !present {
			changes[guard], owned = new("true"), append(owned, guard)
		} else if slices.Contains(strings.Fields(mark), guard) {
			changes[guard] = nil
		}
	}
	if reserved {
		changes[engine.ReservedAnnotation] = new(strings.Join(owned, " "))
	}
	return changes
}
