package devices

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/resources"
)

const (
	gpu   = "example.com/gpu"
	class = resources.DeviceClassPrefix + "gpu"
	fast  = `[{cel: {expression: 'device.attributes["gpu.example.com"].model == "fast"'}}]`
)

func parse[T any](text string) *T {
	var object T
	if err := yaml.UnmarshalStrict([]byte(text), &object); err != nil {
		panic(err)
	}
	return &object
}

func sliceOf(node string, devices ...string) *resourcev1.ResourceSlice {
	where := "nodeName: " + node
	if node == "" {
		where = "allNodes: true"
	}
	return parse[resourcev1.ResourceSlice](fmt.Sprintf(`spec: {driver: gpu.example.com, %s, pool: {name: p%s, resourceSliceCount: 1}, devices: [%s]}`, where, node, strings.Join(devices, ",")))
}

func plain(count int) (devices []string) {
	for i := range count {
		devices = append(devices, fmt.Sprintf("{name: d%d, attributes: {model: {string: %s}}}", i, []string{"fast", "slow"}[i%2]))
	}
	return devices
}

func newGPUs() *Tracker {
	t := NewTracker()
	t.SetClass("gpu", parse[resourcev1.DeviceClass](`{metadata: {name: gpu}, spec: {extendedResourceName: `+gpu+`, selectors: [{cel: {expression: 'device.driver == "gpu.example.com"'}}]}}`))
	t.SetSlice("n1", sliceOf("n1", plain(4)...))
	t.SetNode(nodeOf("n1"))
	t.Changes()
	return t
}

func nodeOf(name string) *v1.Node { return &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}} }

func amountOn(n *v1.Node, name resources.Name) int64 {
	return resources.FromList(n.Status.Allocatable).Get(name)
}

func setClaim(t *Tracker, name, text string) {
	t.SetClaim(types.NamespacedName{Name: name}, ReadClaim(parse[resourcev1.ResourceClaim](text)))
}

func asking(request string) string {
	return "spec: {devices: {requests: [{name: r, " + request + "}]}}"
}

func podOf(name, node, gang, claim string) *model.Pod {
	object := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
	if gang != "" {
		object.Labels = map[string]string{"berth.dev/gang": gang, "berth.dev/min-members": "2"}
	}
	object.Spec.NodeName, object.Spec.ResourceClaims = node, []v1.PodResourceClaim{{Name: "c", ResourceClaimName: &claim}}
	return model.ReadPod(object)
}

func TestWhatANodeHas(t *testing.T) {
	otherDriver, partial := sliceOf("n2", plain(2)...), sliceOf("n2", plain(2)...)
	otherDriver.Spec.Driver, partial.Spec.Pool.ResourceSliceCount = "nic.example.com", 2
	for name, test := range map[string]struct {
		slice *resourcev1.ResourceSlice
		want  int64
	}{
		"whole devices":         {sliceOf("n2", plain(8)...), 8},
		"more than a claim has": {sliceOf("n2", plain(40)...), 40},
		"one is tainted":        {sliceOf("n2", "{name: a}", "{name: b, taints: [{key: broken, effect: NoSchedule}]}"), 1},
		"another driver's":      {otherDriver, 0},
		"part of a pool":        {partial, 0},
		"one may be shared":     {sliceOf("n2", "{name: a}", "{name: b, allowMultipleAllocations: true}"), 0},
	} {
		tracker := newGPUs()
		tracker.SetNode(nodeOf("n2"))
		tracker.SetSlice("n2", test.slice)
		nodes, _ := tracker.Changes()
		if len(nodes) != 1 || amountOn(nodes[0], gpu) != test.want || amountOn(nodes[0], class) != test.want {
			t.Errorf("%s: got %v, want one node with %d", name, nodes, test.want)
		}
		tracker.SetSlice("n2", nil)
		if nodes, _ = tracker.Changes(); len(nodes) != 1 || len(nodes[0].Status.Allocatable) != 0 {
			t.Errorf("%s: without the slice, got %v", name, nodes)
		}
	}
}

