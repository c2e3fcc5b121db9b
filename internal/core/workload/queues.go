package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/queues"
)

// Queues puts applications in their queues.
type Queues struct {
	Tree *queues.Tree
	// unqueued has one unlimited queue, for the applications that are in none.
	unqueued   *queues.Tree
	namespaces map[string]map[string]string
	histories  map[Key]*History
	succeeded  succeededMembers
	rejected   model.ByAge[*App]
	placed     map[*queues.Queue]*model.ByAge[*App]
	set        *Set
}

func newQueues(s *Set) *Queues {
	return &Queues{
		Tree:       queues.NewTree(queues.Default()),
		unqueued:   queues.NewTree(queues.Default()),
		namespaces: map[string]map[string]string{},
		histories:  map[Key]*History{},
		succeeded:  succeededMembers{map[types.UID]string{}, map[string]int{}},
		placed:     map[*queues.Queue]*model.ByAge[*App]{},
		set:        s,
	}
}

// SetNamespace records a namespace's annotations, and reports whether they changed.
func (q *Queues) SetNamespace(name string, annotations map[string]string) bool {
	if maps.Equal(q.namespaces[name], annotations) {
		return false
	}
	if q.namespaces[name] = annotations; len(annotations) == 0 {
		delete(q.namespaces, name)
	}
	q.Tree.SetNamespace(name, annotations)
	return true
}

// Changed has every waiting application looked at again, after the rules have changed.
func (q *Queues) Changed() {
	q.set.Usage.HalfLife = q.Tree.UsageHalfLife()
	for _, p := range q.set.waiting {
		if p.App != nil {
			p.App.Touch()
			p.Recheck()
		}
	}
	for _, a := range q.Rejected() {
		if len(a.Pods) > 0 {
			q.Place(a)
		}
	}
}

// Rejected returns the applications that no queue takes, oldest first.
func (q *Queues) Rejected() []*App { return slices.Clone(q.rejected) }

// Apps returns the applications of one queue, oldest first, without those below it.
func (q *Queues) Apps(in *queues.Queue) []*App {
	if apps := q.placed[in]; apps != nil {
		return *apps
	}
	return nil
}

func (q *Queues) forget(a *App) {
	if a.Account == nil {
		q.rejected.Remove(a)
		return
	}
	if q.placed[a.Queue()].Remove(a); len(*q.placed[a.Queue()]) == 0 {
		delete(q.placed, a.Queue())
	}
}

// Place finds an application its queue. Until that works, its newest pod speaks
// for it, so that fixing a template is enough.
func (q *Queues) Place(a *App) {
	speaker := a.Pods[len(a.Pods)-1]
	request, err := q.RequestOf(speaker.Pod.Pod)
	if err == nil {
		a.Account, err = q.openAccount(a, speaker, request)
	}
	if err != nil {
		if a.Rejection != err.Error() {
			a.Recheck()
		}
		a.Rejection = err.Error()
		q.rejected.Add(a)
		return
	}
	q.rejected.Remove(a)
	if q.placed[a.Queue()] == nil {
		q.placed[a.Queue()] = &model.ByAge[*App]{}
	}
	q.placed[a.Queue()].Add(a)
	a.Rejection, a.Requested, a.UserName = "", request.Queue, request.User.Name
	a.User = request.User.Name + "\n" + strings.Join(request.User.Groups, "\n")
	if skipped := a.Account.Skipped(); skipped != "" {
		speaker.Warn("Redirected", fmt.Sprintf("queue %s is draining, so the application goes to queue %s", skipped, a.QueuePath()))
	}
	for _, p := range a.Pods {
		if p.IsBound() {
			p.book()
		} else if a.isPlain() {
			p.requestAlone()
		}
	}
	a.Touch()
}

func (q *Queues) openAccount(a *App, speaker *Pod, request queues.Request) (*queues.Account, error) {
	if a.Class != Queued {
		return q.unqueued.Place(queues.Request{Namespace: metav1.NamespaceSystem, User: request.User})
	}
	if h := q.histories[a.Key]; h != nil && h.Controller == speaker.Controller.ID && h.Requested == request.Queue {
		a.RanIn, a.Controller, a.Successes, a.hasRun = h.RanIn, h.Controller, maps.Clone(h.Successes), true
		maps.DeleteFunc(a.Successes, func(role Role, _ int) bool { return role.Controller != h.Controller })
	}
	path := a.RanIn
	// A waiting pod's stamp counts too: its queue may have begun to drain.
	if q.set.Recovering || speaker.IsBound() {
		if stamp := speaker.ReadStamp(); stamp != nil {
			path = cmp.Or(stamp.Queue, path)
		}
	}
	if path != "" {
		return q.Tree.Adopt(path, request), nil
	}
	return q.Tree.Place(request)
}

// RequestOf returns what the placement rules need to know of a pod.
func (q *Queues) RequestOf(record *model.Pod) (queues.Request, error) {
	request := queues.Request{Queue: record.Membership.Queue, Namespace: record.Namespace, NamespaceAnnotations: q.namespaces[record.Namespace]}
	if !q.set.Config.Serves(record) {
		return request, nil
	}
	// The queue may be the PodGroup's, and once placed an application stays.
	declaration, fault := q.set.DeclarationOf(record)
	if fault != "" && record.Node == "" && record.HasPodGroup() {
		return request, errors.New(fault)
	}
	if declaration != nil {
		request.Queue = cmp.Or(request.Queue, declaration.Queue)
	}
	var err error
	request.User, err = q.userOf(record)
	return request, err
}

func (q *Queues) userOf(record *model.Pod) (queues.User, error) {
	if !q.set.Config.TrustUserInfo || record.UserInfo == "" {
		return queues.User{
			Name:   "system:serviceaccount:" + record.Namespace + ":" + record.ServiceAccount,
			Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + record.Namespace, "system:authenticated"},
		}, nil
	}
	var info struct {
		User   string   `json:"user"`
		Groups []string `json:"groups"`
	}
	if err := json.Unmarshal([]byte(record.UserInfo), &info); err != nil {
		return queues.User{}, fmt.Errorf("annotation %s: %w", model.UserInfoAnnotation, err)
	}
	if info.User == "" {
		return queues.User{}, fmt.Errorf("annotation %s names no user", model.UserInfoAnnotation)
	}
	return queues.User{Name: info.User, Groups: info.Groups}, nil
}
