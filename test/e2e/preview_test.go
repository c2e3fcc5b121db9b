package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/test/sandbox"
)

func TestWhyAnswersBeforeSubmitting(t *testing.T) {
	c := start(t, withNodes(2, "4"))
	c.showBerthAsPods()
	job := func(parallelism string) string {
		// It has only limits, which the API server makes its requests.
		return c.WriteFile("job"+parallelism+".yaml", []byte(`{apiVersion: batch/v1, kind: Job, metadata: {name: train, labels: {berth.dev/infer-gang: "true"}},
  spec: {parallelism: `+parallelism+`, template: {spec: {restartPolicy: Never, containers: [{name: c, image: none, resources: {limits: {cpu: 4}}}]}}}}`))
	}
	old := c.starts(c.pod("old", "4", func(pod *v1.Pod) { pod.Spec.ActiveDeadlineSeconds = new(int64(7200)) })...)
	c.commandPrints("why -f "+job("1"), "Name: default/train", "it would start now", "On nodes: ")
	c.commandPrints("why -f "+job("2"), "it would wait for room", "Starts: by 20", "Needs: cpu=8", "Held by: default/"+old[0].Name)
	c.commandPrints("why -f "+job("3"), "waiting alone will not start it", "room for one more pod of cpu=4")
	c.commandFails("why -f "+c.WriteFile("empty.yaml", nil), "must have one Pod, Job")
	c.commandFails("why train -f -", "not both")
	if pods := c.List(""); len(those(unbound, pods)) > 0 {
		t.Errorf("asking created pods: %v", pods)
	}
}

func TestWhyMakesPodsAsTheirControllerWould(t *testing.T) {
	c := start(t, withNodes(4, "4"))
	c.showBerthAsPods()
	why := func(kind, spec, metadata, podSpec string) string {
		return "why -f " + c.WriteFile("workload.yaml", fmt.Appendf(nil, `{%s, metadata: {name: train, labels: {berth.dev/infer-gang: "true"}},
  spec: {%s, template: {metadata: {%s}, spec: {%s}}}}`, kind, spec, metadata, podSpec))
	}
	const (
		job, set  = "apiVersion: batch/v1, kind: Job", "apiVersion: apps/v1, kind: StatefulSet"
		container = "containers: [{name: c, image: none, resources: {limits: {cpu: 2}}}]"
		jobPod    = "restartPolicy: Never, " + container
		inPairs   = `annotations: {berth.dev/slice-topology: kubernetes.io/hostname, berth.dev/slice-size: "2"}`
		apart     = `affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
  [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {batch.kubernetes.io/job-name: train}}}]}}, `
	)
	c.commandPrints(why(set, "volumeClaimTemplates: [{metadata: {name: data}}]", "",
		"containers: [{name: c, image: none, volumeMounts: [{name: data, mountPath: /data}]}]"), "it would start now")
	c.commandPrints(why(job, "completionMode: Indexed, parallelism: 4, completions: 4", inPairs, jobPod), "it would start now", "cpu=8")
	c.commandPrints(why(set, "podManagementPolicy: Parallel, replicas: 4", inPairs, container), "it would start now", "cpu=8")
	c.commandPrints(why(job, "parallelism: 4", inPairs, jobPod), "use an Indexed Job")
	c.commandPrints(why(job, "parallelism: 5", "", apart+jobPod), "it would wait for room")
}

// No operator is installed: the answers come from the manifests alone.
func TestWhyAnswersForEachKindOfWorkload(t *testing.T) {
	c := start(t, withSchedulerNames("berth"), withNodes(4, "8", sandbox.Allocatable("nvidia.com/gpu", "1"), sandbox.Allocatable(v1.ResourceMemory, "32Gi")))
	c.showBerthAsPods()
	why := func(example string) string { return "why -f " + filepath.Join("..", "..", "examples", example+".yaml") }
	for example, pods := range map[string]int{
		"cronjob": 4, "flinkdeployment": 5, "job": 4, "jobset": 5, "leaderworkerset": 4, "mpijob": 5, "pytorchjob": 4, "raycluster": 5, "rayjob": 6,
		"spark-submit": 5, "sparkapplication": 5, "sparkapplication-apache": 3, "statefulset": 4, "tfjob": 5, "trainjob": 4,
	} {
		c.commandPrints(why(example), "it would start now", fmt.Sprintf(" pods=%d", pods))
	}
	c.commandFails(why("volcano-job"), "its gang is a PodGroup that does not exist until it is submitted")

	c.starts(c.pod("notebook", "1", sandbox.Request("nvidia.com/gpu", "1"), func(pod *v1.Pod) { pod.Spec.SchedulerName = "berth" })...)
	for _, example := range []string{"pytorchjob", "rayjob", "trainjob"} {
		c.commandPrints(why(example), "it would wait for room", "Held by: default/notebook")
	}
}

