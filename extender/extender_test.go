package extender

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gorilla/mux"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
)

// scripted gives fixed answers, and notes what it was asked.
type scripted struct {
	filter  FilterResult
	scores  []int64
	victims map[string][]types.UID
	err     error
	asked   string
}

func (s *scripted) Filter(_ context.Context, request FilterRequest) (FilterResult, error) {
	s.asked = fmt.Sprint("filter ", request.Pod.UID, request.Nodes)
	return s.filter, s.err
}

func (s *scripted) Prioritize(_ context.Context, pod types.UID, nodes []string) ([]int64, error) {
	s.asked = fmt.Sprint("prioritize ", pod, nodes)
	return s.scores, s.err
}

func (s *scripted) Preempt(_ context.Context, pod *Pod, candidates map[string][]types.UID) (map[string][]types.UID, error) {
	s.asked = fmt.Sprint("preempt ", pod.UID, candidates)
	return s.victims, s.err
}

func (s *scripted) Bind(_ context.Context, pod PodRef, node string) error {
	s.asked = fmt.Sprintf("bind %s %s %s", pod, pod.UID, node)
	return s.err
}

func handlerFor(scheduler Scheduler) http.Handler {
	router := mux.NewRouter()
	Register(router, scheduler, func(string, time.Duration) {})
	return router
}

func post(handler http.Handler, hook string, body io.Reader) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/"+hook, body))
	return response
}

func encode[T any](t testing.TB, value T) []byte {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// hookCase is a call and its answer in kube-scheduler's own types.
type hookCase[A, R any] struct {
	args      A
	scheduler scripted
	wantAsked string
	want      R
}

func runCases[A, R any](t *testing.T, hook string, cases map[string]hookCase[A, R]) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			response := post(handlerFor(&test.scheduler), hook, bytes.NewReader(encode(t, test.args)))
			var got R
			if err := json.Unmarshal(response.Body.Bytes(), &got); err != nil || response.Code != http.StatusOK {
				t.Fatalf("got %d %s", response.Code, response.Body)
			}
			if test.scheduler.asked != test.wantAsked {
				t.Errorf("asked %q, want %q", test.scheduler.asked, test.wantAsked)
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func podWithUID(uid types.UID) *v1.Pod {
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "train", UID: uid}}
}

func nodeObjects(names ...string) *v1.NodeList {
	list := &v1.NodeList{Items: []v1.Node{}}
	for _, name := range names {
		list.Items = append(list.Items, v1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"zone": "<" + name + ">"}},
			Status:     v1.NodeStatus{Allocatable: v1.ResourceList{v1.ResourceCPU: resource.MustParse("4")}},
		})
	}
	return list
}

var (
	byName      = extenderv1.ExtenderArgs{Pod: podWithUID("u"), NodeNames: &[]string{"a", "b"}}
	byObject    = extenderv1.ExtenderArgs{Pod: podWithUID("u"), Nodes: nodeObjects("a", "b")}
	errNotReady = errors.New("not ready")
)

func TestFilter(t *testing.T) {
	type result = extenderv1.ExtenderFilterResult
	allowB, refuse := scripted{filter: FilterResult{Nodes: []string{"b"}}}, scripted{filter: FilterResult{Reason: "full"}}
	bothFull := extenderv1.FailedNodesMap{"a": "full", "b": "full"}
	runCases(t, "filter", map[string]hookCase[extenderv1.ExtenderArgs, result]{
		"names":           {byName, allowB, "filter u[a b]", result{NodeNames: &[]string{"b"}}},
		"objects":         {byObject, allowB, "filter u[a b]", result{Nodes: nodeObjects("b")}},
		"names refused":   {byName, refuse, "filter u[a b]", result{NodeNames: &[]string{}, FailedAndUnresolvableNodes: bothFull}},
		"objects refused": {byObject, refuse, "filter u[a b]", result{Nodes: nodeObjects(), FailedAndUnresolvableNodes: bothFull}},
		"not ready":       {byName, scripted{err: errNotReady}, "filter u[a b]", result{NodeNames: &[]string{}, Error: "not ready"}},
	})
}

func TestPrioritize(t *testing.T) {
	type result = extenderv1.HostPriorityList
	preferB, want := scripted{scores: []int64{0, 10}}, result{{Host: "a"}, {Host: "b", Score: 10}}
	runCases(t, "prioritize", map[string]hookCase[extenderv1.ExtenderArgs, result]{
		"names":      {byName, preferB, "prioritize u[a b]", want},
		"objects":    {byObject, preferB, "prioritize u[a b]", want},
		"no opinion": {byName, scripted{}, "prioritize u[a b]", result{}},
	})
}

