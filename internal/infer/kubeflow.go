package infer

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	kubeflowPrefix = "training.kubeflow.org/"
	replicaTypeKey = kubeflowPrefix + "replica-type"
	mpiRoleKey     = kubeflowPrefix + "job-role"
)

// kubeflowJob has the fields of PyTorchJob, TFJob and MPIJob, which differ little.
type kubeflowJob struct {
	Spec struct {
		PyTorch   replicaSpecs `json:"pytorchReplicaSpecs"`
		TF        replicaSpecs `json:"tfReplicaSpecs"`
		MPI       replicaSpecs `json:"mpiReplicaSpecs"`
		RunPolicy struct {
			Suspend               bool   `json:"suspend"`
			ActiveDeadlineSeconds int64  `json:"activeDeadlineSeconds"`
			CleanPodPolicy        string `json:"cleanPodPolicy"`
			SchedulingPolicy      struct {
				MinAvailable int32 `json:"minAvailable"`
			} `json:"schedulingPolicy"`
		} `json:"runPolicy"`
		ElasticPolicy struct {
			MinReplicas int32 `json:"minReplicas"`
		} `json:"elasticPolicy"`
		LauncherCreationPolicy string `json:"launcherCreationPolicy"`
	} `json:"spec"`
	Status started `json:"status"`
}

type replicaSpecs map[string]struct {
	Replicas *int32   `json:"replicas"`
	Template template `json:"template"`
}

// workload puts the roles in the given order. The operators take their names in any case.
func (j kubeflowJob) workload(specs replicaSpecs, order ...string) workload {
	policy := j.Spec.RunPolicy
	w := workload{suspended: policy.Suspend, minimum: int(policy.SchedulingPolicy.MinAvailable)}
	// By default, the pods of a job that is past its deadline are left running.
	if policy.CleanPodPolicy == "Running" || policy.CleanPodPolicy == "All" {
		w.endsAt = deadline(j.Status.StartTime, policy.ActiveDeadlineSeconds)
	}
	for _, name := range order {
		for written, spec := range specs {
			if strings.EqualFold(written, name) {
				w.roles = append(w.roles, role{name: name, count: countOf(spec.Replicas), template: spec.Template})
			}
		}
	}
	return w
}

type byReplicaType struct{}

func (byReplicaType) roleOf(pod labels.Labels) string { return pod.Get(replicaTypeKey) }

func (byReplicaType) labelsOf(name string, r role, ordinal int) map[string]string {
	return kubeflowLabels(replicaTypeKey, name, r, ordinal)
}

func kubeflowLabels(roleKey, name string, r role, ordinal int) map[string]string {
	return merged(r.numbered(kubeflowPrefix+"replica-index", ordinal), map[string]string{kubeflowPrefix + "job-name": name, roleKey: r.name})
}

type pyTorchJob struct{ byReplicaType }

func (pyTorchJob) describe(object *unstructured.Unstructured) (workload, error) {
	j, err := decode[kubeflowJob](object)
	w := j.workload(j.Spec.PyTorch, "master", "worker")
	if w.minimum == 0 {
		w.minimum = int(j.Spec.ElasticPolicy.MinReplicas)
	}
	return w, err
}

type tfJob struct{ byReplicaType }

func (tfJob) describe(object *unstructured.Unstructured) (workload, error) {
	j, err := decode[kubeflowJob](object)
	return j.workload(j.Spec.TF, "chief", "master", "ps", "worker", "evaluator"), err
}

type mpiJob struct{}

func (mpiJob) describe(object *unstructured.Unstructured) (workload, error) {
	j, err := decode[kubeflowJob](object)
	w := j.workload(j.Spec.MPI, "launcher", "worker")
	for i, r := range w.roles {
		if r.name == "launcher" { // It is the one pod of a Job.
			w.roles[i].apart, w.roles[i].unindexed = true, true
		}
	}
	if j.Spec.LauncherCreationPolicy == "WaitForWorkersReady" {
		// The deadline is the launcher Job's, whose start the MPIJob does not record.
		w.inOrder, w.endsAt = true, time.Time{}
	}
	return w, err
}

func (mpiJob) roleOf(pod labels.Labels) string { return pod.Get(mpiRoleKey) }

func (mpiJob) labelsOf(name string, r role, ordinal int) map[string]string {
	return kubeflowLabels(mpiRoleKey, name, r, ordinal)
}
