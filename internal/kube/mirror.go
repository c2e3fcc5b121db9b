package kube

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// watchPatience is how long catchUp gives the watch before it lists again.
const watchPatience = 250 * time.Millisecond

// source lists and watches one kind of object.
type source struct {
	list  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// kind says how objects of type O reach the engine, as records of type R.
type kind[O metav1.Object, R any] struct {
	name   string
	source source
	// read runs outside the lock. Its result is never changed.
	read        func(O) R
	set, remove func(*term, types.NamespacedName, R)
	// complete, if set, follows the last record of a list.
	complete func(t *term, version string)
}

// mirror is an informer that keeps records in place of objects, even while it
// lists, and hands each change to the engine in the step that stores it. So a
// new engine that is given the records misses no change and sees none twice.
type mirror[O metav1.Object, R any] struct {
	kind[O, R]
	service *Service
	// synced is closed after the first list.
	synced chan struct{}
	// relist starts a new list, and closes the given channel after it.
	relist chan chan struct{}
	// listed belongs to the running reflector, which closes it after its list.
	listed chan struct{}
	// pageSize grows if a list cannot be finished in time.
	pageSize atomic.Int64

	// The Service's lock guards the fields below.
	records map[types.NamespacedName]*entry[R]
	version string
}

// entry is one version of one object. It is never changed, and it is a
// runtime.Object so that the reflector will carry it.
type entry[R any] struct {
	key     types.NamespacedName
	uid     types.UID
	version string
	record  R
}

func (*entry[R]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (e *entry[R]) DeepCopyObject() runtime.Object { return e }

func newMirror[O metav1.Object, R any](s *Service, k kind[O, R]) *mirror[O, R] {
	synced := make(chan struct{})
	m := &mirror[O, R]{
		kind: k, service: s, synced: synced, listed: synced,
		relist:  make(chan chan struct{}),
		records: map[types.NamespacedName]*entry[R]{},
	}
	m.pageSize.Store(pageSize)
	return m
}

func (m *mirror[O, R]) run(ctx context.Context) {
	for ctx.Err() == nil {
		reflectorCtx, stop := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(func() { m.newReflector().RunWithContext(reflectorCtx) })
		var listed chan struct{}
		select {
		case listed = <-m.relist:
		case <-ctx.Done():
		}
		stop()
		running.Wait()
		m.listed = listed
	}
}

func (m *mirror[O, R]) newReflector() *cache.Reflector {
	lister := pagedListWatch{&cache.ListWatch{ListWithContextFunc: m.listRecords, WatchFuncWithContext: m.source.watch}}
	return cache.NewReflectorWithOptions(lister, nil, m, cache.ReflectorOptions{
		Name: m.name, TypeDescription: m.name,
		// The default would leave Berth blind for up to a minute after an outage.
		Backoff: &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 1, Steps: math.MaxInt, Cap: 2 * time.Second},
	})
}

// pagedListWatch turns streamed lists off: only some releases have them.
type pagedListWatch struct{ *cache.ListWatch }

func (pagedListWatch) IsWatchListSemanticsUnSupported() bool { return true }

func (m *mirror[O, R]) entryOf(object any) (*entry[R], error) {
	o, ok := object.(O)
	if !ok {
		return nil, fmt.Errorf("a %T among %s", object, m.name)
	}
	return m.newEntry(o), nil
}

func (m *mirror[O, R]) newEntry(o O) *entry[R] {
	return &entry[R]{keyOf(o), o.GetUID(), o.GetResourceVersion(), m.read(o)}
}

func keyOf(o metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}
}

// Add implements cache.ReflectorStore.
func (m *mirror[O, R]) Add(object any) error { return m.Update(object) }

// Update implements cache.ReflectorStore.
func (m *mirror[O, R]) Update(object any) error {
	item, err := m.entryOf(object)
	if err == nil {
		m.change(item.version, func(t *term) { m.store(t, item) })
	}
	return err
}

// Delete implements cache.ReflectorStore.
func (m *mirror[O, R]) Delete(object any) error {
	item, err := m.entryOf(object)
	if err == nil {
		m.change(item.version, func(t *term) { m.drop(t, item.key) })
	}
	return err
}

// Replace implements cache.ReflectorStore. The engine hears only of what
// changed while the watch was down, and first of what has gone.
func (m *mirror[O, R]) Replace(objects []any, version string) error {
	items := make([]*entry[R], len(objects))
	uids := make(map[types.UID]bool, len(objects))
	for i, object := range objects {
		item, ok := object.(*entry[R])
		if !ok {
			return fmt.Errorf("a %T in the list of %s", object, m.name)
		}
		items[i], uids[item.uid] = item, true
	}
	m.change(version, func(t *term) {
		for key, old := range m.records {
			if !uids[old.uid] {
				m.drop(t, key)
			}
		}
		for _, item := range items {
			m.store(t, item)
		}
		m.endList(t)
	})
	if m.listed != nil {
		close(m.listed)
		m.listed = nil
	}
	return nil
}

// Resync implements cache.ReflectorStore. No resync is ever scheduled.
func (m *mirror[O, R]) Resync() error { return nil }

// change runs apply as one step, or with a nil term if this replica does not act.
func (m *mirror[O, R]) change(version string, apply func(*term)) {
	m.service.locked(func() {
		m.version = version
		if t := m.service.term; t != nil {
			t.step(func() { apply(t) })
		} else {
			apply(nil)
		}
	})
}

func (m *mirror[O, R]) store(t *term, item *entry[R]) {
	switch old, known := m.records[item.key]; {
	case known && old.uid != item.uid:
		m.drop(t, item.key)
	case known && old.version == item.version:
		return
	}
	m.records[item.key] = item
	if t != nil {
		m.set(t, item.key, item.record)
	}
}

func (m *mirror[O, R]) drop(t *term, key types.NamespacedName) {
	old, known := m.records[key]
	delete(m.records, key)
	if known && t != nil {
		m.remove(t, key, old.record)
	}
}

// replay gives every record to a new engine. The caller holds the lock.
func (m *mirror[O, R]) replay(t *term) {
	for key, stored := range m.records {
		m.set(t, key, stored.record)
	}
	m.endList(t)
}

func (m *mirror[O, R]) endList(t *term) {
	if t != nil && m.complete != nil {
		m.complete(t, m.version)
	}
}

func (m *mirror[O, R]) get(key types.NamespacedName) (stored *entry[R], known bool) {
	m.service.locked(func() { stored, known = m.records[key] })
	return stored, known
}

func (m *mirror[O, R]) awaitList(ctx context.Context) error { return await(ctx, m.synced) }

// catchUp returns once the records are at least as new as the call. A watch
// proves that only by delivering a later change, so a quiet kind is listed.
func (m *mirror[O, R]) catchUp(ctx context.Context) error {
	_, fresh, err := m.listPage(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	const polls = 10
	for range polls {
		if m.hasReached(fresh.GetResourceVersion()) {
			return nil
		}
		if err := sleep(ctx, m.service.options.Clock, watchPatience/polls); err != nil {
			return err
		}
	}
	listed := make(chan struct{})
	select {
	case m.relist <- listed:
	case <-ctx.Done():
	}
	return await(ctx, listed)
}

func (m *mirror[O, R]) hasReached(version string) (reached bool) {
	m.service.locked(func() {
		order, err := resourceversion.CompareResourceVersion(m.version, version)
		reached = m.version == version || err == nil && order > 0
	})
	return reached
}

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
	case <-ctx.Done():
	}
	return ctx.Err()
}
