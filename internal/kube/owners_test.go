package kube

import (
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/hook"
	"github.com/berth/berth/internal/infer"
	"github.com/berth/berth/test/sandbox"
)

// jobOfTwo returns a labelled Job, and one of its pods.
func jobOfTwo(t testing.TB, number, index int) (*unstructured.Unstructured, *v1.Pod) {
	name, uid := fmt.Sprint("job-", number), types.UID(fmt.Sprintf("%036d", number))
	pod := sandbox.Pod(fmt.Sprint(name, "-", index), "1", sandbox.Label(batchv1.ControllerUidLabel, string(uid)), sandbox.Label(batchv1.JobNameLabel, name))
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name, UID: uid, ResourceVersion: "1", Labels: map[string]string{infer.Key: "true"}},
		Spec:       batchv1.JobSpec{Parallelism: new(int32(2)), Template: v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}},
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(job)
	if err != nil {
		t.Error(err)
	}
	pod.UID = uid + types.UID(fmt.Sprint(index))
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	return &unstructured.Unstructured{Object: fields}, pod
}

// laggingJobs has one Job, which a look-up finds and its watch has yet to bring.
type laggingJobs struct {
	dynamic.NamespaceableResourceInterface
	job     *unstructured.Unstructured
	watcher *watch.RaceFreeFakeWatcher
	failing bool
}

func (l laggingJobs) Namespace(string) dynamic.ResourceInterface { return l }

func (l laggingJobs) List(_ context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	list := &unstructured.UnstructuredList{}
	list.SetResourceVersion("1")
	if l.failing {
		return nil, errors.New("connection refused")
	}
	if options.FieldSelector != "" {
		list.Items = append(list.Items, *l.job)
	}
	return list, nil
}

func (l laggingJobs) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	return l.watcher, nil
}

func TestPodNeverStartsAheadOfItsOwner(t *testing.T) {
	const unread, inferred = "waiting for Berth to read its owner, Job job-0", "gang job-0 does not fit"
	for name, test := range map[string]struct {
		lag     time.Duration
		failing bool
		want    string
	}{
		"the watch is a little behind": {lag: ownerWait / 2, want: inferred},
		"the watch is far behind":      {lag: time.Minute, want: unread},
		"Jobs cannot be listed":        {failing: true, want: unread},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				job, pod := jobOfTwo(t, 0, 0)
				_, peer := jobOfTwo(t, 0, 1)
				s, api := newFakeService(Options{})
				jobs := laggingJobs{job: job, watcher: watch.NewRaceFreeFake(), failing: test.failing}
				s.cluster.owners.watches[0].client = jobs
				go s.Run(t.Context())
				synctest.Wait()
				for _, object := range []runtime.Object{sandbox.Node("node", "1"), pod, peer} {
					if err := api.Tracker().Add(object); err != nil {
						t.Fatal(err)
					}
				}
				synctest.Wait()
				defer time.AfterFunc(test.lag, func() { jobs.watcher.Add(job) }).Stop()

				result, err := s.Filter(t.Context(), hook.FilterRequest{Pod: hook.ReadPod(pod), Nodes: []string{"node"}})
				if err != nil || !strings.HasPrefix(result.Reason, test.want) {
					t.Errorf("got %+v and %v, want the reason %q", result, err, test.want)
				}
				for _, w := range s.cluster.owners.watches[1:] {
					if isClosed(w.wanted) {
						t.Errorf("%s are watched, and own no pod", w.name)
					}
				}
			})
		})
	}
}

// BenchmarkInference starts Berth on 10,000 running Jobs of two pods, with their
// gangs labelled by hand and then inferred. It reports the heap that stays.
func BenchmarkInference(b *testing.B) {
	const nodes, jobs = 500, 10_000
	heapMiB := func() float64 {
		var memory goruntime.MemStats
		goruntime.GC()
		goruntime.GC() // Shared values are let go of only after a collection.
		goruntime.ReadMemStats(&memory)
		return float64(memory.HeapAlloc) / (1 << 20)
	}
	liveMiB := func(inferred bool) float64 {
		before := heapMiB()
		s, _ := newFakeService(Options{})
		s.cluster.nodes.source.list = generated(nodes, func(i int) runtime.Object { return sandbox.Node(fmt.Sprint("node-", i), "64") })
		s.cluster.pods.source.list = generated(2*jobs, func(i int) runtime.Object {
			job, pod := jobOfTwo(b, i/2, i%2)
			if pod.Spec.NodeName = fmt.Sprint("node-", i%nodes); !inferred {
				sandbox.Gang(job.GetName(), 2)(pod)
				pod.Labels[infer.Key] = "false"
			}
			// With no stamp left to write, the fake API server keeps no record that would count.
			progress := gang.Progress{ID: job.GetUID(), Revision: 1, Filled: true}
			pod.Annotations = gang.Stamp{Pod: pod.UID, Queue: "root.default", Progress: progress}.Annotations()
			return decoded(b, pod)
		})
		s.cluster.owners.watches[0].source = source{
			list: generated(jobs, func(i int) runtime.Object {
				job, _ := jobOfTwo(b, i, 0)
				return job
			}),
			watch: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil },
		}
		ctx, stop := context.WithCancel(b.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		running.Go(func() { s.Run(ctx) })
		for snapshot, _ := s.Snapshot(); len(snapshot.Gangs) < jobs; snapshot, _ = s.Snapshot() {
			time.Sleep(time.Second)
		}
		return heapMiB() - before
	}
	for b.Loop() {
		byHand := liveMiB(false)
		b.ReportMetric(byHand, "by-hand-MiB")
		b.ReportMetric(liveMiB(true)-byHand, "more-MiB")
	}
}
