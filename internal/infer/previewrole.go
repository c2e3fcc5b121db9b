package infer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/gang"
)

// PreviewRole is what Berth would make of the pods of one template.
type PreviewRole struct {
	Name string
	Pods int
	// PodsPerJob, unless zero, is how many of them share a controller, which no other role has.
	PodsPerJob int
	// Membership is what they say themselves, with the queue, the policy and the
	// slices that their owners add.
	gang.Membership
	// Inferred is set if they join the inferred gang, and ByHand if they name another.
	Inferred, ByHand bool
	// Missed is set if the inferred gang needs them and they do not join it.
	Missed bool
	// NeedsSetting means that some of this holds only with a setting that the manifest lacks.
	NeedsSetting bool
	// OffOn names the object that turns inference off for them, if one does.
	OffOn string
}

// preview puts a pod of the role through the same rules as a real one.
func (s podSource) preview(r role) (PreviewRole, error) {
	pod, where, err := s.podOf(r)
	if err != nil {
		return PreviewRole{}, err
	}
	var c chain
	if !s.isLoose {
		c.owners = s.owners
	}
	p := PreviewRole{Name: r.name, Pods: r.count, Membership: *pod.Membership, ByHand: namesItsGang(pod)}
	if r.job != nil {
		object := jobObject(r.name, *r.job)
		job := jobKind.Read(object)
		if err := checkOwner(job, object); err != nil {
			return p, fmt.Errorf("%s: %w", s.title, err)
		}
		c.owners, p.PodsPerJob = append([]*Owner{job}, c.owners...), r.replica
	} else if r.apart {
		p.PodsPerJob = r.count
	}
	nearest := c.setting(pod, setting{})
	if pod.Setting != "" {
		nearest.source = where
	}
	if err := nearest.check(); err != nil {
		return p, err
	}
	if strings.EqualFold(nearest.value, "false") && !s.isLoose {
		p.OffOn = nearest.source
	}
	if strings.EqualFold(pod.Setting, "false") {
		c.owners = nil // as in FirstOwner
	}
	i := c.infer(pod, setting{value: "true"})
	p.NeedsSetting = !i.Equal(c.infer(pod, setting{}))
	if i != nil {
		p.Queue, p.Policy, p.Inferred = cmp.Or(p.Queue, i.Queue), p.Policy.Or(i.Policy), i.ID != ""
	}

	declaration := i.Declaration(p.Declaration)
	if len(s.owner.stages) > 0 && !s.owner.declared {
		minimum := s.owner.stages[s.owner.stageOf(r.name)].minimum
		if p.Inferred {
			declaration = minimum // The pod lacks the label by which its controller gives the role.
		}
		p.Missed = !p.Inferred && groupOf(minimum, r.name).Min > 0
	}
	if declaration != nil {
		p.Slicing = cmp.Or(groupOf(declaration, cmp.Or(p.Group, r.name)).Slicing, p.Slicing)
	}
	if p.ByHand || declaration != nil && Members(declaration) > 1 {
		if _, err := p.Slicing.SliceOf(labels.Set(s.labelsOf(r, 0))); err != nil {
			return p, fmt.Errorf("%s: %w", where, err)
		}
	}
	return p, nil
}

// podOf returns a pod of the role, and where the manifest describes it.
func (s podSource) podOf(r role) (pod Pod, where string, err error) {
	controllers := []metav1.OwnerReference{{Controller: new(true)}}
	switch {
	case s.owner.kind == sparkSubmitKind && r.name != sparkExecutor:
		where, controllers = s.title, s.object.GetOwnerReferences()
	case r.name != "":
		where = fmt.Sprintf("the pod template of role %q of %s", r.name, s.title)
	default:
		where = "the pod template of " + s.title
	}
	// The controller of a kind that Berth was only told of may add the containers.
	if _, isConfigured := s.owner.kind.adapter.(configured); !isConfigured && len(r.template.Spec.Containers) == 0 {
		return pod, where, fmt.Errorf("%s is missing, or has no containers", where)
	}
	object, err := r.template.pod(s.object.GetNamespace())
	if err != nil {
		return pod, where, fmt.Errorf("%s: %w", where, err)
	}
	object.Annotations, object.OwnerReferences = r.template.Metadata.Annotations, controllers
	object.Spec.SchedulingGroup = r.template.Spec.SchedulingGroup
	m := gang.Read(object)
	if m.Fault != nil {
		return pod, where, fmt.Errorf("%s: %w", where, m.Fault)
	}
	return Pod{Labels: labels.Set(object.Labels), Setting: SettingOf(object.Labels, object.Annotations), Membership: &m}, where, nil
}

// groupOf returns the task group of a pod that asks for this one, or zero.
func groupOf(d *gang.Declaration, name string) gang.Group {
	for _, candidate := range []string{name, ""} {
		if i := slices.IndexFunc(d.Groups, func(g gang.Group) bool { return g.Name == candidate }); i >= 0 {
			return d.Groups[i]
		}
	}
	return gang.Group{}
}
