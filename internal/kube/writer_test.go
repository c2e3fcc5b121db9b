package kube

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/test/sandbox"
)

// writerRig is a writer on a real API server, whose rules these tests are about.
type writerRig struct {
	*sandbox.Cluster
	t        *testing.T
	writer   *writer
	outcomes chan error
	// faults each stand between one POST and the API server.
	faults chan fault
}

type fault func(*http.Request, http.RoundTripper) (*http.Response, error)

type faultyTransport struct {
	next   http.RoundTripper
	faults chan fault
}

func (f faultyTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodPost && len(f.faults) > 0 {
		return (<-f.faults)(request, f.next)
	}
	return f.next.RoundTrip(request)
}

func answerWith(code int) fault {
	return func(*http.Request, http.RoundTripper) (*http.Response, error) {
		return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"text/plain"}}, Body: io.NopCloser(strings.NewReader("injected"))}, nil
	}
}

func loseAnswer(request *http.Request, next http.RoundTripper) (*http.Response, error) {
	if response, err := next.RoundTrip(request); err == nil {
		_ = response.Body.Close()
	}
	return nil, errors.New("the answer was lost")
}

func newWriterRig(t *testing.T) *writerRig {
	r := &writerRig{Cluster: sandbox.Shared(t), t: t, outcomes: make(chan error, 1), faults: make(chan fault, 4)}
	config := rest.CopyConfig(r.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return faultyTransport{next, r.faults} })
	clients, err := newClients(config, 0, 0)
	sandbox.Must(t, "making clients", err)
	options := Options{Engine: engine.Config{Namespace: "berth-system"}, PlaceholderImage: "pause", Clock: clock.RealClock{}, Log: zap.NewNop()}
	r.writer = newWriter(clients.writes, options, func(_ engine.Effect, err error) { r.outcomes <- err }, func(string, engine.PodRef, error) {})
	go r.writer.queue.run(t.Context())
	return r
}

// do carries out an effect to its end.
func (r *writerRig) do(effect engine.Effect) {
	r.t.Helper()
	r.writer.submit(effect)
	r.Within(20*time.Second, "the write ends", func() bool {
		r.writer.queue.mu.Lock()
		defer r.writer.queue.mu.Unlock()
		return len(r.writer.queue.lines) == 0
	})
}

func (r *writerRig) expectOutcome(effect engine.Effect, want error) {
	r.t.Helper()
	r.do(effect)
	if got := <-r.outcomes; !errors.Is(got, want) {
		r.t.Errorf("%+v ended with %v, want %v", effect, got, want)
	}
}

func refTo(pod *v1.Pod) engine.PodRef {
	return engine.PodRef{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// earlierNamesake is a pod that had this one's name, and is gone.
func earlierNamesake(pod *v1.Pod) engine.PodRef {
	return engine.PodRef{Namespace: pod.Namespace, Name: pod.Name, UID: "earlier"}
}

func TestBindReportsOnlyAKnownOutcome(t *testing.T) {
	r := newWriterRig(t)
	for name, test := range map[string]struct {
		before   string
		faults   []fault
		want     error
		wantNode string
	}{
		"plain":           {wantNode: "a"},
		"already-there":   {before: "a", wantNode: "a"},
		"bound-elsewhere": {before: "b", want: engine.ErrRefused, wantNode: "b"},
		"denied":          {faults: []fault{answerWith(http.StatusForbidden)}, want: engine.ErrRefused},
		"throttled":       {faults: []fault{answerWith(http.StatusTooManyRequests), answerWith(http.StatusTooManyRequests)}, wantNode: "a"},
		"server-error":    {faults: []fault{answerWith(http.StatusInternalServerError), answerWith(http.StatusGatewayTimeout)}, wantNode: "a"},
		"answer-lost":     {faults: []fault{loseAnswer}, wantNode: "a"},
	} {
		pod := r.Create(sandbox.Pod(name, "1", sandbox.OnNode(test.before)))[0]
		for _, f := range test.faults {
			r.faults <- f
		}
		r.expectOutcome(engine.BindPod{Pod: refTo(pod), Node: "a", Annotations: map[string]string{"stamp": "1"}}, test.want)
		pod = r.Get(pod)
		if stamped := pod.Annotations["stamp"] == "1"; pod.Spec.NodeName != test.wantNode || stamped != (test.before != test.wantNode) {
			t.Errorf("%s: on node %q with annotations %v, want node %q", name, pod.Spec.NodeName, pod.Annotations, test.wantNode)
		}
	}
}

func TestNoWriteReachesALaterPodOfTheSameName(t *testing.T) {
	r := newWriterRig(t)
	plain, gated := sandbox.Pod("plain", "1"), sandbox.Pod("gated", "1")
	gated.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: engine.Gate}}
	before := r.Create(plain, gated)
	for _, gone := range []engine.PodRef{earlierNamesake(before[0]), earlierNamesake(before[1]), {Namespace: "default", Name: "none", UID: "none"}} {
		r.expectOutcome(engine.BindPod{Pod: gone, Node: "a"}, engine.ErrRefused)
		r.expectOutcome(engine.EvictPod{Pod: gone}, nil)
		r.do(engine.PatchPod{Pod: gone, Annotations: map[string]string{"wake": "1"}})
		r.do(engine.PatchPod{Pod: gone, Nominate: true, Node: "a"})
		r.do(engine.LiftGate{Pod: gone})
		r.do(engine.FailPod{Pod: gone})
	}
	for _, pod := range before {
		if now := r.Get(pod); now.ResourceVersion != pod.ResourceVersion {
			t.Errorf("pod %s was changed:\n%s", pod.Name, cmp.Diff(pod, now))
		}
	}
}

