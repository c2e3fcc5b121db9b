package main

import (
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/test/sandbox"
)

// timeJobs times gangs of two that arrive as Jobs, each followed at once by its
// pods. The rest of the Jobs already run, with one pod each. Both rows create
// the same objects; with labels by hand, Berth does not read the Jobs.
func (r *round) timeJobs(total, pods int) {
	arriving := pods / r.gangSize
	r.AddNamespace("other")
	r.submitJobs("other", total-arriving, 1, func(i int) string { return nodeName(i % r.nodes) })
	r.start("--infer-gangs")
	bindings, writes, began := r.watchBindings(pods), r.podWrites(), time.Now()
	r.submitJobs(workNamespace, arriving, r.gangSize, func(int) string { return "" })
	_, last := bindings()
	r.sample[rate] = float64(pods) / last.Sub(began).Seconds()
	r.sample[writesPerPod] = (r.settledPodWrites()-writes)/float64(pods) - 1 // less its creation
}

// submitJobs does the Job controller's part too, which would otherwise set the pace.
func (r *round) submitJobs(namespace string, count, size int, nodeOf func(int) string) {
	indexes := make([]int, count)
	for i := range indexes {
		indexes[i] = i
	}
	sandbox.InParallel(r.t, "submitting Jobs", indexes, func(ctx context.Context, i int) error {
		name := fmt.Sprintf("job-%05d", i)
		template := sandbox.Pod(name, "1", sandbox.InNamespace(namespace))
		template.Spec.RestartPolicy = v1.RestartPolicyNever
		if !r.infers {
			sandbox.Label("berth.dev/infer-gang", "false")(template)
		}
		if !r.infers && size > 1 {
			sandbox.Gang(name, size)(template)
		}
		job, err := r.Client.BatchV1().Jobs(namespace).Create(ctx, &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: batchv1.JobSpec{
				Parallelism: new(int32(size)),
				Template:    v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels}, Spec: template.Spec},
			},
		}, metav1.CreateOptions{})
		for n := 0; n < size && err == nil; n++ {
			pod := template.DeepCopy()
			pod.Name, pod.Labels, pod.Spec.NodeName = fmt.Sprintf("%s-%d", name, n), job.Spec.Template.Labels, nodeOf(i)
			pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
			_, err = r.Client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
		}
		return err
	})
}
