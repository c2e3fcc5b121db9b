package devices

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
)

// features are all turned on: the API server drops the fields of those that the cluster lacks.
var features = structured.Features{DeviceTaints: true, PartitionableDevices: true, ConsumableCapacity: true, DeviceBindingAndStatus: true}

// allocator puts questions to Kubernetes' allocator.
type allocator struct {
	classes classLister
	// expressions is made on demand, which spares a cluster without DRA the CEL compiler.
	expressions func() *cel.Cache
}

func newAllocator() allocator {
	const expressionsKept = 4 * mostSelections
	return allocator{classLister{}, sync.OnceValue(func() *cel.Cache {
		return cel.NewCache(expressionsKept, cel.Features{EnableConsumableCapacity: true})
	})}
}

// count returns how many devices of a selection an empty node could give.
func (a allocator) count(node string, pools []*resourcev1.ResourceSlice, s selection) int64 {
	taken := sets.New[structured.DeviceID]()
	request := resourcev1.ExactDeviceRequest{DeviceClassName: s.class, Selectors: s.selectors, AllocationMode: resourcev1.DeviceAllocationModeAll}
	if all := a.allocate(node, pools, request, taken); len(all) > 0 {
		return int64(len(all))
	}
	// That fails if one of them is tainted, or there are more than a claim may have.
	request.AllocationMode, request.Count = resourcev1.DeviceAllocationModeExactCount, 1
	for {
		before := taken.Len()
		for _, device := range a.allocate(node, pools, request, taken) {
			taken.Insert(structured.MakeDeviceID(device.Driver, device.Pool, device.Device))
		}
		if taken.Len() == before {
			return int64(before)
		}
	}
}

// allocate returns nothing after an error, as in a selector. kube-scheduler
// meets the same one, and puts it on the pod.
func (a allocator) allocate(node string, pools []*resourcev1.ResourceSlice, request resourcev1.ExactDeviceRequest, taken sets.Set[structured.DeviceID]) []resourcev1.DeviceRequestAllocationResult {
	ctx := context.Background()
	upstream, err := structured.NewAllocator(ctx, features, structured.AllocatedState{AllocatedDevices: taken}, a.classes, pools, a.expressions())
	if err != nil {
		return nil
	}
	claim := &resourcev1.ResourceClaim{}
	claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "devices", Exactly: &request}}
	results, err := upstream.Allocate(ctx, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}, []*resourcev1.ResourceClaim{claim})
	if err != nil || len(results) == 0 {
		return nil
	}
	return results[0].Devices.Results
}

// selects reports whether a device is of a class.
func (a allocator) selects(class *resourcev1.DeviceClass, driver string, device *resourcev1.Device) bool {
	input := cel.Device{Driver: driver, AllowMultipleAllocations: device.AllowMultipleAllocations, Attributes: device.Attributes, Capacity: device.Capacity}
	for _, selector := range class.Spec.Selectors {
		if selector.CEL == nil {
			continue
		}
		expression := a.expressions().GetOrCompile(selector.CEL.Expression)
		if expression.Error != nil {
			return false
		}
		if matches, _, err := expression.DeviceMatches(context.Background(), input); err != nil || !matches {
			return false
		}
	}
	return true
}

// classLister implements structured.DeviceClassLister.
type classLister map[string]*resourcev1.DeviceClass

func (l classLister) List() ([]*resourcev1.DeviceClass, error) {
	return slices.Collect(maps.Values(l)), nil
}

func (l classLister) Get(name string) (*resourcev1.DeviceClass, error) {
	if l[name] == nil {
		return nil, fmt.Errorf("there is no DeviceClass %s", name)
	}
	return l[name], nil
}
