package gang

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth/berth/internal/resources"
)

// Dialect is a family of PodGroup objects, named as in "a Volcano PodGroup".
type Dialect string

// The dialects that have PodGroups.
const (
	Kubernetes   Dialect = "Kubernetes"
	Coscheduling Dialect = "coscheduling"
	Volcano      Dialect = "Volcano"
)

// PodGroupKey names a PodGroup object.
type PodGroupKey struct {
	Dialect         Dialect
	Namespace, Name string
}

// PodGroup is what a PodGroup object says.
type PodGroup struct {
	Key PodGroupKey
	// Declaration is nil if it asks for no gang, or has a Fault.
	Declaration *Declaration
	Fault       error
	// DisruptAll means that its pods are evicted together or not at all.
	DisruptAll bool
}

// PodGroupAPI is one version of one dialect's PodGroups.
type PodGroupAPI struct {
	Dialect  Dialect
	Resource schema.GroupVersionResource
	Read     func(*unstructured.Unstructured) PodGroup
}

// PodGroupAPIs returns every API that Berth reads, with each dialect's versions
// in order of preference.
func PodGroupAPIs() []PodGroupAPI {
	return []PodGroupAPI{
		podGroupAPI[kubernetesSpec](Kubernetes, "scheduling.k8s.io", "v1beta1"),
		podGroupAPI[kubernetesSpec](Kubernetes, "scheduling.k8s.io", "v1alpha3"),
		podGroupAPI[kubernetesSpec](Kubernetes, "scheduling.k8s.io", "v1alpha2"),
		podGroupAPI[coschedulingSpec](Coscheduling, "scheduling.x-k8s.io", "v1alpha1"),
		podGroupAPI[volcanoSpec](Volcano, "scheduling.volcano.sh", "v1beta1"),
	}
}

// podGroupOf returns the PodGroup that a pod points at, and where it says so.
func podGroupOf(pod *v1.Pod) (PodGroupKey, value) {
	for _, pointer := range [...]struct {
		dialect Dialect
		name    value
	}{
		{Kubernetes, kubernetesPodGroup(pod)},
		{Coscheduling, coschedulingPodGroup(pod)},
		{Volcano, volcanoPodGroup(pod)},
	} {
		if pointer.name.text != "" {
			return PodGroupKey{pointer.dialect, pod.Namespace, pointer.name.text}, pointer.name
		}
	}
	return PodGroupKey{}, value{}
}

// podGroupSpec is the part of a dialect's spec that Berth reads.
type podGroupSpec interface {
	declare() (*Declaration, error)
}

func podGroupAPI[Spec podGroupSpec](dialect Dialect, group, version string) PodGroupAPI {
	return PodGroupAPI{
		Dialect:  dialect,
		Resource: schema.GroupVersionResource{Group: group, Version: version, Resource: "podgroups"},
		Read: func(object *unstructured.Unstructured) PodGroup {
			key := PodGroupKey{dialect, object.GetNamespace(), object.GetName()}
			declaration, err := declareSpec[Spec](object)
			if err != nil {
				return PodGroup{Key: key, Fault: fault(fmt.Sprintf("%s PodGroup %s", dialect, quote(key.Name)), err)}
			}
			return PodGroup{Key: key, Declaration: declaration, DisruptAll: dialect == Kubernetes && disruptsAll(object)}
		},
	}
}

func declareSpec[Spec podGroupSpec](object *unstructured.Unstructured) (*Declaration, error) {
	text, err := json.Marshal(object.Object["spec"])
	if err != nil {
		return nil, err
	}
	spec, err := decodeJSON[Spec](text)
	if err != nil {
		return nil, err
	}
	return spec.declare()
}

// minimums are the fields that coscheduling and Volcano have in common.
type minimums struct {
	MinMember    json.Number `json:"minMember"`
	MinResources quantities  `json:"minResources"`
}

// asGang returns one group of minMember pods, with minResources as its quota.
func (m minimums) asGang() (*Declaration, error) {
	count, err := parseCount(cmp.Or(m.MinMember.String(), "0"), 0)
	if err != nil {
		return nil, fmt.Errorf("minMember %w", err)
	}
	list, err := m.MinResources.parse()
	if err != nil {
		return nil, fmt.Errorf("minResources %w", err)
	}
	return &Declaration{Groups: []Group{{Min: count}}, Quota: requestsIn(list)}, nil
}

// quotaOnly matches ResourceQuota's names that look like extended resources.
var quotaOnly = regexp.MustCompile(`^limits\.|^count/|\.storageclass\.storage\.k8s\.io/`)

// requestsIn keeps what pods take from nodes. Volcano's users also write in
// ResourceQuota's terms: requests.cpu, limits.cpu, requests.storage, count/pods.
func requestsIn(list v1.ResourceList) resources.Vector {
	var total resources.Vector
	for key, quantity := range list {
		name := resources.Name(strings.TrimPrefix(string(key), v1.DefaultResourceRequestsPrefix))
		if name == v1.ResourcePods || isRequestable(name) && !quotaOnly.MatchString(string(name)) {
			total = total.Max(resources.Of(name, resources.Amount(name, quantity)))
		}
	}
	return total
}

// ifAnything seals a PodGroup's declaration, or returns nil if it asks for
// nothing. A quota or a queue with no minimum applies from the first pod.
func (d *Declaration) ifAnything() *Declaration {
	if d.members() == 0 {
		if d.Quota.IsZero() && d.Queue == "" {
			return nil
		}
		d.Groups = []Group{{Min: 1}}
	}
	return d.sealed()
}
