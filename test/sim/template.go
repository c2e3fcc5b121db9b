package sim

import (
	"encoding/json"
	"strconv"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/engine"
)

const highPriority = 100

// newPod writes a pod of a job as its user would.
func (j *job) newPod(name string, r *role, owner *metav1.OwnerReference) *pod {
	template := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: userNamespace, Name: name, Labels: j.labels()},
		Spec:       j.podSpec(),
	}
	if r.sliceSize > 0 {
		template.Labels[indexLabel] = strconv.Itoa(j.freeIndex(r))
	}
	if owner != nil {
		template.OwnerReferences = []metav1.OwnerReference{*owner}
	}
	annotations := j.annotations(r)
	if j.inferred {
		template.Labels, annotations = map[string]string{jobLabel: j.name, roleLabel: r.name}, nil
	}
	return &pod{
		PodRef: engine.PodRef{Namespace: userNamespace, Name: name},
		job:    j, role: r, template: template,
		size: r.size, annotations: annotations, gated: j.gated,
	}
}

func (j *job) owner() *metav1.OwnerReference {
	switch {
	case j.kind == daemon || j.impostor:
		return &metav1.OwnerReference{APIVersion: "apps/v1", Kind: "DaemonSet", Name: j.name, UID: j.uid, Controller: new(true)}
	case j.inferred:
		return j.ownerReference()
	case j.controlled:
		return &metav1.OwnerReference{APIVersion: "batch/v1", Kind: "Job", Name: j.name, UID: j.uid, Controller: new(true)}
	}
	return nil
}

func (j *job) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{jobLabel: j.name}}
}

func (j *job) labels() map[string]string {
	labels := map[string]string{jobLabel: j.name, "berth.dev/queue": j.queue}
	switch {
	case j.usesPodGroup:
		labels["scheduling.x-k8s.io/pod-group"] = j.name
	case j.kind == labelled:
		labels["berth.dev/gang"], labels["berth.dev/min-members"] = j.name, strconv.Itoa(j.minimum())
	case j.declares():
		labels["berth.dev/gang"] = j.name
	}
	return patched(labels, nil)
}

func (j *job) annotations(r *role) map[string]string {
	annotations := map[string]string{"berth.dev/on-timeout": j.onTimeout}
	if j.timeout > 0 {
		annotations["berth.dev/timeout"] = j.timeout.String()
	}
	if j.degradedTimeout > 0 {
		annotations["berth.dev/degraded-timeout"] = j.degradedTimeout.String()
	}
	if j.oneRack {
		annotations["berth.dev/topology"] = rackLabel
	}
	if r.sliceSize > 0 {
		annotations["berth.dev/slice-topology"], annotations["berth.dev/slice-size"] = rackLabel, strconv.Itoa(r.sliceSize)
	}
	if j.mixesModels {
		annotations["berth.dev/mix-models"] = "true"
	}
	if j.preferRack {
		annotations["berth.dev/prefer-topology"] = rackLabel
	}
	if j.declares() {
		annotations["berth.dev/task-group"] = r.name
	}
	if j.kind == declared || j.kind == driven && r == j.roles[0] {
		annotations["berth.dev/task-groups"] = j.taskGroups()
	}
	return patched(annotations, nil)
}

func (j *job) taskGroups() string {
	type taskGroup struct {
		Name          string            `json:"name"`
		MinMember     int               `json:"minMember"`
		MinResource   v1.ResourceList   `json:"minResource"`
		NodeSelector  map[string]string `json:"nodeSelector,omitempty"`
		SliceTopology string            `json:"sliceTopology,omitempty"`
		SliceSize     int               `json:"sliceSize,omitempty"`
	}
	var groups []taskGroup
	for _, r := range j.roles {
		group := taskGroup{r.name, r.min, r.declared.requests(), j.podSpec().NodeSelector, "", r.sliceSize}
		if r.sliceSize > 0 {
			group.SliceTopology = rackLabel
		}
		groups = append(groups, group)
	}
	text, err := json.Marshal(groups)
	j.w.must(err)
	return string(text)
}

func (j *job) podSpec() v1.PodSpec {
	podSpec := v1.PodSpec{
		SchedulerName:                 j.scheduler,
		ServiceAccountName:            j.user,
		Priority:                      &j.priority,
		Containers:                    []v1.Container{{Name: "main"}},
		TerminationGracePeriodSeconds: new(int64(j.grace.Seconds())),
		Affinity:                      j.affinity(),
	}
	if j.priority == highPriority {
		podSpec.PriorityClassName = "high"
	}
	if j.neverPreempts {
		podSpec.PreemptionPolicy = new(v1.PreemptNever)
	}
	if j.deadline > 0 {
		podSpec.ActiveDeadlineSeconds = new(int64(j.deadline.Seconds()))
	}
	if j.pool != "" {
		podSpec.NodeSelector = map[string]string{poolLabel: j.pool}
	}
	if j.hostPort {
		podSpec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
	}
	if j.node != "" {
		podSpec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}}
	}
	return podSpec
}

func (j *job) affinity() *v1.Affinity {
	switch {
	case j.node != "":
		pin := v1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{j.node}}
		terms := []v1.NodeSelectorTerm{{MatchFields: []v1.NodeSelectorRequirement{pin}}}
		return &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: terms}}}
	case j.apart:
		terms := []v1.PodAffinityTerm{{LabelSelector: j.selector(), TopologyKey: v1.LabelHostname}}
		return &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	}
	return nil
}
