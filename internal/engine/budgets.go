package engine

import (
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// budget is a PodDisruptionBudget.
type budget struct {
	name     string
	selector labels.Selector
	allowed  int
	// yieldsUnready is set if a pod that is not ready costs it nothing.
	yieldsUnready bool
}

// SetBudget records a PodDisruptionBudget.
func (e *Engine) SetBudget(object *policyv1.PodDisruptionBudget) {
	e.DeleteBudget(object.Namespace, object.Name)
	// The API server too lets a budget with a bad selector cover nothing.
	if selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector); err == nil {
		policy, status := object.Spec.UnhealthyPodEvictionPolicy, object.Status
		yields := policy != nil && *policy == policyv1.AlwaysAllow || status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
		e.budgets[object.Namespace] = append(e.budgets[object.Namespace], &budget{object.Name, selector, int(status.DisruptionsAllowed), yields})
	}
}

// DeleteBudget records that a PodDisruptionBudget is gone.
func (e *Engine) DeleteBudget(namespace, name string) {
	rest := slices.DeleteFunc(e.budgets[namespace], func(b *budget) bool { return b.name == name })
	if e.budgets[namespace] = rest; len(rest) == 0 {
		delete(e.budgets, namespace)
	}
	e.usageEpoch++
	e.passWanted = true
}

// spending counts the disruptions taken from each budget.
type spending map[*budget]int

// spendingOn returns what evicting the pods would take from their budgets.
func (e *Engine) spendingOn(pods ...*pod) spending {
	var cost spending
	for _, p := range pods {
		if len(e.budgets[p.Namespace]) == 0 || p.starting {
			continue
		}
		covering, podLabels := 0, labels.Set(p.labels.unpack())
		for _, b := range e.budgets[p.Namespace] {
			if !b.selector.Matches(podLabels) {
				continue
			}
			if cost == nil {
				cost = spending{}
			}
			// The Eviction API refuses a pod that has two budgets.
			if p.ready || !b.yieldsUnready || covering > 0 {
				cost[b] += 1 + covering*b.allowed
			}
			covering++
		}
	}
	return cost
}

func (s spending) affords(cost spending) bool {
	for b, count := range cost {
		if s[b]+count > b.allowed {
			return false
		}
	}
	return true
}

func (s spending) add(cost spending, sign int) {
	for b, count := range cost {
		s[b] += sign * count
	}
}
