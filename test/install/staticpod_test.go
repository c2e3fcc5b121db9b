package install

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/berth/berth/test/sandbox"
)

// The patch is merged into a probe of kube-scheduler's own HTTPS port, of which
// nothing may be left.
func TestPatchTurnsTheLivenessProbeToBerth(t *testing.T) {
	const kubeadmsPod = `---
{apiVersion: v1, kind: Pod, metadata: {name: kube-scheduler}, spec: {containers: [{
  name: kube-scheduler, command: [kube-scheduler],
  livenessProbe: {httpGet: {host: "::1", path: /livez, port: probe-port, scheme: HTTPS}, periodSeconds: 10, failureThreshold: 8}}]}}`
	patch := parse[strategicpatch.JSONMap](t, readFile(t, schedulerPatch))
	merged, err := strategicpatch.StrategicMergeMapPatch(decode(t, []byte(kubeadmsPod))[0].Object, *patch, v1.Pod{})
	sandbox.Must(t, "merging the patch", err)

	containers := find[v1.Pod](t, manifests{&unstructured.Unstructured{Object: merged}}, "Pod", "kube-scheduler").Spec.Containers
	if len(containers) != 1 {
		t.Fatalf("the patched pod has %d containers, want 1", len(containers))
	}
	want := &v1.HTTPGetAction{Host: "127.0.0.1", Path: "/healthz", Port: intstr.FromInt32(8890), Scheme: v1.URISchemeHTTP}
	if diff := cmp.Diff(want, containers[0].LivenessProbe.HTTPGet); diff != "" {
		t.Errorf("liveness probe (-want +got):\n%s", diff)
	}
}
