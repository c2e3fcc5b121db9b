package install

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/test/sandbox"
)

// release is the chart as Helm itself installs it. Nothing runs its pods.
type release struct {
	*sandbox.Cluster
	t *testing.T
}

func (r release) helm(args ...string) *exec.Cmd {
	return exec.CommandContext(r.t.Context(), "helm", append(args, "--kubeconfig="+r.Kubeconfig, "--namespace="+namespace)...)
}

func (r release) run(cmd *exec.Cmd) string {
	r.t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

func installRelease(t *testing.T, chart string, args ...string) release {
	t.Helper()
	r := release{sandbox.Shared(t), t}
	r.run(r.helm(append([]string{"install", "berth", chart, "--create-namespace", "--set=image=berth:test"}, args...)...))
	return r
}

func (r release) upgrade(args ...string) *exec.Cmd {
	return r.helm(append([]string{"upgrade", "berth", path("chart")}, args...)...)
}

func (r release) berth(args ...string) {
	r.t.Helper()
	r.run(exec.Command(sandbox.Binary(r.t, "berth"), append(args, "--kubeconfig="+r.Kubeconfig)...))
}

func (r release) wantQueues(want string) {
	r.t.Helper()
	if diff := cmp.Diff(want, r.queues()); diff != "" {
		r.t.Fatalf("queues.yaml (-want +got):\n%s", diff)
	}
}

func (r release) queues() string {
	r.t.Helper()
	configMap, err := r.Client.CoreV1().ConfigMaps(namespace).Get(r.t.Context(), "berth-queues", metav1.GetOptions{})
	sandbox.Must(r.t, "reading berth-queues", err)
	return configMap.Data["queues.yaml"]
}

// refuses checks that an upgrade fails with a message, and leaves the queues alone.
func (r release) refuses(want string, args ...string) {
	r.t.Helper()
	before := r.queues()
	if output, err := r.upgrade(args...).CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
		r.t.Fatalf("the upgrade ended with %v, want a refusal with %q:\n%s", err, want, output)
	}
	r.wantQueues(before)
}

// teams returns a queues.yaml in which root.teams.research has these settings.
func teams(research string) string {
	return fmt.Sprintf(`# Who shares the cluster.
partitions:
  - name: default
    queues:
      - name: root
        queues:
          - name: teams
            queues:
              - {name: web}
              - {name: Research, %s}
`, research)
}

func queuesValue(text string) string { return "--set-literal=queues=" + text }

const (
	researchReopens = "queue root.teams.research is draining"
	draining        = "properties: {berth.dev/state: draining}"
)

func TestUpgradeNeverUndoesADrain(t *testing.T) {
	r := installRelease(t, path("chart"), queuesValue(teams("maxapplications: 1")))
	r.berth("drain", "teams.research")
	drained := r.queues()
	if !strings.Contains(drained, "draining") {
		t.Fatalf("berth drain left:\n%s", drained)
	}
	const reuse, force = "--reset-then-reuse-values", "--force-conflicts"
	for _, image := range []string{"berth:second", "berth:third"} {
		r.run(r.upgrade(reuse, "--set=image="+image))
		r.wantQueues(drained)
	}

	r.refuses(researchReopens, reuse, force, queuesValue(teams("maxapplications: 2")))
	r.refuses("not valid YAML", reuse, force, queuesValue(teams("maxapplications: [")))
	r.run(r.upgrade(reuse, force, queuesValue(teams(draining))))
	r.wantQueues(teams(draining))

	// A drain that the value asked for ends when the value says so.
	r.run(r.upgrade(reuse, queuesValue(teams("maxapplications: 3"))))
	r.wantQueues(teams("maxapplications: 3"))
}

// --reuse-values takes the defaults of the old chart too, so it lacks every new value.
func TestUpgradeFromTheReleasedChart(t *testing.T) {
	r := installRelease(t, filepath.Join(sandbox.ReleasedSource(t), "manifests", "chart"), queuesValue(teams("maxapplications: 1")))
	r.berth("drain", "teams.research")
	r.refuses(researchReopens, "--reuse-values", "--force-conflicts")
	r.run(r.upgrade("--reuse-values", "--force-conflicts", queuesValue(teams(draining))))
	r.wantQueues(teams(draining))
	r.Kubectl("get", "flowschema", "berth")
}

func TestUninstallLeavesNoGatesAndNoMarks(t *testing.T) {
	const scaleDown, disrupt = "cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"
	r := installRelease(t, path("chart"))
	r.AddNodes(sandbox.Node("plain", "1"), sandbox.Node("reserved", "1", func(node *v1.Node) {
		// The operator had set the second guard before Berth marked the node.
		node.Annotations = map[string]string{"berth.dev/reserved": "v1 " + scaleDown, scaleDown: "true", disrupt: "true"}
	}))
	theirs := v1.PodSchedulingGate{Name: "example.com/other"}
	gated := r.Create(sandbox.Pod("gated", "1", func(pod *v1.Pod) {
		pod.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "berth.dev/turn"}, theirs}
	}))[0]
	r.StartControllers("job")

	var output bytes.Buffer
	uninstall := r.helm("uninstall", "berth")
	uninstall.Stdout, uninstall.Stderr = &output, &output
	sandbox.Must(t, "starting helm uninstall", uninstall.Start())
	r.runCleanupPod()
	if err := uninstall.Wait(); err != nil {
		t.Fatalf("helm uninstall: %v\n%s", err, &output)
	}

	if diff := cmp.Diff([]v1.PodSchedulingGate{theirs}, r.Get(gated).Spec.SchedulingGates); diff != "" {
		t.Errorf("gates (-want +got):\n%s", diff)
	}
	node, err := r.Client.CoreV1().Nodes().Get(t.Context(), "reserved", metav1.GetOptions{})
	sandbox.Must(t, "reading the node", err)
	if diff := cmp.Diff(map[string]string{disrupt: "true"}, node.Annotations); diff != "" {
		t.Errorf("the node's annotations (-want +got):\n%s", diff)
	}
	const kinds = "clusterroles,clusterrolebindings,serviceaccounts,jobs,flowschemas"
	if left := r.Kubectl("get", kinds, "--all-namespaces", "--selector=app.kubernetes.io/name=berth", "--output=name"); left != "" {
		t.Errorf("uninstalling left:\n%s", left)
	}
}

// runCleanupPod does a kubelet's part for the hook's pod, with that pod's own rights.
func (r release) runCleanupPod() {
	r.t.Helper()
	var pods []*v1.Pod
	r.Eventually("the hook has a pod", func() bool {
		pods = r.List(batchv1.JobNameLabel + "=berth-cleanup")
		return len(pods) > 0
	})
	kubeconfig := r.ServiceAccountKubeconfig(namespace, pods[0].Spec.ServiceAccountName)
	r.run(exec.Command(sandbox.Binary(r.t, "berth"), append(pods[0].Spec.Containers[0].Args, "--kubeconfig="+kubeconfig)...))
	r.Finish(pods...)
}
