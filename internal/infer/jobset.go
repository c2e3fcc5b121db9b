package infer

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

const jobSetPrefix = "jobset.sigs.k8s.io/"

// jobSetExclusiveKey makes JobSet refuse a Job's other pods until its first is bound.
const jobSetExclusiveKey = "alpha.jobset.sigs.k8s.io/exclusive-topology"

type jobSet struct{}

type replicatedJob struct {
	Name      string `json:"name"`
	Replicas  *int32 `json:"replicas"`
	DependsOn []struct {
		Name   string `json:"name"`
		Status string `json:"status"`
	} `json:"dependsOn"`
	Template struct {
		Metadata podMetadata `json:"metadata"`
		Spec     jobSpec     `json:"spec"`
	} `json:"template"`
}

type jobCounts struct {
	Succeeded int32 `json:"succeeded"`
}

func (jobSet) describe(object *unstructured.Unstructured) (workload, error) {
	o, err := decode[struct {
		Spec struct {
			ReplicatedJobs []replicatedJob `json:"replicatedJobs"`
			Suspend        bool            `json:"suspend"`
			StartupPolicy  struct {
				Order string `json:"startupPolicyOrder"`
			} `json:"startupPolicy"`
			ClaimPolicies []struct {
				Templates []claimTemplate `json:"templates"`
			} `json:"volumeClaimPolicies"`
		} `json:"spec"`
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
			Jobs       []jobCounts        `json:"replicatedJobsStatus"`
		} `json:"status"`
	}](object)
	// The status does not count the pods that succeeded before a suspension.
	wasSuspended := meta.FindStatusCondition(o.Status.Conditions, "Suspended") != nil
	w := workload{
		partlyDone: wasSuspended || slices.ContainsFunc(o.Status.Jobs, func(c jobCounts) bool { return c.Succeeded > 0 }),
		suspended:  o.Spec.Suspend,
		inOrder:    o.Spec.StartupPolicy.Order == "InOrder" || object.GetAnnotations()[jobSetExclusiveKey] != "",
	}
	stages := stagesOf(o.Spec.ReplicatedJobs)
	var claims []claimTemplate
	for _, policy := range o.Spec.ClaimPolicies {
		claims = append(claims, policy.Templates...)
	}
	for _, j := range o.Spec.ReplicatedJobs {
		j.Template.Spec.Template.claims = claims
		w.inOrder = w.inOrder || len(j.DependsOn) > 0 || j.Template.Metadata.Annotations[jobSetExclusiveKey] != ""
		w.roles = append(w.roles, role{
			name: j.Name, count: countOf(j.Replicas) * j.Template.Spec.pods(),
			template: j.Template.Spec.Template, stage: stages[j.Name], replica: j.Template.Spec.pods(),
			job: new(j.Template.Metadata), unindexed: j.Template.Spec.CompletionMode == "NonIndexed", // JobSet defaults to Indexed.
		})
	}
	return w, err
}

// stagesOf puts together the jobs that wait for the same jobs to complete,
// directly or not. A job may depend only on those listed before it.
func stagesOf(jobs []replicatedJob) map[string]string {
	awaited, stages := map[string]map[string]bool{}, map[string]string{}
	for _, j := range jobs {
		completed := map[string]bool{}
		for _, dependency := range j.DependsOn {
			maps.Copy(completed, awaited[dependency.Name])
			if dependency.Status == "Complete" {
				completed[dependency.Name] = true
			}
		}
		awaited[j.Name], stages[j.Name] = completed, strings.Join(slices.Sorted(maps.Keys(completed)), ",")
	}
	return stages
}

func (jobSet) roleOf(pod labels.Labels) string { return pod.Get(jobSetPrefix + "replicatedjob-name") }

func (jobSet) labelsOf(name string, r role, ordinal int) map[string]string {
	index, within := ordinal/max(1, r.replica), ordinal%max(1, r.replica)
	return merged(job{}.labelsOf(jobNameIn(name, r, index), r, within), map[string]string{
		jobSetPrefix + "jobset-name": name, jobSetPrefix + "replicatedjob-name": r.name, jobSetPrefix + "job-index": strconv.Itoa(index),
	})
}

func jobNameIn(jobSet string, r role, index int) string {
	return jobSet + "-" + r.name + "-" + strconv.Itoa(index)
}