func TestPatchPod(t *testing.T) {
	r := newWriterRig(t)
	pod := r.Create(sandbox.Pod("a", "1", sandbox.Annotation("theirs", "1")))[0]
	type state struct {
		Annotations map[string]string
		Nominated   string
	}
	for _, step := range []struct {
		patch engine.PatchPod
		want  state
	}{
		{engine.PatchPod{Annotations: map[string]string{"ours": "1"}, Nominate: true, Node: "n"}, state{map[string]string{"theirs": "1", "ours": "1"}, "n"}},
		{engine.PatchPod{Annotations: map[string]string{"ours": "2"}}, state{map[string]string{"theirs": "1", "ours": "2"}, "n"}},
		{engine.PatchPod{Annotations: map[string]string{"ours": ""}, Nominate: true}, state{map[string]string{"theirs": "1"}, ""}},
	} {
		step.patch.Pod = refTo(pod)
		r.do(step.patch)
		now := r.Get(pod)
		if diff := cmp.Diff(step.want, state{now.Annotations, now.Status.NominatedNodeName}); diff != "" {
			t.Errorf("after %+v (-want +got):\n%s", step.patch, diff)
		}
	}

	bound := r.Create(sandbox.Pod("bound", "1", sandbox.OnNode("n")))[0]
	r.do(engine.PatchPod{Pod: refTo(bound), Annotations: map[string]string{"ours": "1"}, Nominate: true, Node: "other"})
	if got := r.Get(bound).Annotations["ours"]; got != "1" {
		t.Errorf("the annotation beside a late nomination is %q", got)
	}
}

