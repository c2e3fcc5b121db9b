package model

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Job is what Berth keeps of a Kubernetes Job.
type Job struct {
	UID types.UID
	// SurvivesEviction is set if it would go on although all the pods that it
	// runs at once were evicted.
	SurvivesEviction bool
}

// ReadJob copies what the engine needs out of a Job.
func ReadJob(object *batchv1.Job) Job {
	return Job{UID: object.UID, SurvivesEviction: survivesEviction(object)}
}

// survivesEviction follows the Job controller, which counts each evicted pod as
// a failure unless a rule says otherwise.
func survivesEviction(job *batchv1.Job) bool {
	const defaultBackoffLimit = 6
	spec := &job.Spec
	switch action := actionOnEviction(spec.PodFailurePolicy); {
	case spec.ActiveDeadlineSeconds != nil:
		return false // starting over could take it past its deadline
	case action != batchv1.PodFailurePolicyActionCount:
		return action == batchv1.PodFailurePolicyActionIgnore
	case spec.BackoffLimitPerIndex != nil && *spec.BackoffLimitPerIndex <= job.Status.Failed:
		return false
	}
	atOnce := ptr.Deref(spec.Parallelism, 1)
	atOnce = min(atOnce, ptr.Deref(spec.Completions, atOnce))
	return ptr.Deref(spec.BackoffLimit, defaultBackoffLimit)-job.Status.Failed >= atOnce
}

// actionOnEviction returns that of the first rule that an evicted pod may match.
// Its exit code is not known, so a rule on codes counts only if it is fatal.
func actionOnEviction(policy *batchv1.PodFailurePolicy) batchv1.PodFailurePolicyAction {
	isDisruption := func(pattern batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
		return pattern.Type == v1.DisruptionTarget && pattern.Status != v1.ConditionFalse
	}
	for _, rule := range ptr.Deref(policy, batchv1.PodFailurePolicy{}).Rules {
		isFatal := rule.Action != batchv1.PodFailurePolicyActionIgnore && rule.Action != batchv1.PodFailurePolicyActionCount
		if slices.ContainsFunc(rule.OnPodConditions, isDisruption) || isFatal && matchesSignal(rule.OnExitCodes) {
			return rule.Action
		}
	}
	return batchv1.PodFailurePolicyActionCount
}

// matchesSignal reports whether a rule covers a container that SIGKILL or SIGTERM has ended.
func matchesSignal(codes *batchv1.PodFailurePolicyOnExitCodesRequirement) bool {
	return codes != nil && slices.ContainsFunc([]int32{137, 143}, func(code int32) bool {
		return slices.Contains(codes.Values, code) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn)
	})
}
