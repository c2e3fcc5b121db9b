package gang_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/gang"
)

// executorDigest is the value of berth.dev/placeholder-group for "executor".
const executorDigest = "8fba13dab71d6fdd8a9b9db1f06e8131"

func placeholderFor(shape *gang.Shape) gang.PlaceholderPod {
	return gang.PlaceholderPod{
		Name: "p", GangID: "uid", Application: "app", ApplicationNamespace: "team", Group: "executor",
		PriorityClass: "high", Shape: shape, GangLabels: keys{"app": "train", "role": "driver"},
	}
}

func build(p gang.PlaceholderPod) *v1.Pod {
	return p.Build("berth-system", "pause", metav1.OwnerReference{Kind: "ConfigMap", Name: "berth-state"})
}

func TestABoundPlaceholderPod(t *testing.T) {
	placeholder := placeholderFor(shapeOfSpec(t, `{nodeSelector: {pool: gpu}, tolerations: [{key: gpu, operator: Exists, effect: NoExecute, tolerationSeconds: 5}],
	  containers: [{resources: {requests: {cpu: 1500m, memory: 1Gi, hugepages-2Mi: 4Mi, nvidia.com/gpu: 2}}}]}`))
	placeholder.Node, placeholder.Domain = "n1", keys{"rack": "r1"}
	want := fromYAML[v1.Pod](t, `
metadata:
  name: p
  namespace: berth-system
  labels: {berth.dev/placeholder: uid, berth.dev/placeholder-group: `+executorDigest+`}
  annotations:
    berth.dev/placeholder-for: team/app
    berth.dev/task-group: executor
    cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    karpenter.sh/do-not-disrupt: "true"
  ownerReferences: [{kind: ConfigMap, name: berth-state}]
spec:
  nodeName: n1
  schedulerName: berth-placeholder
  priorityClassName: high
  nodeSelector: {pool: gpu, rack: r1}
  tolerations: [{key: gpu, operator: Exists, effect: NoExecute}]
  terminationGracePeriodSeconds: 0
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext: {runAsNonRoot: true, runAsUser: 65535, runAsGroup: 65535, seccompProfile: {type: RuntimeDefault}}
  containers:
  - name: pause
    image: pause
    imagePullPolicy: IfNotPresent
    resources:
      requests: {cpu: 1500m, memory: 1Gi, ephemeral-storage: 0, hugepages-2Mi: 4Mi, nvidia.com/gpu: 2}
      limits: {hugepages-2Mi: 4Mi, nvidia.com/gpu: 2}
    securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
`)
	got := build(placeholder)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("pod (-want +got):\n%s", diff)
	}
	if gangID, group, ok := gang.ReadPlaceholderPod(got); gangID != "uid" || group != "executor" || !ok {
		t.Errorf("ReadPlaceholderPod = %q, %q, %t", gangID, group, ok)
	}
	if _, _, ok := gang.ReadPlaceholderPod(podWith(nil, got.Annotations)); ok {
		t.Error("a pod without the label is read as a placeholder pod")
	}
}

func TestAPendingPlaceholderPodAsksForWhatItsMemberWould(t *testing.T) {
	for _, spec := range []string{`{}`, constrainedSpec, `{overhead: {memory: 1234567, ephemeral-storage: 1G, hugepages-1Gi: 2Gi}}`} {
		shape := shapeOfSpec(t, spec)
		pod := build(placeholderFor(shape))
		if got := gang.ShapeOf(pod); got.Key() != shape.Key() {
			t.Errorf("shape = %q, want %q", got.Key(), shape.Key())
		}
		if pod.Spec.NodeName != "" || pod.Spec.PriorityClassName != "high" {
			t.Errorf("node %q and class %q, want no node and the gang's class", pod.Spec.NodeName, pod.Spec.PriorityClassName)
		}
	}
}

func TestPlaceholderPodsRewriteTermsAboutOtherPods(t *testing.T) {
	const (
		wholeGang = `"labelSelector": {"matchLabels": {"berth.dev/placeholder": "uid"}}`
		ownGroup  = `"labelSelector": {"matchLabels": {"berth.dev/placeholder": "uid", "berth.dev/placeholder-group": "` + executorDigest + `"}}`
		app       = `"labelSelector": {"matchLabels": {"app": "train"}}`
		executors = `"labelSelector": {"matchLabels": {"role": "executor"}}`
		driver    = `"labelSelector": {"matchLabels": {"role": "driver"}}`
		strangers = `"labelSelector": {"matchLabels": {"app": "web"}}`
		none      = `"affinity": null`
	)
	term := func(kind, selector string) string {
		return `"affinity": {"` + kind + `": {"` + required + `": [{"topologyKey": "rack", ` + selector + `}]}}`
	}
	spread := func(when, selector string) string {
		return `"topologySpreadConstraints": [{"maxSkew": 2, "topologyKey": "rack", "whenUnsatisfiable": "` + when + `", ` + selector + `}]`
	}
	tests := map[string]struct{ declared, want string }{
		"near the gang":              {term("podAffinity", app+`, "namespaces": ["team"]`), term("podAffinity", wholeGang)},
		"near the driver":            {term("podAffinity", driver), term("podAffinity", wholeGang)},
		"near strangers":             {term("podAffinity", strangers), none},
		"near another namespace":     {term("podAffinity", app+`, "namespaces": ["other"]`), none},
		"apart from the gang":        {term("podAntiAffinity", app), term("podAntiAffinity", wholeGang)},
		"apart from its group":       {term("podAntiAffinity", executors), term("podAntiAffinity", ownGroup)},
		"apart from only the driver": {term("podAntiAffinity", driver), none},
		"apart from strangers":       {term("podAntiAffinity", strangers), none},
		"spread with the gang":       {spread("DoNotSchedule", app+`, "matchLabelKeys": ["role"]`), spread("DoNotSchedule", wholeGang)},
		"spread with strangers":      {spread("DoNotSchedule", strangers), none},
		"spread if possible":         {spread("ScheduleAnyway", app), none},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			spec := build(placeholderFor(declaredShape(t, `"minResource": {}, "labels": {"role": "executor"}, `+tc.declared))).Spec
			got := &v1.PodSpec{Affinity: spec.Affinity, TopologySpreadConstraints: spec.TopologySpreadConstraints}
			if diff := cmp.Diff(fromYAML[v1.PodSpec](t, "{"+tc.want+"}"), got, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("terms (-want +got):\n%s", diff)
			}
		})
	}
}

func TestPlaceholderPodsKeepApartWithoutHostPorts(t *testing.T) {
	pod := build(placeholderFor(shapeOfSpec(t, `{containers: [{ports: [{hostPort: 80}]}]}`)))
	if diff := cmp.Diff([]string{v1.LabelHostname}, gang.ShapeOf(pod).ApartBy()); diff != "" {
		t.Errorf("apart by (-want +got):\n%s", diff)
	}
}