func TestADevicePluginGoesFirst(t *testing.T) {
	for listed, want := range map[int64]int64{2: 2, 0: 4} {
		node := nodeOf("n1")
		node.Status.Allocatable = v1.ResourceList{gpu: resources.Quantity(gpu, listed)}
		if got := amountOn(newGPUs().SetNode(node), gpu); got != want {
			t.Errorf("the node lists %d: got %d, want %d", listed, got, want)
		}
	}
}

func TestWhatAPodAsksFor(t *testing.T) {
	for request, want := range map[string]struct {
		gpus   int64
		notice string
	}{
		"exactly: {deviceClassName: gpu, count: 2}":                                                              {2, ""},
		"exactly: {deviceClassName: gpu, count: 2, adminAccess: true}":                                           {0, ""},
		"exactly: {deviceClassName: gpu, allocationMode: All}":                                                   {1, "asks for all"},
		"firstAvailable: [{name: a, deviceClassName: gpu, count: 4}, {name: b, deviceClassName: gpu, count: 2}]": {2, "alternatives"},
		"firstAvailable: [{name: a, deviceClassName: gpu, count: 1}, {name: b, deviceClassName: tpu, count: 1}]": {0, "alternatives"},
	} {
		tracker := newGPUs()
		setClaim(tracker, "c", asking(request))
		got := tracker.SetPod(podOf("p", "", "", "c"))
		if got.Pod.Shape.Request.Get(gpu) != want.gpus || got.Pod.Size.Get(class) != want.gpus {
			t.Errorf("%s: its size is %v, want %d GPUs", request, got.Pod.Size, want.gpus)
		}
		if !strings.Contains(got.Notice, want.notice) || (got.Notice == "") != (want.notice == "") {
			t.Errorf("%s: it is told %q, want %q", request, got.Notice, want.notice)
		}
		if again := tracker.SetPod(podOf("p", "", "", "c")); again.Notice != "" {
			t.Errorf("%s: it is told twice", request)
		}
	}
}

func TestABoundPodIsChargedWhatItGot(t *testing.T) {
	tracker := newGPUs()
	setClaim(tracker, "c", asking("exactly: {deviceClassName: gpu, allocationMode: All}")+"\nstatus: {allocation: {devices: {results: [{request: r}, {request: r}, {request: r}]}}}")
	if got := tracker.SetPod(podOf("p", "n1", "", "c")).Pod.Size.Get(gpu); got != 3 {
		t.Errorf("got %d, want 3", got)
	}
}

func TestSelectorsAreCountedOnTheNodes(t *testing.T) {
	tracker := newGPUs()
	setClaim(tracker, "c", asking("exactly: {deviceClassName: gpu, selectors: "+fast+"}"))
	size := tracker.SetPod(podOf("p", "", "", "c")).Pod.Size.Sub(resources.Slot())
	nodes, _ := tracker.Changes()
	if len(nodes) != 1 || size.CountIn(resources.FromList(nodes[0].Status.Allocatable)) != 2 {
		t.Errorf("%v should fit twice in %v", size, nodes)
	}
}

func TestOnlySoManySelectorsAreCountedAtOnce(t *testing.T) {
	tracker := newGPUs()
	add := func(i int) Change {
		name := fmt.Sprint(i)
		setClaim(tracker, name, asking("exactly: {deviceClassName: gpu, selectors: [{cel: {expression: '0 <= "+name+"'}}]}"))
		return tracker.SetPod(podOf(name, "", "", name))
	}
	for i := range mostSelections {
		add(i)
	}
	if got := add(100); !strings.Contains(got.Notice, "too many") || got.Pod.Size.Get(gpu) != 1 {
		t.Errorf("past the limit, got %q and %v", got.Notice, got.Pod.Size)
	}
	tracker.DeletePod("0")
	if got := add(101); got.Notice != "" {
		t.Errorf("once a selector is out of use, got %q", got.Notice)
	}
}

