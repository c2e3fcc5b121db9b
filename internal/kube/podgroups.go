package kube

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/berth/berth/gang"
)

// podGroupSource reads one dialect's PodGroups from the first of its versions
// that is served. While none is, its list is empty and its watch has expired,
// which makes the reflector look again every few seconds.
type podGroupSource struct {
	client   dynamic.Interface
	log      *zap.Logger
	versions []gang.PodGroupAPI
	// served is the version that the last list found, or nil.
	served    atomic.Pointer[gang.PodGroupAPI]
	forbidden sync.Once
}

// podGroup is what the engine needs of a PodGroup, and what writing its status needs.
type podGroup struct {
	gang.PodGroup
	volcano volcanoGroup
}

func podGroupKinds(client dynamic.Interface, log *zap.Logger) []kind[*unstructured.Unstructured, podGroup] {
	var kinds []kind[*unstructured.Unstructured, podGroup]
	sources := map[gang.Dialect]*podGroupSource{}
	for _, api := range gang.PodGroupAPIs() {
		s, ok := sources[api.Dialect]
		if !ok {
			s = &podGroupSource{client: client, log: log}
			sources[api.Dialect] = s
			kinds = append(kinds, s.kind(api.Resource.GroupResource().String()))
		}
		s.versions = append(s.versions, api)
	}
	return kinds
}

func (s *podGroupSource) kind(name string) kind[*unstructured.Unstructured, podGroup] {
	return kind[*unstructured.Unstructured, podGroup]{
		name:   name,
		source: source{list: s.list, watch: s.watch},
		read:   s.read,
		set: func(t *term, key types.NamespacedName, group podGroup) {
			if group.Key.Dialect == gang.Volcano {
				t.volcano.setGroup(key, group.volcano)
			}
			t.engine.SetPodGroup(group.PodGroup)
		},
		remove: func(t *term, key types.NamespacedName, group podGroup) {
			if group.Key.Dialect == gang.Volcano {
				t.volcano.deleteGroup(key)
			}
			t.engine.DeletePodGroup(group.Key)
		},
	}
}

func (s *podGroupSource) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	for i := range s.versions {
		api := &s.versions[i]
		list, err := s.client.Resource(api.Resource).List(ctx, options)
		switch {
		case err == nil:
			if s.served.Swap(api) != api {
				s.log.Info("Watching PodGroups", zap.Stringer("api", api.Resource.GroupVersion()))
			}
			return list, nil
		case apierrors.IsForbidden(err) && s.served.Load() == nil:
			// RBAC answers first, so this may be an API that is not even served.
			s.forbidden.Do(func() { s.log.Warn("Not allowed to list PodGroups; pods that name one will wait", zap.Error(err)) })
		case !apierrors.IsNotFound(err):
			return nil, err
		}
	}
	s.served.Store(nil)
	return &unstructured.UnstructuredList{}, nil
}

func (s *podGroupSource) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	api := s.served.Load()
	if api == nil || options.ResourceVersion == "" {
		return nil, apierrors.NewResourceExpired("the API was not served at the last list")
	}
	return s.client.Resource(api.Resource).Watch(ctx, options)
}

func (s *podGroupSource) read(object *unstructured.Unstructured) podGroup {
	version := object.GroupVersionKind().Version
	index := slices.IndexFunc(s.versions, func(api gang.PodGroupAPI) bool { return api.Resource.Version == version })
	return podGroup{s.versions[max(index, 0)].Read(object), readVolcanoGroup(object)}
}
