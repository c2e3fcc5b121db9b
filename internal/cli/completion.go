package cli

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/status/api"
)

var plainName = regexp.MustCompile(`^[\w.:/@-]+$`)

// Completions returns the names that begin with prefix. Anyone can name a gang,
// so it leaves out names that a terminal or a shell could act on.
func Completions(names []string, prefix string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) || !plainName.MatchString(name) })
}

// Contexts lists the kubeconfig's contexts.
func (c *Cluster) Contexts(context.Context) ([]string, error) {
	config, err := c.kubeconfig().RawConfig()
	return slices.Sorted(maps.Keys(config.Contexts)), err
}

// Namespaces lists the cluster's namespaces.
func (c *Cluster) Namespaces(ctx context.Context) ([]string, error) {
	kube, err := c.Kubernetes()
	if err != nil {
		return nil, err
	}
	namespaces, err := kube.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return mapped(namespaces.Items, func(namespace v1.Namespace) string { return namespace.Name }), nil
}

// QueuePaths lists the queues.
func (c *Cluster) QueuePaths(ctx context.Context) ([]string, error) {
	queues, err := c.Queues(ctx)
	return mapped(queues.Items, func(q api.Queue) string { return q.Path }), err
}

// GangsAndPendingPods lists what a user may want explained.
func (c *Cluster) GangsAndPendingPods(ctx context.Context, namespace string) ([]string, error) {
	gangs, err := c.Workloads(ctx, namespace, false)
	if err != nil {
		return nil, err
	}
	kube, err := c.Kubernetes()
	if err != nil {
		return nil, err
	}
	pods, err := kube.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: "status.phase=" + string(v1.PodPending)})
	if err != nil {
		return nil, err
	}
	names := append(mapped(gangs.Items, func(g api.Workload) string { return g.Name }), mapped(pods.Items, func(pod v1.Pod) string { return pod.Name })...)
	slices.Sort(names)
	return slices.Compact(names), nil
}

func mapped[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}
