package kube

import (
	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/engine"
)

// jobKind tells the engine which Jobs would survive an eviction.
func jobKind(c clients, log *zap.Logger) kind[*batchv1.Job, engine.Job] {
	return kind[*batchv1.Job, engine.Job]{
		name:   "jobs",
		source: optional(sourceOf(c.batch.Jobs(metav1.NamespaceAll), ""), &batchv1.JobList{}, log, "Cannot list Jobs; their pods will not borrow reserved room"),
		read:   engine.ReadJob,
		set:    func(t *term, _ types.NamespacedName, job engine.Job) { t.engine.SetJob(job) },
		remove: func(t *term, _ types.NamespacedName, job engine.Job) { t.engine.DeleteJob(job.UID) },
	}
}
