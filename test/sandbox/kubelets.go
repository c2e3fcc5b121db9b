package sandbox

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Annotations that script a pod's life. Each is a Go duration.
const (
	RunForAnnotation    = "sandbox.berth.dev/run-for"
	StopAfterAnnotation = "sandbox.berth.dev/stop-after"
	hangAnnotation      = "sandbox.berth.dev/hang"
)

// KubeletOptions changes how the stand-in kubelets behave.
type KubeletOptions struct {
	// StopAfter is how long a deleted pod takes to stop, unless it says otherwise.
	// Its grace period cuts that short.
	StopAfter time.Duration
	// AllowOverfill keeps a pod that overfills its node from failing the test.
	AllowOverfill bool
}

// Kubelets stands in for the kubelet of every node. It starts bound pods, fails
// one that its node has no room for, enforces activeDeadlineSeconds, and stops
// and removes deleted pods. A pod bound to a node that does not exist is left alone.
type Kubelets struct {
	client  kubernetes.Interface
	options KubeletOptions
	queue   workqueue.TypedRateLimitingInterface[types.UID]

	mu        sync.Mutex
	pods      map[types.UID]*podRecord
	admitted  map[string]map[types.UID]v1.ResourceList // by node
	overfills []string
}

// podRecord is a pod as last seen, with what its kubelet knows beyond that.
type podRecord struct {
	pod       *v1.Pod
	arrived   time.Time
	deleted   time.Time
	rejection string
}

// StartKubelets runs kubelets until the test ends.
func (c *Cluster) StartKubelets(options KubeletOptions) *Kubelets {
	c.t.Helper()
	k := &Kubelets{
		client:   c.Client,
		options:  options,
		queue:    workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[types.UID](10*time.Millisecond, time.Second)),
		pods:     map[types.UID]*podRecord{},
		admitted: map[string]map[types.UID]v1.ResourceList{},
	}
	ctx := c.t.Context()
	bound := cache.NewListWatchFromClient(c.Client.CoreV1().RESTClient(), "pods", "", fields.OneTermNotEqualSelector("spec.nodeName", ""))
	reflector := cache.NewReflector(bound, &v1.Pod{}, podWatch{ctx, k}, 0)
	var workers sync.WaitGroup
	workers.Go(func() { reflector.RunWithContext(ctx) })
	for range 8 {
		workers.Go(func() { k.work(ctx) })
	}
	c.t.Cleanup(func() {
		k.queue.ShutDown()
		workers.Wait()
		if overfills := k.Overfills(); len(overfills) > 0 && !options.AllowOverfill {
			c.t.Errorf("kubelets rejected pods: %q", overfills)
		}
	})
	c.Eventually("the kubelets have listed pods", func() bool { return reflector.LastSyncResourceVersion() != "" })
	return k
}

// Overfills describes each pod that was bound to a node with no room for it.
func (k *Kubelets) Overfills() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.overfills)
}

// podWatch feeds the kubelets from one watch of all bound pods. That delivers
// changes in the order they were stored, so whether a pod fits does not depend on timing.
type podWatch struct {
	ctx      context.Context
	kubelets *Kubelets
}

func (w podWatch) Resync() error     { return nil }
func (w podWatch) Add(pod any) error { return w.Update(pod) }

func (w podWatch) Update(pod any) error {
	w.kubelets.observe(w.ctx, pod.(*v1.Pod))
	return nil
}

func (w podWatch) Delete(pod any) error {
	w.kubelets.forget(pod.(*v1.Pod))
	return nil
}

// Replace follows a gap in the watch. Room that was freed during the gap counts
// before any pod that arrived in it, which an informer would not ensure.
func (w podWatch) Replace(items []any, _ string) error {
	missing := w.kubelets.knownPods()
	var arrivals []*v1.Pod
	for _, item := range items {
		if pod := item.(*v1.Pod); missing[pod.UID].pod == nil {
			arrivals = append(arrivals, pod)
		} else {
			delete(missing, pod.UID)
			w.kubelets.observe(w.ctx, pod)
		}
	}
	for _, record := range missing {
		w.kubelets.forget(record.pod)
	}
	for _, pod := range arrivals {
		w.kubelets.observe(w.ctx, pod)
	}
	return nil
}

func (k *Kubelets) knownPods() map[types.UID]podRecord {
	k.mu.Lock()
	defer k.mu.Unlock()
	known := make(map[types.UID]podRecord, len(k.pods))
	for uid, record := range k.pods {
		known[uid] = *record
	}
	return known
}

func (k *Kubelets) observe(ctx context.Context, pod *v1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	record := k.pods[pod.UID]
	if record == nil {
		if record = k.admit(ctx, pod); record == nil {
			return
		}
		k.pods[pod.UID] = record
	}
	record.pod = pod
	if pod.DeletionTimestamp != nil && record.deleted.IsZero() {
		record.deleted = time.Now()
	}
	if node := pod.Spec.NodeName; Ended(pod) || record.rejection != "" {
		delete(k.admitted[node], pod.UID)
	} else {
		k.admitted[node][pod.UID] = requests(pod)
	}
	k.queue.Add(pod.UID)
}

func (k *Kubelets) forget(pod *v1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.pods, pod.UID)
	delete(k.admitted[pod.Spec.NodeName], pod.UID)
}

// admit decides whether a new pod fits. It returns nil if the pod's node does not exist.
func (k *Kubelets) admit(ctx context.Context, pod *v1.Pod) *podRecord {
	node := k.readNode(ctx, pod.Spec.NodeName)
	if node == nil {
		return nil
	}
	if k.admitted[node.Name] == nil {
		k.admitted[node.Name] = map[types.UID]v1.ResourceList{}
	}
	record := &podRecord{arrived: time.Now()}
	if lacking := k.lacking(node, pod); lacking != "" && pod.Status.Phase == v1.PodPending {
		record.rejection = "OutOf" + string(lacking)
		k.overfills = append(k.overfills, fmt.Sprintf("%s/%s on %s: %s", pod.Namespace, pod.Name, node.Name, record.rejection))
	}
	return record
}

// readNode asks the API server, since a cache could be behind the pod that names the node.
func (k *Kubelets) readNode(ctx context.Context, name string) *v1.Node {
	for ctx.Err() == nil {
		node, err := k.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			return node
		}
		if apierrors.IsNotFound(err) {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return nil
}

// lacking returns a resource that the node has too little of for the pod, or "".
func (k *Kubelets) lacking(node *v1.Node, pod *v1.Pod) v1.ResourceName {
	wanted := requests(pod)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		total := wanted[name].DeepCopy()
		// A kubelet ignores an extended resource that its node does not list.
		if _, listed := node.Status.Allocatable[name]; total.IsZero() || !listed && strings.Contains(string(name), "/") {
			continue
		}
		for _, other := range k.admitted[node.Name] {
			total.Add(other[name])
		}
		if total.Cmp(node.Status.Allocatable[name]) > 0 {
			return name
		}
	}
	return ""
}

func requests(pod *v1.Pod) v1.ResourceList {
	list := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	if claim := pod.Status.ExtendedResourceClaimStatus; claim != nil {
		for _, mapping := range claim.RequestMappings {
			delete(list, v1.ResourceName(mapping.ResourceName)) // DRA provides it, not the node
		}
	}
	list[v1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return list
}
