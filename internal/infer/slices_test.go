package infer

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
)

func TestSlicesAreInferred(t *testing.T) {
	const (
		inRacks = `metadata: {annotations: {berth.dev/slice-topology: rack}}`
		inFours = `metadata: {annotations: {berth.dev/slice-topology: rack, berth.dev/slice-size: "4"}}`
		jobSet  = `{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, %s, spec: {replicatedJobs: [
			{name: driver, template: {spec: {template: TEMPLATE}}},
			{name: workers, replicas: 4, template: {spec: {parallelism: 2, template: TEMPLATE}}}]}}`
		lws = `{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, %s, spec: {leaderWorkerTemplate: {size: 8, workerTemplate: TEMPLATE}}}`
		ray = `{apiVersion: ray.io/v1, kind: RayCluster, %s, spec: {headGroupSpec: {template: TEMPLATE}, workerGroupSpecs: [
			{groupName: cpu, replicas: 3, template: TEMPLATE}, {groupName: tpu, replicas: 4, numOfHosts: 2, template: TEMPLATE}]}}`
		job = `{apiVersion: batch/v1, kind: Job, %s, spec: {parallelism: 8, template: {` + inFours + `, spec: {containers: [{}]}}}}`
	)
	for _, test := range []struct{ kind, metadata, labels, want string }{
		{jobSet, inRacks, "jobset.sigs.k8s.io/job-index=3", "driver workers{rack workers 3}"},
		{jobSet, inFours, "jobset.sigs.k8s.io/job-index=3,batch.kubernetes.io/job-completion-index=1", "driver workers{rack workers 1}"},
		{jobSet, "metadata: {}", "jobset.sigs.k8s.io/job-index=3", "driver workers"},
		{lws, inRacks, "leaderworkerset.sigs.k8s.io/worker-index=5", "leader{rack  0} worker{rack  0}"},
		{lws, inFours, "leaderworkerset.sigs.k8s.io/worker-index=5", "leader{rack  1} worker{rack  1}"},
		{ray, inRacks, "ray.io/worker-group-replica-index=2", "headgroup cpu tpu{rack tpu 2}"},
		{job, "metadata: {}", "batch.kubernetes.io/job-completion-index=7", "{rack  1}"},
	} {
		owner := read(t, strings.ReplaceAll(fmt.Sprintf(test.kind, test.metadata), "\n\t\t\t", " "))
		pod, _ := labels.ConvertSelectorToLabelsMap(test.labels)
		var got []string
		for _, group := range owner.stages[0].minimum.Groups {
			if slice, err := group.Slicing.SliceOf(pod); err != nil {
				t.Error(err)
			} else if group.Slicing.IsSet() {
				group.Name += fmt.Sprint(slice)
			}
			got = append(got, group.Name)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s with %s gives %q, want %s", owner.Kind, test.metadata, got, test.want)
		}
	}
}
