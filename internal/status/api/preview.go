package api

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// PreviewPath takes a Submission by POST, changes nothing, and answers with an Explanation.
const PreviewPath = "/api/v1/preview"

// Submission is work that has not been created.
type Submission struct {
	// Pod is as the API server would store it.
	Pod    *v1.Pod `json:"pod"`
	Copies int     `json:"copies"`
	// Owner is the workload that would make the pods, if any.
	Owner *unstructured.Unstructured `json:"owner,omitempty"`
}
