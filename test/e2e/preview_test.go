package e2e

import (
	"fmt"
	"path/filepath"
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
