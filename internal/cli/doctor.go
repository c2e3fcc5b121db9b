package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/queuefile"
	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/queues"
)

const (
	schedulerConfigMap = "berth-scheduler"
	schedulerKey       = "config.yaml"
)

// Result is how a check came out.
type Result string

// The results of a check.
const (
	OK      Result = "ok"
	Warning Result = "warning"
	Failed  Result = "failed"
)

// Finding is the outcome of one check.
type Finding struct {
	Check   string `json:"check"`
	Result  Result `json:"result"`
	Message string `json:"message"`
}

// Diagnosis is all that Diagnose found.
type Diagnosis struct {
	Findings []Finding `json:"findings"`
}

// Table shows a line for each finding.
func (d Diagnosis) Table() Table {
	table := Table{{"RESULT", "CHECK", "DETAIL"}}
	for _, f := range d.Findings {
		table = append(table, []string{string(f.Result), f.Check, f.Message})
	}
	return table
}

// Err returns an error if a check failed.
func (d Diagnosis) Err() error {
	var failed int
	for _, f := range d.Findings {
		if f.Result == Failed {
			failed++
		}
	}
	if failed == 0 {
		return nil
	}
	return fmt.Errorf("%s failed", count(failed, "check"))
}

// Diagnose checks an installation. It reads kube-scheduler's configuration from
// the file schedulerConfig or, if that is empty, from the chart's ConfigMap.
func (c *Cluster) Diagnose(ctx context.Context, schedulerConfig string) Diagnosis {
	findings, replica := c.checkReplica(ctx)
	if text, err := c.readSchedulerConfig(ctx, schedulerConfig); err != nil {
		findings = append(findings, Finding{"configuration", Failed, err.Error()})
	} else {
		findings = append(findings, checkSchedulerConfig(text, replica.SchedulerNames)...)
	}
	queueFile, err := c.configMap(ctx, queuesConfigMap)
	findings = append(findings, checkQueueFile(queueFile, err))
	if kube, err := c.Kubernetes(); err == nil { // The check above has reported any error.
		findings = append(findings, checkLimitRanges(ctx, kube, c.BerthNamespace), checkDeviceClasses(ctx, kube), checkAutoscaler(ctx, kube, replica))
		findings = append(findings, checkModels(ctx, kube, queueFile)...)
	}
	return Diagnosis{findings}
}

func (c *Cluster) checkReplica(ctx context.Context) ([]Finding, api.Replica) {
	client, err := c.Connect(ctx)
	if err != nil {
		return []Finding{{"replica", Failed, oneLine(err)}}, api.Replica{}
	}
	defer client.Close()
	replica, err := client.describe(ctx)
	if err = cmp.Or(err, client.whyIdle(replica)); err != nil {
		return []Finding{{"replica", Failed, oneLine(err)}}, replica
	}
	findings := []Finding{{"replica", OK, client.Replica + " is acting"}, checkCalls(replica)}
	return slices.Concat(findings, checkAccess(replica), checkWorkloads(replica)), replica
}

func checkWorkloads(replica api.Replica) (findings []Finding) {
	for _, resource := range replica.ForbiddenResources {
		findings = append(findings, Finding{"workloads", Warning, "Berth may not list and watch " + resource + ", so it infers no gang from them; add that to its ClusterRole"})
	}
	return findings
}

// recentBypass is as long as the alert BerthBypassed lasts.
const recentBypass = 15 * time.Minute

func checkCalls(replica api.Replica) Finding {
	var calls []string
	calledSinceBypass := false
	for _, hook := range hooks {
		if last, called := replica.LastCalls[hook]; called {
			calls = append(calls, hook+" "+elapsed(last, replica.Time)+" ago")
			calledSinceBypass = calledSinceBypass || last.After(replica.LastBypass)
		}
	}
	const silent = "kube-scheduler has called no hook since Berth started"
	bypassed := "a scheduler has bound " + count(replica.BypassedPods, "pod") + " without Berth, the last " + elapsed(replica.LastBypass, replica.Time) + " ago"
	switch {
	case replica.BypassedPods > 0 && !calledSinceBypass:
		return Finding{"hooks", Failed, bypassed + ", and no hook was called since; run kube-scheduler with what berth scheduler-config prints"}
	case replica.BypassedPods > 0 && replica.Time.Sub(replica.LastBypass) < recentBypass:
		return Finding{"hooks", Warning, bypassed + "; look for a second scheduler of the same name"}
	case len(calls) > 0:
		return Finding{"hooks", OK, "kube-scheduler last called " + strings.Join(calls, ", ")}
	case replica.UndecidedPods > 0:
		return Finding{"hooks", Failed, silent + ", and has left " + count(replica.UndecidedPods, "pod") + " undecided; check its log and urlPrefix"}
	}
	return Finding{"hooks", Warning, silent + ", nor had cause to; create a pod that fits a node, and run this again"}
}

func checkQueueFile(configMap *v1.ConfigMap, err error) Finding {
	if apierrors.IsNotFound(err) {
		return Finding{"queues", OK, "there is no ConfigMap " + queuesConfigMap + ", so each namespace has an unlimited queue"}
	} else if err != nil {
		return Finding{"queues", Warning, "not checked: " + oneLine(err)}
	}
	text, err := queuefile.FromConfigMap(configMap)
	if err != nil {
		return Finding{"queues", Failed, err.Error()}
	}
	config, err := queues.Parse(text)
	switch {
	case err != nil:
		return Finding{"queues", Failed, "Berth ignores " + queuefile.Key + " until it is mended: " + oneLine(err)}
	case len(config.Warnings()) > 0:
		return Finding{"queues", Warning, strings.Join(config.Warnings(), "; ")}
	}
	return Finding{"queues", OK, queuefile.Key + " is valid"}
}

func (c *Cluster) readSchedulerConfig(ctx context.Context, file string) ([]byte, error) {
	if file != "" {
		return os.ReadFile(file)
	}
	configMap, err := c.configMap(ctx, schedulerConfigMap)
	if err != nil {
		return nil, fmt.Errorf("%w; give kube-scheduler's configuration file as --scheduler-config", err)
	}
	text, found := configMap.Data[schedulerKey]
	if !found {
		return nil, fmt.Errorf("ConfigMap %s has no key %s", configMap.Name, schedulerKey)
	}
	return []byte(text), nil
}

func (c *Cluster) configMap(ctx context.Context, name string) (*v1.ConfigMap, error) {
	kube, err := c.Kubernetes()
	if err != nil {
		return nil, err
	}
	return kube.CoreV1().ConfigMaps(c.BerthNamespace).Get(ctx, name, metav1.GetOptions{})
}

func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", "; ") }
