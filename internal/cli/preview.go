package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth/berth/internal/status/api"
)

// Preview says what would become of the one pod or workload among some objects, if it were created now.
func (c *Cluster) Preview(ctx context.Context, namespace string, objects []*unstructured.Unstructured) (api.Explanation, error) {
	job, err := submissionOf(objects)
	if err != nil {
		return api.Explanation{}, err
	}
	if namespace != "" && job.Pod.Namespace != "" && namespace != job.Pod.Namespace {
		return api.Explanation{}, fmt.Errorf("the file names namespace %q, and --namespace %q", job.Pod.Namespace, namespace)
	}
	if job.Pod.Namespace, err = c.Namespace(cmp.Or(job.Pod.Namespace, namespace)); err != nil {
		return api.Explanation{}, err
	}
	kube, err := c.Kubernetes()
	if err != nil {
		return api.Explanation{}, err
	}
	// Only the API server knows the pod's priority, its default requests and what webhooks will change.
	name := job.Pod.Name
	job.Pod.Name, job.Pod.GenerateName = "", "preview-"
	if job.Pod, err = kube.CoreV1().Pods(job.Pod.Namespace).Create(ctx, job.Pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
		return api.Explanation{}, fmt.Errorf("the API server would refuse its pods: %w", err)
	}
	job.Pod.Name = name
	client, err := c.Connect(ctx)
	if c.mayNotReachBerth(ctx, err) {
		return api.Explanation{}, fmt.Errorf("--filename needs the right to forward a port to Berth: %w", err)
	} else if err != nil {
		return api.Explanation{}, err
	}
	defer client.Close()
	return post[api.Explanation](ctx, client, api.PreviewPath, job)
}

func submissionOf(objects []*unstructured.Unstructured) (api.Submission, error) {
	var jobs []api.Submission
	for _, object := range objects {
		job, makesPods, err := podsOf(object)
		if err != nil {
			return job, fmt.Errorf("%s %q: %w", object.GetKind(), object.GetName(), err)
		}
		if makesPods {
			jobs = append(jobs, job)
		}
	}
	if len(jobs) != 1 {
		return api.Submission{}, fmt.Errorf("the file must have one Pod, Job, Deployment, ReplicaSet or StatefulSet, and has %d", len(jobs))
	}
	return jobs[0], nil
}

// templated is what the built-in workloads have in common.
type templated struct {
	Spec struct {
		Replicas    *int               `json:"replicas"`
		Parallelism *int               `json:"parallelism"`
		Completions *int               `json:"completions"`
		Template    v1.PodTemplateSpec `json:"template"`

		ManualSelector       bool                       `json:"manualSelector"`
		VolumeClaimTemplates []v1.PersistentVolumeClaim `json:"volumeClaimTemplates"`
	} `json:"spec"`
}

func podsOf(object *unstructured.Unstructured) (job api.Submission, makesPods bool, err error) {
	job = api.Submission{Pod: &v1.Pod{}, Copies: 1}
	switch object.GroupVersionKind().GroupKind().String() {
	case "Pod":
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, job.Pod)
		job.Pod.ResourceVersion = "" // the file may be from kubectl get
	case "Job.batch", "Deployment.apps", "ReplicaSet.apps", "StatefulSet.apps":
		var workload templated
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &workload)
		spec := workload.Spec
		job.Owner, job.Pod.ObjectMeta, job.Pod.Spec = object, spec.Template.ObjectMeta, spec.Template.Spec
		job.Copies = *cmp.Or(spec.Replicas, spec.Parallelism, new(1))
		job.Copies = min(job.Copies, *cmp.Or(spec.Completions, &job.Copies))
		job.Pod.Namespace = object.GetNamespace()
		mountClaims(job.Pod, spec.VolumeClaimTemplates)
		if name := object.GetName(); object.GetKind() == "Job" && name != "" && !spec.ManualSelector {
			// Affinity and spread between a Job's pods select them by these.
			job.Pod.Labels = labels.Merge(labels.Set{batchv1.JobNameLabel: name, "job-name": name}, job.Pod.Labels)
		}
	default:
		return job, false, nil
	}
	job.Pod.Name = cmp.Or(object.GetName(), object.GetGenerateName())
	return job, true, err
}

// mountClaims adds the volumes that a StatefulSet would, each in place of any of the same name.
func mountClaims(pod *v1.Pod, templates []v1.PersistentVolumeClaim) {
	for _, template := range templates {
		volume := v1.Volume{Name: template.Name}
		volume.PersistentVolumeClaim = &v1.PersistentVolumeClaimVolumeSource{ClaimName: template.Name + "-preview"}
		pod.Spec.Volumes = append(slices.DeleteFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Name == volume.Name }), volume)
	}
}
