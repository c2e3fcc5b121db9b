package dispatch

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
)

// needsStandIn reports whether a member that lacks room is shown to autoscalers
// by a placeholder pod. They cannot see a topology on the member itself, and
// would add its node anywhere, or none. A pause pod cannot ask for a DRA claim.
func needsStandIn(env *workload.Env, ph *workload.Placeholder) bool {
	lacksRoom := ph.Member != nil && !ph.IsHeld() && ph.Request.IsGang()
	return lacksRoom && env.Config.PlaceholderPodsAfter >= 0 && !ph.Member.UsesDRA() && ph.Request.App.Gang.Policy.Topology != ""
}

// forbidConsolidation adds to a member's binding the annotations that keep
// autoscalers from moving it, which would end the gang's work. It leaves alone
// those that the pod has.
func forbidConsolidation(p *workload.Pod, annotations map[string]string) {
	if g := p.App.Gang; g == nil || g.Phase == workload.Dissolved || p.App.Queue().AllowsConsolidation() {
		return
	}
	if !p.SetsSafeToEvict {
		annotations[model.SafeToEvictAnnotation] = "false"
	}
	if !p.SetsDoNotDisrupt {
		annotations[model.DoNotDisruptAnnotation] = "true"
	}
}

// RequestOf returns the request that a placeholder pod stands for, or nil.
func (pp *PlaceholderPods) RequestOf(uid types.UID) *workload.Request {
	if p := pp.byUID[uid]; p != nil && p.placeholder != nil {
		return p.placeholder.Request
	}
	return nil
}