func TestPreempt(t *testing.T) {
	type args = extenderv1.ExtenderPreemptionArgs
	type result = extenderv1.ExtenderPreemptionResult
	type metaVictims = map[string]*extenderv1.MetaVictims
	uids := args{Pod: podWithUID("u"), NodeNameToMetaVictims: metaVictims{
		"a": {Pods: []*extenderv1.MetaPod{{UID: "x"}}, NumPDBViolations: 1},
		"b": {Pods: []*extenderv1.MetaPod{{UID: "y"}}},
	}}
	objects := args{Pod: podWithUID("u"), NodeNameToVictims: map[string]*extenderv1.Victims{
		"a": {Pods: []*v1.Pod{podWithUID("x")}, NumPDBViolations: 1},
		"b": {Pods: []*v1.Pod{podWithUID("y")}},
	}}
	widenA := scripted{victims: map[string][]types.UID{"a": {"x", "z"}}}
	want := result{NodeNameToMetaVictims: metaVictims{"a": {Pods: []*extenderv1.MetaPod{{UID: "x"}, {UID: "z"}}, NumPDBViolations: 1}}}
	const asked = "preempt umap[a:[x] b:[y]]"
	runCases(t, "preempt", map[string]hookCase[args, result]{
		"uids":     {uids, widenA, asked, want},
		"objects":  {objects, widenA, asked, want},
		"all veto": {uids, scripted{}, asked, result{NodeNameToMetaVictims: metaVictims{}}},
	})
}

func TestBind(t *testing.T) {
	type result = extenderv1.ExtenderBindingResult
	args := extenderv1.ExtenderBindingArgs{PodNamespace: "team", PodName: "train", PodUID: "u", Node: "a"}
	runCases(t, "bind", map[string]hookCase[extenderv1.ExtenderBindingArgs, result]{
		"bound":   {args, scripted{}, "bind team/train u a", result{}},
		"refused": {args, scripted{err: errNotReady}, "bind team/train u a", result{Error: "not ready"}},
	})
}

func TestHookWithNoErrorFieldFailsWhenNotReady(t *testing.T) {
	response := post(handlerFor(&scripted{err: errNotReady}), "prioritize", bytes.NewReader(encode(t, byName)))
	if response.Code != http.StatusServiceUnavailable || response.Body.String() != "not ready\n" {
		t.Errorf("got %d %q", response.Code, response.Body)
	}
}

func TestMalformedRequestIsRefusedWithItsCause(t *testing.T) {
	const pod = `"Pod":{"metadata":{"namespace":"n","name":"p","uid":"u"}}`
	for _, test := range []struct{ hook, body, want string }{
		{"filter", ``, "unexpected end"},
		{"filter", `{` + pod + `,"NodeNames":["a"]} trailing`, "invalid character"},
		{"filter", `null`, "no Pod"},
		{"filter", `{"Pod":{},"NodeNames":["a"]}`, "needs a name"},
		{"filter", `{` + pod + `}`, "neither NodeNames nor Nodes"},
		{"filter", `{` + pod + `,"NodeNames":"a"}`, "NodeNames"},
		{"filter", `{` + pod + `,"Nodes":{"items":[null]}}`, "has no name"},
		{"filter", `{"Pod":{"spec":{"overhead":{"cpu":"lots"}}}}`, "quantities must match"},
		{"prioritize", `{"NodeNames":["a"]}`, "no Pod"},
		{"prioritize", `{` + pod + `}`, "neither NodeNames nor Nodes"},
		{"preempt", `{}`, "no Pod"},
		{"preempt", `{` + pod + `}`, "neither NodeNameToMetaVictims"},
		{"preempt", `{` + pod + `,"NodeNameToMetaVictims":{"a":{"Pods":[null]}}}`, `on node "a" has no uid`},
		{"bind", `{"PodName":"p","PodNamespace":"n","PodUID":"u"}`, "and Node"},
	} {
		var scheduler scripted
		response := post(handlerFor(&scheduler), test.hook, strings.NewReader(test.body))
		if response.Code != http.StatusBadRequest || !strings.Contains(response.Body.String(), test.want) || scheduler.asked != "" {
			t.Errorf("%s %s: got %d %q and asked %q, want 400 with %q", test.hook, test.body, response.Code, response.Body, scheduler.asked, test.want)
		}
	}
}

func TestOversizedRequestIsRefused(t *testing.T) {
	announced := httptest.NewRequest(http.MethodPost, "/filter", bytes.NewReader(encode(t, byName)))
	announced.ContentLength = maxRequestBytes + 1
	chunked := httptest.NewRequest(http.MethodPost, "/bind", strings.NewReader(strings.Repeat(" ", maxBindBytes+1)))
	chunked.ContentLength = -1
	for _, request := range []*http.Request{announced, chunked} {
		var scheduler scripted
		response := httptest.NewRecorder()
		handlerFor(&scheduler).ServeHTTP(response, request)
		if response.Code != http.StatusRequestEntityTooLarge || !strings.Contains(response.Body.String(), "limit of") || scheduler.asked != "" {
			t.Errorf("%s: got %d %q and asked %q", request.URL, response.Code, response.Body, scheduler.asked)
		}
	}
}
