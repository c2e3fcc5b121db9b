package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/admission"
	"github.com/berth/berth/internal/core/forecast"
	"github.com/berth/berth/internal/core/workload"
)

// slowRound is how long a round may take before its members are told.
const slowRound = 10 * time.Second

// Reporter reads the workloads and the pending queue.
type Reporter struct {
	*workload.Env
	workloads *workload.Set
	admitter  *admission.Admitter
	failures  []failure // oldest first

	forecast   forecast.Forecast
	forecastAt time.Time
}

// New returns a Reporter.
func New(workloads *workload.Set, admitter *admission.Admitter) *Reporter {
	return &Reporter{Env: workloads.Env, workloads: workloads, admitter: admitter}
}

// Reason says why a pod waits, or nothing if Berth is not what keeps it. It has
// no number that changes meanwhile: kube-scheduler writes the pod's status
// whenever the text differs.
func (r *Reporter) Reason(p *workload.Pod) string {
	a := p.App
	switch {
	case !p.IsWaiting():
		return ""
	case p.Membership.Leftover:
		return "it is another scheduler's placeholder pod, which Berth does not schedule"
	case p.RequiredNode != "":
		return requiredReason(p)
	case p.IsHeldByOwner():
		return p.Inferred().Hold
	case a == nil:
		return ""
	}
	if _, fault := r.workloads.DeclarationOf(p.Pod.Pod); fault != "" && p.Placeholder == nil {
		return fault
	}
	if reason := cmp.Or(a.Rejection, a.Blocker); reason != "" {
		return reason
	}
	switch ph := p.Placeholder; {
	case ph != nil && ph.IsHeld():
		return r.heldReason(ph)
	case ph != nil:
		return r.requestReason(ph.Request)
	case a.Gang != nil && a.Gang.Request.IsTentative():
		return "it is not among the minimum members of gang " + a.Name + ", which start first"
	case a.Gang != nil:
		return r.gangReason(a.Gang)
	}
	return ""
}

func requiredReason(p *workload.Pod) string {
	n := p.Entry.Node()
	if !p.Unschedulable || p.Entry.Room().IsZero() || p.Size.FitsIn(n.Free().Add(p.Size)) {
		return ""
	}
	return "node " + n.Name + " is full; this pod gets the first room that frees there"
}

func (r *Reporter) heldReason(ph *workload.Placeholder) string {
	switch {
	case !r.Clock.Reached(ph.HeldAt.Add(slowRound)) || ph.Member.Call == 0:
		return ""
	case ph.Request.IsTentative():
		return "room is held for gang " + ph.Request.App.Name + "; waiting for its other members to reach their nodes"
	}
	return "waiting for a placeholder pod to leave node " + ph.Node().Name
}

// gangReason is for the pods that are beyond the minimum, and for the gang itself.
func (r *Reporter) gangReason(g *workload.Gang) string {
	switch {
	case g.State() == gang.Failed:
		return "gang " + g.App.Name + " timed out, and its pods are failed"
	case g.Evicted && g.IsDegraded():
		return "gang " + g.App.Name + " is being evicted, to start again whole"
	case g.Evicted:
		return "gang " + g.App.Name + " is being preempted"
	}
	return r.requestReason(g.Request)
}

func (r *Reporter) requestReason(request *workload.Request) string {
	refusal, subject := r.admitter.View(request).Refusal(), "it"
	if request.IsGang() && request.App.Gang.IsDegraded() {
		subject = "the replacement in gang " + request.App.Name
	} else if request.IsGang() {
		subject = "gang " + request.App.Name
	}
	switch shortage := refusal.Shortage; {
	case shortage != nil && shortage.Never:
		return prefixed(request, quotaReason(refusal))
	case request.Readiness == workload.Incomplete && !request.IsTentative():
		return incompleteReason(request)
	case !request.InLine:
		return backOffReason(request, subject)
	case request.IsEvicting():
		return subject + " waits for the pods that were preempted for it to end"
	case shortage != nil:
		return prefixed(request, quotaReason(refusal))
	case len(refusal.Shortages) > 0:
		return roomReason(request, refusal, subject) + "; " + quotaReason(refusal)
	}
	return roomReason(request, refusal, subject)
}

