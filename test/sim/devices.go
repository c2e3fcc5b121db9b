package sim

import (
	"fmt"
	"strconv"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/devices"
	"github.com/berth/berth/internal/engine"
)

// With the option devices, a DRA driver provides every GPU. No node lists any,
// and some jobs ask by claim template. The model's own sizes stay as they are,
// so the judge holds Berth to the same counts of room and quota.

const (
	gpuClass = "gpu.example.com"
	// mostGPUs is more than any pod asks for.
	mostGPUs = 8
)

// driver is the part of the service that joins nodes and pods to their devices.
type driver struct {
	*devices.Tracker
	enabled bool
}

func (w *world) newDriver() driver {
	d := driver{devices.NewTracker(), w.options.devices}
	if !d.enabled {
		return d
	}
	d.SetClass(gpuClass, &resourcev1.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: gpuClass},
		Spec:       resourcev1.DeviceClassSpec{ExtendedResourceName: new(string(gpuResource))},
	})
	for count := 1; count <= mostGPUs; count++ {
		template := &resourcev1.ResourceClaimTemplate{}
		template.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: gpuClass, Count: int64(count)}}}
		d.SetTemplate(types.NamespacedName{Namespace: userNamespace, Name: strconv.Itoa(count)}, devices.ReadTemplate(template))
	}
	return d
}

// setNode gives an engine a node, whose slice comes with it.
func (d driver) setNode(e *engine.Engine, n *node) {
	object := n.object()
	if d.enabled {
		delete(object.Status.Allocatable, gpuResource)
		d.SetSlice(n.name, n.slice())
	}
	e.SetNode(d.SetNode(engine.ReadNode(object)))
	_, pods := d.Changes()
	for _, change := range pods {
		e.SetPod(change.Pod)
	}
}

func (n *node) slice() *resourcev1.ResourceSlice {
	slice := &resourcev1.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{
		Driver: gpuClass, NodeName: &n.name, Pool: resourcev1.ResourcePool{Name: n.name, ResourceSliceCount: 1},
	}}
	for i := range n.size.gpu {
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{Name: fmt.Sprintf("gpu%d", i)})
	}
	return slice
}

func (w *world) useDevices(s *spec) {
	s.claims = w.chance(0.6)
	for _, r := range s.roles {
		if s.node == "" && w.chance(0.5) {
			r.size.gpu, r.declared.gpu = 1, 1
		}
	}
}

// claimGPUs moves a pod's request for GPUs into a claim.
func (p *pod) claimGPUs(object *v1.Pod) {
	if p.job.claims && p.size.gpu > 0 {
		delete(object.Spec.Containers[0].Resources.Requests, gpuResource)
		object.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new(strconv.Itoa(p.size.gpu))}}
	}
}

// lacksDevices is kube-scheduler's word for a pod that only its claim keeps off the nodes that suit it.
func (s *scheduler) lacksDevices(p *pod) (message string) {
	rest := *p
	rest.size.gpu = 0
	for _, n := range s.nodes.values {
		switch tenants := s.tenants.on[n.name]; {
		case !s.w.options.devices || !p.job.allows(n) || s.hasRoom(p, n, tenants):
		case !s.hasRoom(&rest, n, tenants):
			return ""
		default:
			message = "no nodes are available: cannot allocate all claims"
		}
	}
	if message != "" {
		s.w.seen["pod lacks only devices"]++
	}
	return message
}
