package preempt

import (
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
)

// Protections is what users have said about which pods may be evicted. Its zero value protects nothing.
type Protections struct {
	budgets map[string][]*budget // by namespace
	classes map[string]bool
}

// budget is a PodDisruptionBudget.
type budget struct {
	name     string
	selector labels.Selector
	allowed  int
	// yieldsUnready is set if a pod that is not ready costs it nothing.
	yieldsUnready bool
}

// SetBudget records a PodDisruptionBudget, and reports whether it covers other pods than it did.
func (ps *Protections) SetBudget(object *policyv1.PodDisruptionBudget) (coversOthers bool) {
	selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector)
	coversOthers = slices.ContainsFunc(ps.budgets[object.Namespace], func(old *budget) bool {
		return old.name == object.Name && (err != nil || old.selector.String() != selector.String())
	})
	ps.DeleteBudget(object.Namespace, object.Name)
	if ps.budgets == nil {
		ps.budgets = map[string][]*budget{}
	}
	// The API server too lets a budget with a bad selector cover nothing.
	if err == nil {
		status := object.Status
		isHealthy := status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
		yields := isHealthy || ptr.Deref(object.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
		ps.budgets[object.Namespace] = append(ps.budgets[object.Namespace], &budget{object.Name, selector, int(status.DisruptionsAllowed), yields})
	}
	return coversOthers
}

// DeleteBudget records that a PodDisruptionBudget is gone.
func (ps *Protections) DeleteBudget(namespace, name string) {
	if rest := slices.DeleteFunc(ps.budgets[namespace], func(b *budget) bool { return b.name == name }); len(rest) > 0 {
		ps.budgets[namespace] = rest
	} else {
		delete(ps.budgets, namespace)
	}
}

// SetPriorityClass records a class's annotations, which are nil once it is gone.
func (ps *Protections) SetPriorityClass(name string, annotations map[string]string) {
	if ps.classes == nil {
		ps.classes = map[string]bool{}
	}
	if ps.classes[name] = model.ForbidsPreemption(annotations); !ps.classes[name] {
		delete(ps.classes, name)
	}
}

// Protects reports whether a pod, or its PriorityClass, asks not to be preempted.
func (ps *Protections) Protects(p *workload.Pod) bool {
	return p.Protected || ps.classes[p.PriorityClass]
}

// HasBudgetsIn reports whether a namespace has any PodDisruptionBudget.
func (ps *Protections) HasBudgetsIn(namespace string) bool { return len(ps.budgets[namespace]) > 0 }

// Allows reports whether the pods' disruption budgets would let all of them go.
func (ps *Protections) Allows(pods ...*workload.Pod) bool {
	return disruptions{}.affords(ps.costOf(pods...))
}

// disruptions counts what is taken from each budget.
type disruptions map[*budget]int

// costOf returns what evicting the pods would take from their budgets.
func (ps *Protections) costOf(pods ...*workload.Pod) disruptions {
	var cost disruptions
	for _, p := range pods {
		if !ps.HasBudgetsIn(p.Namespace) || p.Starting {
			continue
		}
		covering, podLabels := 0, labels.Set(p.Labels.Map())
		for _, b := range ps.budgets[p.Namespace] {
			if !b.selector.Matches(podLabels) {
				continue
			}
			if cost == nil {
				cost = disruptions{}
			}
			// The Eviction API refuses a pod that has two budgets.
			if p.Ready || !b.yieldsUnready || covering > 0 {
				cost[b] += 1 + covering*b.allowed
			}
			covering++
		}
	}
	return cost
}

func (d disruptions) affords(cost disruptions) bool {
	for b, count := range cost {
		if d[b]+count > b.allowed {
			return false
		}
	}
	return true
}

func (d disruptions) add(cost disruptions, sign int) {
	for b, count := range cost {
		d[b] += sign * count
	}
}
