// Package webhook is the optional mutating admission webhook. It parks a
// backlog behind a scheduling gate, where it costs kube-scheduler nothing and no
// autoscaler sees it, and sends the pods of namespaces that opt in to Berth's
// scheduler. It never refuses a pod.
package webhook

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/gorilla/mux"
	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/engine"
)

const (
	// optInLabel, set to "true" on a namespace, has schedulerName filled in.
	optInLabel = "berth.dev/schedule"
	// maxRequestBytes is above any object that the API server takes, twice.
	maxRequestBytes = 8 << 20
)

// Cluster is what the webhook asks. No method may wait for the network.
type Cluster interface {
	Acting() bool
	ShouldPark(*engine.Pod) bool
	NamespaceLabels(name string) map[string]string
}

// NewHandler serves POST /mutate.
func NewHandler(cluster Cluster, config engine.Config) http.Handler {
	router := mux.NewRouter()
	router.Methods(http.MethodPost).Path("/mutate").Handler(mutator{cluster, config})
	return router
}

type mutator struct {
	cluster Cluster
	config  engine.Config
}

func (m mutator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&review)
	if err == nil && review.Request == nil {
		err = errors.New("it has no request")
	}
	if err != nil {
		http.Error(w, "malformed AdmissionReview: "+err.Error(), http.StatusBadRequest)
		return
	}
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	if patch, err := m.patchFor(review.Request); err != nil {
		response.Warnings = []string{"Berth left this pod as it is: " + err.Error()}
	} else if patch != nil {
		response.Patch, response.PatchType = patch, new(admissionv1.PatchTypeJSONPatch)
	}
	if !m.cluster.Acting() {
		// A standby cannot tell a backlog. A Service picks a replica for each
		// connection, so hanging up moves the API server to the one that can.
		w.Header().Set("Connection", "close")
	}
	w.Header().Set("Content-Type", "application/json")
	// This fails only if the caller has hung up.
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

// operation is one step of a JSON Patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

func (m mutator) patchFor(request *admissionv1.AdmissionRequest) ([]byte, error) {
	if !createsPod(request) || m.isSystem(request.Namespace) {
		return nil, nil
	}
	var pod v1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return nil, err
	}
	pod.Namespace = request.Namespace
	if operations := m.mutate(&pod); len(operations) > 0 {
		return json.Marshal(operations)
	}
	return nil, nil
}

func (m mutator) mutate(pod *v1.Pod) []operation {
	if pod.Spec.NodeName != "" {
		return nil
	}
	var operations []operation
	if m.shouldAdopt(pod) {
		pod.Spec.SchedulerName = m.config.SchedulerNames[0]
		operations = append(operations, operation{"add", "/spec/schedulerName", pod.Spec.SchedulerName})
	}
	gate := v1.PodSchedulingGate{Name: engine.Gate}
	if m.isOurs(pod) && !slices.Contains(pod.Spec.SchedulingGates, gate) && m.shouldGate(engine.ReadPod(pod)) {
		operations = append(operations, operation{"add", "/spec/schedulingGates", append(pod.Spec.SchedulingGates, gate)})
	}
	return operations
}

// shouldGate need not ask if all pods are gated, so a standby can answer too.
func (m mutator) shouldGate(pod *engine.Pod) bool {
	return m.config.GateAllPods && m.config.MayGate(pod) || m.cluster.ShouldPark(pod)
}

func createsPod(request *admissionv1.AdmissionRequest) bool {
	return request.Operation == admissionv1.Create && request.Resource.Group == "" && request.Resource.Resource == "pods" && request.SubResource == ""
}

func (m mutator) isSystem(namespace string) bool {
	return namespace == m.config.Namespace || strings.HasPrefix(namespace, "kube-")
}

func (m mutator) isOurs(pod *v1.Pod) bool {
	return slices.Contains(m.config.SchedulerNames, pod.Spec.SchedulerName)
}

// shouldAdopt leaves alone a pod that chose a scheduler. The API server has
// already filled in the default for one that did not.
func (m mutator) shouldAdopt(pod *v1.Pod) bool {
	return pod.Spec.SchedulerName == v1.DefaultSchedulerName && !m.isOurs(pod) &&
		m.cluster.NamespaceLabels(pod.Namespace)[optInLabel] == "true"
}
