package kube

import (
	"context"
	"sync"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// optional lists nothing while that is not allowed, and looks again every few
// seconds. A Berth that is upgraded before its ClusterRole must still schedule.
func optional(s source, empty runtime.Object, log *zap.Logger, warning string) source {
	var warn sync.Once
	return source{
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := s.list(ctx, options)
			if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
				return list, err
			}
			warn.Do(func() { log.Warn(warning, zap.Error(err)) })
			return empty, nil
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if options.ResourceVersion == "" {
				return nil, apierrors.NewResourceExpired("the last list was refused")
			}
			return s.watch(ctx, options)
		},
	}
}
