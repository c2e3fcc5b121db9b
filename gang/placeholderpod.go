package gang

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/resources"
)

const (
	placeholderLabel      = "berth.dev/placeholder"
	placeholderGroupLabel = "berth.dev/placeholder-group"
	placeholderForKey     = "berth.dev/placeholder-for"

	// No scheduler has this name, so a pending placeholder pod is never bound
	// and never preempts.
	placeholderScheduler = "berth-placeholder"

	// pauseUser is the user that the pause image runs as.
	pauseUser = 65535
)

// PlaceholderPod shows a placeholder to the rest of the cluster.
type PlaceholderPod struct {
	Name string
	// Node is empty for a pending pod, which asks autoscalers for room.
	Node string
	// GangID is the UID of one of the gang's pods.
	GangID                            string
	Application, ApplicationNamespace string
	Group, PriorityClass              string
	Shape                             *Shape
	// Domain is a node selector added to the shape's.
	Domain map[string]string
	// TogetherBy is a node label on which the gang's placeholder pods must agree.
	TogetherBy string
	// GangLabels are a real member's, and tell which terms select the gang.
	GangLabels map[string]string
}

// ReadPlaceholderPod returns the gang and group that a placeholder pod was
// built for. Anyone can write the label: trust it only in Berth's namespace.
func ReadPlaceholderPod(pod *v1.Pod) (gangID, group string, ok bool) {
	if gangID = pod.Labels[placeholderLabel]; gangID == "" {
		return "", "", false
	}
	return gangID, pod.Annotations[taskGroupKey], true
}

// Build returns a pause pod that takes exactly the shape's room, and passes the
// restricted Pod Security level.
func (p PlaceholderPod) Build(namespace, image string, owner metav1.OwnerReference) *v1.Pod {
	pod := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:      p.Name,
			Namespace: namespace,
			Labels:    p.groupSelector().MatchLabels,
			Annotations: map[string]string{
				placeholderForKey: p.ApplicationNamespace + "/" + p.Application,
				taskGroupKey:      p.Group,
			},
			OwnerReferences: []metav1.OwnerReference{owner},
		},
		Spec: pauseSpec(image, p.Shape.Request),
	}
	p.constrain(&pod.Spec)
	pod.Spec.NodeName, pod.Spec.PriorityClassName = p.Node, p.PriorityClass
	if p.Node != "" {
		// An autoscaler would expect a controller to move the pod elsewhere.
		pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "false"
		pod.Annotations["karpenter.sh/do-not-disrupt"] = "true"
	}
	return pod
}

func pauseSpec(image string, request resources.Vector) v1.PodSpec {
	return v1.PodSpec{
		SchedulerName:                 placeholderScheduler,
		TerminationGracePeriodSeconds: new(int64(0)),
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		SecurityContext: &v1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			RunAsUser:      new(int64(pauseUser)),
			RunAsGroup:     new(int64(pauseUser)),
			SeccompProfile: &v1.SeccompProfile{Type: v1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []v1.Container{{
			Name:            "pause",
			Image:           image,
			ImagePullPolicy: v1.PullIfNotPresent,
			Resources:       requirementsOf(request),
			SecurityContext: &v1.SecurityContext{
				AllowPrivilegeEscalation: new(false),
				ReadOnlyRootFilesystem:   new(true),
				Capabilities:             &v1.Capabilities{Drop: []v1.Capability{"ALL"}},
			},
		}},
	}
}

// requirementsOf sets only the limits that the API server demands. With limits
// on CPU and memory too, a kubelet could pin cores to a pod that only sleeps.
func requirementsOf(request resources.Vector) v1.ResourceRequirements {
	requests := request.List()
	maps.DeleteFunc(requests, func(name v1.ResourceName, _ resource.Quantity) bool {
		return name == v1.ResourcePods || resources.IsDeviceCount(name)
	})
	limits := maps.Clone(requests)
	maps.DeleteFunc(limits, func(name v1.ResourceName, _ resource.Quantity) bool { return !needsLimit(name) })
	// A LimitRange fills in the requests that a pod leaves out. Huge pages too are
	// refused unless CPU or memory is named, if only as zero.
	for _, name := range [...]v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory, v1.ResourceEphemeralStorage} {
		requests[name] = *requests.Name(name, resource.DecimalSI)
	}
	return v1.ResourceRequirements{Requests: requests, Limits: limits}
}

