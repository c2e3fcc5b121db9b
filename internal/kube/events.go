package kube

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/berth/berth/internal/engine"
)

const (
	// Events are written one at a time, with a pause after each. It is longer
	// while pods are being bound, and longest after a failure.
	eventPause       = 2 * time.Millisecond
	eventPauseBusy   = 100 * time.Millisecond
	eventPauseFailed = time.Second
	// eventRenewal is half of the API server's default --event-ttl.
	eventRenewal = 30 * time.Minute
	// maxEventMessage is in bytes; the log has the whole text.
	maxEventMessage = 4096
)

// subject is what an event is about.
type subject struct {
	kind string
	key  types.NamespacedName
	uid  types.UID
}

func podSubject(pod engine.PodRef) subject {
	return subject{kind: "Pod", key: types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, uid: pod.UID}
}

// note is what an event says.
type note struct {
	warning         bool
	reason, message string
	// whileWaiting notes are dropped if their pod has stopped waiting.
	whileWaiting bool
}

// recorder writes events. client-go's recorder drops them under load, merges
// similar ones and silences an object after 25, any of which could hide why a
// pod waits. This one drops a note only for a newer one of the same reason, and
// renews a waiting pod's last note before it expires.
type recorder struct {
	client    coreclient.EventsGetter
	clock     clock.Clock
	log       *zap.Logger
	queue     workqueue.TypedDelayingInterface[subject]
	isWaiting func(subject) bool
	isBusy    func() bool
	// written belongs to run. It is the last note of each waiting pod.
	written map[subject]note

	mu        sync.Mutex
	unwritten map[subject][]note
}

func newRecorder(client coreclient.EventsGetter, options Options, isWaiting func(subject) bool, isBusy func() bool) *recorder {
	return &recorder{
		client: client, clock: options.Clock, log: options.Log, isWaiting: isWaiting, isBusy: isBusy,
		queue:     workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[subject]{Clock: options.Clock}),
		written:   map[subject]note{},
		unwritten: map[subject][]note{},
	}
}

// record never blocks.
func (r *recorder) record(about subject, n note) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unwritten[about] = withNote(r.unwritten[about], n)
	r.queue.Add(about)
}

func withNote(notes []note, n note) []note {
	return append(slices.DeleteFunc(notes, func(old note) bool { return old.reason == n.reason }), n)
}

func (r *recorder) run(ctx context.Context) {
	context.AfterFunc(ctx, r.queue.ShutDown)
	for {
		about, stopped := r.queue.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		r.flush(ctx, about)
		r.queue.Done(about)
	}
}

func (r *recorder) flush(ctx context.Context, about subject) {
	notes := slices.DeleteFunc(r.take(about), func(n note) bool { return n.whileWaiting && !r.isWaiting(about) })
	last, told := r.written[about]
	if told && len(notes) == 0 && r.isWaiting(about) {
		notes = []note{last}
	}
	delete(r.written, about)
	for i, n := range notes {
		if !r.deliver(ctx, about, n) {
			r.putBack(about, notes[i:])
			return
		}
		// Why the pod waits must outlast a passing remark, such as a refused write.
		if n.whileWaiting || !last.whileWaiting {
			last = n
		}
	}
	if len(notes) > 0 && r.isWaiting(about) {
		r.written[about] = last
		r.queue.AddAfter(about, eventRenewal)
	}
}

// deliver writes a note and pauses. It returns false if the note is to be kept.
func (r *recorder) deliver(ctx context.Context, about subject, n note) bool {
	err := r.write(ctx, about, n)
	if err != nil && ctx.Err() == nil {
		r.log.Warn("Cannot write an event", zap.Stringer("object", about.key), zap.Error(err))
	}
	settled, pause := err == nil || isRefusal(err), eventPause
	if !settled {
		pause = eventPauseFailed
	} else if r.isBusy() {
		pause = eventPauseBusy
	}
	return sleep(ctx, r.clock, pause) == nil && settled
}

func (r *recorder) take(about subject) []note {
	r.mu.Lock()
	defer r.mu.Unlock()
	notes := r.unwritten[about]
	delete(r.unwritten, about)
	return notes
}

// putBack returns notes to the queue, ahead of any recorded since.
func (r *recorder) putBack(about subject, notes []note) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, newer := range r.unwritten[about] {
		notes = withNote(notes, newer)
	}
	r.unwritten[about] = notes
	r.queue.Add(about)
}

// write names an event after what it says, so that saying it again, even after
// a restart, only moves its time.
func (r *recorder) write(ctx context.Context, about subject, n note) error {
	event := newEvent(about, n, r.clock.Now())
	events := r.client.Events(about.key.Namespace)
	_, err := events.Create(ctx, event, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return applyPatch(ctx, events, event.Name, patch{LastTimestamp: event.LastTimestamp})
	}
	if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, v1.NamespaceTerminatingCause) {
		return nil
	}
	return err
}

func newEvent(about subject, n note, now time.Time) *v1.Event {
	digest := sha256.Sum256([]byte(string(about.uid) + n.reason + n.message))
	event := &v1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: about.key.Namespace,
			Name:      fmt.Sprintf("%s.%x", strings.TrimRight(truncate(about.key.Name, 200), ".-"), digest[:8]),
		},
		InvolvedObject:      v1.ObjectReference{APIVersion: "v1", Kind: about.kind, Namespace: about.key.Namespace, Name: about.key.Name, UID: about.uid},
		Type:                v1.EventTypeNormal,
		Reason:              n.reason,
		Message:             truncate(n.message, maxEventMessage),
		Source:              v1.EventSource{Component: "berth"},
		ReportingController: "berth",
		FirstTimestamp:      metav1.NewTime(now),
		LastTimestamp:       metav1.NewTime(now),
		Count:               1,
	}
	if n.warning {
		event.Type = v1.EventTypeWarning
	}
	return event
}

func truncate(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
