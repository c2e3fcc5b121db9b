package model

import (
	"cmp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/resources"
)

const (
	// UserInfoAnnotation names the user who made a pod.
	UserInfoAnnotation        = "yunikorn.apache.org/user.info"
	borrowKey                 = "berth.dev/borrow"
	allowPreemptionAnnotation = "yunikorn.apache.org/allow-preemption"
)

// ReadPod copies what the engine needs out of a pod.
func ReadPod(object *v1.Pod) *Pod {
	p := &Pod{
		PodRef:         PodRef{Namespace: object.Namespace, Name: object.Name, UID: object.UID},
		Node:           object.Spec.NodeName,
		Membership:     membershipOf(object),
		lineage:        lineageOf(object),
		Labels:         packLabels(object.Labels),
		HostPorts:      hostPortsOf(&object.Spec),
		Claims:         claimsOf(object),
		Version:        object.ResourceVersion,
		Stamp:          object.Annotations[gang.StampAnnotation],
		Scheduler:      cmp.Or(object.Spec.SchedulerName, v1.DefaultSchedulerName),
		ServiceAccount: cmp.Or(object.Spec.ServiceAccountName, "default"),
		UserInfo:       object.Annotations[UserInfoAnnotation],
		Controller:     controllerOf(object),
		PriorityClass:  object.Spec.PriorityClassName,
		Priority:       corehelpers.PodPriority(object),
		Created:        object.CreationTimestamp.Time,
		finished:       object.Status.Phase == v1.PodSucceeded || object.Status.Phase == v1.PodFailed,
		// A pod that exits cleanly because it is told to has not done its work.
		Succeeded:     object.Status.Phase == v1.PodSucceeded && object.DeletionTimestamp == nil,
		Terminating:   object.DeletionTimestamp != nil,
		NeverPreempts: object.Spec.PreemptionPolicy != nil && *object.Spec.PreemptionPolicy == v1.PreemptNever,
		Borrowing:     borrowingOf(object),
		Protected:     ForbidsPreemption(object.Annotations),
	}
	p.AsRead = p
	p.readTimes(object)
	p.Starting, p.Ready = object.Status.Phase == v1.PodPending, slices.ContainsFunc(object.Status.Conditions, isReadiness)
	p.Preempted = slices.ContainsFunc(object.Status.Conditions, isPreemption)
	_, p.Mirror = object.Annotations[v1.MirrorPodAnnotationKey]
	if p.Controller.Kind == "DaemonSet" {
		p.DaemonNode, p.Revision = pinnedNode(object.Spec.Affinity), object.Labels[appsv1.ControllerRevisionHashLabelKey]
	}
	if gangID, group, ok := gang.ReadPlaceholderPod(object); ok {
		p.PlaceholderOf = &PlaceholderRef{gangID, group}
	}
	if p.Node == "" || p.MentionsGang() || p.mayHaveInferredGang() {
		p.Shape = gang.ShapeOf(object)
		p.Size = p.Shape.Request
	} else {
		p.Size = resources.OfPod(object)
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

// borrowingOf takes a value that it does not know as a refusal, which evicts nothing.
func borrowingOf(object *v1.Pod) Borrowing {
	switch value := strings.TrimSpace(cmp.Or(object.Labels[borrowKey], object.Annotations[borrowKey])); {
	case value == "":
		return BorrowsIfReplaced
	case strings.EqualFold(value, "true"):
		return AsksToBorrow
	}
	return NeverBorrows
}

func (p *Pod) readTimes(object *v1.Pod) {
	seconds := func(n int64) time.Duration { return time.Duration(min(n, 1<<31)) * time.Second }
	p.Grace = v1.DefaultTerminationGracePeriodSeconds * time.Second
	if grace := object.Spec.TerminationGracePeriodSeconds; grace != nil {
		p.Grace = seconds(*grace)
	}
	if deadline := object.Spec.ActiveDeadlineSeconds; deadline != nil {
		p.Runtime = seconds(*deadline) + p.Grace
	}
	if end := object.DeletionTimestamp; end != nil {
		p.GraceEnds = end.Time
	}
	if start := object.Status.StartTime; start != nil {
		p.StartedAt = start.Time
	}
	for _, condition := range object.Status.Conditions {
		if condition.Type == v1.PodReady && condition.Status != v1.ConditionTrue {
			p.UnreadySince = condition.LastTransitionTime.Time
		}
	}
}

func (p *Pod) readWaiting(object *v1.Pod) {
	p.Nominated, p.SteeredTo = object.Status.NominatedNodeName, object.Annotations[NominatedAnnotation]
	for _, gate := range object.Spec.SchedulingGates {
		p.Gated = p.Gated || gate.Name == Gate
		p.GatedByOthers = p.GatedByOthers || gate.Name != Gate
	}
	for _, condition := range object.Status.Conditions {
		if condition.Type == v1.PodScheduled {
			p.Unschedulable = condition.Reason == v1.PodReasonUnschedulable
			p.BlamesRoom = condition.Message == "" || strings.Contains(condition.Message, "Insufficient ") || strings.Contains(condition.Message, "Too many pods")
			p.lacksDevices = strings.Contains(condition.Message, lacksDevicesMessage)
			p.BlamesClaim = !p.BlamesRoom && strings.Contains(strings.ToLower(condition.Message), "claim")
		}
	}
	_, p.SetsSafeToEvict = object.Annotations[SafeToEvictAnnotation]
	_, p.SetsDoNotDisrupt = object.Annotations[DoNotDisruptAnnotation]
	for i := range object.Spec.Volumes {
		volume := &object.Spec.Volumes[i]
		p.hasVolumeClaims = p.hasVolumeClaims || volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil
	}
	p.HasClaims = p.hasVolumeClaims || len(object.Spec.ResourceClaims) > 0
}

func isReadiness(c v1.PodCondition) bool {
	return c.Type == v1.PodReady && c.Status == v1.ConditionTrue
}

func isPreemption(c v1.PodCondition) bool {
	return c.Type == v1.DisruptionTarget && c.Status == v1.ConditionTrue && c.Reason == v1.PodReasonPreemptionByScheduler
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

func controllerOf(object *v1.Pod) Controller {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return Controller{}
	}
	// A Deployment's ReplicaSets count as one, so a rollout is no new application.
	if hash := object.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; owner.Kind == "ReplicaSet" {
		if name, ok := strings.CutSuffix(owner.Name, "-"+hash); ok {
			return Controller{"Deployment", name, "Deployment/" + name}
		}
	}
	return Controller{owner.Kind, owner.Name, string(owner.UID)}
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

// ForbidsPreemption reads the annotations of a pod or a PriorityClass.
func ForbidsPreemption(annotations map[string]string) bool {
	return strings.EqualFold(annotations[allowPreemptionAnnotation], "false")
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