// quotaReason names the limit that is in the way on each model.
func quotaReason(refusal admission.Refusal) string {
	if refusal.Shortages == nil {
		return refusal.Shortage.Reason()
	}
	const named = 4
	var reasons []string
	for _, shortage := range refusal.Shortages[:min(named, len(refusal.Shortages))] {
		reasons = append(reasons, shortage.Reason())
	}
	return strings.Join(reasons, "; ")
}

func roomReason(request *workload.Request, refusal admission.Refusal, subject string) string {
	where := inTopology(request) + onModels(refusal)
	switch {
	case refusal.Cause == admission.BehindStuckPods:
		return subject + " does not fit" + where + " on the nodes that suit it, where pods are stuck terminating; it waits for those to go, or for more nodes"
	case refusal.Cause == admission.TooLarge:
		return subject + " does not fit" + where + " on the nodes that suit it, even if they were empty; it waits for more or larger nodes"
	case request.IsGang() && request.App.Gang.IsDegraded():
		return subject + " is first in line for room" + where + ", and not enough is free"
	case request.IsGang():
		return subject + " waits for room for all its members" + where + ": not enough is free, or it is held or reserved for other work"
	}
	return "waiting for room" + inSlice(request) + onModels(refusal) + ": the nodes that suit it are full, or their room is held or reserved for other work"
}

func backOffReason(request *workload.Request, subject string) string {
	switch {
	case !request.IsBackingOff():
		return ""
	case request.IsGang():
		return subject + " is backing off: " + cmp.Or(request.Failure, "it timed out")
	case request.Heard:
		return request.Failure
	}
	return ""
}

// incompleteReason still names a fault that more members would not cure.
func incompleteReason(request *workload.Request) string {
	a := request.App
	if shortage := a.Account.Check(request.Demand(), nil); shortage != nil && shortage.Never {
		return prefixed(request, shortage.Reason())
	}
	members := 0
	for _, group := range a.Gang.Groups {
		members += group.Min
	}
	advice := "if one of its pods creates the others, declare them with the annotation berth.dev/task-groups"
	if a.Gang.Founder.Inferred().ID != "" {
		advice = "the events of its workload may say why they are not created"
	}
	return fmt.Sprintf("gang %s waits until all %d of its members exist; %s", a.Name, members, advice)
}

func prefixed(request *workload.Request, reason string) string {
	if request.IsGang() {
		return "gang " + request.App.Name + ": " + reason
	}
	return reason
}

// onModels names the models on which a request has quota, if it is kept to some.
func onModels(refusal admission.Refusal) string {
	models := slices.Clone(refusal.Models)
	if len(models) == 0 || len(models) == 1 && models[0] == "" {
		return ""
	}
	if models[0] == "" {
		models = append(models[1:], "none")
	}
	return " with model " + strings.Join(models, " or ")
}

func inSlice(request *workload.Request) string {
	if !request.Slicing().IsSet() {
		return ""
	}
	return inTopology(request)
}

func inTopology(request *workload.Request) string {
	var where string
	if key := request.Topology().Required; key != "" {
		where = " within one value of " + key
	}
	switch slicing := request.Slicing(); {
	case !slicing.IsSet():
		return where
	case !request.IsForming():
		return where + " with the rest of its slice in one value of " + slicing.Topology
	case slicing.Seats() < math.MaxInt:
		return fmt.Sprintf("%s with each slice of %d within one value of %s", where, slicing.Seats(), slicing.Topology)
	default:
		return where + " with each slice within one value of " + slicing.Topology
	}
}
