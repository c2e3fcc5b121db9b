package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/test/sandbox"
)

const deviceObjects = `
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {extendedResourceName: nvidia.com/gpu}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: one, namespace: default},
  spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: fast, namespace: default},
  spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu,
    selectors: [{cel: {expression: 'device.attributes["gpu.example.com"].model == "fast"'}}]}}]}}}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: all, namespace: default},
  spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu, allocationMode: All}}]}}}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: shared, namespace: default},
  spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu, count: 2}}]}}}
`

// startWithDevices has three nodes of four devices. Only those of node-2 are fast.
func startWithDevices(t *testing.T, options ...option) *cluster {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), sandbox.Binary(t, "kube-apiserver"), "--version").Output()
	sandbox.Must(t, "asking kube-apiserver for its version", err)
	release := version.MustParseGeneric(strings.TrimPrefix(strings.TrimSpace(string(output)), "Kubernetes "))
	if release.LessThan(version.MajorMinor(1, 34)) {
		t.Skipf("Kubernetes %s does not serve resource.k8s.io/v1", release)
	}
	c := start(t, append(options, withNodes(3, "32"), withControlPlane(sandbox.Options{FeatureGates: "DRAExtendedResource=true"}))...)
	c.StartControllers("resourceclaim-controller", "garbagecollector")
	manifest := deviceObjects
	documents := []string{"---" + manifest}
	for i, model := range []string{"slow", "slow", "fast"} {
		var devices []string
		for _, name := range []string{"a", "b", "c", "d"} {
			devices = append(devices, fmt.Sprintf("{name: %s, attributes: {model: {string: %s}}}", name, model))
		}
		documents = append(documents, fmt.Sprintf(`---
{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: node-%[1]d}, spec: {driver: gpu.example.com, nodeName: node-%[1]d,
  pool: {name: node-%[1]d, generation: 1, resourceSliceCount: 1}, devices: [%s]}}
`, i, strings.Join(devices, ", ")))
	}
	c.Apply(strings.Join(documents, ""))
	c.booksShow("the devices", func(b books) bool {
		return len(b.nodesWhere(func(n api.Node) bool { return n.Allocatable[gpu.String()] == 4 })) == 3
	})
	return c
}

func claiming(template string) sandbox.PodOption {
	return func(pod *v1.Pod) {
		pod.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: &template}}
	}
}

func sharing(claim string) sandbox.PodOption {
	return func(pod *v1.Pod) {
		pod.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &claim}}
	}
}

func (c *cluster) usesGPUs(queue string, count float64) {
	c.t.Helper()
	c.booksShow(fmt.Sprintf("%v GPUs used in %s", count, queue), func(b books) bool { return b.queue(queue).Used[gpu.String()] == count })
}

func (c *cluster) allocatedClaims() int {
	c.t.Helper()
	claims, err := c.Client.ResourceV1().ResourceClaims(metav1.NamespaceDefault).List(c.t.Context(), metav1.ListOptions{})
	c.must("listing claims", err)
	return len(slices.DeleteFunc(claims.Items, func(claim resourcev1.ResourceClaim) bool { return claim.Status.Allocation == nil }))
}

func TestGangsTakeTurnsOnDRADevices(t *testing.T) {
	for name, oneGPU := range map[string]sandbox.PodOption{"template": claiming("one"), "extended resource": sandbox.Request(gpu, "1")} {
		t.Run(name, func(t *testing.T) {
			c := startWithDevices(t)
			var interleaved []*v1.Pod
			a, b := membersOf("a", 8, "1", oneGPU), membersOf("b", 8, "1", oneGPU)
			for i := range a {
				interleaved = append(interleaved, a[i], b[i])
			}
			running, waiting := c.startsOnly(8, c.Create(interleaved...)...)
			if slices.ContainsFunc(running, func(p *v1.Pod) bool { return p.Labels["berth.dev/gang"] != running[0].Labels["berth.dev/gang"] }) {
				t.Fatal("members of both gangs run")
			}
			c.waitsBecause("waits for room for all its members", waiting...)
			c.usesGPUs("root.default", 8)
			if allocated := c.allocatedClaims(); allocated != 8 {
				t.Errorf("%d claims are allocated, want 8", allocated)
			}

			// The four free devices are reserved, and a restart counts the same.
			c.reserves(3)
			c.waits(c.pod("late", "1", oneGPU)...)
			c.Berth.Restart()
			c.usesGPUs("root.default", 8)
			c.Delete(running...)
			c.starts(waiting...)
		})
	}
}

