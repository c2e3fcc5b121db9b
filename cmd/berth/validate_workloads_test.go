package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func validated(stdin string, args ...string) string {
	var out strings.Builder
	cmd := newRootCommand("berth")
	cmd.SetArgs(append([]string{"validate"}, args...))
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	if err := cmd.Execute(); err != nil {
		out.WriteString(err.Error())
	}
	return out.String()
}

func TestValidateExamples(t *testing.T) {
	want := map[string]string{
		"cronjob.yaml":                 "CronJob nightly: a gang of 4",
		"flinkdeployment.yaml":         "FlinkDeployment stream: a gang of 5",
		"job.yaml":                     "Job train: a gang of 4",
		"jobset.yaml":                  "JobSet pipeline: a gang for each of 2 stages",
		"leaderworkerset.yaml":         "LeaderWorkerSet serve: a gang of 4 for each value of the label leaderworkerset.sigs.k8s.io/group-index",
		"mpijob.yaml":                  "MPIJob allreduce: a gang of 5",
		"pytorchjob.yaml":              "PyTorchJob resnet: a gang of 4",
		"raycluster.yaml":              "RayCluster ray: a gang of 5",
		"rayjob.yaml":                  "RayJob tune: a gang of 6",
		"spark-submit.yaml":            "Pod etl: a gang of 5",
		"sparkapplication-apache.yaml": "SparkApplication etl: a gang of 3",
		"sparkapplication.yaml":        "SparkApplication etl: a gang of 5",
		"statefulset.yaml":             "StatefulSet shards: a gang of 4",
		"tfjob.yaml":                   "TFJob wide: a gang of 5",
		"trainjob.yaml":                "TrainJob finetune: a gang of 4",
		"volcano-job.yaml":             "Job ring: its gang is the PodGroup that its controller makes, so none is inferred",
	}
	files, _ := filepath.Glob("../../examples/*.yaml")
	got := map[string]string{}
	for _, file := range files {
		got[filepath.Base(file)], _, _ = strings.Cut(validated("", file), "\n")
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestValidateWorkloads(t *testing.T) {
	const (
		job = `apiVersion: batch/v1
kind: Job
metadata: {name: j, labels: {berth.dev/queue: root.a}}
spec: {parallelism: 2, template: {spec: {containers: [{resources: {limits: {cpu: 1}}}]}}}
`
		shown = `Job j: a gang of 2
STAGE   ROLE   PODS   MINIMUM   EACH REQUESTS
1       -      2      2         cpu=1
It asks for queue "root.a".
This needs the label berth.dev/infer-gang=true on it, its pods or its namespace, unless that is the cluster's default.
`
		invalid = "standard input is not valid:\n"
		sim     = "{apiVersion: example.com/v1, kind: Sim, metadata: {name: s, labels: {berth.dev/infer-gang: 'true'}}, spec: {size: 2, pod: {}}}"
	)
	for name, test := range map[string]struct{ stdin, kind, want string }{
		"a Job":               {stdin: job, want: shown},
		"saved on Windows":    {stdin: "\ufeff" + strings.ReplaceAll("---\n# a comment\n---\n"+job, "\n", "\r\n"), want: shown},
		"among other objects": {stdin: "{apiVersion: v1, kind: ConfigMap}\n---\n" + job, want: shown},
		"in a list":           {stdin: "apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(job, "\n", "\n  "), want: shown},
		"malformed":           {stdin: strings.Replace(job, "cpu: 1", "cpu: one", 1), want: invalid + `Berth cannot infer a gang from Job j: role "pod": cpu: "one" is not a quantity of zero or more, such as 500m or 2Gi`},
		"a wrong setting":     {stdin: strings.Replace(job, "queue: root.a", "infer-gang: 'on'", 1), want: invalid + `berth.dev/infer-gang on Job j: "on" is not true or false`},
		"an unquoted setting": {stdin: strings.Replace(job, "queue: root.a", "infer-gang: true", 1), want: invalid + `Job j: its labels and annotations must be strings; write "true" and numbers in quotes`},
		"no runtime": {
			stdin: "{apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, metadata: {name: t}, spec: {runtimeRef: {name: torch}}}",
			want:  invalid + `TrainJob t: its gang depends on ClusterTrainingRuntime "torch"; put that in the same file`,
		},
		"an unknown kind": {stdin: sim, want: invalid + "it has no workload of a kind that Berth knows; describe Sim.example.com with --workload-kind"},
		"a described kind": {
			stdin: sim, kind: "{apiVersion: example.com/v1, kind: Sim, resource: sims, roles: [{count: spec.size, template: spec.pod}]}",
			want: "Sim s: a gang of 2\nSTAGE   ROLE   PODS   MINIMUM   EACH REQUESTS\n1       -      2      2         -\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			args := []string{"-"}
			if test.kind != "" {
				args = append(args, "--workload-kind="+test.kind)
			}
			if diff := cmp.Diff(test.want, validated(test.stdin, args...)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
