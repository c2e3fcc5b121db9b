package engine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/resources"
)

const (
	userInfoAnnotation        = "yunikorn.apache.org/user.info"
	allowPreemptionAnnotation = "yunikorn.apache.org/allow-preemption"
)

// Pod is what the engine needs of a Kubernetes pod. It is never changed.
type Pod struct {
	PodRef
	// Node is empty until the pod is bound.
	Node string

	request    resources.Vector
	shape      *gang.Shape // nil for a bound pod of no gang
	membership *gang.Membership
	labels     packedLabels
	hostPorts  []int32
	stamp      string
	version    string

	scheduler, serviceAccount, userInfo string
	controller                          controller
	priorityClass                       string
	daemonNode, revision                string // set if it says that it is a DaemonSet's
	nominated, steeredTo                string
	placeholderOf                       *placeholderRef

	created, startedAt time.Time
	graceEnds          time.Time     // set if it is terminating
	grace, runtime     time.Duration // runtime is 0 unless the pod has a deadline
	priority           int32

	finished, succeeded, terminating       bool
	unschedulable, blamesRoom, blamesClaim bool
	gated, gatedByOthers                   bool
	preempted                              bool // by a scheduler
	starting, ready                        bool
	hasClaims, neverPreempts               bool
	protected, mirror                      bool
}

// controller is a pod's controlling owner.
type controller struct{ kind, name, id string }

type placeholderRef struct{ gangID, group string }

// ReadPod copies what the engine needs out of a pod.
func ReadPod(object *v1.Pod) *Pod {
	p := &Pod{
		PodRef:         PodRef{Namespace: object.Namespace, Name: object.Name, UID: object.UID},
		Node:           object.Spec.NodeName,
		membership:     membershipOf(object),
		labels:         packLabels(object.Labels),
		hostPorts:      hostPortsOf(&object.Spec),
		version:        object.ResourceVersion,
		stamp:          object.Annotations[gang.StampAnnotation],
		scheduler:      cmp.Or(object.Spec.SchedulerName, v1.DefaultSchedulerName),
		serviceAccount: cmp.Or(object.Spec.ServiceAccountName, "default"),
		userInfo:       object.Annotations[userInfoAnnotation],
		controller:     controllerOf(object),
		priorityClass:  object.Spec.PriorityClassName,
		priority:       corehelpers.PodPriority(object),
		created:        object.CreationTimestamp.Time,
		finished:       object.Status.Phase == v1.PodSucceeded || object.Status.Phase == v1.PodFailed,
		// A pod that exits cleanly because it is told to has not done its work.
		succeeded:     object.Status.Phase == v1.PodSucceeded && object.DeletionTimestamp == nil,
		terminating:   object.DeletionTimestamp != nil,
		neverPreempts: object.Spec.PreemptionPolicy != nil && *object.Spec.PreemptionPolicy == v1.PreemptNever,
		protected:     forbidsPreemption(object.Annotations),
	}
	p.readTimes(object)
	p.starting, p.ready = object.Status.Phase == v1.PodPending, slices.ContainsFunc(object.Status.Conditions, isReadiness)
	p.preempted = slices.ContainsFunc(object.Status.Conditions, isPreemption)
	_, p.mirror = object.Annotations[v1.MirrorPodAnnotationKey]
	if p.controller.kind == "DaemonSet" {
		p.daemonNode, p.revision = pinnedNode(object.Spec.Affinity), object.Labels[appsv1.ControllerRevisionHashLabelKey]
	}
	if gangID, group, ok := gang.ReadPlaceholderPod(object); ok {
		p.placeholderOf = &placeholderRef{gangID, group}
	}
	if p.Node == "" || p.mentionsGang() {
		p.shape = gang.ShapeOf(object)
		p.request = p.shape.Request
	} else {
		p.request = resources.OfPod(object)
	}
	if p.Node == "" {
		p.readWaiting(object)
	}
	return p
}

// noMembership is shared by the many pods that say nothing.
var noMembership gang.Membership

func membershipOf(object *v1.Pod) *gang.Membership {
	if m := gang.Read(object); m.Leftover || !sameMembership(&m, &noMembership) {
		return new(m)
	}
	return &noMembership
}

func (p *Pod) readTimes(object *v1.Pod) {
	seconds := func(n int64) time.Duration { return time.Duration(min(n, 1<<31)) * time.Second }
	p.grace = v1.DefaultTerminationGracePeriodSeconds * time.Second
	if grace := object.Spec.TerminationGracePeriodSeconds; grace != nil {
		p.grace = seconds(*grace)
	}
	if deadline := object.Spec.ActiveDeadlineSeconds; deadline != nil {
		p.runtime = seconds(*deadline) + p.grace
	}
	if end := object.DeletionTimestamp; end != nil {
		p.graceEnds = end.Time
	}
	if start := object.Status.StartTime; start != nil {
		p.startedAt = start.Time
	}
}

