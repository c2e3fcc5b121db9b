package e2e

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/test/sandbox"
)

const (
	berthNamespace                 = "berth-system"
	gpu            v1.ResourceName = "nvidia.com/gpu"
)

// pod creates one pod. Like the others here, it returns a list to pass on.
func (c *cluster) pod(name, cpu string, options ...sandbox.PodOption) []*v1.Pod {
	c.t.Helper()
	return c.Create(sandbox.Pod(name, cpu, options...))
}

// pods creates prefix-0, prefix-1 and so on.
func (c *cluster) pods(prefix string, count int, cpu string, options ...sandbox.PodOption) []*v1.Pod {
	c.t.Helper()
	return c.Create(sandbox.Pods(prefix, count, cpu, options...)...)
}

// createAtOnce creates pods of an existing namespace, in no order.
func (c *cluster) createAtOnce(pods []*v1.Pod) {
	c.t.Helper()
	sandbox.InParallel(c.t, "creating pods", pods, func(ctx context.Context, pod *v1.Pod) error {
		_, err := c.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
		return err
	})
}

// gang creates every member of a labelled gang.
func (c *cluster) gang(name string, size int, cpu string, options ...sandbox.PodOption) []*v1.Pod {
	c.t.Helper()
	return c.Create(membersOf(name, size, cpu, options...)...)
}

// membersOf builds the members of a labelled gang, and does not create them.
func membersOf(name string, size int, cpu string, options ...sandbox.PodOption) []*v1.Pod {
	return sandbox.Pods(name, size, cpu, sandbox.Gang(name, size), allOf(options...))
}

// daemon creates a DaemonSet, and the pod that its controller would for one node.
func (c *cluster) daemon(name, node, cpu string, options ...sandbox.PodOption) []*v1.Pod {
	c.t.Helper()
	template := templateOf(sandbox.Pod(name, cpu, restartsAlways))
	template.Labels = map[string]string{"daemon": name}
	set, err := c.Client.AppsV1().DaemonSets(metav1.NamespaceDefault).Create(c.t.Context(), &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.DaemonSetSpec{Selector: metav1.SetAsLabelSelector(template.Labels), Template: template},
	}, metav1.CreateOptions{})
	c.must("creating the DaemonSet", err)
	owned := func(pod *v1.Pod) { pod.OwnerReferences[0].UID = set.UID }
	return c.pod(name, cpu, sandbox.DaemonOn(node), owned, allOf(options...))
}

// spark is a declared gang whose driver creates the executors.
type spark struct {
	c         *cluster
	driver    *v1.Pod
	executors []*v1.Pod // built, and not yet created
}

// spark creates a driver that declares executors of its own size. The options apply to both.
func (c *cluster) spark(name string, executors int, cpu string, options ...sandbox.PodOption) *spark {
	c.t.Helper()
	common := allOf(sandbox.Application(name), allOf(options...))
	driver := c.pod(name+"-driver", cpu, sandbox.TaskGroups(sparkGroups(executors, cpu)), sandbox.TaskGroup("driver"), common)[0]
	return &spark{c, driver, sandbox.Pods(name+"-executor", executors, cpu, sandbox.TaskGroup("executor"), ownedBy(driver), common)}
}

func sparkGroups(executors int, cpu string) string {
	return fmt.Sprintf(`[
		{"name": "driver", "minMember": 1, "minResource": {"cpu": %[2]q}},
		{"name": "executor", "minMember": %[1]d, "minResource": {"cpu": %[2]q}}]`, executors, cpu)
}

// createExecutors waits until the driver runs, and creates this many more executors.
func (s *spark) createExecutors(count int, options ...sandbox.PodOption) []*v1.Pod {
	s.c.t.Helper()
	s.c.starts(s.driver)
	next := s.executors[:count]
	s.executors = s.executors[count:]
	for _, pod := range next {
		allOf(options...)(pod)
	}
	return s.c.Create(next...)
}

// priorityClass creates a PriorityClass, and returns the option that gives it to a pod.
func (c *cluster) priorityClass(name string, value int, policy v1.PreemptionPolicy) sandbox.PodOption {
	c.t.Helper()
	c.Apply(fmt.Sprintf("---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: %s}, value: %d, preemptionPolicy: %s}", name, value, policy))
	option := func(pod *v1.Pod) { pod.Spec.PriorityClassName = name }
	c.Eventually("pods may use priority class "+name, func() bool { return c.dryRun(sandbox.Pod("trial", "0", option)) == nil })
	return option
}

// dryRun returns what admission would say to a pod.
func (c *cluster) dryRun(pod *v1.Pod) error {
	_, err := c.Client.CoreV1().Pods(pod.Namespace).Create(c.t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

func allOf(options ...sandbox.PodOption) sandbox.PodOption {
	return func(pod *v1.Pod) {
		for _, apply := range options {
			apply(pod)
		}
	}
}

func ownedBy(owner *v1.Pod) sandbox.PodOption {
	return func(pod *v1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, v1.SchemeGroupVersion.WithKind("Pod"))}
	}
}

func scheduledBy(name string) sandbox.PodOption {
	return func(pod *v1.Pod) { pod.Spec.SchedulerName = name }
}

func timesOut(after time.Duration, action string) sandbox.PodOption {
	return allOf(sandbox.Annotation("berth.dev/timeout", after.String()), sandbox.Annotation("berth.dev/on-timeout", action))
}

func gracePeriod(seconds int64) sandbox.PodOption {
	return func(pod *v1.Pod) { pod.Spec.TerminationGracePeriodSeconds = &seconds }
}

func selecting(nodeLabel, value string) sandbox.PodOption {
	return func(pod *v1.Pod) { pod.Spec.NodeSelector = map[string]string{nodeLabel: value} }
}

func restartsAlways(pod *v1.Pod) { pod.Spec.RestartPolicy = v1.RestartPolicyAlways }

func templateOf(pod *v1.Pod) v1.PodTemplateSpec {
	return v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}
}

// avoiding keeps a pod off the hosts of pods that have this label.
func avoiding(key, value string) sandbox.PodOption {
	return func(pod *v1.Pod) {
		pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{
				LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{key: value}},
				TopologyKey:   v1.LabelHostname,
			}},
		}}
	}
}

func cordon(node *v1.Node)   { node.Spec.Unschedulable = true }
func uncordon(node *v1.Node) { node.Spec.Unschedulable = false }

// those returns the pods that meet a condition.
func those(condition func(*v1.Pod) bool, pods []*v1.Pod) []*v1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *v1.Pod) bool { return !condition(pod) })
}

func unbound(pod *v1.Pod) bool { return !sandbox.Bound(pod) }

// nodesOf returns the nodes that the pods are bound to, sorted, each once.
func nodesOf(pods []*v1.Pod) []string {
	var names []string
	for _, pod := range those(sandbox.Bound, pods) {
		names = append(names, pod.Spec.NodeName)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
