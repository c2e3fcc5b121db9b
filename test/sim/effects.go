package sim

import (
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/engine"
)

var errUnknownOutcome = errors.New("the request timed out")

// logEffect keeps a shape's address out of the trace, which must repeat exactly.
func (w *world) logEffect(effect engine.Effect) {
	if create, ok := effect.(engine.CreatePlaceholderPod); ok {
		request := create.Shape.Request
		create.Shape = nil
		w.log("berth", "  => %T%+v of %v", create, create, request)
		return
	}
	w.log("berth", "  => %T%+v", effect, effect)
}

// carryOut does to each effect all that its contract allows.
func (b *berth) carryOut(effect engine.Effect) {
	api := b.w.api
	b.w.seen[fmt.Sprintf("%T", effect)]++
	switch e := effect.(type) {
	case engine.AnswerBind:
		if c := b.calls.set(e.Call, nil); c != nil {
			b.w.after(b.w.delay(), func() { c.finish(e.Error == "") })
		}
	case engine.BindPod:
		b.tryOnce(e, e.Pod.String(), func() error { return api.bind(e.Pod, e.Node, e.Annotations) })
	case engine.EvictPod:
		b.tryOnce(e, e.Pod.String(), func() error { return api.evict(e.Pod) })
	case engine.CreatePlaceholderPod:
		b.tryOnce(e, placeholderKey(e.Name), func() error { return api.create(b.placeholderPod(e.PlaceholderPod)) })
	case engine.DeletePlaceholderPod:
		b.tryOnce(e, placeholderKey(e.Name), func() error { return b.deletePlaceholderPod(e.Name) })
	case engine.PatchPod:
		if e.Node != "" {
			b.w.seen["Berth nominates a node"]++
		}
		b.keepTrying(e.Pod.String(), func() { api.update(e.Pod, func(p *pod) { patch(p, e) }) })
	case engine.RecordEvent:
		b.w.audit.recorded(e)
	case engine.LiftGate:
		b.keepTrying(e.Pod.String(), func() { api.update(e.Pod, func(p *pod) { p.gated = false }) })
	case engine.FailPod:
		b.keepTrying(e.Pod.String(), func() { b.failPod(e.Pod) })
	case engine.MarkNode:
		b.keepTrying(e.Node, func() { api.updateNode(e.Node, func(n *node) { n.marked = e.Reserved }) })
	case engine.SaveRecalls:
		b.keepTrying("berth-state", func() { api.recalls = e.Text })
	case engine.SaveQueues:
		saved := savedQueues{e.Text, b.judge.queues}
		b.keepTrying("berth-state", func() { api.saved = saved })
	}
}

// send runs a write after those before it on the same object. Once Berth is
// dead, only a write that had left it may land.
func (b *berth) send(object string, takes time.Duration, write func()) {
	w := b.w
	sent := max(w.now, b.busy[object])
	b.busy[object], b.busyUntil = sent+takes, max(b.busyUntil, sent+takes)
	w.at(sent+takes, func() {
		if !b.stopped || sent <= b.killed && w.chance(0.5) {
			write()
		}
	})
}

func (b *berth) keepTrying(object string, write func()) {
	takes := b.w.delay()
	for b.w.chance(b.w.weather.refuse) {
		takes += b.w.span(0, 2*time.Second)
	}
	b.send(object, takes, write)
}

func (b *berth) tryOnce(effect engine.Effect, object string, write func() error) {
	w := b.w
	b.send(object, w.delay(), func() {
		err := b.unreliably(effect, write)
		w.after(w.delay(), func() {
			b.step(func() {
				w.log("berth", "done %T of %s: %v", effect, object, err)
				b.judge.done(effect, err)
				b.engine.Done(effect, err)
			})
		})
	})
}

// unreliably may refuse a write or, unless it is a Binding, lose its outcome.
func (b *berth) unreliably(effect engine.Effect, write func() error) error {
	w := b.w
	if !w.chance(w.weather.refuse) {
		return write()
	}
	w.seen["write fails"]++
	if _, binding := effect.(engine.BindPod); binding || w.chance(0.5) {
		return refusal("throttled")
	}
	if w.chance(0.5) {
		w.after(w.delay(), func() { w.log("api", "late outcome of %T: %v", effect, write()) })
	}
	return errUnknownOutcome
}

func patch(p *pod, e engine.PatchPod) {
	p.annotations = patched(p.annotations, e.Annotations)
	if e.Nominate && (p.node == "" || e.Node == "") {
		p.nominated = e.Node
	}
}

func (b *berth) failPod(ref engine.PodRef) {
	if p := b.w.api.pod(ref); p != nil && p.node == "" {
		b.w.kubelets.end(ref, v1.PodFailed, engine.TimeoutReason)
	}
}

func placeholderKey(name string) string { return berthNamespace + "/" + name }

func (b *berth) placeholderPod(wanted gang.PlaceholderPod) *pod {
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: "berth-state", UID: "state", Controller: new(true)}
	template := wanted.Build(berthNamespace, "pause", owner)
	p := &pod{
		PodRef:   engine.PodRef{Namespace: template.Namespace, Name: template.Name},
		job:      &job{spec: spec{kind: placeholder, name: wanted.Application, scheduler: template.Spec.SchedulerName}},
		role:     &role{name: wanted.Group},
		template: template, annotations: template.Annotations, node: template.Spec.NodeName,
		size: sizeOf(template.Spec.Containers[0].Resources.Requests).plus(size{pods: 1}),
	}
	if template.Spec.PriorityClassName != "" {
		p.job.priority = highPriority
	}
	template.Spec.Priority = &p.job.priority
	if p.node == "" {
		p.unscheduled = unschedulableReason
	}
	return p
}

func (b *berth) deletePlaceholderPod(name string) error {
	if p := b.w.api.pods.get(placeholderKey(name)); p != nil {
		b.w.api.remove(p.PodRef)
	}
	return nil
}