func TestAPodIsHeldUntilItsClaimIsSeen(t *testing.T) {
	if pod := podOf("p", "", "", "c"); NewTracker().SetPod(pod).Pod != pod {
		t.Error("a pod was changed in a cluster with no DeviceClass")
	}
	tracker := newGPUs()
	if hold := tracker.SetPod(podOf("p", "", "", "c")).Pod.Inferred().Hold; hold != "it waits for ResourceClaim c to exist" {
		t.Errorf("got %q", hold)
	}
	setClaim(tracker, "c", asking("exactly: {deviceClassName: gpu}"))
	if _, pods := tracker.Changes(); len(pods) != 1 || pods[0].Pod.IsHeldByOwner() || pods[0].Pod.Size.Get(gpu) != 1 {
		t.Errorf("got %v", pods)
	}
}

func TestDevicesOnTheNetworkAreLeftToKubeScheduler(t *testing.T) {
	tracker := newGPUs()
	setClaim(tracker, "c", asking("exactly: {deviceClassName: gpu}"))
	if pod := tracker.SetPod(podOf("p", "", "", "c")).Pod; pod.Uncounted().Get(gpu) != 0 {
		t.Errorf("with local devices, %v is uncounted", pod.Uncounted())
	}
	tracker.SetSlice("far", sliceOf("", plain(1)...))
	nodes, pods := tracker.Changes()
	if amountOn(nodes[0], gpu) != 0 || pods[0].Pod.Uncounted().Get(gpu) != 1 || !strings.Contains(pods[0].Notice, "not on one node") {
		t.Errorf("got %v and %v", nodes, pods)
	}
	tracker.SetSlice("far", nil)
	if nodes, pods = tracker.Changes(); amountOn(nodes[0], gpu) != 4 || pods[0].Pod.Unplanned() != "" {
		t.Errorf("once they are gone, got %v and %v", nodes, pods)
	}
}

func TestASharedClaimIsChargedOnce(t *testing.T) {
	tracker, charged := newGPUs(), map[string]int64{}
	setClaim(tracker, "c", asking("exactly: {deviceClassName: gpu}"))
	expect := func(want string) {
		t.Helper()
		_, pods := tracker.Changes()
		for _, change := range pods {
			charged[change.Pod.Name] = change.Pod.Size.Get(gpu)
		}
		if got := fmt.Sprint(charged); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	set := func(name, node, gang string) {
		charged[name] = tracker.SetPod(podOf(name, node, gang, "c")).Pod.Size.Get(gpu)
	}
	remove := func(name string) {
		tracker.DeletePod(types.UID(name))
		delete(charged, name)
	}
	set("g1", "", "g")
	set("g2", "", "g")
	set("lone", "", "")
	expect("map[g1:1 g2:0 lone:1]")
	set("lone", "n1", "")
	expect("map[g1:0 g2:0 lone:1]")
	set("g2", "n1", "g")
	expect("map[g1:0 g2:1 lone:0]")
	remove("g2")
	expect("map[g1:0 lone:1]")
	remove("lone")
	expect("map[g1:1]")
	if remove("g1"); len(tracker.pods)+len(tracker.claimUsers)+len(tracker.stalePods) > 0 {
		t.Error("the tracker remembers a pod that is gone")
	}
}

func TestASketchSharesAClaimAndLeavesNoPod(t *testing.T) {
	tracker := newGPUs()
	setClaim(tracker, "c", asking("exactly: {deviceClassName: gpu}"))
	tracker.SetPod(podOf("real", "", "", "c"))
	var charged []int64
	for _, p := range tracker.Sketch([]*model.Pod{podOf("g1", "", "g", "c"), podOf("g2", "", "g", "c"), podOf("g3", "", "g", "c")}) {
		charged = append(charged, p.Size.Get(gpu))
	}
	if got := fmt.Sprint(charged); got != "[1 0 0]" {
		t.Errorf("the copies are charged %s", got)
	}
	if _, changed := tracker.Changes(); len(changed) > 0 || len(tracker.pods) != 1 {
		t.Errorf("the tracker has %d pods, and has changed %v", len(tracker.pods), changed)
	}
}

func BenchmarkCountANode(b *testing.B) {
	tracker, slice := newGPUs(), sliceOf("n1", plain(8)...)
	for b.Loop() {
		tracker.SetSlice("n1", slice)
		tracker.Changes()
	}
}