func needsLimit(name v1.ResourceName) bool {
	return resources.IsExtended(name) || strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix)
}

func (p PlaceholderPod) constrain(spec *v1.PodSpec) {
	nodes, peers := cmp.Or(p.Shape.nodes, &nodeRules{}), cmp.Or(p.Shape.peers, &peerRules{})
	spec.NodeSelector = labels.Merge(nodes.selector, p.Domain)
	spec.Tolerations = slices.Clone(nodes.tolerations)
	spec.TopologySpreadConstraints = p.spread(peers)
	affinity := podAffinity(p.together(peers), p.apart(peers))
	affinity.NodeAffinity = nodes.affinity.DeepCopy()
	if *affinity != (v1.Affinity{}) {
		spec.Affinity = affinity
	}
}

// together keeps the affinity terms that select any part of the gang.
func (p PlaceholderPod) together(peers *peerRules) []v1.PodAffinityTerm {
	var terms []v1.PodAffinityTerm
	if p.TogetherBy != "" {
		terms = append(terms, v1.PodAffinityTerm{LabelSelector: p.gangSelector(), TopologyKey: p.TogetherBy})
	}
	for _, term := range peers.together {
		if p.rewrite(term, peers) != nil || selectsPod(term, p.ApplicationNamespace, p.GangLabels) {
			terms = append(terms, v1.PodAffinityTerm{LabelSelector: p.gangSelector(), TopologyKey: term.TopologyKey})
		}
	}
	return terms
}

// apart keeps the anti-affinity terms that select the group. It adds one in
// place of host ports, which the restricted level forbids.
func (p PlaceholderPod) apart(peers *peerRules) []v1.PodAffinityTerm {
	var terms []v1.PodAffinityTerm
	for _, term := range peers.apart {
		if selector := p.rewrite(term, peers); selector != nil {
			terms = append(terms, v1.PodAffinityTerm{LabelSelector: selector, TopologyKey: term.TopologyKey})
		}
	}
	for _, key := range peers.apartBy {
		key = cmp.Or(key, v1.LabelHostname)
		if !slices.ContainsFunc(terms, func(t v1.PodAffinityTerm) bool { return t.TopologyKey == key }) {
			terms = append(terms, v1.PodAffinityTerm{LabelSelector: p.groupSelector(), TopologyKey: key})
		}
	}
	return terms
}

func (p PlaceholderPod) spread(peers *peerRules) []v1.TopologySpreadConstraint {
	var constraints []v1.TopologySpreadConstraint
	for _, spread := range peers.spread {
		if selector := p.rewrite(termOf(spread), peers); selector != nil {
			rewritten := spread.DeepCopy()
			rewritten.LabelSelector, rewritten.MatchLabelKeys = selector, nil
			constraints = append(constraints, *rewritten)
		}
	}
	return constraints
}

// rewrite returns the placeholder pods that stand for what a term selects, or
// nil if it does not select this group. A member of the group is taken to have
// the real member's labels, under those that the group declares.
func (p PlaceholderPod) rewrite(term v1.PodAffinityTerm, peers *peerRules) *metav1.LabelSelector {
	switch {
	case !selectsPod(term, p.ApplicationNamespace, labels.Merge(p.GangLabels, peers.groupLabels)):
		return nil
	case selectsPod(term, p.ApplicationNamespace, p.GangLabels):
		return p.gangSelector()
	}
	return p.groupSelector()
}

func (p PlaceholderPod) gangSelector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{placeholderLabel: p.GangID}}
}

// groupSelector uses a digest because a group's name need not be a label value.
func (p PlaceholderPod) groupSelector() *metav1.LabelSelector {
	return metav1.AddLabelToSelector(p.gangSelector(), placeholderGroupLabel, digest([]byte(p.Group)))
}