func TestClaimsCountInQuota(t *testing.T) {
	c := startWithDevices(t, withQueues("name: small, resources: {max: {nvidia.com/gpu: 3}}"))
	small := sandbox.Queue("root.small")

	sharers := c.starts(c.pods("sharer", 3, "1", small, sharing("shared"))...)
	c.usesGPUs("root.small", 2)
	_, waiting := c.startsOnly(1, c.pods("own", 2, "1", small, claiming("one"))...)
	c.waitsBecause("too little nvidia.com/gpu quota", waiting...)

	c.Delete(sharers[:2]...)
	c.WaitGone(sharers[:2]...)
	c.waits(waiting...)
	c.usesGPUs("root.small", 3)
	c.Delete(sharers[2])
	c.starts(waiting...)
}

func TestWhyCountsClaimsBeforeSubmitting(t *testing.T) {
	c := startWithDevices(t, withQueues("name: small, resources: {max: {nvidia.com/gpu: 3}}"))
	c.showBerthAsPods()
	why := func(pods int, queue, claim string) string {
		return "why -f " + c.WriteFile("job.yaml", fmt.Appendf(nil, `{apiVersion: batch/v1, kind: Job,
  metadata: {name: train, labels: {berth.dev/infer-gang: "true", berth.dev/queue: %s}},
  spec: {parallelism: %d, template: {spec: {restartPolicy: Never, resourceClaims: [{name: gpu, %s}], containers: [{name: c, image: none}]}}}}`, queue, pods, claim))
	}
	c.commandPrints(why(3, "root.small", "resourceClaimTemplateName: one"), "it would start now", "nvidia.com/gpu=3")
	c.commandPrints(why(4, "root.small", "resourceClaimTemplateName: one"), "needs more nvidia.com/gpu than the maximum")
	c.commandPrints(why(3, "root.small", "resourceClaimTemplateName: fast"), "it would start now", "On nodes: node-2 Needs:")
	c.commandPrints(why(3, "root.small", "resourceClaimName: shared"), "it would start now", "nvidia.com/gpu=2")
	c.commandPrints(why(1, "root.small", "resourceClaimTemplateName: typo"), "it waits for ResourceClaimTemplate typo to exist")

	// Asking has left no sharer of the claim behind.
	c.starts(c.pod("real", "1", sandbox.Queue("root.small"), sharing("shared"))...)
	c.usesGPUs("root.small", 2)
}

func TestPreemptionFreesTheDevicesThatAClaimSelects(t *testing.T) {
	c := startWithDevices(t)
	low := c.starts(c.pods("low", 12, "1", claiming("one"))...)
	urgent := c.priorityClass("urgent", 100, v1.PreemptLowerPriority)

	c.starts(c.gang("train", 3, "1", urgent, claiming("fast"))...)
	c.starts(c.pod("single", "1", urgent, claiming("fast"))...)
	c.keepsRunning(those(func(p *v1.Pod) bool { return p.Spec.NodeName != "node-2" }, low)...)
}

func TestAGangWhoseClaimsCannotBePlannedBindsAllOrNothing(t *testing.T) {
	c := startWithDevices(t)
	first := c.starts(c.gang("first", 2, "1", claiming("all"))...)
	c.WaitReason(first[0], "leaves their fit to kube-scheduler: ResourceClaimTemplate all asks for all the devices of a node")
	c.usesGPUs("root.default", 8)

	// Berth plans both members on the free node, where only one can have all the devices.
	second := c.gang("second", 2, "1", claiming("all"))
	c.waitsBecause("backing off", second...)
	c.Delete(first...)
	c.starts(second...)
}
