package kube

import (
	"context"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"
)

const (
	stateName             = "berth-state"
	queuesKey, recallsKey = "queues", "recalls"
	usageKey              = "usage"
	// ownerLifetime is short because the garbage collector deletes every pod
	// whose owner has been replaced.
	ownerLifetime = 5 * time.Second
)

// state is Berth's own ConfigMap. It keeps the last good queues, the recalls and
// the usage history, and owns the placeholder pods so that deleting it deletes them.
type state struct {
	client coreclient.ConfigMapInterface
	clock  clock.PassiveClock

	// mu makes a burst of placeholder pods share one read.
	mu     sync.Mutex
	uid    types.UID
	readAt time.Time
}

// loadState returns the stored texts by their keys.
func loadState(ctx context.Context, client coreclient.ConfigMapInterface) (map[string]string, error) {
	configMap, err := client.Get(ctx, stateName, metav1.GetOptions{})
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	return configMap.Data, nil
}

func (s *state) saveQueues(ctx context.Context, text string) error {
	return s.save(ctx, queuesKey, text)
}

func (s *state) saveRecalls(ctx context.Context, text string) error {
	return s.save(ctx, recallsKey, text)
}

func (s *state) save(ctx context.Context, key, text string) error {
	configMap, err := s.ensure(ctx)
	if err != nil || configMap.Data[key] == text {
		return err
	}
	return applyPatch(ctx, s.client, stateName, patch{Data: map[string]string{key: text}})
}

func (s *state) owner(ctx context.Context) (metav1.OwnerReference, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clock.Since(s.readAt) > ownerLifetime {
		configMap, err := s.ensure(ctx)
		if err != nil {
			return metav1.OwnerReference{}, err
		}
		s.uid, s.readAt = configMap.UID, s.clock.Now()
	}
	return metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: stateName, UID: s.uid, Controller: new(true)}, nil
}

func (s *state) ensure(ctx context.Context) (*v1.ConfigMap, error) {
	configMap, err := s.client.Get(ctx, stateName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		configMap, err = s.client.Create(ctx, &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: stateName}}, metav1.CreateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		return s.client.Get(ctx, stateName, metav1.GetOptions{})
	}
	return configMap, err
}
