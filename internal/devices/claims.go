package devices

import (
	"crypto/sha256"
	"fmt"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/resources"
)

// Claim is what Berth keeps of a ResourceClaim or a template. It is never changed.
type Claim struct {
	// asked is the least that it will get, and allocated what it has got.
	asked, allocated []demand
	isAllocated      bool
	// unplanned says why asked does not tell where it fits.
	unplanned string
}

// demand is so many devices of a selection.
type demand struct {
	selection
	count int64
}

// selection is the devices of a class that pass some selectors, or all of them.
type selection struct {
	class     string
	selectors []resourcev1.DeviceSelector
	// resource is what they are counted as.
	resource resources.Name
}

func selectionOf(class string, selectors []resourcev1.DeviceSelector) selection {
	if len(selectors) == 0 {
		return selection{class: class, resource: resources.DeviceClassPrefix + resources.Name(class)}
	}
	digest := sha256.New()
	for _, selector := range selectors {
		if selector.CEL != nil {
			digest.Write([]byte(selector.CEL.Expression + "\x00"))
		}
	}
	return selection{class, selectors, resources.Name(fmt.Sprintf("%s%s-%.6x", resources.SelectedDevicesPrefix, class, digest.Sum(nil)))}
}

// ReadTemplate copies what Berth needs out of a template.
func ReadTemplate(object *resourcev1.ResourceClaimTemplate) *Claim {
	return readSpec(&object.Spec.Spec.Devices)
}

// ReadClaim copies what Berth needs out of a claim.
func ReadClaim(object *resourcev1.ResourceClaim) *Claim {
	c := readSpec(&object.Spec.Devices)
	if allocation := object.Status.Allocation; allocation != nil {
		c.isAllocated = true
		for _, result := range allocation.Devices.Results {
			if s, found := selectionFor(result.Request, object.Spec.Devices.Requests); found && !ptr.Deref(result.AdminAccess, false) {
				c.allocated = append(c.allocated, demand{s, 1})
			}
		}
	}
	return c
}

// selectionFor looks up "request" or "request/alternative".
func selectionFor(reference string, requests []resourcev1.DeviceRequest) (_ selection, found bool) {
	name, chosen, _ := strings.Cut(reference, "/")
	for _, request := range requests {
		if request.Name != name {
			continue
		}
		if exact := request.Exactly; exact != nil {
			return selectionOf(exact.DeviceClassName, exact.Selectors), true
		}
		for _, alternative := range request.FirstAvailable {
			if alternative.Name == chosen {
				return selectionOf(alternative.DeviceClassName, alternative.Selectors), true
			}
		}
	}
	return selection{}, false
}

func readSpec(spec *resourcev1.DeviceClaim) *Claim {
	c := &Claim{}
	if len(spec.Constraints) > 0 {
		c.unplanned = "has constraints"
	}
	for _, request := range spec.Requests {
		if request.Exactly != nil {
			c.readExact(request.Exactly)
		} else if len(request.FirstAvailable) > 0 {
			c.readAlternatives(request.FirstAvailable)
		}
	}
	return c
}

func (c *Claim) readExact(request *resourcev1.ExactDeviceRequest) {
	switch {
	case ptr.Deref(request.AdminAccess, false):
		return // it takes the devices from nobody
	case request.AllocationMode == resourcev1.DeviceAllocationModeAll:
		c.unplanned = "asks for all the devices of a node"
	case len(request.Tolerations) > 0:
		c.unplanned = "tolerates taints of devices"
	case request.Capacity != nil:
		c.unplanned = "asks for a capacity"
	}
	c.asked = append(c.asked, demand{selectionOf(request.DeviceClassName, request.Selectors), max(1, request.Count)})
}

// readAlternatives asks for what they have in common.
func (c *Claim) readAlternatives(alternatives []resourcev1.DeviceSubRequest) {
	c.unplanned = "has alternatives (firstAvailable)"
	class, count := alternatives[0].DeviceClassName, alternatives[0].Count
	for _, alternative := range alternatives {
		if alternative.DeviceClassName != class {
			return
		}
		count = min(count, alternative.Count)
	}
	c.asked = append(c.asked, demand{selectionOf(class, nil), max(1, count)})
}
