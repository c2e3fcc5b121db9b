package cli

import (
	"cmp"
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth/berth/internal/infer"
	"github.com/berth/berth/internal/status/api"
)

// Preview says what would become of the one pod or workload among some objects, if it were created now.
func (c *Cluster) Preview(ctx context.Context, namespace string, objects []*unstructured.Unstructured, kinds infer.Kinds) (api.Explanation, error) {
	job, err := c.submissionOf(ctx, namespace, objects, kinds)
	if err != nil {
		return api.Explanation{}, err
	}
	client, err := c.Connect(ctx)
	if c.mayNotReachBerth(ctx, err) {
		return api.Explanation{}, fmt.Errorf("--filename needs the right to forward a port to Berth: %w", err)
	} else if err != nil {
		return api.Explanation{}, err
	}
	defer client.Close()
	return post[api.Explanation](ctx, client, api.PreviewPath, job)
}

func (c *Cluster) submissionOf(ctx context.Context, namespace string, objects []*unstructured.Unstructured, kinds infer.Kinds) (job api.Submission, err error) {
	if job.Manifest, err = onlyManifest(objects, kinds); err != nil {
		return job, err
	}
	inFile := job.Manifest[0].GetNamespace()
	if namespace != "" && inFile != "" && namespace != inFile {
		return job, fmt.Errorf("the file names namespace %q, and --namespace %q", inFile, namespace)
	}
	if job.Namespace, err = c.Namespace(cmp.Or(inFile, namespace)); err != nil {
		return job, err
	}
	draft, err := kinds.Draft(job.Manifest, job.Namespace)
	if err != nil {
		return job, err
	}
	kube, err := c.Kubernetes()
	if err != nil {
		return job, err
	}
	// Only the API server knows a pod's priority, its default requests and what webhooks will change.
	for _, template := range draft.Templates {
		pod, err := kube.CoreV1().Pods(job.Namespace).Create(ctx, template, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return job, fmt.Errorf("the API server would refuse its pods: %w", err)
		}
		job.Pods = append(job.Pods, pod)
	}
	return job, nil
}

func onlyManifest(objects []*unstructured.Unstructured, kinds infer.Kinds) (infer.Manifest, error) {
	var found []infer.Manifest
	for _, object := range objects {
		if object.GetName() == "" {
			object.SetName(object.GetGenerateName())
		}
		switch manifest, err := kinds.Manifest(object, objects); {
		case err != nil:
			return nil, err
		case manifest != nil:
			found = append(found, manifest)
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("the file must have one Pod, Job or other workload of a kind that Berth knows, and has %d", len(found))
	}
	return found[0], nil
}
