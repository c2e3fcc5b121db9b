package workload

import (
	"fmt"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/model"
)

// SetPodGroup records another scheduler's declaration of a gang.
func (s *Set) SetPodGroup(group gang.PodGroup) {
	s.podGroups[group.Key] = group
	s.podGroupChanged(group.Key)
}

// DeletePodGroup records that a PodGroup is gone.
func (s *Set) DeletePodGroup(key gang.PodGroupKey) {
	delete(s.podGroups, key)
	s.podGroupChanged(key)
}

func (s *Set) podGroupChanged(key gang.PodGroupKey) {
	if a := s.apps[Key{Namespace: key.Namespace, ID: key.Name}]; a != nil {
		a.Touch()
	}
	// A pod's own labels may have given its application another name.
	for _, p := range s.waiting {
		if p.App != nil && p.Membership.PodGroup == key {
			if p.App.Account == nil {
				s.Queues.Place(p.App)
			}
			p.App.Touch()
		}
	}
}

// DeclarationOf returns what a pod declares, itself or through its PodGroup or its owners.
func (s *Set) DeclarationOf(record *model.Pod) (declaration *gang.Declaration, fault string) {
	m := record.Membership
	if m.Fault != nil {
		return nil, m.Fault.Error()
	}
	if m.Declaration != nil || !record.HasPodGroup() {
		return record.Inference.Declaration(m.Declaration), ""
	}
	podGroup, exists := s.podGroups[m.PodGroup]
	if !exists {
		return nil, fmt.Sprintf("waiting for its %s PodGroup %s, which does not exist", m.PodGroup.Dialect, m.PodGroup.Name)
	}
	return record.Inference.Declaration(podGroup.Declaration), model.ErrorText(podGroup.Fault)
}

// Declare keeps a gang in step with what its pods say, until it starts, and then with its owner.
func (a *App) Declare() {
	if a.Gang != nil && a.Gang.Phase != Forming {
		a.Gang.followOwner()
		return
	}
	declaration, policy, blocker := a.readDeclaration()
	if a.Blocker = blocker; blocker != "" {
		declaration = nil
	}
	if g := a.Gang; g != nil && !g.isDeclaredAs(declaration, policy) {
		g.disband()
	}
	if a.Gang == nil && declaration != nil {
		a.formGang(declaration, policy)
	}
}

func (g *Gang) isDeclaredAs(declaration *gang.Declaration, policy gang.Policy) bool {
	return model.Fingerprint(declaration) == g.Declaration.Fingerprint && policy.Equal(g.Policy)
}

// readDeclaration takes the oldest pod's word. One malformed pod blocks all of
// a new application, which must not start piecemeal.
func (a *App) readDeclaration() (first *gang.Declaration, policy gang.Policy, blocker string) {
	var orphanGroup string
	for _, p := range a.Pods {
		if p.Terminating {
			continue
		}
		policy = policy.Or(p.Membership.Policy)
		declaration, fault := a.set.DeclarationOf(p.Pod.Pod)
		switch {
		case fault != "" && !a.hasRun:
			return nil, policy, fmt.Sprintf("gang %s waits for pod %s: %s", a.Name, p.Name, fault)
		case declaration == nil && !p.HasPodGroup() && p.Membership.Group != p.Inferred().Role:
			orphanGroup = p.Membership.Group
		case first == nil:
			first = declaration
		case p.Inferred().ID == "" && disagreeOnSize(first, declaration):
			return nil, policy, fmt.Sprintf("the pods of gang %s disagree on berth.dev/min-members: %d and %d", a.Name, first.Groups[0].Min, declaration.Groups[0].Min)
		}
	}
	if first != nil {
		return first, policy.Or(first.Policy), a.sliceFault(first)
	}
	if orphanGroup != "" && !a.hasRun {
		blocker = fmt.Sprintf("task group %q is not declared: no pod of application %s has a task-groups annotation", orphanGroup, a.Name)
	}
	return nil, policy, blocker
}

func disagreeOnSize(a, b *gang.Declaration) bool {
	return isLabelled(a) && isLabelled(b) && a.Groups[0].Min != b.Groups[0].Min
}

func isLabelled(d *gang.Declaration) bool {
	return d != nil && len(d.Groups) == 1 && d.Groups[0].Shape == nil
}
