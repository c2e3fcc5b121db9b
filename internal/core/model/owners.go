package model

import (
	"cmp"
	"time"
	"unique"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/infer"
)

// lineage is what inference needs of a pod, beyond what the engine does.
type lineage struct {
	setting    string
	controller infer.Ref
	driver     *infer.Owner
}

// lineageOf returns one copy for all the pods of a controller.
func lineageOf(object *v1.Pod) unique.Handle[lineage] {
	return unique.Make(lineage{infer.SettingOf(object.Labels, object.Annotations), infer.ControllerOf(object), infer.ReadDriver(object)})
}

// Lineage returns what is needed to follow the pod's owners.
func (p *Pod) Lineage() infer.Pod {
	l := p.lineage.Value()
	return infer.Pod{
		Namespace: p.Namespace, Scheduler: p.Scheduler, Labels: p.Labels, Membership: p.Membership,
		Setting: l.setting, Controller: l.controller, Driver: l.driver,
	}
}

// mayHaveInferredGang is true of the pods whose shape a replacement may need.
// It spares the many pods of services the cost of one.
func (p *Pod) mayHaveInferredGang() bool {
	kind := p.Controller.Kind
	return p.lineage.Value() != (lineage{}) && kind != "Deployment" && kind != "DaemonSet" && kind != "Node"
}

// WithInference returns the pod as its owners describe it. What the pod says itself wins.
func (p *Pod) WithInference(i *infer.Inference) *Pod {
	if i == nil {
		return p
	}
	merged, m := *p, *p.Membership
	m.Group, m.Queue, m.Policy = cmp.Or(m.Group, i.Role), cmp.Or(m.Queue, i.Queue), m.Policy.Or(i.Policy)
	merged.Inference = i
	if !sameMembership(&m, p.Membership) {
		merged.Membership = new(m)
	}
	if p.Shape == nil && merged.MentionsGang() {
		merged.Shape = gang.ShapeOf(&v1.Pod{}).WithRequest(p.Size)
	}
	return &merged
}

var noInference infer.Inference

// Inferred returns what the pod's owners say, which may be nothing.
func (p *Pod) Inferred() *infer.Inference { return cmp.Or(p.Inference, &noInference) }

// IsHeldByOwner reports whether a waiting pod must not start, because its
// workload is suspended, deleted, malformed or not yet read, or a claim is missing.
func (p *Pod) IsHeldByOwner() bool { return p.Node == "" && p.Inferred().Hold != "" }

// EndsAt returns when the deadline of its workload will have ended the pod, or zero.
func (p *Pod) EndsAt() time.Time { return p.afterGrace(p.Inferred().EndsAt) }

// GangEndsAt is EndsAt for a deadline that ends all the members of its gang.
func (p *Pod) GangEndsAt() time.Time { return p.afterGrace(p.Inferred().GangEndsAt) }

func (p *Pod) afterGrace(deletion time.Time) time.Time {
	if deletion.IsZero() {
		return deletion
	}
	return deletion.Add(p.Grace)
}

// Phase returns the pod's phase, where a bound pod counts as running.
func (p *Pod) Phase() v1.PodPhase {
	switch {
	case p.Succeeded:
		return v1.PodSucceeded
	case p.finished:
		return v1.PodFailed
	case p.Node != "":
		return v1.PodRunning
	}
	return v1.PodPending
}
