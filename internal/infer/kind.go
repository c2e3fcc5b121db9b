package infer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind is a kind of workload that Berth understands.
type Kind struct {
	schema.GroupKind
	// Resource is zero for a kind that is read from pods, and needs no watch.
	Resource schema.GroupVersionResource
	adapter  adapter
}

// adapter is all that is particular to one kind.
type adapter interface {
	describe(*unstructured.Unstructured) (workload, error)
	// roleOf returns the role of a pod that the workload made.
	roleOf(pod labels.Labels) string
	// labelsOf returns what its controller would add to a role's pod, counted from 0:
	// the labels that give its workload, its role and its number.
	labelsOf(workload string, r role, ordinal int) map[string]string
}

// labeller is an adapter whose pods name their workload in a label. That spares
// Berth a watch on the objects in between.
type labeller interface {
	workloadOf(pod labels.Labels) (name string)
}

// workload is what an adapter reads from an object.
type workload struct {
	// roles are in the order in which they start. An object that only passes
	// its labels on to the objects it owns has none.
	roles []role
	// minimum, unless zero, is how many of the members are enough to start.
	minimum int
	// inOrder means that some pods are created only after others are bound.
	inOrder bool
	// partlyDone means that some members may have succeeded, and will not come again.
	partlyDone bool
	// splitBy is a pod label, each value of which is a gang of its own.
	splitBy string
	// sharesIndex means that the pods of all roles are numbered together.
	sharesIndex bool
	suspended   bool
	// endsAt, unless zero, is when the controller will delete the pods.
	endsAt time.Time
}

type role struct {
	name     string
	count    int
	template template
	// replica, unless zero, is how many of its pods each Job or Ray replica has.
	replica int
	// stage is the same for roles that run at the same time.
	stage string
	// job is the metadata of the Jobs between its pods and the workload, if there are any.
	job *podMetadata
	// unindexed means that its controller gives the pods no index.
	unindexed bool
	// apart means that its pods have another controller than the rest.
	apart bool
	// firstIndex is the index of its first pod.
	firstIndex int
}

func newKind(group, version, name, resource string, a adapter) *Kind {
	return &Kind{
		GroupKind: schema.GroupKind{Group: group, Kind: name},
		Resource:  schema.GroupVersionResource{Group: group, Version: version, Resource: resource},
		adapter:   a,
	}
}

var builtIn = Kinds{
	jobKind,
	newKind("batch", "v1", "CronJob", "cronjobs", cronJob{}),
	newKind("apps", "v1", "StatefulSet", "statefulsets", statefulSet{}),
	replicaSetKind,
	newKind("jobset.x-k8s.io", "v1alpha2", "JobSet", "jobsets", jobSet{}),
	newKind("leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet", "leaderworkersets", leaderWorkerSet{}),
	newKind("ray.io", "v1", "RayCluster", "rayclusters", rayCluster{}),
	newKind("ray.io", "v1", "RayJob", "rayjobs", rayJob{}),
	newKind("trainer.kubeflow.org", "v1alpha1", "TrainJob", "trainjobs", trainJob{}),
	newKind("kubeflow.org", "v1", "PyTorchJob", "pytorchjobs", pyTorchJob{}),
	newKind("kubeflow.org", "v1", "TFJob", "tfjobs", tfJob{}),
	newKind("kubeflow.org", "v2beta1", "MPIJob", "mpijobs", mpiJob{}),
	newKind("sparkoperator.k8s.io", "v1beta2", "SparkApplication", "sparkapplications", kubeflowSpark{}),
	newKind("spark.apache.org", "v1", "SparkApplication", "sparkapplications", apacheSpark{}),
	newKind("flink.apache.org", "v1beta1", "FlinkDeployment", "flinkdeployments", flinkDeployment{}),
}

// Kinds is a list of kinds, in which the first of a name counts.
type Kinds []*Kind

// WithBuiltIn returns these kinds, followed by those that Berth always knows.
func (ks Kinds) WithBuiltIn() Kinds { return slices.Concat(ks, builtIn) }

// Find returns the kind of that name, or nil.
func (ks Kinds) Find(name schema.GroupKind) *Kind {
	if i := slices.IndexFunc(ks, func(k *Kind) bool { return k.GroupKind == name }); i >= 0 {
		return ks[i]
	}
	return nil
}

// decode reads an object's spec and status into T.
func decode[T any](object *unstructured.Unstructured) (T, error) {
	return decodeValue[T](map[string]any{"spec": object.Object["spec"], "status": object.Object["status"]})
}

func decodeValue[T any](value any) (T, error) {
	var decoded T
	text, err := json.Marshal(value)
	if err != nil {
		return decoded, err
	}
	err = json.Unmarshal(text, &decoded)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return decoded, fmt.Errorf("%s cannot be a JSON %s", mismatch.Field, mismatch.Value)
	}
	return decoded, err
}

// countOf reads a number of replicas, which defaults to one in every API.
func countOf(replicas *int32) int {
	if replicas == nil {
		return 1
	}
	return int(*replicas)
}

// started is the status of a kind that notes when its clock began.
type started struct {
	StartTime metav1.Time `json:"startTime"`
}

// deadline returns zero unless there is a limit and its clock has started.
func deadline(start metav1.Time, seconds int64) time.Time {
	if start.IsZero() || seconds <= 0 {
		return time.Time{}
	}
	return start.Add(time.Duration(min(seconds, 1<<31)) * time.Second)
}

// oneRole is for kinds whose pods are all alike.
type oneRole struct{}

func (oneRole) roleOf(labels.Labels) string { return "" }

func (oneRole) labelsOf(_ string, r role, ordinal int) map[string]string {
	return r.numbered(appsv1.PodIndexLabel, ordinal)
}

// numbered returns a pod's index as a label, if it has one.
func (r role) numbered(key string, ordinal int) map[string]string {
	if r.unindexed {
		return nil
	}
	return map[string]string{key: strconv.Itoa(r.firstIndex + ordinal)}
}
