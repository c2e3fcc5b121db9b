package infer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/gang"
)

const (
	// Key turns inference on or off, on a pod, a workload or a namespace.
	Key = "berth.dev/infer-gang"

	volcanoMinimumKey = "scheduling.volcano.sh/group-min-member"
	volcanoQueueKey   = "scheduling.volcano.sh/queue-name"
)

// SettingOf returns the value of Key. Like all of Berth's keys, it may be a
// label or an annotation.
func SettingOf(labels, annotations map[string]string) string {
	return strings.TrimSpace(cmp.Or(labels[Key], annotations[Key]))
}

// Ref names an owner in a namespace that is known from the context.
type Ref struct {
	schema.GroupKind
	Name string
	// UID is empty if the name comes from a label.
	UID types.UID
}

func (r Ref) String() string { return r.Kind + " " + r.Name }

// ControllerOf returns an object's controlling owner, or zero.
func ControllerOf(object metav1.Object) Ref {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return Ref{}
	}
	return Ref{schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), owner.Name, owner.UID}
}

// Owner is what Berth keeps of a workload. It is never changed.
type Owner struct {
	Ref
	Namespace string
	Parent    Ref

	kind    *Kind
	setting string
	queue   string
	// volcanoQueue counts whether inference is on or not.
	volcanoQueue string
	policy       gang.Policy
	stages       []stage
	// members counts the pods of all stages.
	members int
	// declared is set if a template declares a gang by hand, and
	// declaredByAll if each does.
	declared, declaredByAll bool

	inOrder, suspended, deleted bool
	splitBy                     string
	endsAt                      time.Time
	fault                       string
}

// stage is the roles that run at the same time, and so one gang.
type stage struct {
	// whole has all the members, and minimum those that it needs to start.
	whole, minimum *gang.Declaration
}

// Read returns what an object of this kind says. It does not fail: what is
// wrong with the object is kept for its pods to report.
func (k *Kind) Read(object *unstructured.Unstructured) *Owner {
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	o := &Owner{
		Ref:          Ref{k.GroupKind, object.GetName(), object.GetUID()},
		Namespace:    object.GetNamespace(),
		Parent:       ControllerOf(object),
		kind:         k,
		setting:      SettingOf(labels, annotations),
		volcanoQueue: volcanoQueueIn(annotations),
		deleted:      object.GetDeletionTimestamp() != nil,
	}
	if o.Parent.GroupKind == replicaSetKind.GroupKind {
		o.Parent = Ref{} // Only a driver pod has one, and it is not worth a watch.
	}
	if _, ok := annotations[volcanoMinimumKey]; ok {
		o.setting = cmp.Or(o.setting, "true")
	}
	if err := o.describe(object, podMetadata{labels, annotations}); err != nil {
		o.stages, o.fault = nil, fmt.Sprintf("Berth cannot infer a gang from %s: %s", o.Ref, oneLine(err.Error()))
	}
	return o
}

// volcanoQueueIn ignores the queue that Volcano fills in when none is named.
func volcanoQueueIn(annotations map[string]string) string {
	if queue := annotations[volcanoQueueKey]; queue != "default" {
		return queue
	}
	return ""
}

func (o *Owner) describe(object *unstructured.Unstructured, metadata podMetadata) error {
	w, err := o.kind.adapter.describe(object)
	if err != nil {
		return err
	}
	o.inOrder, o.suspended, o.splitBy, o.endsAt = w.inOrder, w.suspended, w.splitBy, w.endsAt
	byHand := metadata.membership()
	o.queue, o.policy = byHand.Queue, byHand.Policy
	minimum, err := minimumIn(byHand, metadata.Annotations)
	if err != nil {
		return err
	}
	o.declaredByAll = len(w.roles) > 0
	for _, r := range w.roles {
		declares := declaresGang(new(r.template.Metadata.membership()))
		o.declared, o.declaredByAll = o.declared || declares, o.declaredByAll && declares
		o.members += r.count
	}
	w.minimum = cmp.Or(minimum, w.minimum)
	o.stages, err = declareStages(o.Namespace, w, byHand.Slicing)
	return err
}

// membership reads Berth's keys from metadata as it would from a controlled pod.
func (m podMetadata) membership() gang.Membership {
	return gang.Read(&v1.Pod{ObjectMeta: metav1.ObjectMeta{
		Labels: m.Labels, Annotations: m.Annotations,
		OwnerReferences: []metav1.OwnerReference{{Controller: new(true)}},
	}})
}

// minimumIn returns the minimum that is written on a workload itself, or zero.
func minimumIn(byHand gang.Membership, annotations map[string]string) (int, error) {
	text, isVolcanos := annotations[volcanoMinimumKey]
	switch {
	case byHand.Fault != nil:
		return 0, byHand.Fault
	case byHand.Declaration != nil:
		return Members(byHand.Declaration), nil
	case !isVolcanos:
		return 0, nil
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 {
		return 0, fmt.Errorf("%s: %.64q is not a whole number", volcanoMinimumKey, text)
	}
	return max(count, 1), nil
}

func declareStages(namespace string, w workload, slicing gang.Slicing) ([]stage, error) {
	var order []string
	byStage, seen := map[string][]gang.Role{}, map[string]bool{}
	for _, r := range w.roles {
		pod, err := r.template.pod(namespace)
		if err != nil {
			return nil, fmt.Errorf("role %q: %w", cmp.Or(r.name, "pod"), err)
		}
		if seen[r.name] {
			return nil, fmt.Errorf("two roles are named %q", r.name)
		}
		if byStage[r.stage] == nil {
			order = append(order, r.stage)
		}
		seen[r.name], byStage[r.stage] = true, append(byStage[r.stage], gang.Role{Name: r.name, Count: r.count, Pod: pod, Slicing: w.slicingOf(r, slicing)})
	}
	stages := make([]stage, len(order))
	for i, name := range order {
		whole, err := gang.Declare(byStage[name])
		if err != nil {
			return nil, err
		}
		stages[i] = stage{whole, whole}
		if w.minimum > 0 {
			stages[i].minimum = firstMembers(whole, w.minimum)
		}
		if !w.inOrder && !w.partlyDone {
			stages[i].minimum = countsOf(stages[i].minimum)
		}
	}
	return stages, nil
}

// stageOf returns the index of a role's stage. A pod of no role is in the first.
func (o *Owner) stageOf(role string) int {
	return max(0, slices.IndexFunc(o.stages, func(s stage) bool {
		return slices.ContainsFunc(s.whole.Groups, func(g gang.Group) bool { return g.Name == role })
	}))
}

// oneLine keeps a user's text fit for an event or a pod's condition.
func oneLine(text string) string {
	return fmt.Sprintf("%.300s", strings.Join(strings.Fields(strings.ToValidUTF8(text, "")), " "))
}
