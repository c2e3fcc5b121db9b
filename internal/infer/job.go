package infer

import (
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type job struct{ oneRole }

var jobKind = newKind("batch", "v1", "Job", "jobs", job{})

type jobSpec struct {
	Parallelism           *int32   `json:"parallelism"`
	Completions           *int32   `json:"completions"`
	CompletionMode        string   `json:"completionMode"`
	Suspend               bool     `json:"suspend"`
	ActiveDeadlineSeconds int64    `json:"activeDeadlineSeconds"`
	Template              template `json:"template"`
}

// pods is how many run at once.
func (s jobSpec) pods() int {
	if s.Completions == nil {
		return countOf(s.Parallelism)
	}
	return min(countOf(s.Parallelism), int(*s.Completions))
}

func (job) describe(object *unstructured.Unstructured) (workload, error) {
	o, err := decode[struct {
		Spec   jobSpec `json:"spec"`
		Status struct {
			StartTime     metav1.Time `json:"startTime"`
			Succeeded     int32       `json:"succeeded"`
			FailedIndexes string      `json:"failedIndexes"`
		} `json:"status"`
	}](object)
	return workload{
		roles:      []role{{count: o.Spec.pods(), template: o.Spec.Template, unindexed: o.Spec.CompletionMode != "Indexed"}},
		partlyDone: o.Status.Succeeded > 0 || o.Status.FailedIndexes != "",
		suspended:  o.Spec.Suspend,
		endsAt:     deadline(o.Status.StartTime, o.Spec.ActiveDeadlineSeconds),
	}, err
}

func (job) labelsOf(name string, r role, ordinal int) map[string]string {
	return merged(r.numbered(batchv1.JobCompletionIndexAnnotation, ordinal), map[string]string{batchv1.JobNameLabel: name, "job-name": name})
}

// cronJob only lends its labels to its Jobs, each of which is a gang. Its own
// suspend does not stop those that exist.
type cronJob struct{ oneRole }

func (cronJob) describe(*unstructured.Unstructured) (workload, error) { return workload{}, nil }

func (cronJob) child(object *unstructured.Unstructured, _ []*unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return childAt(object, "batch/v1", "Job", "spec", "jobTemplate")
}
