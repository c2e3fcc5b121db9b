package kube

import (
	"context"
	"errors"

	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/berth/berth/internal/engine"
)

// bind reports an outcome only once it is known. After any failure the pod
// itself decides: an earlier try may have bound it.
func (w *writer) bind(ctx context.Context, e engine.BindPod) error {
	err := w.client.Pods(e.Pod.Namespace).Bind(ctx, &v1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: e.Pod.Namespace, Name: e.Pod.Name, UID: e.Pod.UID, Annotations: e.Annotations},
		Target:     v1.ObjectReference{Kind: "Node", Name: e.Node},
	}, metav1.CreateOptions{})
	if err == nil {
		w.report(e, nil)
		return nil
	}
	if apierrors.IsTooManyRequests(err) {
		return err
	}
	switch pod, readErr := livePod(ctx, w.client, e.Pod); {
	case readErr != nil:
		return errors.Join(err, readErr)
	case pod != nil && pod.Spec.NodeName == e.Node:
		w.report(e, nil)
	case pod == nil || pod.Spec.NodeName != "" || isRefusal(err):
		w.log.Warn("A binding was refused", zap.Stringer("pod", e.Pod), zap.String("node", e.Node), zap.Error(err))
		if pod != nil && isDenial(err) {
			w.showRefusal("bind a pod", engine.PodRef{}, err) // kube-scheduler tells the pod.
		}
		w.report(e, refused(err))
	default:
		return err
	}
	return nil
}

func (w *writer) patchPod(ctx context.Context, e engine.PatchPod) error {
	p := patch{Metadata: metadataPatch{UID: e.Pod.UID, Annotations: make(map[string]*string, len(e.Annotations))}}
	for key, value := range e.Annotations {
		p.Metadata.Annotations[key] = nil
		if value != "" {
			p.Metadata.Annotations[key] = &value
		}
	}
	if !e.Nominate {
		return patchLivePod(ctx, w.client, e.Pod, p)
	}
	p.Status.NominatedNodeName = &e.Node
	err := patchLivePod(ctx, w.client, e.Pod, p, "status")
	if apierrors.IsInvalid(err) {
		// Newer releases refuse to nominate a node for a pod that has one.
		p.Status = statusPatch{}
		return patchLivePod(ctx, w.client, e.Pod, p)
	}
	return err
}

func (w *writer) liftGate(ctx context.Context, e engine.LiftGate) error {
	return liftGate(ctx, w.client, e.Pod)
}

func (w *writer) failPod(ctx context.Context, e engine.FailPod) error {
	pod, err := livePod(ctx, w.client, e.Pod)
	if pod == nil || pod.Spec.NodeName != "" || pod.Status.Phase != v1.PodPending {
		return err
	}
	return patchLivePod(ctx, w.client, e.Pod, patch{
		Metadata: metadataPatch{ResourceVersion: pod.ResourceVersion},
		Status:   statusPatch{Phase: v1.PodFailed, Reason: engine.TimeoutReason, Message: e.Message},
	}, "status")
}

// evict returns a write that takes a budget's refusal as the answer, and asks a
// few more times if the API server is only overloaded. Both come as 429.
func (w *writer) evict(e engine.EvictPod) func(context.Context) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: e.Pod.Namespace, Name: e.Pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &e.Pod.UID}},
	}
	asked := w.queue.clock.Now()
	return func(ctx context.Context) error {
		// The typed client would sit out a budget's Retry-After ten times over.
		err := w.client.RESTClient().Post().Namespace(e.Pod.Namespace).Resource("pods").Name(e.Pod.Name).
			SubResource("eviction").Body(eviction).MaxRetries(0).Do(ctx).Error()
		overloaded := apierrors.IsTooManyRequests(err) && !apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause)
		if overloaded && w.queue.clock.Since(asked) < writeTimeout {
			return err
		}
		w.reportOnce(e, "evict a pod", e.Pod.String(), unlessGone(ctx, w.client, e.Pod, err))
		return nil
	}
}

// patchLivePod does nothing to a pod that is gone.
func patchLivePod(ctx context.Context, client coreclient.PodsGetter, pod engine.PodRef, p patch, subresources ...string) error {
	return unlessGone(ctx, client, pod, applyPatch(ctx, client.Pods(pod.Namespace), pod.Name, p, subresources...))
}

// unlessGone returns the error of a write, or nil if the pod is gone. The API
// server has several ways to say that a UID does not match.
func unlessGone(ctx context.Context, client coreclient.PodsGetter, ref engine.PodRef, err error) error {
	if !isRefusal(err) || apierrors.IsNotFound(err) {
		return ignoreNotFound(err)
	}
	if pod, readErr := livePod(ctx, client, ref); pod == nil && readErr == nil {
		return nil
	}
	return err
}
