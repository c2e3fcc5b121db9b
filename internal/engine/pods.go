package engine

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/core/podcache"
	"github.com/berth/berth/internal/core/workload"
)

// podEvents passes each pod's history from the cache to the parts that act on it.
type podEvents struct{ *core }

func (c podEvents) PodAdded(cached *podcache.Pod) {
	p := c.workloads.Track(cached)
	if p.BelongsInApp() && !c.workloads.Recovering {
		c.endRunBefore(p)
	}
	c.workloads.Enter(p)
	c.dispatcher.PodAdded(p)
}

func (c podEvents) PodChanged(cached *podcache.Pod, old *Pod) {
	p := c.workloads.Pod(cached.UID)
	c.workloads.Change(p, old)
	if old.Ready && !p.Ready && c.evictor.HasBudgetsIn(p.Namespace) {
		c.admitter.VictimsChanged() // its budget may yield it now
	}
}

func (c podEvents) PodBound(cached *podcache.Pod, old *Pod, by podcache.Binder) {
	p := c.workloads.Pod(cached.UID)
	c.dispatcher.PodBound(p, old, by)
	c.workloads.Bind(p, old)
}

func (c podEvents) PodRemoved(cached *podcache.Pod, succeeded bool) {
	p := c.workloads.Pod(cached.UID)
	c.dispatcher.PodRemoved(p)
	c.workloads.Remove(p, succeeded)
}

// endRunBefore keeps the first pod of a gang's new run from joining what is left of the last one.
func (c *core) endRunBefore(newcomer *workload.Pod) {
	a := c.workloads.AppFor(newcomer.Pod.Pod)
	if a == nil {
		return
	}
	if a.MayBeOver() {
		c.reviewApp(a)
	}
	if a.Gang != nil && a.Gang.IsSupersededBy(newcomer) {
		a.Gang.CompleteNow()
		c.reviewApp(a)
	}
}

// startOverIfMoved is for a pod that inference may have put in another application.
func (c *core) startOverIfMoved(uid types.UID) {
	if p := c.workloads.Pod(uid); p != nil && p.HasChangedApp() {
		c.cache.StartOver(p.Pod)
	}
}

// reviewExemptionsAfter is called when a known pod has changed. If it
// was a DaemonSet's, another pod may take its place.
func (c *core) reviewExemptionsAfter(p *workload.Pod) {
	if p == nil {
		return
	}
	if current := c.workloads.Pod(p.UID); current != nil {
		c.reviewExemptions([]*workload.Pod{current})
	}
	if p.RequiredNode != "" {
		c.reviewExemptions(c.workloads.DaemonSets.NotExempt())
	}
}

// reviewExemptions starts over the pods that have gained or lost a DaemonSet's exemption.
func (c *core) reviewExemptions(pods []*workload.Pod) {
	for _, p := range pods {
		if c.workloads.DaemonSets.Misjudges(p) {
			c.cache.StartOver(p.Pod)
		}
	}
}
