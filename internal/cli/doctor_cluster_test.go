package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/berth/berth/internal/status/api"
)

func TestClusterChecks(t *testing.T) {
	const day = 24 * time.Hour
	cpu := v1.ResourceList{v1.ResourceCPU: resource.MustParse("1")}
	limited := func(limit v1.LimitRangeItem) Finding {
		limitRange := &v1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: "berth", Name: "rules"}, Spec: v1.LimitRangeSpec{Limits: []v1.LimitRangeItem{limit}}}
		return checkLimitRanges(t.Context(), fake.NewClientset(limitRange), "berth")
	}
	providing := func(name *string) Finding {
		class := &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu.nvidia.com"}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: name}}
		return checkDeviceClasses(t.Context(), fake.NewClientset(class))
	}
	refusedAgo := func(age time.Duration) []Finding {
		return checkAccess(api.Replica{Time: noon, Access: api.Access{RefusedWrites: []api.RefusedWrites{{Write: "patch a pod", Count: 2, Last: noon.Add(-age), Error: "forbidden"}}}})
	}
	expiringIn := func(left time.Duration) []Finding {
		return checkAccess(api.Replica{Time: noon, Access: api.Access{CertificateExpiry: noon.Add(left)}})
	}
	for _, test := range []struct {
		got  any
		want string
	}{
		{limited(v1.LimitRangeItem{Type: v1.LimitTypeContainer, Default: cpu}), "placeholder pods ok"},
		{limited(v1.LimitRangeItem{Type: v1.LimitTypePersistentVolumeClaim, Max: cpu}), "placeholder pods ok"},
		{limited(v1.LimitRangeItem{Type: v1.LimitTypePod, Max: cpu}), "warning LimitRange rules bounds cpu in namespace berth"},
		{limited(v1.LimitRangeItem{Type: v1.LimitTypeContainer, Min: cpu}), "warning LimitRange rules bounds cpu"},
		{providing(nil), "ok DeviceClass gpu.nvidia.com counts as deviceclass.resource.kubernetes.io/gpu.nvidia.com"},
		{providing(new("nvidia.com/gpu")), "ok DeviceClass gpu.nvidia.com counts as nvidia.com/gpu"},
		{refusedAgo(time.Minute), "writes warning Berth was not allowed to patch a pod 2 times, the last 60s ago: forbidden"},
		{refusedAgo(day), "writes ok"},
		{expiringIn(31 * day), "certificate ok"},
		{expiringIn(29 * day), "certificate warning"},
	} {
		if got := fmt.Sprint(test.got); !strings.Contains(got, test.want) {
			t.Errorf("got %s, want %q", got, test.want)
		}
	}
}

func TestDoctorWarnsOfAModelThatNoNodeHas(t *testing.T) {
	kube := fake.NewClientset(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1", Labels: map[string]string{"nvidia.com/gpu.product": "NVIDIA-H100"}}})
	for name, want := range map[string]string{
		"nvidia.com/gpu":             "[]",
		"nvidia.com/gpu@NVIDIA-H100": "models ok",
		"nvidia.com/gpu@H100":        "models warning no node has the model of nvidia.com/gpu@H100; the nodes have NVIDIA-H100",
	} {
		file := &v1.ConfigMap{Data: map[string]string{"queues.yaml": "partitions: [{queues: [{name: a, resources: {max: {" + name + ": 1}}}]}]"}}
		if got := fmt.Sprint(checkModels(t.Context(), kube, file)); !strings.Contains(got, want) {
			t.Errorf("for %s got %s, want %s", name, got, want)
		}
	}
}
