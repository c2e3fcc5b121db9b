package engine

import (
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/usage"
	"github.com/berth/berth/queues"
)

// SetPod records a pod of any scheduler, in any phase.
func (e *Engine) SetPod(record *Pod) {
	e.workloads.Queues.NoteSucceeded(record)
	switch {
	case !e.started():
		e.listed[record.UID] = record
	case e.env.Config.IsPlaceholderPod(record):
		e.placeholderPods.Seen(record)
	default:
		p := e.workloads.Pod(record.UID)
		e.cache.Set(record)
		e.startOverIfMoved(record.UID)
		e.reviewExemptionsAfter(p)
	}
}

// ReviseUnconfirmed has the pods that the watch has yet to deliver described
// again, because what their owners say may have changed.
func (e *Engine) ReviseUnconfirmed(describe func(*Pod) *Pod) {
	for _, record := range e.cache.Unconfirmed() {
		e.cache.Revise(describe(record))
		e.startOverIfMoved(record.UID)
	}
}

// DeletePod records that a pod is gone.
func (e *Engine) DeletePod(uid types.UID) {
	delete(e.listed, uid)
	e.placeholderPods.Deleted(uid)
	e.workloads.Queues.NoteDeleted(uid)
	e.cache.Delete(uid)
}

// PodsListed records that the engine has been given every pod that existed at a resource version.
func (e *Engine) PodsListed(version string) { e.cache.Listed(version) }

// SetNode records a node.
func (e *Engine) SetNode(object *v1.Node) {
	joined := e.env.Clock.Now()
	if !e.started() {
		joined = object.CreationTimestamp.Time
	}
	e.nodeMarks.NodeSeen(object)
	e.env.Ledger.SetNode(object, joined)
}

// DeleteNode records that a node is gone.
func (e *Engine) DeleteNode(name string) { e.env.Ledger.DeleteNode(name) }

// NodesOrdered records an autoscaler's word that it is adding a node for a pod,
// which may be a placeholder pod.
func (e *Engine) NodesOrdered(uid types.UID) {
	if p := e.workloads.Pod(uid); p != nil {
		e.admitter.NodesOrdered(p.Request())
	} else {
		e.admitter.NodesOrdered(e.placeholderPods.RequestOf(uid))
	}
}

// SetDaemonSet records that a DaemonSet exists.
func (e *Engine) SetDaemonSet(namespace string, uid types.UID) {
	e.reviewExemptions(e.workloads.DaemonSets.Set(namespace, uid))
}

// DeleteDaemonSet records that a DaemonSet is gone.
func (e *Engine) DeleteDaemonSet(uid types.UID) {
	e.reviewExemptions(e.workloads.DaemonSets.Delete(uid))
}

// SetJob records a Job.
func (e *Engine) SetJob(job Job) { e.workloads.Controllers.SetJob(job) }

// DeleteJob records that a Job is gone.
func (e *Engine) DeleteJob(uid types.UID) { e.workloads.Controllers.DeleteJob(uid) }

// SetPodGroup records another scheduler's declaration of a gang.
func (e *Engine) SetPodGroup(group gang.PodGroup) { e.workloads.SetPodGroup(group) }

// DeletePodGroup records that a PodGroup is gone.
func (e *Engine) DeletePodGroup(key gang.PodGroupKey) { e.workloads.DeletePodGroup(key) }

// SetPriorityClass records a class's annotations, which are nil once it is gone.
func (e *Engine) SetPriorityClass(name string, annotations map[string]string) {
	e.evictor.SetPriorityClass(name, annotations)
	e.admitter.ProtectionsChanged()
}

// SetBudget records a PodDisruptionBudget.
func (e *Engine) SetBudget(object *policyv1.PodDisruptionBudget) {
	if coversOthers := e.evictor.SetBudget(object); coversOthers {
		e.admitter.ProtectionsChanged()
	} else {
		e.admitter.VictimsChanged()
	}
}

// DeleteBudget records that a PodDisruptionBudget is gone.
func (e *Engine) DeleteBudget(namespace, name string) {
	e.evictor.DeleteBudget(namespace, name)
	e.admitter.ProtectionsChanged()
}

// SetNamespace records a namespace's annotations, which are nil once it is gone.
func (e *Engine) SetNamespace(name string, annotations map[string]string) {
	if changed := e.workloads.Queues.SetNamespace(name, annotations); changed {
		e.queuesChanged()
	}
}

// RestoreQueues brings back the tree that SaveQueues stored.
func (e *Engine) RestoreQueues(saved string) error {
	defer e.queuesChanged()
	return e.checkpoint.RestoreQueues(saved)
}

// RestoreRecalls brings back what SaveRecalls stored.
func (e *Engine) RestoreRecalls(saved string) error { return e.checkpoint.RestoreRecalls(saved) }

// RestoreUsage brings back a saved copy of Usage. It must come before Start.
func (e *Engine) RestoreUsage(saved string) error {
	history, err := usage.Restore(saved, e.workloads.Queues.Tree.UsageHalfLife())
	if err == nil {
		e.workloads.Usage = history
	}
	return err
}

// SetQueues puts a configuration in force.
func (e *Engine) SetQueues(config *queues.Config) {
	e.workloads.Queues.Tree.Reload(config)
	e.queuesChanged()
}

func (c *core) queuesChanged() {
	c.env.Ledger.SetModels(c.workloads.Queues.Tree.Models())
	c.admitter.QueuesChanged()
	c.workloads.Queues.Changed()
}
