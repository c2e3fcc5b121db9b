package extender

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
)

// BenchmarkHooks times a call over HTTP, with all of it but the engine, for a
// Job's pod and a sample of 100 nodes that all pass. In the baseline the server
// only reads the request and writes the same answer, so the rest is the hook's.
func BenchmarkHooks(b *testing.B) {
	names := nodeNames(100)
	body := encode(b, extenderv1.ExtenderArgs{Pod: jobPod(), NodeNames: &names})
	hooks := handlerFor(fixed{})
	for _, hook := range []string{"filter", "prioritize"} {
		answer := post(hooks, hook, bytes.NewReader(body)).Body.Bytes()
		baseline := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
			_, _ = w.Write(answer)
		})
		b.Run(hook+"/baseline", func(b *testing.B) { callInTurn(b, baseline, hook, body) })
		b.Run(hook+"/berth", func(b *testing.B) { callInTurn(b, hooks, hook, body) })
	}
}

func callInTurn(b *testing.B, handler http.Handler, hook string, body []byte) {
	server := httptest.NewServer(handler)
	defer server.Close()
	for b.Loop() {
		callAsScheduler(b, server, hook, body)
	}
}

// fixed passes every node, and has no opinion.
type fixed struct{ Scheduler }

func (fixed) Filter(_ context.Context, request FilterRequest) (FilterResult, error) {
	return FilterResult{Nodes: request.Nodes}, nil
}

func (fixed) Prioritize(context.Context, types.UID, []string) ([]int64, error) { return nil, nil }

// callAsScheduler reads one JSON value and no further, as kube-scheduler does.
func callAsScheduler(t testing.TB, server *httptest.Server, hook string, body []byte) {
	response, err := server.Client().Post(server.URL+"/"+hook, "application/json", bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(new(json.RawMessage)); err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v", hook, response.Status, err)
	}
}

func nodeNames(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("gpu-pool-a-%05d.cluster.internal", i)
	}
	return names
}

func jobPod() *v1.Pod {
	pod := podWithUID("0f8fad5b-d9cb-469f-a165-70867728950e")
	pod.Labels = map[string]string{"berth.dev/gang": "train", "berth.dev/min-members": "20", "batch.kubernetes.io/job-name": "train"}
	pod.ManagedFields = []metav1.ManagedFieldsEntry{{
		Manager:  "kube-controller-manager",
		FieldsV1: metav1.NewFieldsV1(`{` + strings.Repeat(`"f:terminationMessagePath":{".":{}},`, 40) + `".":{}}`),
	}}
	requests := v1.ResourceList{v1.ResourceCPU: resource.MustParse("4"), v1.ResourceMemory: resource.MustParse("16Gi")}
	container := v1.Container{Name: "main", Image: "example.com/train:v1", Resources: v1.ResourceRequirements{Requests: requests, Limits: requests}}
	for i := range 10 {
		container.Env = append(container.Env, v1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: "some value"})
	}
	pod.Spec.Containers = []v1.Container{container}
	return pod
}
