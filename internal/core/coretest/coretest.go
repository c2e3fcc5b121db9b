// Package coretest builds the nodes, pods and workloads that the tests of the
// core's packages start from. It uses only what those packages export.
package coretest

import (
	"strconv"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/podcache"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// Start is when every test begins.
var Start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// CPU returns an amount of whole cpus.
func CPU(cpus int64) resources.Vector { return resources.Of(v1.ResourceCPU, 1000*cpus) }

// CPUsIn is the inverse of CPU.
func CPUsIn(v resources.Vector) int64 { return v.Get(v1.ResourceCPU) / 1000 }

// Node returns a node with labels, given as keys and values in turn.
func Node(name string, cpus int64, labels ...string) *v1.Node {
	n := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}}}
	n.Status.Allocatable = v1.ResourceList{v1.ResourceCPU: *resource.NewQuantity(cpus, resource.DecimalSI), v1.ResourcePods: resource.MustParse("110")}
	for i := 0; i < len(labels); i += 2 {
		n.Labels[labels[i]] = labels[i+1]
	}
	return n
}

// Option changes a pod.
type Option func(*v1.Pod)

// Pod returns a pod of the namespace ns, whose UID is its name.
func Pod(name string, cpus int64, options ...Option) *model.Pod {
	p := &v1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "ns", Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(Start),
		Labels: map[string]string{}, Annotations: map[string]string{},
	}}
	p.Spec.Containers = []v1.Container{{Resources: v1.ResourceRequirements{Requests: CPU(cpus).List()}}}
	for _, option := range options {
		option(p)
	}
	return model.ReadPod(p)
}

// On binds the pod.
func On(node string) Option { return func(p *v1.Pod) { p.Spec.NodeName = node } }

// Priority sets the pod's priority.
func Priority(priority int32) Option { return func(p *v1.Pod) { p.Spec.Priority = &priority } }

// Limit gives the pod a time limit and no grace period. If it is bound, it started at Start.
func Limit(limit time.Duration) Option {
	return func(p *v1.Pod) {
		p.Spec.ActiveDeadlineSeconds, p.Spec.TerminationGracePeriodSeconds = new(int64(limit.Seconds())), new(int64(0))
		p.Status.StartTime = new(metav1.NewTime(Start))
	}
}

// Label sets a label of Berth's, such as "queue".
func Label(key, value string) Option { return func(p *v1.Pod) { p.Labels["berth.dev/"+key] = value } }

// Gang makes the pod a member.
func Gang(name string, members int) Option {
	return func(p *v1.Pod) {
		Label("gang", name)(p)
		Label("min-members", strconv.Itoa(members))(p)
	}
}

// World is a pod cache and the workloads that follow it.
type World struct {
	*workload.Set
	Cache *podcache.Cache
}

// NewWorld takes the children of the root queue, in YAML.
func NewWorld(t testing.TB, children string, nodes ...*v1.Node) *World {
	t.Helper()
	config, err := queues.Parse([]byte(`partitions: [{name: default, queues: [{name: root, submitacl: "*", queues: ` + children + `}]}]`))
	if err != nil {
		t.Fatal(err)
	}
	w := &World{Set: workload.NewSet(&workload.Env{
		Config: model.Config{Namespace: "berth-system", SchedulerNames: []string{v1.DefaultSchedulerName}, PlaceholderPodsAfter: -1},
		Clock:  clock.New(Start), Out: &effect.Outbox{}, Ledger: &ledger.Ledger{},
	})}
	w.Cache, w.Observer = podcache.New(w.Clock, follower{w.Set}), nobody{}
	w.Queues.Tree.Reload(config)
	for _, n := range nodes {
		w.Ledger.SetNode(n, Start)
	}
	return w
}

// Add tells the cache of pods, and returns the first.
func (w *World) Add(records ...*model.Pod) *workload.Pod {
	for _, record := range records {
		w.Cache.Set(record)
	}
	return w.Pod(records[0].UID)
}

// Review takes the workload package's own steps for whatever is marked, and
// then any further steps for each request.
func (w *World) Review(steps ...func(*workload.Request)) {
	review := func(r *workload.Request) {
		r.ReadMembers()
		for _, step := range steps {
			step(r)
		}
	}
	for w.AnyTouched() {
		if a := w.NextApp(); a != nil {
			reviewApp(a, review)
		} else if r := w.NextRequest(); !r.Closed() {
			review(r)
		}
	}
}

func reviewApp(a *workload.App, review func(*workload.Request)) {
	defer a.EndIfEmpty()
	if !a.MayHaveGang() {
		return
	}
	if a.Declare(); a.Gang != nil {
		a.Gang.Expire()
		a.Gang.PairMembers()
		a.Gang.WatchCompletion()
	}
	if a.Gang != nil {
		review(a.Gang.Request)
	}
	a.ReleaseExtras()
}

// AddRunningGang adds a gang whose members are bound, one on each of the nodes.
func (w *World) AddRunningGang(name string, cpus int64, nodes []string, options ...Option) *workload.Gang {
	var p *workload.Pod
	for i, node := range nodes {
		p = w.Add(Pod(name+strconv.Itoa(i), cpus, append(options, Gang(name, len(nodes)), On(node))...))
	}
	w.Review()
	p.App.Gang.Phase = workload.Running
	return p.App.Gang
}

// Effects takes the effects of one type out of the outbox, and drops the others.
func Effects[T effect.Effect](w *World) (found []T) {
	for _, e := range w.Out.Take() {
		if e, ok := e.(T); ok {
			found = append(found, e)
		}
	}
	return found
}

type follower struct{ set *workload.Set }

func (f follower) PodAdded(p *podcache.Pod)                   { f.set.Enter(f.set.Track(p)) }
func (f follower) PodChanged(p *podcache.Pod, old *model.Pod) { f.set.Change(f.set.Pod(p.UID), old) }
func (f follower) PodRemoved(p *podcache.Pod, succeeded bool) {
	f.set.Remove(f.set.Pod(p.UID), succeeded)
}

func (f follower) PodBound(p *podcache.Pod, old *model.Pod, _ podcache.Binder) {
	f.set.Bind(f.set.Pod(p.UID), old)
}

type nobody struct{}

func (nobody) RequestClosed(*workload.Request)                    {}
func (nobody) PodLeft(*ledger.Node)                               {}
func (nobody) VacancyOpened(*workload.Placeholder, *workload.Pod) {}
func (nobody) PriorityAdded()                                     {}
