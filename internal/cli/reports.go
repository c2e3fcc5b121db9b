package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/status/api"
)

// A user who may not reach Berth gets the same answers from the report that it
// keeps in each namespace. The API server decides who may read those.

const podsPerPage = 500

// mayNotReachBerth reports whether an error is for want of the right to forward a port.
func (c *Cluster) mayNotReachBerth(ctx context.Context, err error) bool {
	if err == nil || c.StatusURL != "" {
		return false
	}
	if apierrors.IsForbidden(err) {
		return true
	}
	// A refused upgrade comes back as plain text.
	kube, err := c.Kubernetes()
	if err != nil {
		return false
	}
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Namespace: c.BerthNamespace, Verb: "create", Resource: "pods", Subresource: "portforward"}
	review, err = kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	return err == nil && !review.Status.Allowed
}

// reports returns the report of one namespace, or those of all if it is empty, and says how old they are.
func (c *Cluster) reports(ctx context.Context, namespace string) (reports []api.Report, err error) {
	kube, err := c.Kubernetes()
	if err != nil {
		return nil, err
	}
	events, err := kube.CoreV1().Events(namespace).List(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: api.ReportName}))
	if err != nil {
		return nil, fmt.Errorf("reading Berth's report, for want of the right to create pods/portforward in namespace %s: %w", c.BerthNamespace, err)
	}
	for _, event := range events.Items {
		report, err := api.DecodeReport(event.Annotations[api.ReportAnnotation])
		if err != nil {
			return nil, fmt.Errorf("reading Berth's report in namespace %s: %w", event.Namespace, err)
		}
		reports = append(reports, report)
	}
	if namespace != "" && len(reports) > 0 {
		noteAge(cmp.Or(c.Notes, io.Discard), reports[0].Workloads)
	}
	return reports, nil
}

// checkIdle tells a namespace with nothing to report from a Berth that does not
// report. A pod that waits, or that Berth has bound, should have been counted.
func (c *Cluster) checkIdle(ctx context.Context, namespace string, reports []api.Report) error {
	if slices.ContainsFunc(reports, func(r api.Report) bool { return r.Workloads.Totals.Workloads > 0 }) {
		return nil
	}
	kube, err := c.Kubernetes()
	if err != nil {
		return err
	}
	options := metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed", Limit: podsPerPage}
	for {
		pods, err := kube.CoreV1().Pods(namespace).List(ctx, options)
		if err != nil {
			return fmt.Errorf("listing pods, as Berth reports none: %w", err)
		}
		for _, pod := range pods.Items {
			if pod.Spec.NodeName == "" || gang.ReadStamp(pod.UID, pod.Annotations[gang.StampAnnotation]) != nil {
				return fmt.Errorf("no report has pod %s/%s: try again in a few seconds; if that lasts, "+
					"Berth is down, has reports turned off, or is not that pod's scheduler", pod.Namespace, pod.Name)
			}
		}
		if options.Continue = pods.Continue; options.Continue == "" {
			return nil
		}
	}
}

func noteAge(w io.Writer, list api.Workloads) {
	note := "From the report that Berth wrote " + elapsed(list.Time, time.Now()) + " ago."
	if list.Totals.Workloads > 0 && time.Since(list.Time) > api.ReportRenewal*3/2 {
		note += " It should have been renewed since, so Berth may be down."
	}
	_, _ = fmt.Fprintln(w, note) // the answer matters more
}

// QueuesFor returns all queues or, to a user who may not reach Berth, those of one namespace.
func (c *Cluster) QueuesFor(ctx context.Context, namespace string) (api.Queues, error) {
	queues, err := c.Queues(ctx)
	if !c.mayNotReachBerth(ctx, err) {
		return queues, err
	}
	reports, err := c.reports(ctx, namespace)
	if err != nil {
		return queues, err
	}
	if len(reports) > 0 && len(reports[0].Queues) > 0 {
		queues.Time, queues.Items = reports[0].Workloads.Time, reports[0].Queues
		return queues, nil
	}
	if err := c.checkIdle(ctx, namespace, reports); err != nil {
		return queues, err
	}
	return queues, fmt.Errorf("namespace %s has no work in a queue, and your rights show only the queues that its work is in: "+
		"submit a pod and ask again, or ask an administrator to run berth queues", namespace)
}

