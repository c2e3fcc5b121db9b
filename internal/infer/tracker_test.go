package infer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/resources"
)

const (
	on  = "berth.dev/infer-gang: 'true'"
	off = "berth.dev/infer-gang: 'false'"

	jobOfFour = "\nspec: {parallelism: 4, template: TEMPLATE}"
)

func ownedBy(header string) string {
	fields := strings.Fields(header)
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: w, uid: %[2]s-w, controller: true}]", fields[1], fields[3])
}

func podWith(t *testing.T, metadata string) Pod {
	t.Helper()
	var pod v1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object(t, "{kind: Pod, apiVersion: v1, metadata: {"+metadata+"}}").Object, &pod); err != nil {
		t.Fatal(err)
	}
	return lineageOf(&pod)
}

func lineageOf(pod *v1.Pod) Pod {
	return Pod{
		Namespace: "ns", Labels: labels.Set(pod.Labels), Setting: SettingOf(pod.Labels, pod.Annotations),
		Controller: ControllerOf(pod), Driver: ReadDriver(pod), Membership: new(gang.Read(pod)),
	}
}

func show(i *Inference) string {
	if i == nil {
		return "plain"
	}
	var parts []string
	for _, field := range [][2]string{
		{"id", i.ID}, {"role", i.Role}, {"gang", groupsOf(i.Gang)}, {"shapes", groupsOf(i.Shapes)}, {"queue", i.Queue}, {"hold", i.Hold}, {"notice", i.Notice},
	} {
		if field[1] != "" {
			parts = append(parts, field[0]+" "+field[1])
		}
	}
	if !i.EndsAt.IsZero() {
		parts = append(parts, "ends "+i.EndsAt.UTC().Format("15:04"))
	}
	return strings.Join(parts, "; ")
}

