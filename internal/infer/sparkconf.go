package infer

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	sparkRoleKey  = "spark-role"
	sparkDriver   = "driver"
	sparkExecutor = "executor"

	mebibyte = 1 << 20
)

// sparkConf is Spark's own configuration. Every way of submitting ends in one,
// and Spark works its pods out from it.
type sparkConf map[string]scalar

// sparkApplication is a configuration with the templates that it is laid over.
type sparkApplication struct {
	conf             sparkConf
	python, nonJVM   bool
	driver, executor template
}

func (a sparkApplication) workload() (workload, error) {
	executors, countErr := a.conf.executors()
	driver, driverErr := a.pod(sparkDriver, a.driver)
	executor, executorErr := a.pod(sparkExecutor, a.executor)
	return workload{
		roles: []role{
			{name: sparkDriver, count: 1, template: driver, unindexed: true},
			{name: sparkExecutor, count: executors, template: executor, unindexed: true},
		},
		inOrder: true,
	}, cmp.Or(countErr, driverErr, executorErr)
}

// executors leaves out those that dynamic allocation may take away.
func (c sparkConf) executors() (int, error) {
	key, fallback := "spark.executor.instances", scalar("2")
	if c.isOn("spark.dynamicAllocation.enabled") {
		key, fallback = "spark.dynamicAllocation.minExecutors", "0"
	}
	count, err := strconv.Atoi(string(cmp.Or(c[key], fallback)))
	if err != nil {
		return 0, fmt.Errorf("%s: %.64q is not a whole number", key, c[key])
	}
	return count, nil
}

func (c sparkConf) isOn(key string) bool { return strings.EqualFold(string(c[key]), "true") }

// set leaves the key alone if the value is empty.
func (c sparkConf) set(key string, value scalar) {
	if value != "" {
		c[key] = value
	}
}

// under returns the settings whose keys have a prefix, without it.
func (c sparkConf) under(prefix string) map[string]string {
	found := map[string]string{}
	for key, value := range c {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			found[rest] = string(value)
		}
	}
	return found
}

func (c sparkConf) serviceAccount(role string) string {
	return string(c["spark.kubernetes.authenticate."+role+".serviceAccountName"])
}

func (a sparkApplication) pod(role string, t template) (template, error) {
	own, onKubernetes := "spark."+role+".", "spark.kubernetes."+role+"."
	memory, err := a.memory(role)
	requests := quantities{
		v1.ResourceCPU:    cmp.Or(a.conf[onKubernetes+"request.cores"], a.conf[own+"cores"], "1"),
		v1.ResourceMemory: scalar(fmt.Sprintf("%dMi", memory)),
	}
	for key, vendor := range a.conf.under(own + "resource.") {
		if device, ok := strings.CutSuffix(key, ".vendor"); ok {
			requests[v1.ResourceName(vendor+"/"+device)] = a.conf[own+"resource."+device+".amount"]
		}
	}
	t.Metadata.Labels = merged(t.Metadata.Labels, a.conf.under(onKubernetes+"label."), map[string]string{sparkRoleKey: role})
	t.Metadata.Annotations = merged(t.Metadata.Annotations, a.conf.under(onKubernetes+"annotation."))
	t.Spec.NodeSelector = merged(t.Spec.NodeSelector, a.conf.under("spark.kubernetes.node.selector."), a.conf.under(onKubernetes+"node.selector."))
	t.Spec.Scheduler = cmp.Or(string(a.conf[onKubernetes+"scheduler.name"]), string(a.conf["spark.kubernetes.scheduler.name"]), t.Spec.Scheduler)
	t.Spec.ServiceAccount = cmp.Or(a.conf.serviceAccount(role), a.conf.serviceAccount(sparkDriver), t.Spec.ServiceAccount)
	return t.withMain(string(a.conf[onKubernetes+"podTemplateContainerName"]), requests), err
}

// memory returns a pod's request in MiB: the heap, and all that Spark adds to it.
func (a sparkApplication) memory(role string) (int64, error) {
	own := "spark." + role + "."
	var firstErr error
	size := func(key string, fallback, unit int64) int64 {
		if a.conf[key] == "" {
			return fallback
		}
		bytes, err := parseJVMSize(key, a.conf[key], unit)
		firstErr = cmp.Or(firstErr, err)
		return bytes / mebibyte
	}
	factor, err := a.overheadFactor(own)
	heap := size(own+"memory", 1024, mebibyte)
	overhead := max(int64(factor*float64(heap)), size(own+"minMemoryOverhead", 384, mebibyte))
	total := heap + size(own+"memoryOverhead", overhead, mebibyte)
	if role == sparkExecutor && a.python {
		total += size("spark.executor.pyspark.memory", 0, mebibyte)
	}
	if role == sparkExecutor && a.conf.isOn("spark.memory.offHeap.enabled") {
		total += size("spark.memory.offHeap.size", 0, 1)
	}
	return total, cmp.Or(err, firstErr)
}

func (a sparkApplication) overheadFactor(own string) (float64, error) {
	fallback := scalar("0.1")
	if a.nonJVM {
		fallback = "0.4"
	}
	text := cmp.Or(a.conf[own+"memoryOverheadFactor"], a.conf["spark.kubernetes.memoryOverheadFactor"], fallback)
	factor, err := strconv.ParseFloat(string(text), 64)
	if inRange := factor >= 0 && factor < 1000; err != nil || !inRange {
		return 0, fmt.Errorf("memoryOverheadFactor: %.64q is not a fraction such as 0.1", text)
	}
	return factor, nil
}

var jvmSize = regexp.MustCompile(`^(\d{1,15}) ?(?:([kmgt])i?)?(b?)$`)

// parseJVMSize reads a size as Spark and Flink do: 2g, 2gb and 2Gi are all 2 GiB.
func parseJVMSize(key string, text scalar, defaultUnit int64) (int64, error) {
	if match := jvmSize.FindStringSubmatch(strings.ToLower(strings.TrimSpace(string(text)))); match != nil {
		count, _ := strconv.ParseInt(match[1], 10, 64)
		unit := map[string]int64{"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}[match[2]]
		if match[2]+match[3] == "" {
			unit = defaultUnit
		}
		if count < 1<<60/unit {
			return count * unit, nil
		}
	}
	return 0, fmt.Errorf("%s: %.64q is not a size such as 512m or 4g", key, text)
}

type bySparkRole struct{}

// roleOf takes a pod with no role as the driver, which in client mode Spark did not make.
func (bySparkRole) roleOf(pod labels.Labels) string {
	return cmp.Or(pod.Get(sparkRoleKey), sparkDriver)
}
