package infer

import (
	"cmp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	rayGroupKey  = "ray.io/group"
	rayHead      = "headgroup"
	raySubmitter = "submitter"
)

type rayClusterSpec struct {
	Suspend     bool `json:"suspend"`
	Autoscaling bool `json:"enableInTreeAutoscaling"`
	Autoscaler  struct {
		Resources *requirements `json:"resources"`
	} `json:"autoscalerOptions"`
	Head struct {
		Template template `json:"template"`
	} `json:"headGroupSpec"`
	Workers []rayWorkerGroup `json:"workerGroupSpecs"`
}

type rayWorkerGroup struct {
	Name        string   `json:"groupName"`
	Replicas    int32    `json:"replicas"`
	MinReplicas int32    `json:"minReplicas"`
	MaxReplicas *int32   `json:"maxReplicas"`
	NumOfHosts  *int32   `json:"numOfHosts"`
	Suspend     bool     `json:"suspend"`
	Template    template `json:"template"`
}

// pods leaves out those that the autoscaler may take away.
func (g rayWorkerGroup) pods(autoscaling bool) int {
	replicas := g.Replicas
	if g.MaxReplicas != nil {
		replicas = min(replicas, *g.MaxReplicas)
	}
	switch {
	case g.Suspend:
		return 0
	case autoscaling || replicas < g.MinReplicas:
		replicas = g.MinReplicas
	}
	return int(replicas) * countOf(g.NumOfHosts)
}

// roles gives the head these sidecars, and the one that autoscaling adds.
func (s rayClusterSpec) roles(sidecars ...container) []role {
	if s.Autoscaling {
		resources := cmp.Or(s.Autoscaler.Resources, &requirements{Limits: cpuAndMemory("500m", "512Mi")})
		sidecars = append(sidecars, container{Resources: *resources, byOperator: true})
	}
	head := s.Head.Template
	head.Spec.Containers = slices.Concat(head.Spec.Containers, sidecars)
	roles := []role{{name: rayHead, count: 1, template: head}}
	for _, g := range s.Workers {
		roles = append(roles, role{name: g.Name, count: g.pods(s.Autoscaling), template: g.Template, replica: countOf(g.NumOfHosts)})
	}
	return roles
}

type rayCluster struct{}

func (rayCluster) describe(object *unstructured.Unstructured) (workload, error) {
	o, err := decode[struct {
		Spec rayClusterSpec `json:"spec"`
	}](object)
	return workload{roles: o.Spec.roles(), suspended: o.Spec.Suspend}, err
}

func (rayCluster) roleOf(pod labels.Labels) string { return pod.Get(rayGroupKey) }

func (rayCluster) labelsOf(_ string, r role, ordinal int) map[string]string {
	added, hosts := map[string]string{rayGroupKey: r.name}, r.replica
	if hosts > 0 {
		added["ray.io/worker-group-replica-index"] = strconv.Itoa(ordinal / hosts)
	}
	if hosts > 1 {
		added["ray.io/replica-host-index"] = strconv.Itoa(ordinal % hosts)
	}
	return added
}

// rayJob counts its submitter, which is created once the cluster is ready.
// Without room for that one pod, the cluster would idle for ever.
type rayJob struct{}

func (rayJob) describe(object *unstructured.Unstructured) (workload, error) {
	o, err := decode[struct {
		Spec struct {
			Cluster               *rayClusterSpec   `json:"rayClusterSpec"`
			ClusterSelector       map[string]string `json:"clusterSelector"`
			SubmissionMode        string            `json:"submissionMode"`
			Submitter             *template         `json:"submitterPodTemplate"`
			Suspend               bool              `json:"suspend"`
			ActiveDeadlineSeconds int64             `json:"activeDeadlineSeconds"`
			ShutDown              bool              `json:"shutdownAfterJobFinishes"`
			ShutDownAfterSeconds  int32             `json:"ttlSecondsAfterFinished"`
		} `json:"spec"`
		Status started `json:"status"`
	}](object)
	s := o.Spec
	w := workload{suspended: s.Suspend}
	if s.Cluster == nil || len(s.ClusterSelector) > 0 {
		return w, err
	}
	if s.ShutDown && s.ActiveDeadlineSeconds > 0 {
		w.endsAt = deadline(o.Status.StartTime, s.ActiveDeadlineSeconds+int64(s.ShutDownAfterSeconds))
	}
	submitter := container{Resources: requirements{Requests: cpuAndMemory("500m", "200Mi"), Limits: cpuAndMemory("1", "1Gi")}, byOperator: true}
	switch s.SubmissionMode {
	case "SidecarMode":
		w.roles = s.Cluster.roles(submitter)
	case "K8sJobMode", "":
		pod := cmp.Or(s.Submitter, &template{Spec: podSpec{Containers: []container{submitter}}})
		w.roles, w.inOrder = append(s.Cluster.roles(), role{name: raySubmitter, count: 1, template: *pod, apart: true}), true
	default:
		w.roles = s.Cluster.roles()
	}
	return w, err
}

func (rayJob) roleOf(pod labels.Labels) string { return cmp.Or(pod.Get(rayGroupKey), raySubmitter) }

func (rayJob) labelsOf(name string, r role, ordinal int) map[string]string {
	if r.name == raySubmitter {
		return nil
	}
	return rayCluster{}.labelsOf(name, r, ordinal)
}
