package extender

import (
	"bytes"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	gojson "github.com/goccy/go-json"
	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	"sigs.k8s.io/randfill"
)

func TestWaitingPodIsReadAsTheStandardLibraryReadsIt(t *testing.T) {
	for seed := range int64(100) {
		var sent, want v1.Pod
		randfill.NewWithSeed(seed).NumElements(1, 2).Funcs(func(*[]metav1.ManagedFieldsEntry, randfill.Continue) {}).Fill(&sent)
		text := encode(t, &sent)
		var got waitingPod
		if err := errors.Join(json.Unmarshal(text, &want), gojson.Unmarshal(text, &got)); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if !equality.Semantic.DeepEqual(want.ObjectMeta, got.Metadata.ObjectMeta) || !equality.Semantic.DeepEqual(want.Spec, got.Spec) {
			t.Fatalf("seed %d (-want +got):\n%s%s", seed, cmp.Diff(want.ObjectMeta, got.Metadata.ObjectMeta), cmp.Diff(want.Spec, got.Spec))
		}
	}
}

func FuzzHooks(f *testing.F) {
	f.Add(encode(f, byObject))
	f.Add(encode(f, extenderv1.ExtenderArgs{Pod: jobPod(), NodeNames: byName.NodeNames}))
	f.Add([]byte(`{"Pod":{"metadata":{"namespace":"n","name":"p","uid":"u"}},"NodeNameToVictims":{"a":{"Pods":[{"metadata":{"uid":"v"}}]}}}`))
	f.Add([]byte(`{"PodName":"p","PodNamespace":"n","PodUID":"u","Node":"a"}`))
	f.Fuzz(expectRefusedOrAnswered)
}

func expectRefusedOrAnswered(t *testing.T, body []byte) {
	var scheduler scripted
	handler := handlerFor(&scheduler)
	for _, hook := range []string{"filter", "prioritize", "preempt", "bind"} {
		scheduler.asked = ""
		response := post(handler, hook, bytes.NewReader(body))
		refused := response.Code/100 == 4 && scheduler.asked == ""
		answered := response.Code == http.StatusOK && json.Valid(body) && json.Valid(response.Body.Bytes())
		if !refused && !answered {
			t.Errorf("%s %.1000q: got %d %q", hook, body, response.Code, response.Body)
		}
	}
}

func TestEveryOneByteFaultIsRefusedOrHarmless(t *testing.T) {
	valid := encode(t, extenderv1.ExtenderArgs{Pod: podWithUID("u"), Nodes: nodeObjects("a")})
	for i := range valid {
		for _, fault := range []byte("{}[]\",:\\0e \x00\n\xff") {
			body := bytes.Clone(valid)
			body[i] = fault
			expectRefusedOrAnswered(t, body)
		}
		expectRefusedOrAnswered(t, valid[:i])
	}
	expectRefusedOrAnswered(t, bytes.Repeat([]byte(`{"x":`), 1<<20))
}

func TestSchedulerKeepsItsConnectionWhateverTheAnswersLength(t *testing.T) {
	var connections atomic.Int64
	server := httptest.NewUnstartedServer(handlerFor(fixed{}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	for count := range 300 {
		callAsScheduler(t, server, "filter", encode(t, extenderv1.ExtenderArgs{Pod: podWithUID("u"), NodeNames: new(nodeNames(count))}))
	}
	if got := connections.Load(); got != 1 {
		t.Errorf("300 calls took %d connections, want one", got)
	}
}

// FuzzAgainstTheStandardLibrary checks goccy/go-json, which the hooks use for
// its speed. What encoding/json would have written for kube-scheduler must be
// read alike by both, and each answer written alike.
func FuzzAgainstTheStandardLibrary(f *testing.F) {
	f.Add(encode(f, byObject))
	f.Add(encode(f, extenderv1.ExtenderArgs{Pod: jobPod(), NodeNames: &[]string{"a", "<\u2028\"\\\x00é😀>"}}))
	f.Add([]byte(`{"Pod":{"metadata":{"uid":"u"}},"NodeNameToVictims":{"a":{"Pods":[{"metadata":{"uid":"v"}}]}},"NodeNameToMetaVictims":{"b":{"Pods":[{"UID":"w"}],"NumPDBViolations":1}}}`))
	f.Add([]byte(`{"PodName":"p","PodNamespace":"n","PodUID":"u","Node":"a"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		readAlike[extenderv1.ExtenderArgs, filterArgs](t, body)
		readAlike[extenderv1.ExtenderArgs, prioritizeArgs](t, body)
		readAlike[extenderv1.ExtenderPreemptionArgs, preemptArgs](t, body)
		readAlike[extenderv1.ExtenderBindingArgs, bindArgs](t, body)

		text := strings.ToValidUTF8(string(body), "?")
		answer := filterResult{nodeSet{NodeNames: &[]string{text}}, extenderv1.FailedNodesMap{text: text}, text}
		written, err := gojson.Marshal(answer)
		var got filterResult
		if err = errors.Join(err, json.Unmarshal(written, &got)); err != nil || !reflect.DeepEqual(answer, got) {
			t.Errorf("%q is written as %s: %v", text, written, err)
		}
	})
}

func readAlike[Sent, Read any](t *testing.T, body []byte) {
	var sent Sent
	var want, got Read
	if json.Unmarshal(body, &sent) != nil {
		return
	}
	text, err := json.Marshal(sent)
	if err != nil || json.Unmarshal(text, &want) != nil {
		return // such as a time in the year 10000
	}
	if err := gojson.Unmarshal(text, &got); err != nil || !reflect.DeepEqual(want, got) {
		t.Errorf("%s\nis read as %+v, %v\nwant %+v", text, got, err, want)
	}
}
