package model

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/resources"
)

// lacksDevicesMessage is kube-scheduler's word that a node has too few free devices.
const lacksDevicesMessage = "cannot allocate all claims"

// ClaimRef is a ResourceClaim of a pod's. One that is made from a template has no name at first.
type ClaimRef struct{ Name, Template string }

func (r ClaimRef) String() string {
	if r.Template != "" {
		return "ResourceClaimTemplate " + r.Template
	}
	return "ResourceClaim " + r.Name
}

// Devices is what a pod gets from DRA drivers.
type Devices struct {
	// Claimed is in the pod's size, beyond what its containers request.
	Claimed resources.Vector
	// Counted is the part of its size that is right in the size of every node too.
	Counted resources.Vector
	// Unplanned says why only kube-scheduler can tell where the devices fit.
	Unplanned string
	// Missing names a claim or template that has not been seen.
	Missing string
}

func claimsOf(object *v1.Pod) (claims []ClaimRef) {
	for _, claim := range object.Spec.ResourceClaims {
		var ref ClaimRef
		if claim.ResourceClaimName != nil {
			ref.Name = *claim.ResourceClaimName
		} else if claim.ResourceClaimTemplateName != nil {
			ref.Template = *claim.ResourceClaimTemplateName
		}
		for _, made := range object.Status.ResourceClaimStatuses {
			if made.Name != claim.Name {
				continue
			}
			if made.ResourceClaimName == nil {
				ref = ClaimRef{} // the pod needs none after all
			} else {
				ref.Name = *made.ResourceClaimName
			}
		}
		if ref != (ClaimRef{}) && (ref.Name == "" || !slices.Contains(claims, ref)) {
			claims = append(claims, ref)
		}
	}
	return claims
}

// WithDevices returns the pod with its devices in its size. A waiting pod is held
// while a claim is missing, or it could get devices without quota.
func (p *Pod) WithDevices(d Devices) *Pod {
	merged := *p
	merged.Devices, merged.Size = &d, p.Size.Add(d.Claimed)
	if p.Shape != nil {
		merged.Shape = p.Shape.WithRequest(merged.Size)
	}
	if p.lacksDevices && d.Unplanned == "" {
		merged.BlamesRoom, merged.BlamesClaim = true, false
	}
	if held := *p.Inferred(); d.Missing != "" && p.Node == "" && held.Hold == "" {
		held.Hold = "it waits for " + d.Missing + " to exist"
		merged.Inference = &held
	}
	return &merged
}

// HasSameDevices reports whether WithDevices has made the same of two versions of a pod.
func (p *Pod) HasSameDevices(other *Pod) bool {
	a, b := p.Devices, other.Devices
	if a == nil || b == nil {
		return a == b
	}
	return a.Claimed.Equal(b.Claimed) && a.Counted.Equal(b.Counted) && a.Unplanned == b.Unplanned && a.Missing == b.Missing
}

// UsesDRA reports whether the pod has claims, or requests what a DeviceClass provides.
func (p *Pod) UsesDRA() bool { return len(p.Claims) > 0 || p.Devices != nil }

// Unplanned says why only kube-scheduler can tell where the pod's devices fit.
func (p *Pod) Unplanned() string {
	if p.Devices == nil {
		return ""
	}
	return p.Devices.Unplanned
}

// Uncounted returns the part of the pod's size of which a node may have more than Berth knows.
func (p *Pod) Uncounted() resources.Vector {
	if p.Devices == nil {
		return p.Size
	}
	return p.Size.Beyond(p.Devices.Counted)
}

// HasUnplannedClaims reports whether volumes or devices may keep a waiting pod off a node that has room.
func (p *Pod) HasUnplannedClaims() bool {
	return p.hasVolumeClaims || len(p.Claims) > 0 && (p.Devices == nil || p.Devices.Unplanned != "")
}
