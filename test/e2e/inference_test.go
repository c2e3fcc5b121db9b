package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/test/sandbox"
)

// test/operators runs the real controllers. These cases are about owners that
// are hard to read, so they make the pods themselves.

const (
	simulationKind = `--workload-kind={apiVersion: example.com/v1, kind: Simulation, resource: simulations, roles: [{count: spec.size, template: spec.pod}]}`
	simulationCRD  = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: simulations.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Simulation, plural: simulations}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`
	// berthRole has no permission on the group example.com, unless that is added.
	berthRole = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: berth, namespace: berth-system}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: berth}
rules: [{apiGroups: ["", apps, batch, policy, scheduling.k8s.io %s], resources: ["*"], verbs: ["*"]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: berth}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth}
subjects: [{kind: ServiceAccount, name: berth, namespace: berth-system}]
`
)

// simulation creates or changes one, and returns the option that makes a pod its own.
func (c *cluster) simulation(name, size string) sandbox.PodOption {
	c.t.Helper()
	c.Apply(fmt.Sprintf("---\n{apiVersion: example.com/v1, kind: Simulation, metadata: {namespace: default, name: %s}, spec: {size: %s, pod: {}}}", name, size))
	uid := c.Kubectl("get", "simulation", name, "--output=jsonpath={.metadata.uid}")
	return func(pod *v1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Simulation", Name: name, UID: types.UID(uid), Controller: new(true)}}
	}
}

func TestOwnersThatCannotBeReadNeverBlockAPodSilently(t *testing.T) {
	c := startWithoutBerth(t, withNodes(2, "4"))
	c.Apply(fmt.Sprintf(berthRole, ""))
	c.startBerth(withFlags("--infer-gangs", simulationKind, "--kubeconfig="+c.ServiceAccountKubeconfig(berthNamespace, "berth")))

	orphan := c.pod("orphan", "100m", sandbox.Owner("batch/v1", "Job", "gone"))
	stranger := c.pod("stranger", "100m", sandbox.Owner("example.com/v1", "Workflow", "flow"))
	c.WaitReason(orphan[0], "its owner, Job gone, does not exist, so the pod is scheduled alone")
	c.WaitReason(stranger[0], "a kind that Berth does not know, so the pod is scheduled alone")
	c.starts(slices.Concat(orphan, stranger)...)

	// The CRD comes after Berth, and the permission after the CRD.
	c.Apply(simulationCRD)
	c.Eventually("simulations are served", func() bool {
		_, err := c.Client.Discovery().ServerResourcesForGroupVersion("example.com/v1")
		return err == nil
	})
	pods := c.pods("sim", 3, "3", c.simulation("sim", "three"))
	c.WaitReason(pods[0], "Berth cannot read its owner, Simulation sim: it needs permission to list and watch simulations.example.com")
	replica, err := fetchStatus[api.Replica](c, api.ReplicaPath)
	if err != nil || !slices.Equal(replica.ForbiddenResources, []string{"simulations.example.com"}) {
		t.Errorf("berth doctor would be told of %q (%v)", replica.ForbiddenResources, err)
	}

	c.Apply(fmt.Sprintf(berthRole, ", example.com"))
	c.WaitReason(pods[0], "Berth cannot infer a gang from Simulation sim: spec.size is not a whole number")
	c.simulation("sim", "3")
	c.WaitReason(pods[0], "gang sim does not fit")
	if bound := c.Count(sandbox.Bound, pods...); bound > 0 {
		t.Fatalf("%d of the gang's pods are bound", bound)
	}
	c.simulation("sim", "2")
	c.starts(pods[:2]...)

	c.Berth.Restart()
	c.booksShow("the gang as it was", func(b books) bool { return b.gang("sim").State == "Running" })
}

func TestVolcanoStatusIsWrittenOnlyOnceItsSchedulerHasGone(t *testing.T) {
	c := startWithCRD(t, volcano, withNodes(2, "4"))
	hasStatus := func(want string) func() bool {
		return func() bool {
			return strings.TrimSpace(c.Kubectl("get", "podgroups."+volcano.group, "g", "--output=jsonpath={.status.phase} {.status.running}")) == want
		}
	}
	scheduler := c.pod("volcano-scheduler", "100m", sandbox.Label("app", "volcano-scheduler"))
	c.starts(scheduler...)
	member := c.podGroup(volcano, "g", "minMember: 2")
	pods := c.pods("g", 2, "3", member)
	c.starts(pods...)
	if !hasStatus("")() {
		t.Fatal("the status was written while Volcano's scheduler ran")
	}
	c.Delete(scheduler...)
	c.Eventually("the group is Running", hasStatus("Running 2"))
	c.Delete(pods[0])
	c.Eventually("the group is not Pending, which would stop a replacement", hasStatus("Inqueue 1"))
}

func TestDrainedMemberDegradesItsGangUntilTheRestAreEvicted(t *testing.T) {
	c := start(t, withNodes(3, "4"))
	patience := sandbox.Annotation("berth.dev/degraded-timeout", "15s")
	gang := c.gang("train", 3, "3", patience)
	lost := c.WaitRunning(gang...)[0]
	c.Kubectl("drain", lost.Spec.NodeName, "--force")
	replacement := c.pod("replacement", "3", sandbox.Gang("train", 3), patience)
	c.booksShow("the gang as degraded, and why", func(b books) bool {
		g := b.gang("train")
		return g.State == "Degraded" && strings.Contains(g.Reason, "lacks 1 of its 3 members") && strings.Contains(g.Reason, "does not fit")
	})
	c.WaitGone(gang...)

	again := append(c.pods("again", 2, "3", sandbox.Gang("train", 3), patience), replacement...)
	c.waits(again...)
	c.UpdateNode(lost.Spec.NodeName, uncordon)
	c.starts(again...)
}
