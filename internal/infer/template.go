package infer

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/resources"
)

// template is the part of a pod template that decides where a pod fits.
type template struct {
	Metadata podMetadata `json:"metadata"`
	Spec     podSpec     `json:"spec"`

	// Only a draft needs these. written is all of it, in layers of which the later win.
	written []json.RawMessage
	claims  []claimTemplate
}

// claimTemplate is a volume that the controller adds.
type claimTemplate struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
}

func (t *template) UnmarshalJSON(text []byte) error {
	type fields template
	t.written = []json.RawMessage{slices.Clone(text)}
	return json.Unmarshal(text, (*fields)(t))
}

type podMetadata struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

type podSpec struct {
	Containers      []container                   `json:"containers"`
	InitContainers  []container                   `json:"initContainers"`
	Resources       *requirements                 `json:"resources"`
	HostNetwork     bool                          `json:"hostNetwork"`
	NodeSelector    map[string]string             `json:"nodeSelector"`
	Tolerations     []v1.Toleration               `json:"tolerations"`
	Affinity        *v1.Affinity                  `json:"affinity"`
	Spread          []v1.TopologySpreadConstraint `json:"topologySpreadConstraints"`
	SchedulingGroup *v1.PodSchedulingGroup        `json:"schedulingGroup"`

	// Only a draft needs these, which an operator may set from fields of its own.
	Scheduler      string `json:"schedulerName"`
	PriorityClass  string `json:"priorityClassName"`
	ServiceAccount string `json:"serviceAccountName"`
}

type container struct {
	Name          string                     `json:"name"`
	Resources     requirements               `json:"resources"`
	Ports         []v1.ContainerPort         `json:"ports"`
	RestartPolicy *v1.ContainerRestartPolicy `json:"restartPolicy"`
	// byOperator means that an operator makes it, or fills it in.
	byOperator bool
}

type requirements struct {
	Requests quantities `json:"requests"`
	Limits   quantities `json:"limits"`
}

// quantities are left as text, so that a fault can name its resource.
type quantities map[v1.ResourceName]scalar

// scalar is a JSON string or number, as text.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) error {
	if string(text) != "null" {
		*s = scalar(strings.Trim(string(text), `"`))
	}
	return nil
}

func cpuAndMemory(cpu, memory scalar) quantities {
	return quantities{v1.ResourceCPU: cpu, v1.ResourceMemory: memory}
}

// pod returns what the API server would make of the template.
func (t template) pod(namespace string) (*v1.Pod, error) {
	s := t.Spec
	pod := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: t.Metadata.Labels},
		Spec: v1.PodSpec{
			NodeSelector: s.NodeSelector, Tolerations: s.Tolerations,
			Affinity: s.Affinity, TopologySpreadConstraints: s.Spread,
		},
	}
	var err error
	if pod.Spec.Containers, err = s.withDefaults(s.Containers); err != nil {
		return nil, err
	}
	if pod.Spec.InitContainers, err = s.withDefaults(s.InitContainers); err != nil {
		return nil, err
	}
	if s.Resources != nil {
		requests, err := s.Resources.requests()
		if err != nil {
			return nil, err
		}
		pod.Spec.Resources = &v1.ResourceRequirements{Requests: requests}
	}
	return pod, nil
}

func (s podSpec) withDefaults(written []container) ([]v1.Container, error) {
	containers := make([]v1.Container, len(written))
	for i, c := range written {
		requests, err := c.Resources.requests()
		if err != nil {
			return nil, err
		}
		if s.HostNetwork {
			for j := range c.Ports {
				c.Ports[j].HostPort = c.Ports[j].ContainerPort
			}
		}
		containers[i] = v1.Container{Resources: v1.ResourceRequirements{Requests: requests}, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
	}
	return containers, nil
}

// requests takes a limit with no request as the request too.
func (r requirements) requests() (v1.ResourceList, error) {
	written := merged(r.Limits, r.Requests)
	list := make(v1.ResourceList, len(written))
	for _, name := range slices.Sorted(maps.Keys(written)) {
		quantity, err := resources.ParseRequest(string(written[name]))
		if err != nil {
			return nil, fmt.Errorf("%s: %.64q %w", name, written[name], err)
		}
		list[name] = quantity
	}
	return list, nil
}

// merged returns a new map, in which the later layers win.
func merged[M ~map[K]V, K comparable, V any](layers ...M) M {
	all := M{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

// withMain gives the main container of a template the requests that an operator
// works out for it. With no name, the first container is the main one.
func (t template) withMain(name string, requests quantities) template {
	containers := slices.Clone(t.Spec.Containers)
	i := slices.IndexFunc(containers, func(c container) bool { return c.Name == name || name == "" })
	if i < 0 {
		i, containers = len(containers), append(containers, container{})
	}
	own := containers[i].Resources
	containers[i].byOperator = true
	containers[i].Resources = requirements{Requests: merged(own.Requests, requests), Limits: merged(own.Limits, requests)}
	t.Spec.Containers = containers
	return t
}
