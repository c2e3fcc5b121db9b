//go:build karpenter

package autoscaler

import (
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/test/sandbox"
)

// nodePool adds nodes of 4 CPUs in two zones, so each takes one pod of 3.
const nodePool = `
apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata: {name: default}
spec: {nodeRegistrationDelay: %s}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  disruption: {consolidateAfter: Never}
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements:
        - {key: karpenter.kwok.sh/instance-cpu, operator: In, values: ["4"]}
        - {key: kubernetes.io/os, operator: In, values: [linux]}
        - {key: topology.kubernetes.io/zone, operator: In, values: [test-zone-a, test-zone-b]}
`

type cluster struct {
	*sandbox.Cluster
	t *testing.T
}

// newCluster starts Berth as an operator would under an autoscaler, or else with no webhook.
func newCluster(t *testing.T, gated bool) *cluster {
	c := &cluster{sandbox.New(t, sandbox.Options{}), t}
	c.AddNamespace("berth-system")
	flags := []string{"--placeholder-pods-after=1s"}
	if !gated {
		c.StartStack(flags...)
		return c
	}
	c.StartStack(slices.Concat(flags, c.RegisterWebhook(admissionv1.Ignore), []string{"--gate-all-pods"})...)
	c.Eventually("the API server calls the webhook", func() bool {
		pod, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(t.Context(), sandbox.Pod("trial", "0"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil && len(pod.Spec.SchedulingGates) > 0
	})
	return c
}

func (c *cluster) startKarpenter(nodesTake time.Duration) {
	c.t.Helper()
	const pinnedBy, module = "karpenter", "sigs.k8s.io/karpenter"
	source := sandbox.Source(c.t, pinnedBy, module)
	c.Kubectl("create", "--filename="+filepath.Join(source, "pkg/apis/crds"), "--filename="+filepath.Join(source, "kwok/apis/crds"))
	c.Eventually("the CRDs are established", func() bool {
		served := c.Kubectl("api-resources", "--output=name")
		return strings.Contains(served, "kwoknodeclasses") && strings.Contains(served, "nodepools") && strings.Contains(served, "nodeclaims")
	})
	c.Apply(fmt.Sprintf(nodePool, nodesTake))

	health := sandbox.FreeAddress(c.t)
	p := c.NewProcess(sandbox.Tool(c.t, pinnedBy, "karpenter", module+"/kwok"), "--disable-leader-election",
		"--health-probe-port="+c.portOf(health), "--metrics-port="+c.portOf(sandbox.FreeAddress(c.t)))
	p.Env, p.ReadyURL = []string{"KUBECONFIG=" + c.Kubeconfig}, "http://"+health+"/readyz"
	p.Start()
}

func (c *cluster) portOf(address string) string {
	_, port, err := net.SplitHostPort(address)
	sandbox.Must(c.t, "reading an address", err)
	return port
}

// nodesOrdered counts Karpenter's NodeClaims, which it makes before any node exists.
func (c *cluster) nodesOrdered() int {
	return len(strings.Fields(c.Kubectl("get", "nodeclaims", "--output=name")))
}

func (c *cluster) waitRunning(pods []*v1.Pod) []*v1.Pod {
	c.t.Helper()
	c.Within(2*time.Minute, "the pods run", func() bool { return c.Count(sandbox.Running, pods...) == len(pods) })
	return c.Current(pods...)
}

func (c *cluster) zonesOf(pods []*v1.Pod) (zones []string) {
	for _, pod := range pods {
		node, err := c.Client.CoreV1().Nodes().Get(c.t.Context(), pod.Spec.NodeName, metav1.GetOptions{})
		sandbox.Must(c.t, "reading a node", err)
		zones = append(zones, node.Labels[v1.LabelTopologyZone])
	}
	return slices.Compact(slices.Sorted(slices.Values(zones)))
}
