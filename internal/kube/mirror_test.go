package kube

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// pagedPods serves one pod to a page, and a watch that the test feeds.
type pagedPods struct {
	mu      sync.Mutex
	version string
	pods    []string
	lists   int
	watcher *watch.RaceFreeFakeWatcher
	// beforePage may delay or fail any page but the first.
	beforePage  func(metav1.ListOptions) error
	watchedFrom string
}

// podAt reads "NAME UID VERSION".
func podAt(text string) *v1.Pod {
	fields := strings.Fields(text)
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fields[0], UID: types.UID(fields[1]), ResourceVersion: fields[2]}}
}

func (p *pagedPods) hold(version string, pods ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.version, p.pods = version, pods
}

func (p *pagedPods) list(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if p.beforePage != nil && options.Continue != "" {
		if err := p.beforePage(options); err != nil {
			return nil, err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if options.ResourceVersion != "" || options.Limit == 0 {
		return nil, fmt.Errorf("a list that may be stale or in one piece: %+v", options)
	}
	if options.Continue == "" && options.Limit == pageSize {
		p.lists++
	}
	i, _ := strconv.Atoi(options.Continue)
	page := &v1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: p.version}, Items: []v1.Pod{*podAt(p.pods[i])}}
	if i+1 < len(p.pods) {
		page.Continue = strconv.Itoa(i + 1)
	}
	return page, nil
}

func (p *pagedPods) watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watcher, p.watchedFrom = watch.NewRaceFreeFake(), options.ResourceVersion
	return p.watcher, nil
}

func (p *pagedPods) send(kind watch.EventType, object runtime.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watcher.Action(kind, object)
}

func startMirror(t *testing.T, server *pagedPods, j *journal) *mirror[*v1.Pod, string] {
	s, _ := startService(t, Options{})
	m := newMirror(s, kind[*v1.Pod, string]{
		name:     "pods",
		source:   source{list: server.list, watch: server.watch},
		read:     func(pod *v1.Pod) string { return fmt.Sprint(pod.UID, "@", pod.ResourceVersion) },
		set:      func(_ *term, _ types.NamespacedName, record string) { j.add("set " + record) },
		remove:   func(_ *term, _ types.NamespacedName, record string) { j.add("remove " + record) },
		complete: func(_ *term, version string) { j.add("listed at " + version) },
	})
	go m.run(t.Context())
	return m
}

func TestRelistTellsOnlyWhatChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, j := &pagedPods{version: "3", pods: []string{"same a 1", "changed b 2", "reborn c 3"}}, &journal{}
		startMirror(t, server, j)
		j.expect(t, "set a@1", "set b@2", "set c@3", "listed at 3")

		server.send(watch.Added, podAt("brief d 4"))
		server.send(watch.Modified, podAt("brief e 5"))
		server.send(watch.Deleted, podAt("brief e 6"))
		j.expect(t, "set d@4", "remove d@4", "set e@5", "remove e@5")

		server.hold("9", "same a 1", "changed b 8", "reborn f 9")
		server.send(watch.Error, &apierrors.NewResourceExpired("too old").ErrStatus)
		time.Sleep(time.Second)
		j.expect(t, "remove c@3", "set b@8", "set f@9", "listed at 9")
	})
}

func TestSlowListEndsAtAVersionThatCanStillBeWatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, j := &pagedPods{version: "3", pods: []string{"deleted a 1", "same b 2", "changed c 3"}}, &journal{}
		server.beforePage = func(metav1.ListOptions) error { time.Sleep(time.Minute); return nil }
		startMirror(t, server, j)
		j.expect(t)
		server.send(watch.Deleted, podAt("deleted a 4"))
		server.send(watch.Modified, podAt("changed c 5"))
		server.send(watch.Bookmark, podAt("- - 9"))
		time.Sleep(3 * time.Minute)
		j.expect(t, "set b@2", "set c@5", "listed at 9")
		if server.watchedFrom != "9" {
			t.Errorf("the watch starts at version %s, want 9", server.watchedFrom)
		}
	})
}

func TestListThatExpiresIsTriedInLargerPages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, j := &pagedPods{version: "2", pods: []string{"a a 1", "b b 2"}}, &journal{}
		server.beforePage = func(options metav1.ListOptions) error {
			if options.Limit < 4*pageSize {
				return apierrors.NewResourceExpired("the provided continue parameter is too old")
			}
			return nil
		}
		startMirror(t, server, j)
		time.Sleep(time.Minute)
		j.expect(t, "set a@1", "set b@2", "listed at 2")
	})
}

func TestCatchUp(t *testing.T) {
	for name, test := range map[string]struct {
		delivered string
		wantLists int
	}{
		"the watch passes the fresh version": {delivered: "a a 11", wantLists: 1},
		"the watch lags":                     {delivered: "a a 9", wantLists: 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &pagedPods{version: "1", pods: []string{"a a 1"}}
				m := startMirror(t, server, &journal{})
				synctest.Wait()
				server.hold("10", "a a 10")
				time.AfterFunc(watchPatience/2, func() { server.send(watch.Modified, podAt(test.delivered)) })
				if err := m.catchUp(t.Context()); err != nil {
					t.Fatal(err)
				}
				if !m.hasReached("10") || server.lists != test.wantLists {
					t.Errorf("at version %s after %d lists, want 10 or later after %d", m.version, server.lists, test.wantLists)
				}
			})
		})
	}
}
