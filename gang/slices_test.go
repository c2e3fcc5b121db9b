package gang

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

func TestSliceOfAPod(t *testing.T) {
	const (
		fours  = "berth.dev/slice-topology=rack,berth.dev/slice-size=4"
		jobSet = "jobset.sigs.k8s.io/replicatedjob-name=w,jobset.sigs.k8s.io/job-index=2,batch.kubernetes.io/job-completion-index=5"
		kueue  = "kueue.x-k8s.io/podset-"
	)
	for _, test := range []struct{ annotations, labels, want string }{
		{fours, "batch.kubernetes.io/job-completion-index=7", "{rack  1}"},
		{fours, "berth.dev/index=8,apps.kubernetes.io/pod-index=0", "{rack  2}"},
		{fours, "training.kubeflow.org/replica-type=worker,training.kubeflow.org/replica-index=3", "{rack worker 0}"},
		{fours, jobSet, "{rack w/2 1}"},
		{fours, "", "the pod has no index"},
		{fours, "berth.dev/index=first", "the pod has no index"},
		{"berth.dev/slice-topology=rack", jobSet, "{rack w 2}"},
		{"berth.dev/slice-topology=rack", "ray.io/group=tpu,ray.io/worker-group-replica-index=3", "{rack tpu 3}"},
		{"berth.dev/slice-topology=rack", "leaderworkerset.sigs.k8s.io/group-index=6,leaderworkerset.sigs.k8s.io/worker-index=2", "{rack 6 0}"},
		{"berth.dev/slice-size=4", "", "berth.dev/slice-size: needs a node label"},
		{"berth.dev/slice-topology=rack,berth.dev/slice-size=0", "", `"0" is not a whole number from 1`},
		{kueue + "required-topology=rack", jobSet, `{rack w 0} "" []`},
		{kueue + "preferred-topology=rack", jobSet, `{  0} "" [rack]`},
		{kueue + "required-topology=zone," + kueue + "slice-required-topology=rack," + kueue + "slice-size=2", "berth.dev/index=5", `{rack  2} "zone" []`},
		{kueue + "slice-required-topology=rack," + kueue + "slice-size=2", "", "{  0}"},
	} {
		annotations, _ := labels.ConvertSelectorToLabelsMap(test.annotations)
		podLabels, _ := labels.ConvertSelectorToLabelsMap(test.labels)
		m := Read(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: annotations, Labels: podLabels}})
		slice, err := m.Slicing.SliceOf(podLabels)
		if got := fmt.Sprintf("%v %q %v %v %v", slice, m.Policy.Topology, m.Policy.PreferTopology, m.Fault, err); !strings.Contains(got, test.want) {
			t.Errorf("%s with %s gives %s, want %s", test.annotations, test.labels, got, test.want)
		}
	}
}

func TestVolcanoNetworkTopology(t *testing.T) {
	const partitions = `, minTaskMember: {worker: 8}, subGroupPolicy: [{name: worker, subGroupSize: 4, matchLabelKeys: [volcano.sh/partition-id], networkTopology: `
	for spec, want := range map[string]string{
		`networkTopology: {mode: hard, highestTierName: example.com/zone}`: `"example.com/zone" [] {  0}`,
		`networkTopology: {mode: soft, highestTierName: example.com/zone}`: `"" [example.com/zone] {  0}`,
		`networkTopology: {mode: hard, highestTierName: spine}`:            `"" [] {  0}`,
		`networkTopology: {mode: hard, highestTierAllowed: 2}`:             `"" [] {  0}`,
		`queue: q` + partitions + `{highestTierName: example.com/rack}}]`:  `"" [] {example.com/rack worker 1}`,
		`queue: q` + partitions + `{highestTierAllowed: 1}}]`:              `"" [] {  0}`,
	} {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(`{spec: {minMember: 8, `+spec+`}}`), &object.Object); err != nil {
			t.Fatal(err)
		}
		d, err := declareSpec[volcanoSpec](object)
		if err != nil {
			t.Fatal(err)
		}
		slice, _ := d.Groups[0].Slicing.SliceOf(labels.Set{"volcano.sh/partition-id": "1"})
		if got := fmt.Sprintf("%q %v %v", d.Policy.Topology, d.Policy.PreferTopology, slice); got != want {
			t.Errorf("%s gives %s, want %s", spec, got, want)
		}
	}
}
