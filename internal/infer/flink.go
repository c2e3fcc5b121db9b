package infer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

type flinkDeployment struct{}

type flinkSpec struct {
	Mode           string            `json:"mode"`
	ServiceAccount string            `json:"serviceAccount"`
	Conf           map[string]scalar `json:"flinkConfiguration"`
	Template       template          `json:"podTemplate"`
	JobManager     flinkComponent    `json:"jobManager"`
	TaskManager    flinkComponent    `json:"taskManager"`
	Job            *struct {
		Parallelism scalar `json:"parallelism"`
		State       string `json:"state"`
	} `json:"job"`
}

type flinkComponent struct {
	Replicas *int32   `json:"replicas"`
	Template template `json:"podTemplate"`
	Resource struct {
		CPU    scalar `json:"cpu"`
		Memory scalar `json:"memory"`
	} `json:"resource"`
}

func (flinkDeployment) describe(object *unstructured.Unstructured) (workload, error) {
	o, err := decode[struct {
		Spec flinkSpec `json:"spec"`
	}](object)
	if err != nil {
		return workload{}, err
	}
	s := o.Spec
	taskManagers, err := s.taskManagers()
	return workload{
		roles: []role{
			s.role("jobmanager", countOf(s.JobManager.Replicas), s.JobManager),
			s.role("taskmanager", taskManagers, s.TaskManager),
		},
		inOrder: s.Mode != "standalone",
	}, err
}

// taskManagers is zero if they come on demand, as in a native session. A job
// that is being suspended needs none, but needs its JobManager for the savepoint.
func (s flinkSpec) taskManagers() (int, error) {
	switch {
	case s.Job == nil && s.Mode != "standalone", s.Job != nil && s.Job.State == "suspended":
		return 0, nil
	case s.Job == nil || s.TaskManager.Replicas != nil:
		return countOf(s.TaskManager.Replicas), nil
	}
	written := s.Job.Parallelism
	if written == "0" {
		written = ""
	}
	parallelism, parallelismErr := positive("parallelism", cmp.Or(written, s.Conf["parallelism.default"], "1"))
	slots, slotsErr := positive("taskmanager.numberOfTaskSlots", cmp.Or(s.Conf["taskmanager.numberOfTaskSlots"], "1"))
	if err := cmp.Or(parallelismErr, slotsErr); err != nil {
		return 0, err
	}
	return (parallelism-1)/slots + 1, nil
}

func positive(key string, text scalar) (int, error) {
	count, err := strconv.Atoi(string(text))
	if err != nil || count < 1 {
		return 0, fmt.Errorf("%s: %.64q is not a whole number of 1 or more", key, text)
	}
	return count, nil
}

// role lays the component's template over the common one.
func (s flinkSpec) role(name string, count int, c flinkComponent) role {
	t, own := s.Template, c.Template
	t.Metadata = podMetadata{merged(t.Metadata.Labels, own.Metadata.Labels), merged(t.Metadata.Annotations, own.Metadata.Annotations)}
	t.Spec.NodeSelector = merged(t.Spec.NodeSelector, own.Spec.NodeSelector)
	t.Spec.Tolerations = slices.Concat(t.Spec.Tolerations, own.Spec.Tolerations)
	t.Spec.Affinity = cmp.Or(own.Spec.Affinity, t.Spec.Affinity)
	t.Spec.Scheduler, t.Spec.PriorityClass = cmp.Or(own.Spec.Scheduler, t.Spec.Scheduler), cmp.Or(own.Spec.PriorityClass, t.Spec.PriorityClass)
	t.Spec.ServiceAccount = cmp.Or(s.ServiceAccount, own.Spec.ServiceAccount, t.Spec.ServiceAccount)
	t.Spec.Containers, t.Spec.InitContainers = overlaid(t.Spec.Containers, own.Spec.Containers), overlaid(t.Spec.InitContainers, own.Spec.InitContainers)
	t.written = slices.Concat(t.written, own.written)

	requests := quantities{v1.ResourceCPU: cmp.Or(c.Resource.CPU, s.Conf["kubernetes."+name+".cpu.amount"], "1")}
	if memory := cmp.Or(c.Resource.Memory, s.Conf[name+".memory.process.size"]); memory != "" {
		requests[v1.ResourceMemory] = memory
		// Flink's own notation, in which 2048m is 2 GiB, comes before Kubernetes'.
		if bytes, err := parseJVMSize(name, memory, 1); err == nil {
			requests[v1.ResourceMemory] = scalar(strconv.FormatInt(bytes, 10))
		}
	}
	return role{name: name, count: count, template: t.withMain("flink-main-container", requests), unindexed: true, apart: name == "jobmanager"}
}

func overlaid(common, own []container) []container {
	isReplaced := func(c container) bool {
		return slices.ContainsFunc(own, func(other container) bool { return other.Name == c.Name })
	}
	return append(slices.DeleteFunc(slices.Clone(common), isReplaced), own...)
}

// Flink puts these labels on its pods.
const (
	flinkModeKey    = "type"
	flinkNameKey    = "app"
	flinkRoleKey    = "component"
	flinkNativeMode = "flink-native-kubernetes"
)

func (flinkDeployment) workloadOf(pod labels.Labels) string {
	if mode := pod.Get(flinkModeKey); mode == flinkNativeMode || mode == "flink-standalone-kubernetes" {
		return pod.Get(flinkNameKey)
	}
	return ""
}

func (flinkDeployment) roleOf(pod labels.Labels) string { return pod.Get(flinkRoleKey) }

func (flinkDeployment) labelsOf(name string, r role, _ int) map[string]string {
	return map[string]string{flinkModeKey: flinkNativeMode, flinkNameKey: name, flinkRoleKey: r.name}
}
