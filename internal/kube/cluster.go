package kube

import (
	"context"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/infer"
)

// cluster is everything that Berth watches.
type cluster struct {
	pods       *mirror[*v1.Pod, *engine.Pod]
	nodes      *mirror[*v1.Node, *v1.Node]
	namespaces *mirror[*v1.Namespace, metadata]
	queueFile  *mirror[*v1.ConfigMap, queueFile]
	owners     *owners
	// mirrors holds those above and the rest.
	mirrors []anyMirror
}

type anyMirror interface {
	run(context.Context)
	awaitList(context.Context) error
	catchUp(context.Context) error
	replay(*term)
}

func newCluster(s *Service) cluster {
	owners := newOwners(s)
	c := cluster{
		owners:     owners,
		pods:       newMirror(s, podKind(s.clients, owners)),
		nodes:      newMirror(s, nodeKind(s.clients)),
		namespaces: newMirror(s, namespaceKind(s.clients)),
		queueFile:  newMirror(s, queueFileKind(s.clients, s.options.Engine.Namespace)),
	}
	c.pods.source = s.contact.observing(c.pods.name, c.pods.source)
	c.nodes.source = s.contact.observing(c.nodes.name, c.nodes.source)
	c.mirrors = append(deviceMirrors(s),
		c.queueFile, c.namespaces, c.nodes, c.owners, c.pods,
		newMirror(s, priorityClassKind(s.clients)),
		newMirror(s, budgetKind(s.clients)),
		newMirror(s, daemonSetKind(s.clients.dynamic, s.options.Log)),
	)
	for _, k := range podGroupKinds(s.clients.dynamic, s.options.Log) {
		c.mirrors = append(c.mirrors, newMirror(s, k))
	}
	for _, event := range scaleUpEvents {
		c.mirrors = append(c.mirrors, news{newMirror(s, event.kind(s.clients.core, s.options.Log))})
	}
	return c
}

func (c cluster) awaitLists(ctx context.Context) error {
	for _, m := range c.mirrors {
		if err := m.awaitList(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c cluster) catchUp(ctx context.Context) error {
	var group errgroup.Group
	for _, m := range c.mirrors {
		group.Go(func() error { return m.catchUp(ctx) })
	}
	return group.Wait()
}

// NamespaceLabels returns a namespace's labels, which must not be changed.
func (s *Service) NamespaceLabels(name string) map[string]string {
	if stored, known := s.cluster.namespaces.get(types.NamespacedName{Name: name}); known {
		return stored.record.labels
	}
	return nil
}

// isWaiting reports whether an object is a pod that has no node yet.
func (s *Service) isWaiting(about subject) bool {
	stored, known := s.cluster.pods.get(about.key)
	return known && stored.uid == about.uid && stored.record.Node == ""
}

func podKind(c clients, owners *owners) kind[*v1.Pod, *engine.Pod] {
	return kind[*v1.Pod, *engine.Pod]{
		name:   "pods",
		source: sourceOf(c.core.Pods(metav1.NamespaceAll), ""),
		read: func(object *v1.Pod) *engine.Pod {
			pod := engine.ReadPod(object)
			owners.wantOwnerOf(pod)
			return pod
		},
		set:      func(t *term, _ types.NamespacedName, pod *engine.Pod) { t.setPod(pod) },
		remove:   func(t *term, _ types.NamespacedName, pod *engine.Pod) { t.deletePod(pod) },
		complete: func(t *term, version string) { t.engine.PodsListed(version) },
	}
}

func nodeKind(c clients) kind[*v1.Node, *v1.Node] {
	return kind[*v1.Node, *v1.Node]{
		name:   "nodes",
		source: sourceOf(c.core.Nodes(), ""),
		read:   engine.ReadNode,
		set:    func(t *term, _ types.NamespacedName, node *v1.Node) { t.engine.SetNode(t.devices.SetNode(node)) },
		remove: func(t *term, key types.NamespacedName, _ *v1.Node) {
			t.devices.DeleteNode(key.Name)
			t.engine.DeleteNode(key.Name)
		},
	}
}

// metadata is all that matters of a namespace or a PriorityClass.
type metadata struct{ labels, annotations map[string]string }

func readMetadata[O metav1.Object](object O) metadata {
	m := metadata{object.GetLabels(), object.GetAnnotations()}
	if m.annotations == nil {
		m.annotations = map[string]string{} // To the engine, nil means deleted.
	}
	return m
}

func namespaceKind(c clients) kind[*v1.Namespace, metadata] {
	return kind[*v1.Namespace, metadata]{
		name:   "namespaces",
		source: sourceOf(c.core.Namespaces(), ""),
		read:   readMetadata[*v1.Namespace],
		set: func(t *term, key types.NamespacedName, m metadata) {
			t.tracker.SetNamespace(key.Name, infer.SettingOf(m.labels, m.annotations))
			t.engine.SetNamespace(key.Name, m.annotations)
		},
		remove: func(t *term, key types.NamespacedName, _ metadata) {
			t.tracker.SetNamespace(key.Name, "")
			t.engine.SetNamespace(key.Name, nil)
		},
	}
}

func priorityClassKind(c clients) kind[*schedulingv1.PriorityClass, metadata] {
	return kind[*schedulingv1.PriorityClass, metadata]{
		name:   "priorityclasses",
		source: sourceOf(c.scheduling.PriorityClasses(), ""),
		read:   readMetadata[*schedulingv1.PriorityClass],
		set: func(t *term, key types.NamespacedName, m metadata) {
			t.engine.SetPriorityClass(key.Name, m.annotations)
		},
		remove: func(t *term, key types.NamespacedName, _ metadata) { t.engine.SetPriorityClass(key.Name, nil) },
	}
}

func budgetKind(c clients) kind[*policyv1.PodDisruptionBudget, *policyv1.PodDisruptionBudget] {
	type budget = *policyv1.PodDisruptionBudget
	return kind[budget, budget]{
		name:   "poddisruptionbudgets",
		source: sourceOf(c.policy.PodDisruptionBudgets(metav1.NamespaceAll), ""),
		read: func(b budget) budget {
			b.ManagedFields, b.Annotations = nil, nil
			return b
		},
		set:    func(t *term, _ types.NamespacedName, b budget) { t.engine.SetBudget(b) },
		remove: func(t *term, key types.NamespacedName, _ budget) { t.engine.DeleteBudget(key.Namespace, key.Name) },
	}
}

// typedClient is the reading half of a generated client whose lists are L.
type typedClient[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// sourceOf reads the object with the given name, or all if it is empty.
func sourceOf[L runtime.Object](client typedClient[L], name string) source {
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		if name != "" {
			options.FieldSelector = metav1.SingleObject(metav1.ObjectMeta{Name: name}).FieldSelector
		}
		return options
	}
	return source{
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, narrow(options))
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, narrow(options))
		},
	}
}
