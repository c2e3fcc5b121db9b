package kube

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/infer"
)

// ownersPatience is how long a start waits for the first lists of owners. One
// broken kind must not keep Berth from scheduling the others.
const ownersPatience = 15 * time.Second

// owners watches the workloads that own pods. A kind is watched from the moment
// that a pod, or another owner, first names it.
type owners struct {
	service *Service
	kinds   infer.Kinds
	watches []*ownerWatch
}

type ownerWatch struct {
	*mirror[*unstructured.Unstructured, ownerRecord]
	workload *infer.Kind
	client   dynamic.NamespaceableResourceInterface

	want   func()
	wanted chan struct{}
	// served is set while the last list came from the API server.
	served atomic.Bool
	// refusal names the permission that is missing. The Service's lock guards it.
	refusal string
}

type ownerRecord struct {
	*infer.Owner
	// job is set for a Job, whose retries decide whether its pods may borrow.
	job *engine.Job
}

func (t *term) setOwner(_ types.NamespacedName, owner ownerRecord) {
	if t.tracker.SetOwner(owner.Owner); owner.job != nil {
		t.engine.SetJob(*owner.job)
	}
}

func (t *term) deleteOwner(_ types.NamespacedName, owner ownerRecord) {
	if t.tracker.DeleteOwner(owner.Owner); owner.job != nil {
		t.engine.DeleteJob(owner.job.UID)
	}
}

func newOwners(s *Service) *owners {
	o := &owners{service: s, kinds: s.options.Inference.Kinds.WithBuiltIn()}
	for _, k := range o.kinds {
		w := &ownerWatch{workload: k, client: s.clients.dynamic.Resource(k.Resource), wanted: make(chan struct{})}
		w.want = sync.OnceFunc(func() { close(w.wanted) })
		w.mirror = newMirror(s, kind[*unstructured.Unstructured, ownerRecord]{
			name:   k.Resource.GroupResource().String(),
			source: source{list: w.list, watch: w.watch},
			read: func(object *unstructured.Unstructured) ownerRecord {
				owner := k.Read(object)
				o.want(owner.Parent.GroupKind)
				return ownerRecord{owner, readJob(object)}
			},
			set:      (*term).setOwner,
			remove:   (*term).deleteOwner,
			complete: w.completeList,
		})
		o.watches = append(o.watches, w)
	}
	return o
}

func (o *owners) want(name schema.GroupKind) {
	if i := slices.IndexFunc(o.watches, func(w *ownerWatch) bool { return w.workload.GroupKind == name }); i >= 0 {
		o.watches[i].want()
	}
}

// wantOwnerOf runs on a standby too, whose cache is then warm at a takeover.
func (o *owners) wantOwnerOf(pod *engine.Pod) {
	lineage, served := o.service.lineageOf(pod)
	if !served {
		return
	}
	o.want(o.kinds.FirstOwner(lineage).GroupKind)
	if lineage.Driver != nil {
		o.want(lineage.Driver.Parent.GroupKind)
	}
}

func (o *owners) run(ctx context.Context) {
	var watching sync.WaitGroup
	for _, w := range o.watches {
		watching.Go(func() {
			if await(ctx, w.wanted) == nil {
				o.service.options.Log.Info("Watching the owners of pods", zap.String("resource", w.name))
				w.run(ctx)
			}
		})
	}
	watching.Wait()
}

// awaitList waits for the kinds that pods name, and for those that they name.
func (o *owners) awaitList(ctx context.Context) error {
	if err := o.service.cluster.pods.awaitList(ctx); err != nil {
		return err
	}
	timer := o.service.options.Clock.NewTimer(ownersPatience)
	defer timer.Stop()
	for {
		i := slices.IndexFunc(o.watches, func(w *ownerWatch) bool { return isClosed(w.wanted) && !isClosed(w.synced) })
		if i < 0 {
			return nil
		}
		select {
		case <-o.watches[i].synced:
		case <-timer.C():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// catchUp has nothing to wait for: a pod whose owner has not been seen waits by itself.
func (o *owners) catchUp(context.Context) error { return nil }

func (o *owners) replay(t *term) {
	for _, w := range o.watches {
		w.replay(t)
	}
}

// list is empty while the kind is not installed or has never been allowed. The
// watch has then expired, which makes the reflector look again every few seconds.
func (w *ownerWatch) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	list, err := w.client.List(ctx, options)
	switch {
	case err == nil:
		w.served.Store(true)
		return list, nil
	case apierrors.IsForbidden(err):
		w.setRefusal(fmt.Sprintf("it needs permission to list and watch %s", w.name))
		if w.served.Load() {
			return nil, err // An empty list would say that they were all deleted.
		}
	case apierrors.IsNotFound(err):
		w.served.Store(false)
		w.setRefusal("")
	default:
		return nil, err
	}
	return &unstructured.UnstructuredList{}, nil
}

func (w *ownerWatch) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if !w.served.Load() {
		return nil, apierrors.NewResourceExpired("the kind was not served at the last list")
	}
	return w.client.Watch(ctx, options)
}

func (w *ownerWatch) setRefusal(refusal string) {
	s := w.service
	s.locked(func() {
		if refusal != "" && w.refusal == "" {
			s.options.Log.Warn("Not allowed to list a kind of workload; no gang can be inferred from it", zap.String("resource", w.name))
		}
		w.refusal = refusal
		if t := s.term; t != nil {
			t.step(func() { t.tracker.SetUnreadable(w.workload.GroupKind, refusal) })
		}
	})
}

// completeList lifts a refusal in the step that delivers the owners.
func (w *ownerWatch) completeList(t *term, _ string) {
	if w.served.Load() {
		w.refusal = ""
	}
	t.tracker.SetUnreadable(w.workload.GroupKind, w.refusal)
	nudge(t.ownersAwaited)
}

// exists asks the API server. It lists by name, which needs no further permission.
func (w *ownerWatch) exists(ctx context.Context, owner infer.Awaited) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	list, err := w.client.Namespace(owner.Namespace).List(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: owner.Name}))
	if err != nil {
		return false, ignoreNotFound(err)
	}
	return slices.ContainsFunc(list.Items, func(o unstructured.Unstructured) bool {
		return owner.UID == "" || o.GetUID() == owner.UID
	}), nil
}

// ForbiddenResources returns the kinds of workload that are in use and that
// Berth may not read.
func (s *Service) ForbiddenResources() (names []string) {
	s.locked(func() {
		for _, w := range s.cluster.owners.watches {
			if w.refusal != "" {
				names = append(names, w.name)
			}
		}
	})
	return names
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
