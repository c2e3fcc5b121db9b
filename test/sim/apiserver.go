package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/engine"
)

// apiServer is the truth. Everything else in the cluster sees it late.
type apiServer struct {
	w          *world
	pods       store[pod, *pod]
	nodes      store[node, *node]
	budgets    store[budget, *budget]
	queues     store[queueFile, *queueFile]
	owners     store[owner, *owner]
	podGroups  store[podGroup, *podGroup]
	daemonSets store[daemonSet, *daemonSet]
	batchJobs  store[batchJob, *batchJob]
	saved      savedQueues
	recalls    string // what SaveRecalls stored
	usage      string // the last saved copy of the usage history
	uids       int
	version    int // of the last pod stored
}

// savedQueues is Berth's own ConfigMap, with what the model takes it to mean.
type savedQueues struct {
	text string
	file *queueFile
}

func refusal(why string) error { return fmt.Errorf("%w: %s", engine.ErrRefused, why) }

func (a *apiServer) newUID() types.UID {
	a.uids++
	return types.UID(fmt.Sprintf("u%d", a.uids))
}

func (a *apiServer) queueFile() *queueFile { return a.queues.values[0] }

// pod returns nil if the pod is gone, even if another has its name.
func (a *apiServer) pod(ref engine.PodRef) *pod {
	if p := a.pods.get(ref.String()); p != nil && p.UID == ref.UID {
		return p
	}
	return nil
}

func (a *apiServer) podsOf(j *job) []*pod {
	return where(a.pods.values, func(p *pod) bool { return p.job == j })
}

func (a *apiServer) podsOn(node string) []*pod {
	return where(a.pods.values, func(p *pod) bool { return p.node == node && p.takesRoom() })
}

func (a *apiServer) free(n *node) size { return n.size.minus(total(a.podsOn(n.name))) }

func (a *apiServer) create(p *pod) error {
	if a.pods.get(p.key()) != nil {
		return refusal("already exists")
	}
	p.UID, p.created, p.phase = a.newUID(), a.w.now, v1.PodPending
	a.store(p)
	if p.node != "" {
		a.w.kubelets.admit(p)
	}
	return nil
}

func (a *apiServer) store(p *pod) {
	a.version++
	p.version = a.version
	a.w.log("api", "%v", p)
	a.w.audit.podChanged(a.pods.get(p.key()), p)
	a.pods.put(p)
	p.job.changed()
}

// update stores a changed copy of a pod, unless the pod is gone.
func (a *apiServer) update(ref engine.PodRef, change func(*pod)) {
	if p := a.pod(ref); p != nil {
		next := *p
		change(&next)
		a.store(&next)
	}
}

func (a *apiServer) bind(ref engine.PodRef, node string, annotations map[string]string) error {
	switch p := a.pod(ref); {
	case p == nil:
		return refusal("not found")
	case p.node == node:
		return nil
	case p.node != "" || p.gated:
		return refusal("conflict")
	}
	a.update(ref, func(p *pod) {
		p.node, p.bound, p.unscheduled, p.annotations = node, a.w.now, "", patched(p.annotations, annotations)
		p.job.began = cmp.Or(p.job.began, a.w.now)
	})
	a.w.kubelets.admit(a.pod(ref))
	return nil
}

func patched(annotations, patch map[string]string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, annotations)
	maps.Copy(result, patch)
	maps.DeleteFunc(result, func(_, value string) bool { return value == "" })
	return result
}

// delete gives a running pod its grace period.
func (a *apiServer) delete(ref engine.PodRef) {
	switch p := a.pod(ref); {
	case p == nil || p.terminating():
	case !p.takesRoom() || p.job.grace == 0:
		a.remove(ref)
	default:
		a.update(ref, func(p *pod) { p.deleted = a.w.now + p.job.grace })
		a.w.kubelets.stop(p)
	}
}

func (a *apiServer) remove(ref engine.PodRef) {
	if p := a.pod(ref); p != nil {
		a.w.log("api", "%s(%s) is gone", p.Name, p.UID)
		a.w.audit.podChanged(p, nil)
		a.pods.remove(p.key())
		p.job.changed()
	}
}

func (a *apiServer) evict(ref engine.PodRef) error {
	p := a.pod(ref)
	if p == nil {
		return nil
	}
	if b := a.budgets.get(p.job.name); b != nil && p.phase == v1.PodRunning && !p.terminating() {
		if b.allowed == 0 {
			return refusal("disruption budget")
		}
		a.budgets.put(&budget{b.job, b.allowed - 1})
	}
	a.delete(ref)
	return nil
}

func (a *apiServer) updateNode(name string, change func(*node)) {
	if n := a.nodes.get(name); n != nil {
		next := *n
		change(&next)
		a.w.log("api", "%v", &next)
		if next.marked == n.marked {
			a.w.audit.upset()
		}
		a.nodes.put(&next)
	}
}

// hosts reports whether a pod of the job is among some pods.
func hosts(pods []*pod, j *job) bool {
	return slices.ContainsFunc(pods, func(p *pod) bool { return p.job == j })
}
