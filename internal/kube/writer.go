package kube

import (
	"context"
	"fmt"

	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/berth/berth/internal/engine"
)

// writer carries out the effects that change objects.
type writer struct {
	client           coreclient.CoreV1Interface
	queue            *writeQueue
	state            *state
	namespace, image string
	log              *zap.Logger
	// report is Engine.Done.
	report func(engine.Effect, error)
	// showRefusal takes a write that will not happen, and its pod if it has one.
	showRefusal func(what string, pod engine.PodRef, err error)
}

func newWriter(client coreclient.CoreV1Interface, options Options, report func(engine.Effect, error), showRefusal func(string, engine.PodRef, error)) *writer {
	return &writer{
		client:      client,
		queue:       newWriteQueue(options.Clock, options.Log),
		state:       &state{client: client.ConfigMaps(options.Engine.Namespace), clock: options.Clock},
		namespace:   options.Engine.Namespace,
		image:       options.PlaceholderImage,
		log:         options.Log,
		report:      report,
		showRefusal: showRefusal,
	}
}

// submit never blocks.
func (w *writer) submit(effect engine.Effect) {
	switch e := effect.(type) {
	case engine.BindPod:
		w.queue.add(podLine(e.Pod), write{what: "bind a pod", try: with(w.bind, e), urgent: true})
	case engine.PatchPod:
		w.queue.add(podLine(e.Pod), w.routine("patch a pod", e.Pod, with(w.patchPod, e)))
	case engine.LiftGate:
		lift := w.routine("lift a gate", e.Pod, with(w.liftGate, e))
		lift.indispensable = true // Nothing else would ever start the pod.
		w.queue.add(podLine(e.Pod), lift)
	case engine.FailPod:
		w.queue.add(podLine(e.Pod), w.routine("fail a pod", e.Pod, with(w.failPod, e)))
	case engine.EvictPod:
		w.queue.add(podLine(e.Pod), write{what: "evict a pod", try: w.evict(e), urgent: true})
	case engine.CreatePlaceholderPod:
		w.queue.add("placeholder pod "+e.Name, w.routine("mark a placeholder pod unschedulable", engine.PodRef{}, w.createPlaceholder(e)))
	case engine.DeletePlaceholderPod:
		w.queue.add("placeholder pod "+e.Name, write{what: "delete a placeholder pod", try: with(w.deletePlaceholder, e), urgent: true})
	case engine.MarkNode:
		w.queue.add("node "+e.Node, w.routine("mark a node", engine.PodRef{}, with(w.markNode, e)))
	case engine.SaveQueues:
		w.queue.add("ConfigMap "+stateName, w.routine("save the queues", engine.PodRef{}, with(w.state.saveQueues, e.Text)))
	case engine.SaveRecalls:
		w.queue.add("ConfigMap "+stateName, w.routine("save the recalls", engine.PodRef{}, with(w.state.saveRecalls, e.Text)))
	default:
		panic(fmt.Sprintf("no way to carry out %T", effect))
	}
}

func (w *writer) routine(what string, pod engine.PodRef, try func(context.Context) error) write {
	return write{what: what, try: try, denied: func(err error) { w.showRefusal(what, pod, err) }}
}

func podLine(pod engine.PodRef) string { return "pod " + pod.String() + " " + string(pod.UID) }

func with[A any](f func(context.Context, A) error, argument A) func(context.Context) error {
	return func(ctx context.Context) error { return f(ctx, argument) }
}

// reportOnce gives the engine the outcome of an effect that is tried once.
func (w *writer) reportOnce(effect engine.Effect, what, object string, err error) {
	if err != nil {
		w.log.Warn("Cannot "+what, zap.String("object", object), zap.Error(err))
	}
	if isDenial(err) {
		w.showRefusal(what, engine.PodRef{}, err)
	}
	if isRejection(err) {
		err = refused(err)
	}
	w.report(effect, err)
}

func refused(err error) error { return fmt.Errorf("%w: %w", engine.ErrRefused, err) }

// livePod returns nil if the pod is gone, even if another has its name.
func livePod(ctx context.Context, client coreclient.PodsGetter, ref engine.PodRef) (*v1.Pod, error) {
	pod, err := client.Pods(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil || pod.UID != ref.UID {
		return nil, ignoreNotFound(err)
	}
	return pod, nil
}
