package statustest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/queues"
)

// play stands in for kube-scheduler and the API server. A node has eight slots,
// each of 12 cores, 128Gi and, if its pool is named after a device, one of those.
type play struct {
	engine *engine.Engine
	now    time.Time
	pools  map[string][]string // the nodes that take pods
	taken  map[string]int      // slots, by node
	pods   []*pod
	byUID  map[types.UID]*pod
	calls  []*pod // by CallID
}

type pod struct {
	*v1.Pod
	job   string
	slots int
	node  string // where it is bound, or waits at the barrier
}

// job is a gang, or plain pods if min is empty.
type job struct {
	namespace, name, queue, pool, min string
	pods, slots                       int
	edit                              func(*v1.Pod)
}

const (
	slotsPerNode = 8
	cpuPool      = "cpu"
)

func newPlay(now time.Time, queueFile string) *play {
	config := engine.Config{Namespace: "berth-system", SchedulerNames: []string{v1.DefaultSchedulerName}, PlaceholderPodsAfter: engine.Never}
	p := &play{engine: engine.New(config, now), now: now, pools: map[string][]string{}, taken: map[string]int{}, byUID: map[types.UID]*pod{}}
	tree, err := queues.Parse([]byte(queueFile))
	if err != nil {
		panic(err)
	}
	p.engine.SetQueues(tree)
	p.engine.Start()
	return p
}

func room(pool string, slots int) v1.ResourceList {
	list := v1.ResourceList{v1.ResourceCPU: *resource.NewQuantity(12*int64(slots), resource.DecimalSI), v1.ResourceMemory: *resource.NewQuantity(int64(slots)<<37, resource.BinarySI)}
	if pool != cpuPool && slots > 0 {
		list[v1.ResourceName(pool)] = *resource.NewQuantity(int64(slots), resource.DecimalSI)
	}
	return list
}

func poolLabel(pool string) map[string]string {
	return map[string]string{"pool": fmt.Sprintf("%x", pool)}
}

func (p *play) addNode(name, pool string, spec v1.NodeSpec) {
	allocatable := room(pool, slotsPerNode)
	allocatable[v1.ResourcePods] = resource.MustParse("110")
	p.engine.SetNode(engine.ReadNode(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: poolLabel(pool)}, Spec: spec, Status: v1.NodeStatus{Allocatable: allocatable}}))
	if !spec.Unschedulable && len(spec.Taints) == 0 {
		p.pools[pool] = append(p.pools[pool], name)
	}
}

// submit creates a job's pods, which kube-scheduler has already found unschedulable.
func (p *play) submit(j job) {
	for i := range j.pods {
		name := j.name + "-" + strconv.Itoa(i)
		object := &v1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: j.namespace, Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(p.now),
				Labels: map[string]string{"berth.dev/queue": j.queue}, Annotations: map[string]string{"pool": j.pool},
			},
			Spec:   v1.PodSpec{NodeSelector: poolLabel(j.pool), Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: room(j.pool, j.slots)}}}},
			Status: v1.PodStatus{Conditions: []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable}}},
		}
		if j.min != "" {
			object.Labels["berth.dev/gang"], object.Labels["berth.dev/min-members"], object.Annotations["berth.dev/timeout"] = j.name, j.min, "24h"
		}
		if j.edit != nil {
			j.edit(object)
		}
		created := &pod{Pod: object, job: j.name, slots: j.slots, node: object.Spec.NodeName}
		p.pods, p.byUID[object.UID] = append(p.pods, created), created
		p.engine.SetPod(engine.ReadPod(object))
	}
}

func (p *play) end(job string) {
	p.remove(func(candidate *pod) bool { return candidate.job == job })
	p.carryOut()
}

func (p *play) remove(chosen func(*pod) bool) {
	p.pods = slices.DeleteFunc(p.pods, func(candidate *pod) bool {
		if !chosen(candidate) {
			return false
		}
		p.move(candidate, "")
		p.engine.DeletePod(candidate.UID)
		return true
	})
}

func (p *play) move(moved *pod, node string) {
	p.taken[moved.node] -= moved.slots
	p.taken[node] += moved.slots
	moved.node = node
}

// schedule tries each job's waiting pods, as far as the first that is refused.
func (p *play) schedule() {
	refused := ""
	for _, next := range slices.Clone(p.pods) {
		if next.node != "" || next.job == refused || len(next.Spec.SchedulingGates) > 0 {
			continue
		}
		record := engine.ReadPod(next.Pod)
		nodes := slices.DeleteFunc(slices.Clone(p.pools[next.Annotations["pool"]]), func(node string) bool { return p.taken[node]+next.slots > slotsPerNode })
		if len(nodes) > 0 {
			nodes = p.engine.Filter(engine.FilterRequest{Pod: record, Nodes: nodes}).Nodes
		}
		if len(nodes) == 0 {
			refused = next.job
			continue
		}
		p.move(next, nodes[0])
		p.calls = append(p.calls, next)
		p.engine.Bind(engine.BindRequest{Call: engine.CallID(len(p.calls)), Pod: record.PodRef, Node: next.node})
		p.carryOut()
	}
}

func (p *play) carryOut() {
	for effects := p.engine.Effects(); len(effects) > 0; effects = p.engine.Effects() {
		for _, effect := range effects {
			switch effect := effect.(type) {
			case engine.BindPod:
				p.engine.Done(effect, nil)
				bound := p.byUID[effect.Pod.UID]
				maps.Copy(bound.Annotations, effect.Annotations)
				bound.Spec.NodeName = effect.Node
				bound.Status = v1.PodStatus{Phase: v1.PodRunning, Conditions: []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}}
				p.engine.SetPod(engine.ReadPod(bound.Pod))
			case engine.AnswerBind:
				if effect.Error != "" {
					p.move(p.calls[effect.Call-1], "")
				}
			case engine.EvictPod:
				p.engine.Done(effect, nil)
				p.remove(func(candidate *pod) bool { return candidate.UID == effect.Pod.UID })
			}
		}
	}
}

// wait lets time pass, and schedules when it begins and shortly after.
func (p *play) wait(span time.Duration) {
	for _, part := range []time.Duration{5 * time.Second, span - 5*time.Second} {
		p.carryOut()
		p.schedule()
		p.now = p.now.Add(part)
		p.engine.Advance(p.now)
	}
	p.carryOut()
}
