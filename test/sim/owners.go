package sim

import (
	"encoding/json"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/infer"
)

// A job whose gang is inferred has an owner, which Berth sees on a watch of its
// own, and pods that say nothing. Pods of a labelled job are created together,
// and for a declared job room is held from the templates.

const roleLabel = "example.com/role"

var ownerKinds = func() (kinds infer.Kinds) {
	for _, text := range []string{
		`{apiVersion: example.com/v1, kind: labelled, resource: labelleds, roles: [{count: spec.minimum, template: spec.template}]}`,
		`{apiVersion: example.com/v1, kind: declared, resource: declareds, inOrder: true, roleLabel: ` + roleLabel +
			`, roles: [{each: spec.roles, name: name, count: count, template: template}]}`,
	} {
		kind, err := infer.ParseKind(text)
		if err != nil {
			panic(err)
		}
		kinds = append(kinds, kind)
	}
	return kinds
}()

// addOwner gives some gangs an owner, and some a limit on being degraded.
func (w *world) addOwner(s *spec) {
	if !s.controlled || !s.isGang() {
		return
	}
	s.inferred = !s.usesPodGroup && w.chance(0.4)
	if w.chance(0.5) {
		s.degradedTimeout = pick(w.dice, 100*time.Millisecond, 5*time.Second, 90*time.Second)
	}
}

// owner is the workload of a job.
type owner struct{ job *job }

func (o *owner) key() string    { return string(o.job.uid) }
func (o *owner) String() string { return "the owner of " + o.job.name }

func (j *job) ownerReference() *metav1.OwnerReference {
	return &metav1.OwnerReference{APIVersion: "example.com/v1", Kind: string(j.kind), Name: j.name, UID: j.uid, Controller: new(true)}
}

func (o *owner) read() *infer.Owner {
	type ownedRole struct {
		Name     string             `json:"name"`
		Count    int                `json:"count"`
		Template v1.PodTemplateSpec `json:"template"`
	}
	j := o.job
	var roles []ownedRole
	for _, r := range j.roles {
		template := v1.PodTemplateSpec{Spec: j.podSpec()}
		template.Spec.Containers[0].Resources.Requests = r.declared.requests()
		roles = append(roles, ownedRole{r.name, r.min, template})
	}
	annotations := j.annotations(j.roles[0])
	for _, key := range []string{"berth.dev/task-group", "berth.dev/task-groups"} {
		delete(annotations, key)
	}
	text, err := json.Marshal(map[string]any{
		"kind": j.kind,
		"metadata": metav1.ObjectMeta{
			Namespace: userNamespace, Name: j.name, UID: j.uid, Annotations: annotations,
			Labels: map[string]string{infer.Key: "true", "berth.dev/queue": j.queue},
		},
		"spec": map[string]any{"minimum": j.minimum(), "template": roles[0].Template, "roles": roles},
	})
	j.w.must(err)
	object := &unstructured.Unstructured{}
	j.w.must(object.UnmarshalJSON(text))
	return first(ownerKinds, func(k *infer.Kind) bool { return k.Kind == string(j.kind) }).Read(object)
}

// inference is the part of the service that joins pods to their owners.
type inference struct {
	*infer.Tracker
	// records are the pods that the watch has delivered, by name.
	records map[string]*engine.Pod
}

func newInference() inference {
	return inference{infer.NewTracker(infer.Config{Kinds: ownerKinds}), map[string]*engine.Pod{}}
}

// read is for kube-scheduler's copy of a pod.
func (i inference) read(p *pod) *engine.Pod {
	record := engine.ReadPod(p.object())
	if !p.job.inferred {
		return record
	}
	return record.WithInference(i.Infer(record.Lineage()))
}

// follow is read for a pod that the watch has delivered.
func (i inference) follow(p *pod) *engine.Pod {
	record := engine.ReadPod(p.object())
	if !p.job.inferred {
		return record
	}
	i.records[p.Name] = record
	inferred, _ := i.SetPod(p.Name, p.UID, record.Lineage())
	return record.WithInference(inferred)
}

func (b *berth) ownerChanged(old, current *owner) {
	b.step(func() {
		if current == nil {
			b.w.log("berth", "sees %v gone", old)
			b.judge.owners.set(old.job, nil)
			b.inference.DeleteOwner(old.read())
		} else {
			b.w.log("berth", "sees %v", current)
			b.judge.owners.set(current.job, current)
			b.inference.SetOwner(current.read())
		}
		for _, change := range b.inference.Changes() {
			b.engine.SetPod(b.driver.SetPod(b.inference.records[change.Pod.Name].WithInference(change.Inference)).Pod)
		}
		b.engine.ReviseUnconfirmed(func(record *engine.Pod) *engine.Pod {
			return b.driver.Resolve(record.WithInference(b.inference.Infer(record.Lineage())))
		})
	})
}