func (p *Pod) readWaiting(object *v1.Pod) {
	p.nominated, p.steeredTo = object.Status.NominatedNodeName, object.Annotations[NominatedAnnotation]
	for _, gate := range object.Spec.SchedulingGates {
		p.gated = p.gated || gate.Name == Gate
		p.gatedByOthers = p.gatedByOthers || gate.Name != Gate
	}
	for _, condition := range object.Status.Conditions {
		if condition.Type == v1.PodScheduled {
			p.unschedulable = condition.Reason == v1.PodReasonUnschedulable
			p.blamesRoom = condition.Message == "" || strings.Contains(condition.Message, "Insufficient ") || strings.Contains(condition.Message, "Too many pods")
			p.blamesClaim = !p.blamesRoom && strings.Contains(strings.ToLower(condition.Message), "claim")
		}
	}
	p.hasClaims = len(object.Spec.ResourceClaims) > 0
	for i := range object.Spec.Volumes {
		volume := &object.Spec.Volumes[i]
		p.hasClaims = p.hasClaims || volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil
	}
}

func hostPortsOf(spec *v1.PodSpec) (ports []int32) {
	for _, containers := range [...][]v1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			for _, port := range containers[i].Ports {
				if port.HostPort > 0 {
					ports = append(ports, port.HostPort)
				}
			}
		}
	}
	return ports
}

func controllerOf(object *v1.Pod) controller {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return controller{}
	}
	// A Deployment's ReplicaSets count as one, so a rollout is no new application.
	if hash := object.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; owner.Kind == "ReplicaSet" {
		if name, ok := strings.CutSuffix(owner.Name, "-"+hash); ok {
			return controller{"Deployment", name, "Deployment/" + name}
		}
	}
	return controller{owner.Kind, owner.Name, string(owner.UID)}
}

// pinnedNode returns the node that the DaemonSet controller pinned a pod to.
func pinnedNode(affinity *v1.Affinity) string {
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return ""
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == v1.NodeSelectorOpIn && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}

func isReadiness(c v1.PodCondition) bool {
	return c.Type == v1.PodReady && c.Status == v1.ConditionTrue
}

func isPreemption(c v1.PodCondition) bool {
	return c.Type == v1.DisruptionTarget && c.Status == v1.ConditionTrue && c.Reason == v1.PodReasonPreemptionByScheduler
}

func forbidsPreemption(annotations map[string]string) bool {
	return strings.EqualFold(annotations[allowPreemptionAnnotation], "false")
}

// ended reports whether the pod takes no room and never will.
func (p *Pod) ended() bool { return p.finished || p.terminating && p.Node == "" }

// lasting reports whether the pod is a service, which does not finish.
func (p *Pod) lasting() bool {
	return p.controller.kind == "Deployment" || p.controller.kind == "ReplicaSet" || p.controller.kind == "StatefulSet"
}

func (p *Pod) mentionsGang() bool {
	m := p.membership
	return m.Declaration != nil || m.Group != "" || m.Fault != nil || m.PodGroup != gang.PodGroupKey{}
}

// asksTheSame reports whether two versions of a pod ask for the same place.
func (p *Pod) asksTheSame(other *Pod) bool {
	return sameMembership(p.membership, other.membership) && p.gatedByOthers == other.gatedByOthers
}

func sameMembership(a, b *gang.Membership) bool {
	return a.Application == b.Application && a.Queue == b.Queue && a.Group == b.Group && a.PodGroup == b.PodGroup &&
		a.Policy.Equal(b.Policy) && fingerprint(a.Declaration) == fingerprint(b.Declaration) &&
		errorText(a.Fault) == errorText(b.Fault)
}

func (p *Pod) readStamp() *gang.Stamp { return gang.ReadStamp(p.UID, p.stamp) }

// ownerPod returns the pod that controls this one, as a Spark driver does.
func (p *Pod) ownerPod() types.UID {
	if p.controller.kind != "Pod" {
		return ""
	}
	return types.UID(p.controller.id)
}

func fingerprint(d *gang.Declaration) string {
	if d == nil {
		return ""
	}
	return d.Fingerprint
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// ReadNode copies what the engine needs out of a node.
func ReadNode(object *v1.Node) *v1.Node {
	trimmed := &v1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:              object.Name,
			UID:               object.UID,
			ResourceVersion:   object.ResourceVersion,
			CreationTimestamp: object.CreationTimestamp,
			Labels:            object.Labels,
		},
		Spec:   v1.NodeSpec{Unschedulable: object.Spec.Unschedulable, Taints: object.Spec.Taints},
		Status: v1.NodeStatus{Allocatable: object.Status.Allocatable},
	}
	if value, ok := object.Annotations[ReservedAnnotation]; ok {
		trimmed.Annotations = map[string]string{ReservedAnnotation: value}
	}
	return trimmed
}
