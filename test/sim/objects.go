package sim

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/engine"
)

const (
	rackLabel = "example.com/rack"
	poolLabel = "example.com/pool"
	jobLabel  = "example.com/job"
)

// pod is one version of a pod. Like every stored object, it never changes.
type pod struct {
	engine.PodRef
	job      *job
	role     *role
	template *v1.Pod
	created  instant
	version  int

	size            size
	annotations     map[string]string
	gated           bool
	node, nominated string
	unscheduled     string // the reason of PodScheduled=False
	message         string // and its message
	phase           v1.PodPhase
	reason          string
	preempted       bool // by kube-scheduler
	bound, started  instant
	deleted         instant // when its grace period ends; zero if not terminating
}

func (p *pod) key() string         { return p.PodRef.String() }
func (p *pod) ended() bool         { return p.phase == v1.PodSucceeded || p.phase == v1.PodFailed }
func (p *pod) terminating() bool   { return p.deleted != 0 }
func (p *pod) takesRoom() bool     { return p.node != "" && !p.ended() }
func (p *pod) runs() bool          { return p.takesRoom() && !p.terminating() }
func (p *pod) waits() bool         { return p.node == "" && !p.ended() }
func (p *pod) isPlaceholder() bool { return p.job.kind == placeholder }

// succeeded leaves out a pod that exited cleanly because it was told to stop.
func (p *pod) succeeded() bool { return p.phase == v1.PodSucceeded && !p.terminating() }

func (p *pod) String() string {
	return fmt.Sprintf("%s(%s) %v %s", p.Name, p.UID, p.size, p.phase) + setOnly(
		"node", p.node, "nominated", p.nominated, "unscheduled", p.unscheduled, "reason", p.reason, "gated", p.gated, "terminating", p.terminating())
}

// setOnly formats alternating names and values, leaving out zero values.
func setOnly(pairs ...any) string {
	var text strings.Builder
	for pair := range slices.Chunk(pairs, 2) {
		if !reflect.ValueOf(pair[1]).IsZero() {
			fmt.Fprintf(&text, " %s=%v", pair[0], pair[1])
		}
	}
	return text.String()
}

func (p *pod) object() *v1.Pod {
	object := *p.template
	object.UID, object.Annotations, object.CreationTimestamp = p.UID, p.annotations, timestamp(p.created)
	object.ResourceVersion = strconv.Itoa(p.version)
	object.Spec.NodeName = p.node
	object.Spec.Containers = slices.Clone(object.Spec.Containers)
	object.Spec.Containers[0].Resources.Requests = p.size.requests()
	p.claimGPUs(&object)
	object.Status = v1.PodStatus{Phase: p.phase, Reason: p.reason, NominatedNodeName: p.nominated}
	if p.gated {
		object.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: engine.Gate}}
	}
	if p.unscheduled != "" {
		object.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: p.unscheduled, Message: p.message}}
	}
	if p.preempted {
		object.Status.Conditions = []v1.PodCondition{{Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: v1.PodReasonPreemptionByScheduler}}
	}
	if p.started != 0 {
		object.Status.StartTime = new(timestamp(p.started))
	}
	if p.terminating() {
		object.DeletionTimestamp = new(timestamp(p.deleted))
		object.DeletionGracePeriodSeconds = object.Spec.TerminationGracePeriodSeconds
	}
	return &object
}

// timestamp drops fractions of a second, as the API server does.
func timestamp(t instant) metav1.Time { return metav1.NewTime(wallTime(t)).Rfc3339Copy() }

// node is one version of a node.
type node struct {
	name, rack, pool          string
	created                   instant
	size                      size
	cordoned, tainted, marked bool
	unreachable               bool
}

func (n *node) key() string { return n.name }
func (n *node) open() bool  { return !n.cordoned && !n.tainted && !n.unreachable }

func (n *node) String() string {
	return fmt.Sprintf("%s %v %s %s", n.name, n.size, n.rack, n.pool) + setOnly("cordoned", n.cordoned, "tainted", n.tainted, "marked", n.marked, "unreachable", n.unreachable)
}

func (n *node) object() *v1.Node {
	object := &v1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:              n.name,
			CreationTimestamp: timestamp(n.created),
			Labels:            map[string]string{v1.LabelHostname: n.name, rackLabel: n.rack, poolLabel: n.pool},
		},
		Spec:   v1.NodeSpec{Unschedulable: n.cordoned},
		Status: v1.NodeStatus{Allocatable: n.size.list()},
	}
	if n.tainted {
		object.Spec.Taints = []v1.Taint{{Key: "example.com/broken", Effect: v1.TaintEffectNoSchedule}}
	}
	if n.unreachable {
		object.Spec.Taints = append(object.Spec.Taints,
			v1.Taint{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoSchedule},
			v1.Taint{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoExecute})
	}
	if n.marked {
		object.Annotations = map[string]string{engine.ReservedAnnotation: "true"}
	}
	return object
}

// budget is one version of the PodDisruptionBudget of a job.
type budget struct {
	job     *job
	allowed int
}

func (b *budget) key() string    { return b.job.name }
func (b *budget) String() string { return fmt.Sprintf("budget of %s allows %d", b.job.name, b.allowed) }

func (b *budget) object() *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: userNamespace, Name: b.job.name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: b.job.selector()},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: int32(b.allowed)},
	}
}

// podGroup is the coscheduling PodGroup of a job.
type podGroup struct{ job *job }

func (g *podGroup) key() string    { return g.job.name }
func (g *podGroup) String() string { return "the PodGroup of " + g.job.name }

func (g *podGroup) read() gang.PodGroup {
	object := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"minMember": g.job.minimum()}}}
	object.SetNamespace(userNamespace)
	object.SetName(g.job.name)
	apis := gang.PodGroupAPIs()
	return apis[slices.IndexFunc(apis, func(api gang.PodGroupAPI) bool { return api.Dialect == gang.Coscheduling })].Read(object)
}

// daemonSet is the DaemonSet of a job.
type daemonSet struct{ job *job }

func (d *daemonSet) key() string    { return string(d.job.uid) }
func (d *daemonSet) String() string { return "the DaemonSet of " + d.job.name }