func (c *Cluster) reportedWorkloads(ctx context.Context, namespace string, all bool) (list api.Workloads, err error) {
	if all {
		return list, errors.New("--all needs the right to reach Berth; kubectl get pods lists what runs")
	}
	reports, err := c.reports(ctx, namespace)
	if err != nil {
		return list, err
	}
	list.Time, list.Items = time.Now().UTC(), []api.Workload{}
	for _, report := range reports {
		part := report.Workloads
		list.Items, list.Omitted = append(list.Items, part.Items...), list.Omitted+part.Omitted
		list.Totals.Workloads += part.Totals.Workloads
		list.Totals.BoundPods += part.Totals.BoundPods
		list.Totals.WaitingPods += part.Totals.WaitingPods
	}
	return list, c.checkIdle(ctx, namespace, reports)
}

func (c *Cluster) reportedWhy(ctx context.Context, namespace, name string) (api.Explanation, error) {
	reports, err := c.reports(ctx, namespace)
	if err != nil {
		return api.Explanation{}, err
	}
	var report api.Report
	if len(reports) > 0 {
		report = reports[0]
	}
	kind, bare, _ := strings.Cut(name, "/")
	isPod := strings.EqualFold(kind, "pod") && bare != ""
	podName := name
	if isPod {
		podName = bare
	}
	// Those that wait are listed first.
	if i := slices.IndexFunc(report.Workloads.Items, func(w api.Workload) bool {
		_, owner, _ := strings.Cut(w.Owner, "/")
		isNamed := w.Name == name || owner == name || strings.EqualFold(w.Owner, name) || w.Name == bare && !isPod
		return isNamed || slices.Contains(report.WaitingNames[w.Name], podName)
	}); i >= 0 {
		return explanationOf(report, report.Workloads.Items[i], name), nil
	}
	return c.unreportedPod(ctx, report, namespace, podName)
}

// explanationOf has only the reason for a workload that is too far down the list.
func explanationOf(report api.Report, w api.Workload, asked string) api.Explanation {
	x := api.Explanation{Namespace: w.Namespace, Application: w.Name, Queue: w.Queue, Waiting: w.WaitingPods > 0, Reason: w.Reason, Needs: w.Waiting}
	if i := slices.IndexFunc(report.Explanations, func(x api.Explanation) bool { return x.Name == w.Name }); i >= 0 {
		x = report.Explanations[i]
	} else if !x.Waiting {
		x.Reason = cmp.Or(x.Reason, "it has started")
	}
	x.Name = asked
	return x
}

func (c *Cluster) unreportedPod(ctx context.Context, report api.Report, namespace, name string) (api.Explanation, error) {
	x := api.Explanation{Namespace: namespace, Name: name, Reason: "it has started"}
	kube, err := c.Kubernetes()
	if err != nil {
		return x, err
	}
	pods, err := kube.CoreV1().Pods(namespace).List(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: name}))
	switch {
	case err != nil:
		return x, err
	case len(pods.Items) == 0:
		unknown := fmt.Errorf("no pod, gang or waiting workload %q in namespace %q", name, namespace)
		return x, cmp.Or(c.checkIdle(ctx, namespace, []api.Report{report}), unknown)
	case pods.Items[0].Spec.NodeName != "":
		return x, nil
	}
	if owner := metav1.GetControllerOf(&pods.Items[0]); owner != nil {
		if i := slices.IndexFunc(report.Workloads.Items, func(w api.Workload) bool { return w.Owner == owner.Kind+"/"+owner.Name }); i >= 0 {
			return explanationOf(report, report.Workloads.Items[i], name), nil
		}
	}
	if err := c.checkIdle(ctx, namespace, []api.Report{report}); err != nil {
		return x, err
	}
	return x, fmt.Errorf("pod %q is not in the report: it is too new, too far back, or not Berth's to schedule; see kubectl describe pod", name)
}
