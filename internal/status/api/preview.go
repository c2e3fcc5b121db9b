package api

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// PreviewPath takes a Submission by POST, changes nothing, and answers with an Explanation.
const PreviewPath = "/api/v1/preview"

// Submission is work that has not been created.
type Submission struct {
	Namespace string `json:"namespace"`
	// Manifest is a pod or a workload. A CronJob or a TrainJob is followed by the Job or the JobSet that it would make.
	Manifest []*unstructured.Unstructured `json:"manifest"`
	// Pods has one of each role that starts first, as the API server would store it.
	Pods []*v1.Pod `json:"pods"`
}
