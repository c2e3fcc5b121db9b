package sandbox

import (
	"fmt"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// NodeOption changes a node that is being built.
type NodeOption func(*v1.Node)

// Node returns a ready node with this much CPU, 256Gi of memory and 110 pod slots.
func Node(name, cpu string, options ...NodeOption) *v1.Node {
	node := &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelHostname: name, v1.LabelOSStable: "linux"}},
		Status: v1.NodeStatus{
			Allocatable: v1.ResourceList{
				v1.ResourceCPU:    resource.MustParse(cpu),
				v1.ResourceMemory: resource.MustParse("256Gi"),
				v1.ResourcePods:   resource.MustParse("110"),
			},
			Conditions: []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}},
		},
	}
	for _, option := range options {
		option(node)
	}
	node.Status.Capacity = node.Status.Allocatable.DeepCopy()
	return node
}

// Nodes returns nodes named prefix-0, prefix-1 and so on.
func Nodes(prefix string, count int, cpu string, options ...NodeOption) []*v1.Node {
	return numbered(prefix, count, func(name string) *v1.Node { return Node(name, cpu, options...) })
}

// NodeLabel labels a node.
func NodeLabel(key, value string) NodeOption {
	return func(node *v1.Node) { node.Labels[key] = value }
}

// Allocatable sets how much of a resource a node has.
func Allocatable(name v1.ResourceName, amount string) NodeOption {
	return func(node *v1.Node) { node.Status.Allocatable[name] = resource.MustParse(amount) }
}

// Taint gives a node a NoSchedule taint.
func Taint(key string) NodeOption {
	return func(node *v1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, v1.Taint{Key: key, Effect: v1.TaintEffectNoSchedule})
	}
}

// PodOption changes a pod that is being built.
type PodOption func(*v1.Pod)

// Pod returns a pod of the default namespace that requests this much CPU.
func Pod(name, cpu string, options ...PodOption) *v1.Pod {
	pod := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault},
		Spec: v1.PodSpec{
			RestartPolicy: v1.RestartPolicyNever,
			Containers: []v1.Container{{
				Name:  "main",
				Image: "registry.k8s.io/pause:3.10",
				Resources: v1.ResourceRequirements{
					Requests: v1.ResourceList{v1.ResourceCPU: resource.MustParse(cpu)},
					Limits:   v1.ResourceList{},
				},
			}},
		},
	}
	for _, option := range options {
		option(pod)
	}
	return pod
}

// Pods returns pods named prefix-0, prefix-1 and so on.
func Pods(prefix string, count int, cpu string, options ...PodOption) []*v1.Pod {
	return numbered(prefix, count, func(name string) *v1.Pod { return Pod(name, cpu, options...) })
}

func numbered[Object any](prefix string, count int, build func(name string) Object) []Object {
	objects := make([]Object, count)
	for i := range objects {
		objects[i] = build(fmt.Sprintf("%s-%d", prefix, i))
	}
	return objects
}

// InNamespace puts a pod in a namespace, which [Cluster.Create] makes if need be.
func InNamespace(name string) PodOption {
	return func(pod *v1.Pod) { pod.Namespace = name }
}

// Label labels a pod.
func Label(key, value string) PodOption {
	return func(pod *v1.Pod) { metav1.SetMetaDataLabel(&pod.ObjectMeta, key, value) }
}

// Annotation annotates a pod.
func Annotation(key, value string) PodOption {
	return func(pod *v1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value) }
}

// Application gives a pod an application id, and no minimum.
func Application(id string) PodOption { return Label("berth.dev/gang", id) }

// Gang makes a pod a member of a labelled gang.
func Gang(id string, minMembers int) PodOption {
	return func(pod *v1.Pod) {
		Application(id)(pod)
		Label("berth.dev/min-members", strconv.Itoa(minMembers))(pod)
	}
}

// TaskGroups declares a gang's groups, in JSON.
func TaskGroups(groups string) PodOption { return Annotation("berth.dev/task-groups", groups) }

// TaskGroup puts a pod in a declared group.
func TaskGroup(name string) PodOption { return Annotation("berth.dev/task-group", name) }

// Queue asks for a queue.
func Queue(path string) PodOption { return Label("berth.dev/queue", path) }

// Request sets a pod's request and limit of a resource.
func Request(name v1.ResourceName, amount string) PodOption {
	return func(pod *v1.Pod) {
		resources := pod.Spec.Containers[0].Resources
		resources.Requests[name], resources.Limits[name] = resource.MustParse(amount), resource.MustParse(amount)
	}
}

// OnNode binds a pod from the start, past every scheduler.
func OnNode(name string) PodOption {
	return func(pod *v1.Pod) { pod.Spec.NodeName = name }
}

// Owner gives a pod a controller that does not exist. The garbage collector, if
// it runs, deletes such a pod.
func Owner(apiVersion, kind, name string) PodOption {
	return func(pod *v1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: apiVersion, Kind: kind, Name: name, UID: types.UID(kind + "-" + name), Controller: new(true),
		}}
	}
}

// DaemonOn makes a pod what a DaemonSet would create for a node.
func DaemonOn(node string) PodOption {
	return func(pod *v1.Pod) {
		Owner("apps/v1", "DaemonSet", pod.Name)(pod)
		pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
				MatchFields: []v1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{node}}},
			}}},
		}}
	}
}

// RunFor has the kubelet end a pod in success that long after it starts.
func RunFor(d time.Duration) PodOption { return Annotation(RunForAnnotation, d.String()) }

// StopAfter has the kubelet take that long to stop a pod that is deleted.
func StopAfter(d time.Duration) PodOption { return Annotation(StopAfterAnnotation, d.String()) }

// Hang has a deleted pod stay Terminating past its grace period, until the test ends it.
func Hang() PodOption { return Annotation(hangAnnotation, "true") }
