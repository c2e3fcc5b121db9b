package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/internal/status/api"
)

const (
	// recentRefusal is as long as the API server keeps a pod's event about it.
	recentRefusal = time.Hour
	renewalNotice = 30 * 24 * time.Hour
)

// checkAccess reads what the API server has denied the replica, or soon will.
func checkAccess(replica api.Replica) []Finding {
	var findings []Finding
	for _, writes := range replica.Access.RefusedWrites {
		if replica.Time.Sub(writes.Last) < recentRefusal {
			findings = append(findings, Finding{"writes", Warning, fmt.Sprintf("Berth was not allowed to %s %s, the last %s ago: %s",
				writes.Write, count(writes.Count, "time"), elapsed(writes.Last, replica.Time), writes.Error)})
		}
	}
	if len(findings) == 0 {
		findings = append(findings, Finding{"writes", OK, "the API server has denied none in the last hour"})
	}
	expiry := replica.Access.CertificateExpiry
	if expiry.IsZero() {
		return findings
	}
	validity := "Berth's client certificate is valid until " + expiry.UTC().Format(time.RFC3339)
	if expiry.Sub(replica.Time) < renewalNotice {
		return append(findings, Finding{"certificate", Warning, validity + "; write its kubeconfig again, and restart it"})
	}
	return append(findings, Finding{"certificate", OK, validity})
}

// checkLimitRanges warns of bounds, which some placeholder pods cannot meet.
// Defaults do no harm.
func checkLimitRanges(ctx context.Context, kube kubernetes.Interface, namespace string) Finding {
	const check = "placeholder pods"
	ranges, err := kube.CoreV1().LimitRanges(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return Finding{check, Warning, "not checked: " + oneLine(err)}
	}
	var bounds []string
	for _, limitRange := range ranges.Items {
		if names := boundedBy(limitRange.Spec.Limits); len(names) > 0 {
			bounds = append(bounds, "LimitRange "+limitRange.Name+" bounds "+strings.Join(names, ", "))
		}
	}
	if len(bounds) > 0 {
		return Finding{check, Warning, strings.Join(bounds, "; ") + " in namespace " + namespace + ", so members outside those bounds get no placeholder pod"}
	}
	return Finding{check, OK, "no LimitRange in namespace " + namespace + " bounds their size"}
}

func boundedBy(limits []v1.LimitRangeItem) []string {
	bounded := v1.ResourceList{}
	for _, limit := range limits {
		if limit.Type != v1.LimitTypePersistentVolumeClaim {
			maps.Copy(bounded, limit.Min)
			maps.Copy(bounded, limit.Max)
			maps.Copy(bounded, limit.MaxLimitRequestRatio)
		}
	}
	return mapped(slices.Sorted(maps.Keys(bounded)), v1.ResourceName.String)
}

// checkDeviceClasses says under which name queues.yaml can bound each class's devices.
func checkDeviceClasses(ctx context.Context, kube kubernetes.Interface) Finding {
	const check = "DRA resources"
	classes, err := kube.ResourceV1().DeviceClasses().List(ctx, metav1.ListOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return Finding{check, OK, "this cluster does not serve resource.k8s.io/v1"}
	case err != nil:
		return Finding{check, Warning, "not checked: " + oneLine(err)}
	}
	var names []string
	for _, class := range classes.Items {
		names = append(names, "DeviceClass "+class.Name+" counts as "+ptr.Deref(class.Spec.ExtendedResourceName, resources.DeviceClassPrefix+class.Name))
	}
	if len(names) > 0 {
		return Finding{check, OK, strings.Join(names, "; ")}
	}
	return Finding{check, OK, "there is no DeviceClass"}
}
