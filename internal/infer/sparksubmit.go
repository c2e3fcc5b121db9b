package infer

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// sparkSubmit is a pod that runs spark-submit in client mode. It is the driver
// and owns the executors, and its command line describes them. A driver that
// spark-submit made in cluster mode keeps all that in a ConfigMap, which Berth
// may not read.
type sparkSubmit struct{ bySparkRole }

var sparkSubmitKind = &Kind{GroupKind: schema.GroupKind{Kind: "Pod"}, adapter: sparkSubmit{}}

// ReadDriver returns the owner that a pod is to its Spark executors, or nil.
func ReadDriver(pod *v1.Pod) *Owner {
	if _, ok := submitted(pod.Spec.Containers); !ok {
		return nil
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
	if err != nil {
		return nil
	}
	return sparkSubmitKind.Read(&unstructured.Unstructured{Object: fields})
}

func (sparkSubmit) describe(object *unstructured.Unstructured) (workload, error) {
	pod, err := decode[v1.Pod](object)
	if err != nil {
		return workload{}, err
	}
	application, ok := submitted(pod.Spec.Containers)
	if !ok {
		return workload{}, nil
	}
	w, err := application.workload()
	if err != nil {
		return workload{}, err
	}
	w.roles[0].template, err = decodeValue[template](object.Object)
	return w, err
}

func (sparkSubmit) labelsOf(string, role, int) map[string]string { return nil }

// looseRoles is for every other pod.
func (sparkSubmit) looseRoles(object *unstructured.Unstructured) ([]role, error) {
	pod, err := decodeValue[template](object.Object)
	return []role{{count: 1, template: pod, unindexed: true}}, err
}

// sparkOptions are the options of spark-submit that stand for a setting.
var sparkOptions = map[string]string{
	"--master":          "spark.master",
	"--deploy-mode":     "spark.submit.deployMode",
	"--num-executors":   "spark.executor.instances",
	"--executor-cores":  "spark.executor.cores",
	"--executor-memory": "spark.executor.memory",
}

// submitted reports whether a command line says enough: it has the count of
// executors, and they will be owned by this pod.
func submitted(containers []v1.Container) (application sparkApplication, ok bool) {
	words := sparkSubmitArguments(containers)
	if words == nil {
		return sparkApplication{}, false
	}
	conf := sparkConf{}
	for i := 0; i < len(words); i++ {
		option, value, joined := strings.Cut(words[i], "=")
		key, known := sparkOptions[option]
		if !known && option != "--conf" && option != "-c" {
			application.python = application.python || strings.HasSuffix(option, ".py")
			continue
		}
		if !joined && i+1 < len(words) {
			i++
			value = words[i]
		}
		if !known {
			key, value, _ = strings.Cut(strings.Trim(value, `"'`), "=")
		}
		conf[key] = scalar(strings.Trim(value, `"'`))
	}
	application.conf = conf
	ownsExecutors := strings.HasPrefix(string(conf["spark.master"]), "k8s://") &&
		conf["spark.submit.deployMode"] != "cluster" && conf["spark.kubernetes.driver.pod.name"] != ""
	counted := conf["spark.executor.instances"] != "" || conf.isOn("spark.dynamicAllocation.enabled")
	if !ownsExecutors || !counted {
		return sparkApplication{}, false
	}
	// A value may be a variable that only the container can expand.
	_, err := application.workload()
	return application, err == nil && !hasVariables(conf.under("spark.executor.")) && !hasVariables(conf.under("spark.kubernetes.executor.request."))
}

func hasVariables(settings map[string]string) bool {
	for _, value := range settings {
		if strings.Contains(value, "$") {
			return true
		}
	}
	return false
}

// sparkSubmitArguments also finds them in a shell script. It runs for every
// pod, so it allocates nothing until it has seen the program's name.
func sparkSubmitArguments(containers []v1.Container) []string {
	mentions := func(text string) bool { return strings.Contains(text, "spark-submit") }
	for i := range containers {
		if c := &containers[i]; slices.ContainsFunc(c.Command, mentions) || slices.ContainsFunc(c.Args, mentions) {
			words := strings.Fields(strings.Join(slices.Concat(c.Command, c.Args), " "))
			return words[slices.IndexFunc(words, mentions)+1:]
		}
	}
	return nil
}