func TestWhyIsTrueToWhatOperatorsWouldMake(t *testing.T) {
	c := start(t, withNodes(4, "4", sandbox.Allocatable(v1.ResourceMemory, "32Gi")))
	c.showBerthAsPods()
	c.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: strict, labels: {pod-security.kubernetes.io/enforce: restricted}}}`)
	short := strings.NewReplacer(
		"INFERRED", `metadata: {name: j, labels: {berth.dev/infer-gang: "true"}}`,
		"SMALL", "spec: {containers: [{name: node, image: none, resources: {limits: {cpu: 1}}}]}",
		"LARGE", "spec: {containers: [{name: node, image: none, resources: {limits: {cpu: 4}}}]}",
		"OF3", `metadata: {labels: {berth.dev/min-members: "3"}}`, "OF8", `metadata: {labels: {berth.dev/min-members: "8"}}`,
	)
	why := func(manifest string) string {
		return "why -f " + c.WriteFile("workload.yaml", []byte(short.Replace(manifest)))
	}

	// The launcher has a controller of its own, so this minimum is never met.
	c.commandPrints(why(`{apiVersion: kubeflow.org/v2beta1, kind: MPIJob, metadata: {name: j},
  spec: {mpiReplicaSpecs: {Launcher: {template: {OF3, SMALL}}, Worker: {replicas: 2, template: {OF3, SMALL}}}}}`), "waits until all 3 of its members exist")
	c.commandPrints(why(`{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: j}, spec: {replicatedJobs: [
  {name: driver, template: {spec: {template: {SMALL}}}}, {name: work, template: {spec: {parallelism: 8, template: {OF8, LARGE}}}}]}}`),
		"Name: default/j-work-0", "waiting alone will not start it")
	c.commandPrints(why(`{apiVersion: trainer.kubeflow.org/v1alpha1, kind: ClusterTrainingRuntime, metadata: {name: r},
  spec: {template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: {SMALL}}}}]}}}}
---
{apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, INFERRED, spec: {runtimeRef: {name: r}, trainer: {numNodes: 2}, runtimePatches: [
  {trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: {spec: {nodeSelector: {pool: none}}}}}}]}}}}]}}`),
		"Needs: cpu=2", "correct its node selector")
	flink := `{apiVersion: flink.apache.org/v1beta1, kind: FlinkDeployment, INFERRED, spec: {job: {parallelism: 2},
  podTemplate: {spec: {containers: [{name: flink-main-container}]}}, taskManager: {podTemplate: {spec: {%s}}}}}`
	c.commandPrints(why(fmt.Sprintf(flink, ""))+" -n strict", "it would start now")
	c.commandPrints(why(fmt.Sprintf(flink, "initContainers: [{name: i, image: none, resources: {requests: {cpu: 64}}}]")), "waiting alone will not start it")
	c.commandFails(why(fmt.Sprintf(flink, "runtimeClassName: typo")), "would refuse its pods", "typo")

	job := `{apiVersion: batch/v1, kind: Job, metadata: {name: j, annotations: {%s}}, spec: {template: {spec: {containers: [{%s}]}}}}`
	c.commandFails(why(fmt.Sprintf(job, "", "name: c, image: none, volumeMounts: [{name: typo, mountPath: /data}]")), "would refuse its pods", "typo")
	c.commandFails(why(fmt.Sprintf(job, "", "name: c")), "would refuse its pods", "image")
	// With inference off, the keys on a Job mean nothing.
	c.commandPrints(why(fmt.Sprintf(job, "berth.dev/min-members: two", "name: c, image: none")), "it would start now")
}
