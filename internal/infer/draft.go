package infer

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// mostDrafted is the size of the largest gang.
const mostDrafted = 20_000

// Draft is what controllers would first create for a manifest: the pods of its
// first stage, and the objects between those and the workload.
type Draft struct {
	// Templates has a pod of each role, as its controller would send it to the API
	// server. It lacks the controller's labels, which that one's webhooks may look up.
	Templates []*v1.Pod
	Owners    []*Owner

	source podSource
	roles  []draftRole
}

type draftRole struct {
	role
	// controllers share the role's pods equally. A bare pod has none.
	controllers []*Owner
}

// Draft fails for a manifest that is malformed, or that does not say what its pods are.
func (ks Kinds) Draft(manifest Manifest, namespace string) (*Draft, error) {
	s, err := ks.read(manifest, checkMetadata)
	if err != nil {
		return nil, err
	}
	d := &Draft{source: s}
	switch s.owner.kind {
	case volcanoJobKind:
		return nil, fmt.Errorf("%s: its gang is a PodGroup that does not exist until it is submitted", s.title)
	case sparkSubmitKind:
		s.roles = s.roles[:1] // The pod itself tells of any executors.
	default:
		for _, o := range slices.Backward(s.owners) {
			d.addOwner(o, namespace, d.innermost())
		}
	}
	controller, total := d.innermost(), 0
	for _, r := range s.roles {
		if r.count < 1 || r.replica < 0 || r.stage != s.roles[0].stage {
			continue
		}
		if total += r.count; total > mostDrafted {
			return nil, fmt.Errorf("%s has more than %d pods", s.title, mostDrafted)
		}
		if err := d.addRole(r, namespace, controller); err != nil {
			return nil, fmt.Errorf("%s: %w", s.title, err)
		}
	}
	if total == 0 {
		return nil, fmt.Errorf("%s makes no pods of its own", s.title)
	}
	return d, nil
}

func (d *Draft) innermost() *Owner {
	if len(d.Owners) == 0 {
		return nil
	}
	return d.Owners[len(d.Owners)-1]
}

func (d *Draft) addOwner(o *Owner, namespace string, controller *Owner) {
	o.GroupKind, o.Namespace, o.Parent = o.kind.GroupKind, namespace, Ref{}
	o.UID = types.UID(o.String())
	if controller != nil {
		o.Parent = controller.Ref
	}
	d.Owners = append(d.Owners, o)
}

func (d *Draft) addRole(r role, namespace string, workload *Owner) error {
	pod, err := r.template.wholePod(namespace)
	if err != nil {
		return err
	}
	drafted := draftRole{role: r}
	addJob := func(name string, metadata podMetadata) {
		job := jobKind.Read(jobObject(name, metadata))
		d.addOwner(job, namespace, workload)
		drafted.controllers = append(drafted.controllers, job)
	}
	switch {
	case r.job != nil:
		for i := range r.count / r.replica {
			addJob(jobNameIn(workload.Name, r, i), *r.job)
		}
	case r.apart: // Its kind does not matter.
		addJob(workload.Name+"-"+r.name, podMetadata{})
	case workload != nil:
		drafted.controllers = []*Owner{workload}
	}
	d.Templates, d.roles = append(d.Templates, pod), append(d.roles, drafted)
	return nil
}

// Pods returns the pods of each role, given what the API server made of Templates.
func (d *Draft) Pods(admitted []*v1.Pod) ([][]*v1.Pod, error) {
	if len(admitted) != len(d.roles) || slices.Contains(admitted, nil) {
		return nil, fmt.Errorf("%s needs a pod for each of its %d roles", d.source.title, len(d.roles))
	}
	pods := make([][]*v1.Pod, len(d.roles))
	for i, r := range d.roles {
		for ordinal := range r.count {
			pod := &v1.Pod{Spec: admitted[i].Spec, ObjectMeta: metav1.ObjectMeta{
				Namespace: d.Templates[i].Namespace, Name: d.source.owner.Name, UID: types.UID(fmt.Sprint("preview-", i, "-", ordinal)),
				Labels: merged(d.source.labelsOf(r.role, ordinal), admitted[i].Labels), Annotations: admitted[i].Annotations,
			}}
			if pod.Spec.NodeName = ""; len(r.controllers) > 0 {
				o := r.controllers[ordinal*len(r.controllers)/r.count]
				pod.OwnerReferences = []metav1.OwnerReference{{
					APIVersion: o.kind.Resource.GroupVersion().String(), Kind: o.Kind, Name: o.Name, UID: o.UID, Controller: new(true),
				}}
			}
			pods[i] = append(pods[i], pod)
		}
	}
	return pods, nil
}
