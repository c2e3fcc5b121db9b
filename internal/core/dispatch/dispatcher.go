// Package dispatch owns the conversation with kube-scheduler: it turns held
// room into bound pods. It answers the hooks, keeps the bind barrier, watches
// each round for a stall, wakes pods whose turn has come, and shows held and
// reserved room to autoscalers through placeholder pods and node marks.
//
// It assumes that admission has decided whose turn it is. It may move a
// placeholder to a node that kube-scheduler offers, but never admits a gang.
package dispatch

import (
	"time"

	"github.com/berth/berth/internal/core/admission"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/podcache"
	"github.com/berth/berth/internal/core/workload"
)

// Dispatcher answers filter and bind.
type Dispatcher struct {
	*workload.Env
	workloads *workload.Set
	cache     *podcache.Cache
	admitter  *admission.Admitter

	queueProgress queueProgress
	// nominees are the pods for which Berth has nominated a node.
	nominees model.ByAge[*workload.Pod]
	wakes    uint64
	// LastBypass is when another last bound a pod that was Berth's to bind.
	LastBypass time.Time
}

// New returns a Dispatcher with no call open.
func New(workloads *workload.Set, cache *podcache.Cache, admitter *admission.Admitter) *Dispatcher {
	d := &Dispatcher{Env: workloads.Env, workloads: workloads, cache: cache, admitter: admitter}
	admitter.Wake = d.Wake
	return d
}