func TestInference(t *testing.T) {
	const (
		gangOfFour = "id Job-w; gang =4"
		stages     = "spec: {replicatedJobs: [{name: a, replicas: 2}, {name: b, replicas: 3, dependsOn: [{name: a, status: Complete}]}]}"
		byHand     = "berth.dev/min-members: '3'"
	)
	ofJob := ownedBy(aJob)
	for name, test := range map[string]struct {
		byDefault bool
		namespace string
		owners    []string
		pod, want string
	}{
		"off by default":       {owners: []string{aJob + jobOfFour}, pod: ofJob, want: "plain"},
		"on by default":        {byDefault: true, owners: []string{aJob + jobOfFour}, pod: ofJob, want: gangOfFour},
		"namespace":            {namespace: "true", owners: []string{aJob + jobOfFour}, pod: ofJob, want: gangOfFour},
		"namespace opts out":   {byDefault: true, namespace: "false", owners: []string{aJob + jobOfFour}, pod: ofJob, want: "plain"},
		"workload opts out":    {namespace: "true", owners: []string{aJob + "metadata: {labels: {" + off + "}}" + jobOfFour}, pod: ofJob, want: "plain"},
		"pod opts in":          {owners: []string{aJob + "metadata: {labels: {" + off + "}}" + jobOfFour}, pod: ofJob + ", labels: {" + on + "}", want: gangOfFour},
		"pod opts out, unread": {byDefault: true, pod: ofJob + ", labels: {" + off + "}", want: "plain"},
		"neither true nor false": {namespace: "yes", owners: []string{aJob + jobOfFour}, pod: ofJob,
			want: `hold berth.dev/infer-gang on namespace ns: "yes" is not true or false`},
		"owner not read yet":         {pod: ofJob, want: "hold waiting for Berth to read its owner, Job w"},
		"an earlier Job of its name": {owners: []string{aJob + "metadata: {uid: old}" + jobOfFour}, pod: ofJob, want: "hold waiting for Berth to read its owner, Job w"},
		"CronJob lends its labels": {
			owners: []string{aJob + "metadata: {" + ownedBy(aCronJob) + "}" + jobOfFour, aCronJob + "metadata: {labels: {" + on + ", berth.dev/queue: night}}"},
			pod:    ofJob, want: gangOfFour + "; queue night",
		},
		"a Job of an unknown owner": {byDefault: true, owners: []string{aJob + "metadata: {" + ownedBy("apiVersion: x.io/v1 kind: Flow") + "}" + jobOfFour}, pod: ofJob, want: gangOfFour},
		"an unknown kind": {byDefault: true, pod: ownedBy("apiVersion: x.io/v1 kind: Flow"),
			want: "notice its owner is a Flow.x.io, a kind that Berth does not know, so the pod is scheduled alone"},
		"a Deployment": {byDefault: true, pod: ownedBy(aReplicaSet), want: "plain"},
		"a bare pod":   {byDefault: true, want: "plain"},
		"the second stage of a TrainJob": {
			owners: []string{
				aJob + "metadata: {" + ownedBy(aJobSet) + "}\nspec: {activeDeadlineSeconds: 600}" + startedAtNoon,
				aJobSet + "metadata: {" + ownedBy(aTrainJob) + "}\n" + stages,
				aTrainJob + "metadata: {creationTimestamp: '2026-01-01T12:00:00Z', labels: {" + on + "}}\nspec: {activeDeadlineSeconds: 300}",
			},
			pod: ofJob + ", labels: {jobset.sigs.k8s.io/replicatedjob-name: b}", want: "id JobSet-w/b; role b; gang b=3(); ends 12:05",
		},
		"a group of an LWS": {
			byDefault: true, owners: []string{anLWS + "spec: {leaderWorkerTemplate: {size: 2}}"},
			pod:  ownedBy(aStatefulSet) + ", labels: {leaderworkerset.sigs.k8s.io/name: w, leaderworkerset.sigs.k8s.io/group-index: '7', leaderworkerset.sigs.k8s.io/worker-index: '0'}",
			want: "id LeaderWorkerSet-w/7; role leader; gang leader=1 worker=1",
		},
		"a Spark executor": {
			byDefault: true, owners: []string{aSpark + "spec: {}"}, pod: "labels: {spark-role: executor, spark-app-selector: spark-1, sparkoperator.k8s.io/app-name: w}",
			want: "id SparkApplication-w; role executor; gang driver=1(cpu=1 memory=1408Mi) executor=2(cpu=1 memory=1408Mi)",
		},
		"a driver in cluster mode": {byDefault: true, pod: "labels: {spark-role: driver, spark-app-selector: spark-1}",
			want: "notice its Spark driver does not say how many executors it has, so the pod is scheduled alone; declare them with the annotation berth.dev/task-groups"},
		"a TaskManager": {
			byDefault: true, owners: []string{aFlink + "spec: {job: {parallelism: 2}}"},
			pod:  ownedBy("apiVersion: apps/v1 kind: Deployment") + ", labels: {type: flink-native-kubernetes, app: w, component: taskmanager}",
			want: "id FlinkDeployment-w; role taskmanager; gang jobmanager=1(cpu=1) taskmanager=2(cpu=1)",
		},
		"suspended": {byDefault: true, owners: []string{aJob + "spec: {parallelism: 4, suspend: true}"}, pod: ofJob, want: "id Job-w; hold Job w is suspended"},
		"malformed": {byDefault: true, owners: []string{aJob + "spec: {parallelism: x}"}, pod: ofJob,
			want: "id Job-w; hold Berth cannot infer a gang from Job w: spec.parallelism cannot be a JSON string"},
		"malformed, and off": {owners: []string{aJob + "spec: {parallelism: x}"}, pod: ofJob, want: "plain"},
		"a size by hand wins": {byDefault: true, owners: []string{aJob + "metadata: {labels: {berth.dev/queue: a}}" + jobOfFour},
			pod: ofJob + ", labels: {" + byHand + "}", want: "queue a"},
		"an id by hand wins": {byDefault: true, owners: []string{aJob + jobOfFour}, pod: ofJob + ", labels: {berth.dev/gang: g}", want: "plain"},
		"an ordered StatefulSet that is labelled by hand": {
			owners: []string{aStatefulSet + "spec: {replicas: 4, template: {metadata: {labels: {" + byHand + "}}}}"},
			pod:    ownedBy(aStatefulSet) + ", labels: {" + byHand + "}", want: "shapes =4()",
		},
		"Volcano's annotations need no label": {
			owners: []string{aJob + "metadata: {annotations: {scheduling.volcano.sh/group-min-member: '2', scheduling.volcano.sh/queue-name: v}}" + jobOfFour},
			pod:    ofJob, want: "id Job-w; gang =2; queue v",
		},
		"a loop of owners": {byDefault: true, owners: []string{aJob + "metadata: {" + ofJob + "}" + jobOfFour}, pod: ofJob, want: gangOfFour},
	} {
		t.Run(name, func(t *testing.T) {
			tracker := NewTracker(Config{ByDefault: test.byDefault})
			tracker.SetNamespace("ns", test.namespace)
			for _, owner := range test.owners {
				tracker.SetOwner(read(t, owner))
			}
			got, _ := tracker.SetPod("p", "p", podWith(t, test.pod))
			if diff := cmp.Diff(test.want, show(got)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestTrackerFollowsChanges(t *testing.T) {
	tracker := NewTracker(Config{})
	labelled := func(spec string) *Owner { return read(t, aJob+"metadata: {labels: {"+on+"}}\n"+spec) }
	jobs := builtIn[0].GroupKind
	tracker.SetPod("p", "p", podWith(t, ownedBy(aJob)))
	for _, step := range []struct {
		what string
		do   func()
		want string
	}{
		{"Jobs may not be read", func() { tracker.SetUnreadable(jobs, "no permission") }, "plain"},
		{"the namespace opts in", func() { tracker.SetNamespace("ns", "true") }, "hold Berth cannot read its owner, Job w: no permission"},
		{"they may be read", func() { tracker.SetUnreadable(jobs, "") }, "hold waiting for Berth to read its owner, Job w"},
		{"it is not found", func() { tracker.SetMissing(tracker.Awaited(jobs)[0]) }, "notice its owner, Job w, does not exist, so the pod is scheduled alone"},
		{"the namespace says nothing", func() { tracker.SetNamespace("ns", "") }, "plain"},
		{"it is seen", func() { tracker.SetOwner(labelled("spec: {parallelism: 2}")) }, "id Job-w; gang =2"},
		{"its status changes", func() { tracker.SetOwner(labelled("spec: {parallelism: 2}\nstatus: {active: 2}")) }, ""},
		{"it is scaled", func() { tracker.SetOwner(labelled("spec: {parallelism: 3}")) }, "id Job-w; gang =3"},
		{"it is deleted", func() { tracker.DeleteOwner(labelled("")) }, "id Job-w; hold Job w has been deleted"},
		{"another takes its name", func() { tracker.SetOwner(read(t, aJob+"metadata: {uid: next}")) }, ""},
		{"that is deleted too", func() { tracker.DeleteOwner(read(t, aJob+"metadata: {uid: next}")) }, ""},
	} {
		step.do()
		var shown []string
		for _, change := range tracker.Changes() {
			shown = append(shown, show(change.Inference))
		}
		if got := strings.Join(shown, "\n"); got != step.want {
			t.Fatalf("once %s: got %q, want %q", step.what, got, step.want)
		}
	}
	tracker.DeletePod("p")
	if left := len(tracker.slots) + len(tracker.pods) + len(tracker.awaited); left > 0 {
		t.Errorf("%d entries outlive the last pod", left)
	}
}

func TestExecutorsFindTheirDriverInEitherOrder(t *testing.T) {
	const want = "id driver; role executor; gang driver=1(cpu=3) executor=2(cpu=1 memory=1408Mi)"
	tracker := NewTracker(Config{ByDefault: true})
	tracker.SetPod("executor", "executor", podWith(t, "labels: {spark-role: executor}, ownerReferences: [{apiVersion: v1, kind: Pod, name: driver, uid: driver, controller: true}]"))
	tracker.SetPod("driver", "driver", lineageOf(driverPod("spark-submit --master k8s://x --num-executors 2 -c spark.kubernetes.driver.pod.name=driver")))
	if changes := tracker.Changes(); len(changes) != 1 || show(changes[0].Inference) != want {
		t.Errorf("got %v, want %q", changes, want)
	}
}

func TestShapesCompleteACount(t *testing.T) {
	o := read(t, aJobSet+"spec: {replicatedJobs: [{name: a, template: {spec: {template: TEMPLATE}}}, {name: b, replicas: 4, template: {spec: {template: TEMPLATE}}}]}")
	inference := &Inference{Shapes: o.stages[0].whole, Members: 6}
	for name, test := range map[string]struct {
		byHand gang.Declaration
		want   string
	}{
		"a count":               {gang.Declaration{Groups: []gang.Group{{Min: 3}}}, "a=1(cpu=1) b=2(cpu=1)"},
		"minResources":          {gang.Declaration{Groups: []gang.Group{{Min: 1}}, Quota: resources.Of(v1.ResourceCPU, 4000)}, "a=1(cpu=1) b=3(cpu=1)"},
		"counts a later stage":  {gang.Declaration{Groups: []gang.Group{{Min: 6}}}, "a=1(cpu=1) b=4(cpu=1)"},
		"spans other workloads": {gang.Declaration{Groups: []gang.Group{{Min: 7}}}, "=7"},
		"names its own roles":   {gang.Declaration{Groups: []gang.Group{{Name: "x", Min: 2}}}, "x=2"},
	} {
		if got := groupsOf(inference.Declaration(&test.byHand)); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
