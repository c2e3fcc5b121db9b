package status

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/status/api"
)

const (
	reportsPerRound = 20
	// A report lists and explains this many workloads, and names this many holders for each.
	workloadsReported, workloadsExplained, holdersReported = 200, 50, 30
	// A report whose own workloads are as they were is looked at again after recheckGap.
	recheckGap = 30 * time.Second
	// largestAnnotation is a little below what the API server takes.
	largestAnnotation = 250_000
)

// reportWriter keeps an api.Report in each namespace that has work.
type reportWriter struct {
	berth      Publishable
	namespaces map[string]*published
}

type digest [sha256.Size]byte

func digestOf[T any](value T) digest {
	text, _ := json.Marshal(value) // plain data
	return sha256.Sum256(text)
}

// published is a namespace's last report.
type published struct {
	checkedAt, writtenAt time.Time
	workloads, whole     digest
	queues               []string
}

func (w *reportWriter) round(ctx context.Context) {
	var views map[string]engine.NamespaceView
	var acting bool
	if gently(ctx, func() { views, acting = w.berth.Namespaces(workloadsReported) }); !acting {
		clear(w.namespaces) // another replica may write meanwhile
		return
	}
	due := w.due(views)
	var snapshot engine.Snapshot
	if len(due) > 0 {
		gently(ctx, func() { snapshot, acting = w.berth.Snapshot() })
	}
	for _, namespace := range due {
		if !acting || !w.publish(ctx, namespace, views[namespace], snapshot) {
			return
		}
	}
}

func digestOfWork(view engine.NamespaceView) digest {
	view.Time = time.Time{}
	return digestOf(wireWorkloads(view.WorkloadList))
}

// due returns those that have waited longest, where a change in a namespace's own work counts as a wait of recheckGap.
func (w *reportWriter) due(views map[string]engine.NamespaceView) []string {
	for namespace := range views {
		w.namespaces[namespace] = cmp.Or(w.namespaces[namespace], &published{})
	}
	dueAt := map[string]time.Time{}
	for namespace, last := range w.namespaces {
		if last.workloads != digestOfWork(views[namespace]) {
			dueAt[namespace] = last.checkedAt
		} else if time.Since(last.checkedAt) >= recheckGap {
			dueAt[namespace] = last.checkedAt.Add(recheckGap)
		}
	}
	due := slices.SortedFunc(maps.Keys(dueAt), func(a, b string) int { return cmp.Or(dueAt[a].Compare(dueAt[b]), cmp.Compare(a, b)) })
	return due[:min(len(due), reportsPerRound)]
}

func (w *reportWriter) publish(ctx context.Context, namespace string, view engine.NamespaceView, snapshot engine.Snapshot) (settled bool) {
	last := w.namespaces[namespace]
	if len(view.Queues) > 0 {
		last.queues = view.Queues
	}
	report := api.Report{Workloads: wireWorkloads(view.WorkloadList), Queues: lineages(snapshot.Queues, last.queues), WaitingNames: view.WaitingNames}
	report.Explanations, report.Workloads.Time = w.explain(ctx, namespace, view.Items), time.Time{}
	whole := digestOf(report)
	if whole != last.whole || time.Since(last.writtenAt) >= api.ReportRenewal {
		report.Workloads.Time = snapshot.Time.UTC()
		message := fmt.Sprintf("pods bound: %d, waiting: %d; see berth gangs, berth queues and berth why", view.BoundPods, view.WaitingPods)
		if !w.berth.WriteReport(ctx, namespace, message, encodeToFit(report)) {
			return false
		}
		last.writtenAt = time.Now()
	}
	if last.checkedAt, last.workloads, last.whole = time.Now(), digestOfWork(view), whole; view.Workloads == 0 {
		delete(w.namespaces, namespace) // its last report expires as any event does
	}
	return true
}

func (w *reportWriter) explain(ctx context.Context, namespace string, workloads []engine.WorkloadView) (explanations []api.Explanation) {
	for _, view := range workloads {
		if view.WaitingPods == 0 && view.Reason == "" || len(explanations) == workloadsExplained {
			continue
		}
		gently(ctx, func() {
			if x, found := w.berth.Explain(namespace, view.Name); found {
				explanations = append(explanations, withinNamespace(x))
			}
		})
	}
	return explanations
}

// withinNamespace replaces the work of other namespaces with its sum.
func withinNamespace(x engine.Explanation) api.Explanation {
	holders, ahead := x.Holders, x.Ahead
	x.Holders, x.Ahead = nil, nil
	shown := wireExplanation(x)
	shown.Holders, shown.Ahead = ownAndOthers(x.Namespace, holders), ownAndOthers(x.Namespace, ahead)
	return shown
}

func ownAndOthers(namespace string, holders []engine.Holder) []api.Holder {
	shown := []api.Holder{}
	var rest engine.Holder
	for _, h := range holders {
		if strings.HasPrefix(h.Application, namespace+"/") && len(shown) < holdersReported {
			shown = append(shown, wireHolder(h))
		} else {
			rest.Amount = rest.Amount.Add(h.Amount)
		}
	}
	if unnamed := len(holders) - len(shown); unnamed > 0 {
		shown = append(shown, api.Holder{Amount: wireAmounts(rest.Amount), Unnamed: unnamed})
	}
	return shown
}

// lineages returns some queues and their parents. Other queues, and the users at
// their limits, may be named after other namespaces.
func lineages(all []engine.QueueView, paths []string) []api.Queue {
	shown := []api.Queue{}
	for _, q := range all {
		if slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path+".", q.Path+".") }) {
			q.LimitsReached = nil
			shown = append(shown, wireQueue(q))
		}
	}
	return shown
}

// encodeToFit drops the least needed parts of a report that is too large.
func encodeToFit(report api.Report) string {
	for {
		encoded, items := report.Encode(), report.Workloads.Items
		if len(encoded) <= largestAnnotation || len(items) == 0 {
			return encoded
		}
		if report.WaitingNames == nil {
			report.Workloads.Items, report.Workloads.Omitted = items[:len(items)/2], report.Workloads.Omitted+len(items)-len(items)/2
			report.Explanations = report.Explanations[:len(report.Explanations)/2]
		}
		report.WaitingNames = nil
	}
}