func TestLiftGateLeavesOtherGates(t *testing.T) {
	r := newWriterRig(t)
	ours, theirs := v1.PodSchedulingGate{Name: engine.Gate}, v1.PodSchedulingGate{Name: "example.com/theirs"}
	for name, test := range map[string]struct{ gates, want []v1.PodSchedulingGate }{
		"none": {},
		"ours": {gates: []v1.PodSchedulingGate{ours}},
		"both": {gates: []v1.PodSchedulingGate{theirs, ours}, want: []v1.PodSchedulingGate{theirs}},
	} {
		pod := r.Create(sandbox.Pod(name, "1", func(pod *v1.Pod) { pod.Spec.SchedulingGates = test.gates }))[0]
		r.do(engine.LiftGate{Pod: refTo(pod)})
		if diff := cmp.Diff(test.want, r.Get(pod).Spec.SchedulingGates); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestFailPodSparesABoundPod(t *testing.T) {
	r := newWriterRig(t)
	for _, pod := range r.Create(sandbox.Pod("waiting", "1"), sandbox.Pod("bound", "1", sandbox.OnNode("n"))) {
		r.do(engine.FailPod{Pod: refTo(pod), Message: "timed out"})
		status := r.Get(pod).Status
		if failed := status.Phase == v1.PodFailed && status.Reason == engine.TimeoutReason; failed == sandbox.Bound(pod) {
			t.Errorf("pod %s is %s, with reason %q", pod.Name, status.Phase, status.Reason)
		}
	}
}

func TestEvictionRespectsBudgets(t *testing.T) {
	r := newWriterRig(t)
	r.AddNodes(sandbox.Node("n", "4"))
	r.StartKubelets(sandbox.KubeletOptions{})
	r.Apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: all, namespace: default}, spec: {minAvailable: 1, selector: {matchLabels: {guarded: "yes"}}}}`)
	guarded, free := sandbox.Pod("guarded", "1", sandbox.OnNode("n"), sandbox.Label("guarded", "yes")), sandbox.Pod("free", "1", sandbox.OnNode("n"))
	r.WaitRunning(r.Create(guarded, free)...)
	r.expectOutcome(engine.EvictPod{Pod: refTo(r.Get(guarded))}, engine.ErrRefused)
	r.faults <- answerWith(http.StatusTooManyRequests) // This one is overload, and no budget's.
	r.expectOutcome(engine.EvictPod{Pod: refTo(r.Get(free))}, nil)
	r.WaitGone(free)
}

func TestPlaceholderPod(t *testing.T) {
	r := newWriterRig(t)
	create := engine.CreatePlaceholderPod{PlaceholderPod: gang.PlaceholderPod{Name: "pending", GangID: "id", Shape: gang.ShapeOf(sandbox.Pod("member", "1"))}}
	r.expectOutcome(create, engine.ErrRefused) // Berth's namespace is missing.
	r.AddNamespace("berth-system")
	r.expectOutcome(create, nil)
	r.expectOutcome(create, nil)

	pod := r.List("berth.dev/placeholder")[0]
	owner, err := r.Client.CoreV1().ConfigMaps("berth-system").Get(t.Context(), stateName, metav1.GetOptions{})
	sandbox.Must(t, "reading the owner", err)
	if !metav1.IsControlledBy(pod, owner) || len(pod.Status.Conditions) != 1 || pod.Status.Conditions[0].Reason != v1.PodReasonUnschedulable {
		t.Errorf("owned by %v, with conditions %v", pod.OwnerReferences, pod.Status.Conditions)
	}

	r.expectOutcome(engine.DeletePlaceholderPod{Name: "pending"}, nil)
	r.expectOutcome(engine.DeletePlaceholderPod{Name: "pending"}, nil)
	r.WaitGone(pod)
}

func TestMarkNodeLeavesOthersGuardsAlone(t *testing.T) {
	r := newWriterRig(t)
	autoscaler, karpenter := scaleDownGuards[0], scaleDownGuards[1]
	theirs := map[string]string{karpenter: "true"}
	marked := map[string]string{karpenter: "true", autoscaler: "true", engine.ReservedAnnotation: "v1 " + autoscaler}
	r.AddNodes(sandbox.Node("n", "4", func(node *v1.Node) { node.Annotations = theirs }))
	for _, step := range []struct {
		reserved bool
		want     map[string]string
	}{{false, theirs}, {true, marked}, {true, marked}, {false, theirs}} {
		r.do(engine.MarkNode{Node: "n", Reserved: step.reserved})
		node, err := r.Client.CoreV1().Nodes().Get(t.Context(), "n", metav1.GetOptions{})
		sandbox.Must(t, "reading the node", err)
		if diff := cmp.Diff(step.want, node.Annotations); diff != "" {
			t.Errorf("reserved %t (-want +got):\n%s", step.reserved, diff)
		}
	}
	r.do(engine.MarkNode{Node: "gone", Reserved: true})
}

func TestQueuesAreSavedOnceTheNamespaceExists(t *testing.T) {
	r := newWriterRig(t)
	r.writer.submit(engine.SaveQueues{Text: "first"})
	r.AddNamespace("berth-system")
	r.do(engine.SaveQueues{Text: "second"})
	if got, err := loadState(t.Context(), r.writer.state.client); got[queuesKey] != "second" {
		t.Errorf("loaded %q, %v", got, err)
	}
}
