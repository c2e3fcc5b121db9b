package infer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/gang"
)

func draftOf(t *testing.T, text string) (*Draft, error) {
	t.Helper()
	simulation, err := ParseKind(`{apiVersion: example.com/v1, kind: Simulation, resource: simulations, roleLabel: part,
  roles: [{each: spec.parts, name: name, count: copies, template: pod}]}`)
	if err != nil {
		t.Fatal(err)
	}
	kinds := Kinds{simulation}.WithBuiltIn()
	manifest, err := kinds.Manifest(object(t, text), nil)
	if err != nil {
		return nil, err
	}
	return kinds.Draft(manifest, "ns")
}

// draftedPods takes it that the API server leaves the templates as they are.
func draftedPods(t *testing.T, text string) (*Draft, []*v1.Pod) {
	t.Helper()
	d, err := draftOf(t, text)
	if err != nil {
		t.Fatal(err)
	}
	roles, err := d.Pods(d.Templates)
	if err != nil {
		t.Fatal(err)
	}
	return d, slices.Concat(roles...)
}

// Each drafted pod is shown as its controller, its role, its queue and its slice.
func TestDraftedPodsAreInferredLikeRealOnes(t *testing.T) {
	const sliced = `metadata: {annotations: {berth.dev/slice-topology: rack, berth.dev/slice-size: "2"}}`
	for text, want := range map[string][]string{
		`{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, ` + sliced + `, spec: {replicatedJobs: [
		  {name: a, replicas: 2, template: {metadata: {labels: {berth.dev/queue: q}}, spec: {parallelism: 2, template: TEMPLATE}}},
		  {name: later, dependsOn: [{name: a, status: Complete}], template: {spec: {template: TEMPLATE}}}]}}`: {
			"Job w-a-0 a q 0", "Job w-a-0 a q 0", "Job w-a-1 a q 1", "Job w-a-1 a q 1",
		},
		`{apiVersion: apps/v1, kind: StatefulSet, ` + sliced + `, spec: {replicas: 2, ordinals: {start: 3}, template: TEMPLATE}}`: {
			"StatefulSet w   1", "StatefulSet w   2",
		},
		`{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, ` + sliced + `, spec: {leaderWorkerTemplate: {size: 3, workerTemplate: TEMPLATE}}}`: {
			"Job w-leader leader  0", "LeaderWorkerSet w worker  0", "LeaderWorkerSet w worker  1",
		},
		`{apiVersion: ray.io/v1, kind: RayCluster, ` + sliced + `, spec: {headGroupSpec: {template: TEMPLATE},
		  workerGroupSpecs: [{groupName: g, replicas: 4, template: TEMPLATE}]}}`: {
			"RayCluster w headgroup  0", "RayCluster w g  0", "RayCluster w g  0", "RayCluster w g  1", "RayCluster w g  1",
		},
		`{apiVersion: batch/v1, kind: CronJob, metadata: {labels: {berth.dev/queue: q}}, spec: {jobTemplate: {spec: {parallelism: 2, template: TEMPLATE}}}}`: {
			"Job w  q 0", "Job w  q 0",
		},
		`{apiVersion: example.com/v1, kind: Simulation, spec: {parts: [{name: x, pod: TEMPLATE}, {name: none, copies: 0, pod: TEMPLATE}, {name: z, pod: TEMPLATE}]}}`: {
			"Simulation w x  0", "Simulation w z  0",
		},
	} {
		d, pods := draftedPods(t, text)
		tracker := NewTracker(Config{ByDefault: true, Kinds: Kinds{d.source.owner.kind}})
		for _, o := range d.Owners {
			tracker.SetOwner(o)
		}
		var got []string
		for _, pod := range pods {
			podLabels := labels.Set(pod.Labels)
			i := tracker.Infer(Pod{Namespace: "ns", Labels: podLabels, Controller: ControllerOf(pod), Membership: new(gang.Read(pod))})
			slice, err := groupOf(i.Gang, i.Role).Slicing.SliceOf(podLabels)
			if err != nil {
				t.Error(err)
			}
			got = append(got, fmt.Sprintf("%s %s %s %d", ControllerOf(pod), i.Role, i.Queue, slice.Number))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}

func TestADraftKeepsWhatWasWrittenAndAddsWhatTheOperatorWould(t *testing.T) {
	d, err := draftOf(t, `{apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, spec: {
	  sparkConf: {spark.kubernetes.scheduler.name: berth}, driver: {serviceAccount: spark, priorityClassName: urgent},
	  executor: {gpu: {name: nvidia.com/gpu, quantity: 2}, template: {spec: {runtimeClassName: nvidia, containers: [{name: main, image: spark}]}}}}}`)
	if err != nil {
		t.Fatal(err)
	}
	describe := func(pod *v1.Pod) string {
		s, main := pod.Spec, pod.Spec.Containers[0]
		return fmt.Sprintln(s.SchedulerName, s.ServiceAccountName, s.PriorityClassName, s.RuntimeClassName != nil, main.Name, main.Image, new(main.Resources.Limits["nvidia.com/gpu"]))
	}
	want := "berth spark urgent false container-0 preview 0\nberth spark  true main spark 2\n"
	if got := describe(d.Templates[0]) + describe(d.Templates[1]); got != want {
		t.Errorf("the pods are\n%swant\n%s", got, want)
	}
	for _, admitted := range [][]*v1.Pod{d.Templates[:1], {nil, nil}} {
		if _, err := d.Pods(admitted); err == nil {
			t.Errorf("%v are taken as the pods of two roles", admitted)
		}
	}
}

func TestWhatCannotBeDrafted(t *testing.T) {
	for text, want := range map[string]string{
		`{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 2000000000, template: TEMPLATE}}`:                                           "Deployment w has more than 20000 pods",
		`{apiVersion: batch/v1, kind: Job, spec: {parallelism: 0, template: TEMPLATE}}`:                                                       "Job w makes no pods of its own",
		`{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, spec: {replicatedJobs: [{replicas: -2, template: {spec: {parallelism: -2}}}]}}`: "makes no pods",
		`{apiVersion: ray.io/v1, kind: RayJob, spec: {clusterSelector: {a: b}}}`:                                                              "RayJob w makes no pods of its own",
		`{apiVersion: batch/v1, kind: Job, spec: {template: {spec: {volumes: 3}}}}`:                                                           "Job w: spec.volumes cannot be a JSON number",
		`{apiVersion: batch/v1, kind: Job, spec: {template: {spec: {containers: 3}}}}`:                                                        "spec.template.spec.containers cannot be a JSON number",
		`{apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, spec: {runtimeRef: {name: r}}}`:                                          "put that in the same file",
	} {
		if _, err := draftOf(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}

func TestOnlyDraftedRayWorkersOfSeveralHostsHaveAHostIndex(t *testing.T) {
	_, pods := draftedPods(t, `{apiVersion: ray.io/v1, kind: RayCluster, spec: {headGroupSpec: {template: TEMPLATE}, workerGroupSpecs: [
	  {groupName: single, replicas: 2, template: TEMPLATE}, {groupName: multi, replicas: 1, numOfHosts: 2, template: TEMPLATE}]}}`)
	var got []string
	for _, pod := range pods {
		got = append(got, pod.Labels[rayGroupKey]+"/"+pod.Labels["ray.io/worker-group-replica-index"]+"/"+pod.Labels["ray.io/replica-host-index"])
	}
	if want := []string{"headgroup//", "single/0/", "single/1/", "multi/0/0", "multi/0/1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
