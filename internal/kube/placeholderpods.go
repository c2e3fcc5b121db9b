package kube

import (
	"context"
	"maps"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/engine"
)

// createPlaceholder returns a write that creates the pod once, and is retried
// only until a pending pod is marked.
func (w *writer) createPlaceholder(e engine.CreatePlaceholderPod) func(context.Context) error {
	created := false
	return func(ctx context.Context) error {
		if !created {
			err := w.createPlaceholderPod(ctx, e)
			w.reportOnce(e, "create a placeholder pod", e.Name, err)
			// After an unknown outcome there may be a pod to mark.
			created = err == nil || !isRejection(err)
		}
		if !created || e.Node != "" {
			return nil
		}
		return w.markUnschedulable(ctx, e.Name)
	}
}

func (w *writer) createPlaceholderPod(ctx context.Context, e engine.CreatePlaceholderPod) error {
	owner, err := w.state.owner(ctx)
	if err != nil {
		return err
	}
	pods, pod := w.client.Pods(w.namespace), e.Build(w.namespace, w.image, owner)
	_, err = pods.Create(ctx, pod, metav1.CreateOptions{})
	if isDenial(err) {
		// A LimitRange's default limit may be below the request, or a policy may
		// demand limits. They come second, because with them a kubelet may pin cores.
		limitToRequests(&pod.Spec.Containers[0].Resources)
		_, err = pods.Create(ctx, pod, metav1.CreateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func limitToRequests(resources *v1.ResourceRequirements) {
	resources.Limits = maps.Clone(resources.Requests)
	maps.DeleteFunc(resources.Limits, func(_ v1.ResourceName, amount resource.Quantity) bool { return amount.IsZero() })
}

// markUnschedulable sets the condition that autoscalers add nodes for.
func (w *writer) markUnschedulable(ctx context.Context, name string) error {
	return ignoreNotFound(applyPatch(ctx, w.client.Pods(w.namespace), name, patch{Status: statusPatch{Conditions: []v1.PodCondition{{
		Type:               v1.PodScheduled,
		Status:             v1.ConditionFalse,
		Reason:             v1.PodReasonUnschedulable,
		Message:            "stands for a member of a gang that has no room yet",
		LastTransitionTime: metav1.NewTime(w.queue.clock.Now()),
	}}}}, "status"))
}

func (w *writer) deletePlaceholder(ctx context.Context, e engine.DeletePlaceholderPod) error {
	err := w.client.Pods(w.namespace).Delete(ctx, e.Name, *metav1.NewDeleteOptions(0))
	w.reportOnce(e, "delete a placeholder pod", e.Name, ignoreNotFound(err))
	return nil
}
