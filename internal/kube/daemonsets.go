package kube

import (
	"context"
	"sync"

	"go.uber.org/zap"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

var daemonSetResource = appsv1.SchemeGroupVersion.WithResource("daemonsets")

// daemonSetKind lists none while it is not allowed to, and looks again every few
// seconds. A Berth that is upgraded before its ClusterRole must still schedule.
func daemonSetKind(client dynamic.Interface, log *zap.Logger) kind[*unstructured.Unstructured, types.UID] {
	daemonSets := client.Resource(daemonSetResource)
	var warn sync.Once
	return kind[*unstructured.Unstructured, types.UID]{
		name: daemonSetResource.Resource,
		source: source{
			list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				list, err := daemonSets.List(ctx, options)
				if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
					return list, err
				}
				warn.Do(func() {
					log.Warn("Cannot list DaemonSets; their pods go through queues like any other", zap.Error(err))
				})
				return &unstructured.UnstructuredList{}, nil
			},
			watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				if options.ResourceVersion == "" {
					return nil, apierrors.NewResourceExpired("the last list was refused")
				}
				return daemonSets.Watch(ctx, options)
			},
		},
		read:   (*unstructured.Unstructured).GetUID,
		set:    func(t *term, key types.NamespacedName, uid types.UID) { t.engine.SetDaemonSet(key.Namespace, uid) },
		remove: func(t *term, _ types.NamespacedName, uid types.UID) { t.engine.DeleteDaemonSet(uid) },
	}
}
