package report

import (
	"cmp"
	"time"

	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/forecast"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
)

const (
	// A forecast that took more than costlyForecast serves for forecastLifetime.
	costlyForecast   = 20_000
	forecastLifetime = 5 * time.Second
)

// startOf is for a request in line.
func (r *Reporter) startOf(request *workload.Request) forecast.Start {
	isFresh := !r.Clock.Reached(r.forecastAt.Add(forecastLifetime)) && request.Since.Before(r.forecastAt)
	if !isFresh || r.forecast.Effort < costlyForecast {
		r.forecast, r.forecastAt = forecast.Run(r.Env, r.admitter, nil), r.Clock.Now()
	}
	return r.forecast.StartOf(request)
}

// Preview says what would become of the largest application among some pods, if
// they were created now. There must be at least one pod.
func (r *Reporter) Preview(pods []*model.Pod) (x Explanation) {
	x.Namespace, x.Name, x.Waiting = pods[0].Namespace, pods[0].Name, true
	records := r.largestApplication(pods)
	if records == nil {
		x.Waiting, x.Reason = false, "Berth would not schedule it: its schedulerName is "+pods[0].Scheduler
		return x
	}
	r.workloads.Sketch(records, func(p *workload.Pod) {
		request := p.Request()
		if x.Name = workloadName(p); p.App != nil {
			x.Application, x.Queue = p.App.Name, p.App.QueuePath()
		}
		if request != nil {
			r.admitter.View(request).FitToMembers()
		}
		switch {
		case request == nil:
			x.Reason, x.Remedy = r.waitReason(p), otherRemedy(p, nil)
		case request.Readiness == workload.Incomplete:
			x.Reason, x.Remedy = incompleteReason(request), createMembers
		default:
			r.previewRequest(&x, request)
		}
	})
	return x
}

// largestApplication leaves out the pods of other schedulers.
func (r *Reporter) largestApplication(pods []*model.Pod) (largest []*model.Pod) {
	byKey := map[workload.Key][]*model.Pod{}
	for _, p := range pods {
		if key, _ := workload.KeyOf(p); r.Config.Serves(p) {
			if byKey[key] = append(byKey[key], p); len(byKey[key]) > len(largest) {
				largest = byKey[key]
			}
		}
	}
	return largest
}

func (r *Reporter) previewRequest(x *Explanation, request *workload.Request) {
	trial := r.admitter.TryOut(request)
	if trial.Starts() {
		x.Waiting, x.Reason, x.Needs, x.Nodes = false, "it would start now", needsOf(request), namesOf(trial.Plan)
		return
	}
	if len(trial.Victims) > 0 {
		x.Reason, x.Needs, x.Nodes = "it would start by preempting other work", needsOf(request), namesOf(trial.Plan)
		for _, v := range trial.Victims {
			x.Victims = append(x.Victims, Holder{Application: v.String(), Queue: v.QueuePath(), Amount: v.Charge()})
		}
		x.Start = forecast.Start{By: trial.StartsBy}
		return
	}
	r.advise(x, request)
	if x.Reason = "it would wait for room"; trial.Shortage != nil {
		x.Reason, x.LacksIn = prefixed(request, trial.Shortage.Reason()), cmp.Or(x.LacksIn, trial.Shortage.Queue.Path())
	}
	if x.Start = forecast.NotByTime(); len(x.Repairs)+len(x.Unplaced)+len(boundsWhere(x.Bounds, true)) == 0 {
		x.Start = forecast.Run(r.Env, r.admitter, request).StartOf(request)
	}
}

func namesOf(plan fit.Plan) (names []string) {
	for _, n := range plan.NodesByName() {
		names = append(names, n.Name)
	}
	return names
}
