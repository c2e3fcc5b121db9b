package kube

import (
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
)

// UnmarkNodes takes Berth's mark off every node, and returns how many had it. A
// node that cannot be changed does not stop it.
func UnmarkNodes(ctx context.Context, config *rest.Config) (unmarked int, err error) {
	client, err := coreclient.NewForConfig(withProtobuf(config))
	if err != nil {
		return 0, err
	}
	var failures []error
	nodes := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.Nodes().List(ctx, options)
	})
	err = nodes.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		node, _ := object.(*v1.Node)
		changes := markChanges(node.Annotations, false)
		if changes == nil {
			return nil
		}
		err := applyPatch(ctx, client.Nodes(), node.Name, patch{Metadata: metadataPatch{Annotations: changes}})
		if ignoreNotFound(err) != nil {
			failures = append(failures, fmt.Errorf("node %s: %w", node.Name, err))
		} else {
			unmarked++
		}
		return nil
	})
	if err != nil {
		failures = append(failures, fmt.Errorf("listing nodes: %w", err))
	}
	return unmarked, errors.Join(failures...)
}
