package podcache_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/coretest"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/podcache"
)

// history writes down what the cache tells of one pod.
type history struct {
	*podcache.Cache
	clock *clock.Clock
	pod   *podcache.Pod
	told  []string
}

func (h *history) PodAdded(p *podcache.Pod)             { h.pod, h.told = p, append(h.told, "added") }
func (h *history) PodChanged(*podcache.Pod, *model.Pod) { h.told = append(h.told, "changed") }

func (h *history) PodBound(p *podcache.Pod, _ *model.Pod, by podcache.Binder) {
	h.told = append(h.told, "bound to "+p.NodeName()+" by "+[...]string{"Berth", "a rival", "another"}[by])
}

func (h *history) PodRemoved(_ *podcache.Pod, succeeded bool) {
	h.told = append(h.told, fmt.Sprint("removed, succeeded: ", succeeded))
}

func TestSourcesMergeIntoOneHistory(t *testing.T) {
	version := func(p *v1.Pod) { p.ResourceVersion = "5" }
	waiting, bound := coretest.Pod("p", 1, version), coretest.Pod("p", 1, coretest.On("n1"))
	done := coretest.Pod("p", 1, coretest.On("n1"), func(p *v1.Pod) { p.Status.Phase = v1.PodSucceeded })
	type step = func(*history)
	watch := func(record *model.Pod) step { return func(h *history) { h.Set(record) } }
	assume := func(node string) step { return func(h *history) { h.Assume(h.pod, node) } }
	hook := func(h *history) { h.Mention(waiting) }
	confirm := func(h *history) { h.Confirm(h.pod) }
	deleted := func(h *history) { h.Delete("p") }
	listed := func(h *history) { h.Listed("9") }
	lag := func(h *history) { h.clock.Advance(h.clock.In(podcache.LongestLag)) }
	const gone = "removed, succeeded: false"

	for name, test := range map[string]struct {
		steps []step
		want  []string
	}{
		"a hook comes before the watch":      {[]step{hook, watch(waiting), lag}, []string{"added", "changed"}},
		"the watch never confirms a hook":    {[]step{hook, lag}, []string{"added", gone}},
		"a hook comes after the deletion":    {[]step{watch(waiting), deleted, hook}, []string{"added", gone}},
		"a list would have had the pod":      {[]step{hook, listed, hook}, []string{"added", gone}},
		"the watch lags behind a binding":    {[]step{watch(waiting), assume("n1"), confirm, watch(waiting)}, []string{"added", "bound to n1 by Berth"}},
		"the watch shows the binding first":  {[]step{watch(waiting), assume("n1"), watch(bound)}, []string{"added", "bound to n1 by Berth"}},
		"another binding wins":               {[]step{watch(waiting), assume("n2"), watch(bound)}, []string{"added", "bound to n1 by a rival"}},
		"Berth sent no binding":              {[]step{watch(waiting), watch(bound)}, []string{"added", "bound to n1 by another"}},
		"the watch skips the whole run":      {[]step{watch(waiting), assume("n1"), watch(done)}, []string{"added", "bound to n1 by Berth", "removed, succeeded: true"}},
		"a waiting pod asks for a new queue": {[]step{watch(waiting), watch(coretest.Pod("p", 1, coretest.Label("queue", "b")))}, []string{"added", gone, "added"}},
	} {
		h := &history{clock: clock.New(coretest.Start)}
		h.Cache = podcache.New(h.clock, h)
		for _, step := range test.steps {
			step(h)
		}
		if diff := cmp.Diff(test.want, h.told); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
