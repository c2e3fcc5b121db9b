package kube

import (
	"context"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// A page bounds how many whole objects are in memory at once.
const (
	pageSize    = 200
	maxPageSize = 32 * pageSize
)

// listRecords ignores the reflector's options, which allow a stale answer in
// one piece. Recovery must see every pod that was bound before it.
//
// Every page is as old as the first, and the API server keeps little more than a
// minute of changes for a watch to start from. So a list of several pages is
// watched while it is read, and brought up to date at its end.
func (m *mirror[O, R]) listRecords(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	all := &metainternalversion.List{}
	if err := m.appendPage(ctx, all); err != nil || all.Continue == "" {
		return all, err
	}
	meanwhile := changes[R]{version: all.ResourceVersion, entries: map[types.NamespacedName]*entry[R]{}}
	watchCtx, stop := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { m.gather(watchCtx, &meanwhile) })
	var err error
	for err == nil && all.Continue != "" {
		err = m.appendPage(ctx, all)
	}
	stop()
	watching.Wait()
	if apierrors.IsResourceExpired(err) {
		// etcd compacted the list's version away. Fewer round trips may be in time.
		m.pageSize.Store(min(2*m.pageSize.Load(), maxPageSize))
	}
	meanwhile.applyTo(all)
	return all, err
}

func (m *mirror[O, R]) appendPage(ctx context.Context, all *metainternalversion.List) error {
	page, listMeta, err := m.listPage(ctx, metav1.ListOptions{Limit: m.pageSize.Load(), Continue: all.Continue})
	if err != nil {
		return err
	}
	all.ResourceVersion, all.Continue = listMeta.GetResourceVersion(), listMeta.GetContinue()
	return meta.EachListItemWithAlloc(page, func(object runtime.Object) error {
		item, err := m.listedEntryOf(object)
		if err == nil {
			all.Items = append(all.Items, item)
		}
		return err
	})
}

func (m *mirror[O, R]) listPage(ctx context.Context, options metav1.ListOptions) (runtime.Object, metav1.ListInterface, error) {
	page, err := m.source.list(ctx, options)
	if err != nil {
		return nil, nil, err
	}
	listMeta, err := meta.ListAccessor(page)
	return page, listMeta, err
}

// listedEntryOf reuses the entry of an object that has not changed, so that
// listing again does not double the memory in use.
func (m *mirror[O, R]) listedEntryOf(object runtime.Object) (*entry[R], error) {
	if o, ok := object.(O); ok {
		if old, known := m.get(keyOf(o)); known && old.uid == o.GetUID() && old.version == o.GetResourceVersion() {
			return old, nil
		}
	}
	return m.entryOf(object)
}

// changes are all that happened after a list's version, up to this one.
type changes[R any] struct {
	version string
	// entries has nil for an object that was deleted.
	entries map[types.NamespacedName]*entry[R]
}

// gather watches until ctx ends. If the watch ends first, what it has gathered
// still holds, and the reflector's own watch goes on from there.
func (m *mirror[O, R]) gather(ctx context.Context, c *changes[R]) {
	watcher, err := m.source.watch(ctx, metav1.ListOptions{ResourceVersion: c.version, AllowWatchBookmarks: true})
	if err != nil {
		return
	}
	defer watcher.Stop()
	defer context.AfterFunc(ctx, watcher.Stop)()
	for event := range watcher.ResultChan() {
		object, ok := event.Object.(O)
		if !ok || event.Type == watch.Error {
			return
		}
		switch c.version = object.GetResourceVersion(); event.Type {
		case watch.Added, watch.Modified:
			c.entries[keyOf(object)] = m.newEntry(object)
		case watch.Deleted:
			c.entries[keyOf(object)] = nil
		case watch.Bookmark, watch.Error:
		}
	}
}

func (c changes[R]) applyTo(list *metainternalversion.List) {
	list.ResourceVersion = c.version
	list.Items = slices.DeleteFunc(list.Items, func(object runtime.Object) bool {
		item, _ := object.(*entry[R])
		_, changed := c.entries[item.key]
		return changed
	})
	for _, item := range c.entries {
		if item != nil {
			list.Items = append(list.Items, item)
		}
	}
}
