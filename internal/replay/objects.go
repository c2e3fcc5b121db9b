package replay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/trace"
)

const (
	schedulerName = "berth"
	gpu           = "nvidia.com/gpu"
)

func nodeName(index int) string { return fmt.Sprintf("node-%05d", index) }

// object has room for so many pods that only GPUs run out.
func (n *node) object(labels map[string]string) *v1.Node {
	labels[v1.LabelHostname] = n.name
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:              n.name,
			CreationTimestamp: metav1.NewTime(epoch.Add(-time.Hour)),
			Labels:            labels,
		},
		Status: v1.NodeStatus{Allocatable: v1.ResourceList{gpu: count(n.GPUs), v1.ResourcePods: count(max(110, n.GPUs))}},
	}
}

func count(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

func (j *job) uid() types.UID { return types.UID("job-" + strconv.Itoa(j.index)) }

// podObject is all that the engine learns of a job. It must not use the run time.
func (w *world) podObject(j *job, index int) *v1.Pod {
	owner := string(j.uid())
	name := fmt.Sprintf("%s-%d-%d", owner, j.attempt, index)
	p := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         metav1.NamespaceDefault,
			Name:              name,
			UID:               types.UID(name),
			CreationTimestamp: metav1.NewTime(w.wallTime().Truncate(time.Second)),
			Annotations:       map[string]string{},
			OwnerReferences:   []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: owner, UID: j.uid(), Controller: new(true)}},
		},
		Spec: v1.PodSpec{
			SchedulerName: schedulerName,
			RestartPolicy: v1.RestartPolicyNever,
			Affinity:      w.affinityOf(j.Job),
			Containers:    []v1.Container{{Resources: v1.ResourceRequirements{Requests: v1.ResourceList{gpu: count(j.GPUsPerPod)}}}},
		},
	}
	if j.Pods > 1 {
		p.Annotations["berth.dev/min-members"] = strconv.Itoa(j.Pods)
	}
	if j.Limit > 0 {
		p.Spec.ActiveDeadlineSeconds = new(int64(math.Ceil(j.Limit.Seconds())))
	}
	if j.User != "" {
		info, _ := json.Marshal(map[string]string{"user": j.User}) // strings always encode
		p.Annotations["yunikorn.apache.org/user.info"] = string(info)
	}
	if w.Queues != nil && j.Queue != "" {
		// The namespace serves placement rules that go by it.
		p.Annotations["berth.dev/queue"] = j.Queue
		p.Namespace = cmp.Or(strings.ToLower(j.Queue[strings.LastIndexByte(j.Queue, '.')+1:]), p.Namespace)
	}
	return p
}

func (w *world) affinityOf(job trace.Job) *v1.Affinity {
	if len(job.Models) == 0 {
		return nil
	}
	rule := v1.NodeSelectorRequirement{Key: modelLabel, Operator: v1.NodeSelectorOpIn, Values: w.models.acceptedBy(job)}
	terms := []v1.NodeSelectorTerm{{MatchExpressions: []v1.NodeSelectorRequirement{rule}}}
	return &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: terms}}}
}
