package gang

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Membership is what one pod says about itself.
type Membership struct {
	// Application is its id, or its PodGroup's name. It may be empty.
	Application string
	// Queue is the queue it asks for, and Group its task group or Volcano role.
	Queue, Group string
	// PodGroup is zero unless the pod points at a PodGroup object.
	PodGroup PodGroupKey
	// Declaration is nil unless the pod itself declares a gang.
	Declaration *Declaration
	// Policy comes from the pod alone, with or without a Declaration.
	Policy Policy
	// Slicing gives way to its task group's.
	Slicing Slicing
	// Fault names a malformed key and what is wrong with it.
	Fault error
	// Leftover marks another scheduler's placeholder pod, which is no member.
	Leftover bool
}

// Read returns what a pod says, in any dialect. Berth's spelling wins over the
// others, except that a PodGroup always names the application.
func Read(pod *v1.Pod) Membership {
	if isYuniKornPlaceholder(pod) {
		return Membership{Leftover: true}
	}
	podGroup, pointer := podGroupOf(pod)
	id := cmp.Or(pointer, berthValue(pod, gangKey), yuniKornApplication(pod))
	if len(id.text) > maxNameBytes {
		return Membership{Fault: faultf(id.key, "%s is longer than %d bytes", quote(id.text), maxNameBytes)}
	}
	declaration, declarationFault := declarationOf(pod, id.text)
	policy, policyFault := policyOf(pod)
	group := cmp.Or(berthValue(pod, taskGroupKey), yuniKornGroup(pod), volcanoRole(pod)).text
	slicing, slicingFault := slicingOf(pod, group)
	return Membership{
		Application: id.text,
		Queue:       cmp.Or(berthValue(pod, queueKey), yuniKornQueue(pod), volcanoQueue(pod)).text,
		Group:       group,
		PodGroup:    podGroup,
		Declaration: declaration,
		Policy:      policy,
		Slicing:     slicing,
		Fault:       cmp.Or(declarationFault, policyFault, slicingFault),
	}
}

// value is a user's text with the key it was found under. It is zero if the
// text is empty, so that cmp.Or picks the first spelling in use.
type value struct{ key, text string }

func valueIn(metadata map[string]string, key string) value {
	if text := metadata[key]; text != "" {
		return value{key, text}
	}
	return value{}
}

func labelOrAnnotation(pod *v1.Pod, key string) value {
	return cmp.Or(valueIn(pod.Labels, key), valueIn(pod.Annotations, key))
}

func declarationOf(pod *v1.Pod, application string) (*Declaration, error) {
	size := berthSetting(pod, minMembersKey)
	source := cmp.Or(berthSetting(pod, taskGroupsKey), yuniKornTaskGroups(pod), size)
	if source.key == "" {
		return nil, nil
	}
	declaration, err := declared(source, pod.Namespace)
	if err != nil {
		return nil, err
	}
	members := declaration.members()
	if size.key != "" && size != source {
		if count, err := parseCount(size.text, 1); err != nil || count != members {
			return nil, faultf(size.key, "%s is not the %d members that %s declares", quote(size.text), members, source.key)
		}
	}
	if members > 1 && application == "" && metav1.GetControllerOfNoCopy(pod) == nil {
		return nil, faultf(source.key, "a pod with no controller also needs the label %s, to say which pods are its gang", gangKey)
	}
	return declaration, nil
}

type declarationID struct {
	source    value
	namespace string
}

// declarations spares parsing: KubeRay repeats its task groups on every pod.
var declarations shared[declarationID, Declaration]

func declared(source value, namespace string) (*Declaration, error) {
	id := declarationID{source, namespace}
	if known := declarations.find(id); known != nil {
		return known, nil
	}
	groups, err := groupsIn(source, namespace)
	if err != nil {
		return nil, fault(source.key, err)
	}
	declaration := Declaration{Groups: groups}
	if source.key == yuniKornTaskGroupsKey {
		declaration.Policy, declaration.TimedFromAdmission = yuniKornDefaults(), true
	}
	return declarations.keep(id, declaration.sealed()), nil
}

func groupsIn(source value, namespace string) ([]Group, error) {
	if source.key == minMembersKey {
		count, err := parseCount(source.text, 1)
		return []Group{{Min: count}}, err
	}
	return parseTaskGroups(source.text, namespace)
}

func policyOf(pod *v1.Pod) (Policy, error) {
	own, ownFault := berthPolicy(pod)
	other, otherFault := yuniKornPolicy(pod)
	kueue, kueueFault := kueuePolicy(pod)
	return own.Or(other).Or(kueue).Or(Policy{PreferTopology: togetherBy(pod)}), cmp.Or(ownFault, otherFault, kueueFault)
}
