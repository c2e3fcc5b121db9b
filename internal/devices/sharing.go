package devices

import (
	"cmp"
	"iter"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/core/model"
)

// users are the pods that name one claim, or one template.
type users struct {
	pods map[types.UID]*pod
	// payers are charged for a claim, by gangOf. Once a pod is bound, only the
	// oldest such pays. Until then any gang or single pod may be the first to
	// get the devices, so each needs the quota.
	payers map[string]*pod
}

// bound is the key of the payer that is bound.
const bound = ""

// gangOf is equal for the pods that are bound together.
func gangOf(record *model.Pod) string {
	if !record.MentionsGang() {
		return string(record.UID)
	}
	return cmp.Or(record.Membership.PodGroup.Name, record.Membership.Application, record.Inferred().ID, string(record.UID))
}

func (u *users) charges(record *model.Pod) bool {
	payer := cmp.Or(u.payers[bound], u.payers[gangOf(record)])
	return payer == nil || payer.given.UID == record.UID
}

func (u *users) choosePayers() map[string]*pod {
	payers := map[string]*pod{}
	for _, p := range u.pods {
		key := bound
		if p.given.Node == "" {
			key = gangOf(p.given)
		}
		if payers[key] == nil || byAge(p, payers[key]) < 0 {
			payers[key] = p
		}
	}
	if payers[bound] != nil {
		return map[string]*pod{bound: payers[bound]}
	}
	return payers
}

func (t *Tracker) addUser(p *pod) {
	for index, key := range t.references(p.given) {
		if index[key] == nil {
			index[key] = &users{pods: map[types.UID]*pod{}}
		}
		index[key].pods[p.given.UID] = p
	}
	t.reviewPayers(p.given)
}

func (t *Tracker) removeUser(p *pod) {
	for index, key := range t.references(p.given) {
		if u := index[key]; u != nil {
			if delete(u.pods, p.given.UID); len(u.pods) == 0 {
				delete(index, key)
			}
		}
	}
	t.reviewPayers(p.given)
}

// references yields each claim and template that a pod names, with its index.
func (t *Tracker) references(record *model.Pod) iter.Seq2[map[types.NamespacedName]*users, types.NamespacedName] {
	return func(yield func(map[types.NamespacedName]*users, types.NamespacedName) bool) {
		for _, reference := range record.Claims {
			if reference.Name != "" && !yield(t.claimUsers, types.NamespacedName{Namespace: record.Namespace, Name: reference.Name}) {
				return
			}
			if reference.Template != "" && !yield(t.templateUsers, types.NamespacedName{Namespace: record.Namespace, Name: reference.Template}) {
				return
			}
		}
	}
}

// reviewPayers follows a change in the users of a pod's claims.
func (t *Tracker) reviewPayers(record *model.Pod) {
	for _, reference := range record.Claims {
		u := t.claimUsers[types.NamespacedName{Namespace: record.Namespace, Name: reference.Name}]
		if u == nil {
			continue
		}
		old := u.payers
		u.payers = u.choosePayers()
		t.markMissing(old, u.payers)
		t.markMissing(u.payers, old)
		if len(u.pods) <= 2 {
			t.markUsers(u) // the claim may have begun or ceased to be shared
		}
	}
}

func (t *Tracker) markMissing(payers, from map[string]*pod) {
	for key, p := range payers {
		if from[key] != p {
			t.stalePods[p] = struct{}{}
		}
	}
}

func (t *Tracker) markUsers(u *users) {
	if u != nil {
		for _, p := range u.pods {
			t.stalePods[p] = struct{}{}
		}
	}
}
