package kube

import (
	"context"
	"fmt"
	goruntime "runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/test/sandbox"
)

// BenchmarkRecovery starts Berth on 5,000 nodes that run 150,000 pods of
// Deployments, and lists the pods once more. It reports the heap that stays, and
// the most memory that the Go runtime ever held, so run it with -benchtime 1x.
func BenchmarkRecovery(b *testing.B) {
	const nodes, pods = 5000, 150_000
	var memory goruntime.MemStats
	for b.Loop() {
		s, _ := newFakeService(Options{})
		s.cluster.nodes.source.list = generated(nodes, func(i int) runtime.Object { return sandbox.Node(fmt.Sprint("node-", i), "64") })
		s.cluster.pods.source.list = generated(pods, func(i int) runtime.Object { return decoded(b, deploymentPod(i, i%nodes)) })
		ctx, stop := context.WithCancel(b.Context())
		var running sync.WaitGroup
		running.Go(func() { s.Run(ctx) })
		for s.Ready() != nil {
			time.Sleep(10 * time.Millisecond)
		}
		if err := s.cluster.pods.catchUp(ctx); err != nil {
			b.Error(err)
		}
		goruntime.GC()
		goruntime.ReadMemStats(&memory)
		stop()
		running.Wait()
	}
	b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), "live-MiB")
	b.ReportMetric(float64(memory.Sys)/(1<<20), "peak-MiB")
}

func generated(count int, object func(int) runtime.Object) func(context.Context, metav1.ListOptions) (runtime.Object, error) {
	var version atomic.Int64
	return func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: fmt.Sprint(version.Add(1))}}
		i, _ := strconv.Atoi(options.Continue)
		for ; i < count && len(page.Items) < int(options.Limit); i++ {
			page.Items = append(page.Items, runtime.RawExtension{Object: object(i)})
		}
		if i < count {
			page.Continue = strconv.Itoa(i)
		}
		return page, nil
	}
}

// decoded returns a copy that shares no string, as one from the wire would not.
func decoded(b *testing.B, pod *v1.Pod) *v1.Pod {
	var copied v1.Pod
	data, err := pod.Marshal()
	if err != nil || copied.Unmarshal(data) != nil {
		b.Error("a pod does not survive protobuf")
	}
	return &copied
}

func deploymentPod(i, node int) *v1.Pod {
	deployment := fmt.Sprint("checkout-service-", i/20)
	requests := v1.ResourceList{v1.ResourceCPU: resource.MustParse("500m"), v1.ResourceMemory: resource.MustParse("1Gi")}
	container := v1.Container{Name: "main", Image: "example.com/shop/checkout:v1.2.3", Resources: v1.ResourceRequirements{Requests: requests}}
	for j := range 10 {
		container.Env = append(container.Env, v1.EnvVar{Name: fmt.Sprint("SETTING_", j), Value: "some value"})
	}
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: fmt.Sprint("team-", i/1000), Name: fmt.Sprintf("%s-7d4b9c8f6d-%06d", deployment, i),
			UID: types.UID(fmt.Sprintf("%036d", i)), ResourceVersion: strconv.Itoa(100_000_000 + i),
			Labels: map[string]string{
				"app.kubernetes.io/name": deployment, "app.kubernetes.io/instance": deployment, "app.kubernetes.io/version": "v1.2.3",
				"app.kubernetes.io/managed-by": "Helm", "pod-template-hash": "7d4b9c8f6d",
			},
			Annotations:     map[string]string{"checksum/config": strings.Repeat("a", 64), "prometheus.io/scrape": "true"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: deployment + "-7d4b9c8f6d", UID: types.UID(fmt.Sprintf("%036x", i/20)), Controller: new(true)}},
			ManagedFields:   []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(strings.Repeat(" ", 3000))}},
		},
		Spec: v1.PodSpec{
			NodeName: fmt.Sprint("node-", node), SchedulerName: v1.DefaultSchedulerName, ServiceAccountName: deployment,
			Containers: []v1.Container{container, container},
		},
		Status: v1.PodStatus{Phase: v1.PodRunning, StartTime: new(metav1.Unix(1_700_000_000, 0))},
	}
}
