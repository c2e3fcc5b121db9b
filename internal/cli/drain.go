package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/berth/berth/internal/queuefile"
	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/queues"
)

const (
	queuesConfigMap = "berth-queues"
	drainInterval   = time.Second
)

// QueuePath returns the full path of a queue as a user may type it.
func QueuePath(typed string) string {
	path := strings.ToLower(typed)
	if path == "root" || strings.HasPrefix(path, "root.") {
		return path
	}
	return "root." + path
}

// SetDraining edits the queue file, and reports whether that changed it.
func SetDraining(ctx context.Context, configMaps corev1.ConfigMapInterface, path string, draining bool) (changed bool, err error) {
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		configMap, err := configMaps.Get(ctx, queuesConfigMap, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if changed, err = editQueues(configMap, path, draining); err != nil || !changed {
			return err
		}
		_, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{FieldManager: "berth"})
		return err
	})
	if apierrors.IsNotFound(err) {
		err = fmt.Errorf("%w: only a queue that is in the queue file can be drained or resumed", err)
	}
	return changed && err == nil, err
}

// editQueues refuses a faulty file, since Berth would ignore the edit with it.
func editQueues(configMap *v1.ConfigMap, path string, draining bool) (changed bool, err error) {
	before, err := queuefile.FromConfigMap(configMap)
	if err != nil {
		return false, err
	}
	if _, err := queues.Parse(before); err != nil {
		return false, fmt.Errorf("mend %s in ConfigMap %s first:\n%s", queuefile.Key, configMap.Name, printableLines(err))
	}
	after, err := queuefile.SetDraining(before, path, draining)
	if err != nil || bytes.Equal(before, after) {
		return false, err
	}
	return true, queuefile.Replace(configMap, after)
}

func printableLines(err error) string {
	return strings.Join(mapped(strings.Split(err.Error(), "\n"), printable), "\n")
}

// IsDraining reports whether Berth can be reached and shows the queue as draining.
func (c *Cluster) IsDraining(ctx context.Context, path string) bool {
	list, err := c.Queues(ctx)
	return err == nil && slices.ContainsFunc(list.Items, func(q api.Queue) bool { return q.Path == path && q.Draining })
}

// AwaitDrained prints a draining queue's progress until it is empty. Once it
// has reached Berth, it outlasts restarts and failovers.
func (c *Cluster) AwaitDrained(ctx context.Context, out io.Writer, path string) error {
	watch := drainWatch{out: out, path: path}
	for {
		err := watch.follow(ctx, c)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("stopped waiting, and queue %s goes on draining: %w", path, context.Cause(ctx))
		case !watch.reached:
			return err
		}
		watch.say("lost contact with Berth; trying again")
		sleep(ctx, drainInterval)
	}
}

type drainWatch struct {
	out           io.Writer
	path, said    string
	reached, seen bool
}

func (w *drainWatch) follow(ctx context.Context, cluster *Cluster) error {
	client, err := cluster.Connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		list, err := get[api.List[api.Queue]](ctx, client, api.QueuesPath, nil)
		if err != nil {
			return err
		}
		w.reached = true
		if w.observe(list.Items) {
			return nil
		}
		sleep(ctx, drainInterval)
	}
}

// observe reports whether the queue has drained. An empty queue has not until
// Berth has read the edit: an application could still slip in.
func (w *drainWatch) observe(all []api.Queue) (drained bool) {
	i := slices.IndexFunc(all, func(q api.Queue) bool { return q.Path == w.path })
	switch {
	case i < 0 && w.seen, i >= 0 && all[i].Draining && all[i].Applications == 0:
		w.say("drained")
		return true
	case i < 0 || !all[i].Draining:
		w.say("waiting for Berth to show it as draining")
	default:
		w.say(remaining(all[i]))
	}
	w.seen = i >= 0
	return false
}

func remaining(q api.Queue) string {
	text := count(q.Applications, "application") + " left"
	if len(q.Used) > 0 {
		text += ", using " + formatAmounts(q.Used)
	}
	if q.WaitingPods > 0 {
		text += ", with " + count(q.WaitingPods, "pod") + " waiting"
	}
	return text
}

func (w *drainWatch) say(progress string) {
	if progress != w.said {
		fmt.Fprintln(w.out, printable("queue "+w.path+": "+progress))
	}
	w.said = progress
}
