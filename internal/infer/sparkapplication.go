package infer

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	kubeflowSparkNameKey = "sparkoperator.k8s.io/app-name"
	apacheSparkNameKey   = "spark.operator/spark-app-name"
)

// kubeflowSpark is the SparkApplication of Kubeflow's operator.
type kubeflowSpark struct{ bySparkRole }

type kubeflowSparkPod struct {
	podMetadata
	Instances      scalar `json:"instances"`
	Cores          scalar `json:"cores"`
	CoreRequest    scalar `json:"coreRequest"`
	Memory         scalar `json:"memory"`
	MemoryOverhead scalar `json:"memoryOverhead"`
	GPU            struct {
		Name     v1.ResourceName `json:"name"`
		Quantity scalar          `json:"quantity"`
	} `json:"gpu"`
	Template     template          `json:"template"`
	Sidecars     []container       `json:"sidecars"`
	Init         []container       `json:"initContainers"`
	NodeSelector map[string]string `json:"nodeSelector"`
	Tolerations  []v1.Toleration   `json:"tolerations"`
	Affinity     *v1.Affinity      `json:"affinity"`

	Scheduler      scalar `json:"schedulerName"`
	PriorityClass  string `json:"priorityClassName"`
	ServiceAccount scalar `json:"serviceAccount"`
}

// configure does what the operator does: some fields become Spark's
// configuration, and its webhook adds the others to the pod.
func (p kubeflowSparkPod) configure(conf sparkConf, role string, nodeSelector map[string]string) template {
	conf.set("spark."+role+".instances", p.Instances)
	conf.set("spark."+role+".cores", p.Cores)
	conf.set("spark.kubernetes."+role+".request.cores", p.CoreRequest)
	conf.set("spark."+role+".memory", p.Memory)
	conf.set("spark."+role+".memoryOverhead", p.MemoryOverhead)
	conf.set("spark.kubernetes."+role+".scheduler.name", p.Scheduler)
	conf.set("spark.kubernetes.authenticate."+role+".serviceAccountName", p.ServiceAccount)
	devices := quantities{}
	if p.GPU.Name != "" {
		devices[p.GPU.Name] = p.GPU.Quantity
	}
	t := p.Template.withMain("", devices)
	t.Metadata = podMetadata{merged(t.Metadata.Labels, p.Labels), merged(t.Metadata.Annotations, p.Annotations)}
	t.Spec.Containers = slices.Concat(t.Spec.Containers, p.Sidecars)
	t.Spec.InitContainers = slices.Concat(t.Spec.InitContainers, p.Init)
	t.Spec.NodeSelector = merged(t.Spec.NodeSelector, nodeSelector, p.NodeSelector)
	t.Spec.Tolerations = slices.Concat(t.Spec.Tolerations, p.Tolerations)
	t.Spec.Affinity, t.Spec.PriorityClass = cmp.Or(p.Affinity, t.Spec.Affinity), cmp.Or(p.PriorityClass, t.Spec.PriorityClass)
	return t
}

func (kubeflowSpark) describe(object *unstructured.Unstructured) (workload, error) {
	o, err := decode[struct {
		Spec struct {
			Type              string            `json:"type"`
			Suspend           bool              `json:"suspend"`
			Conf              sparkConf         `json:"sparkConf"`
			OverheadFactor    scalar            `json:"memoryOverheadFactor"`
			NodeSelector      map[string]string `json:"nodeSelector"`
			Driver            kubeflowSparkPod  `json:"driver"`
			Executor          kubeflowSparkPod  `json:"executor"`
			DynamicAllocation struct {
				Enabled      scalar `json:"enabled"`
				MinExecutors scalar `json:"minExecutors"`
			} `json:"dynamicAllocation"`
		} `json:"spec"`
	}](object)
	if err != nil {
		return workload{}, err
	}
	s, conf := o.Spec, merged(o.Spec.Conf)
	conf.set("spark.kubernetes.memoryOverheadFactor", s.OverheadFactor)
	conf.set("spark.dynamicAllocation.enabled", s.DynamicAllocation.Enabled)
	conf.set("spark.dynamicAllocation.minExecutors", s.DynamicAllocation.MinExecutors)
	w, err := sparkApplication{
		conf: conf, python: s.Type == "Python", nonJVM: s.Type == "Python" || s.Type == "R",
		driver:   s.Driver.configure(conf, sparkDriver, s.NodeSelector),
		executor: s.Executor.configure(conf, sparkExecutor, s.NodeSelector),
	}.workload()
	w.suspended = s.Suspend
	return w, err
}

func (kubeflowSpark) workloadOf(pod labels.Labels) string {
	return sparkWorkloadOf(pod, kubeflowSparkNameKey)
}

func (kubeflowSpark) labelsOf(name string, _ role, _ int) map[string]string {
	return map[string]string{kubeflowSparkNameKey: name}
}

// sparkWorkloadOf passes over the other pods that an operator labels.
func sparkWorkloadOf(pod labels.Labels, key string) string {
	if !pod.Has(sparkRoleKey) {
		return ""
	}
	return pod.Get(key)
}

// apacheSpark is the SparkApplication of Apache Spark's own operator.
type apacheSpark struct{ bySparkRole }

func (apacheSpark) describe(object *unstructured.Unstructured) (workload, error) {
	type pod struct {
		Template template `json:"podTemplateSpec"`
	}
	o, err := decode[struct {
		Spec struct {
			Conf     sparkConf `json:"sparkConf"`
			PyFiles  string    `json:"pyFiles"`
			RFiles   string    `json:"sparkRFiles"`
			Driver   pod       `json:"driverSpec"`
			Executor pod       `json:"executorSpec"`
		} `json:"spec"`
	}](object)
	if err != nil {
		return workload{}, err
	}
	s := o.Spec
	return sparkApplication{
		conf: s.Conf, python: s.PyFiles != "", nonJVM: s.PyFiles != "" || s.RFiles != "",
		driver: s.Driver.Template, executor: s.Executor.Template,
	}.workload()
}

func (apacheSpark) workloadOf(pod labels.Labels) string {
	return sparkWorkloadOf(pod, apacheSparkNameKey)
}

func (apacheSpark) labelsOf(name string, _ role, _ int) map[string]string {
	return map[string]string{apacheSparkNameKey: name}
}
