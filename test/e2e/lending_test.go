package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/test/sandbox"
)

func TestJobsBorrowReservedRoomUntilTheGangCanStart(t *testing.T) {
	t.Parallel()
	for name, killed := range map[string]bool{"undisturbed": false, "with Berth killed": true} {
		t.Run(name, func(t *testing.T) {
			metrics := sandbox.FreeAddress(t)
			c := start(t, withNodes(2, "4"), withFlags("--metrics-listen="+metrics))
			c.StartControllers("job")
			restart := func(meanwhile func()) {
				if killed {
					c.Berth.Kill()
					defer c.Berth.Start()
				}
				meanwhile()
			}
			blockers := c.starts(c.pods("blocker", 2, "2500m")...)
			gang := c.gang("train", 2, "4")
			c.reserves(2)

			c.smallJob("fragile", 0)
			keptOut := slices.Concat(c.pod("bare", "1"), c.podsOfJob("fragile", 1))
			c.waits(keptOut...)
			c.smallJob("small-a", 1)
			c.smallJob("small-b", 1)
			borrowers := c.starts(slices.Concat(c.podsOfJob("small-a", 1), c.podsOfJob("small-b", 1))...)
			c.describes(borrowers[0], "borrows room or quota that is kept for application default/train")

			c.Finish(blockers[0])
			c.waits(slices.Concat(gang, keptOut)...)
			c.keepsRunning(borrowers...)

			restart(func() { c.Finish(blockers[1]) })
			c.WaitReason(borrowers[0], "recalled: it borrowed from application default/train")
			c.remembersRecallOf(borrowers...)
			c.Eventually("the metrics count both recalls", func() bool {
				scraped, err := c.Fetch("http://" + metrics + "/metrics")
				return err == nil && strings.Contains(string(scraped), "berth_recalled_pods_total 2\n")
			})
			restart(func() {})
			c.starts(gang...)
			c.WaitGone(borrowers...)

			c.Finish(gang...)
			c.starts(keptOut...)
			for _, name := range []string{"small-a", "small-b"} {
				c.Finish(c.starts(c.podsOfJob(name, 1)...)...)
				c.Eventually("job "+name+" has succeeded", func() bool {
					job, err := c.Client.BatchV1().Jobs(metav1.NamespaceDefault).Get(t.Context(), name, metav1.GetOptions{})
					return err == nil && job.Status.Succeeded == 1
				})
			}
		})
	}
}

func TestARecalledJobBorrowsNoMoreAfterARestart(t *testing.T) {
	c := start(t, withNodes(1, "4"))
	c.StartControllers("job")
	blocker := c.starts(c.pod("blocker", "1")...)
	first := c.pod("first", "4")
	c.reserves(1)
	second := c.pod("second", "4")
	c.smallJob("small", 6)
	borrower := c.starts(c.podsOfJob("small", 1)...)
	c.Finish(blocker...)
	c.starts(first...)
	c.WaitGone(borrower...)
	c.remembersRecallOf(borrower...)

	c.Berth.Kill()
	c.Finish(first...)
	c.pod("another-blocker", "1", sandbox.OnNode(nodesOf(borrower)[0]))
	c.Berth.Start()
	c.reserves(1)
	c.smallJob("fresh", 6)
	c.starts(c.podsOfJob("fresh", 1)...)
	c.waits(slices.Concat(second, c.podsOfJob("small", 1))...)
}

// smallJob creates a Job of one pod of 1 CPU, which takes a moment to stop.
func (c *cluster) smallJob(name string, retries int32) {
	c.t.Helper()
	_, err := c.Client.BatchV1().Jobs(metav1.NamespaceDefault).Create(c.t.Context(), &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       batchv1.JobSpec{BackoffLimit: &retries, Template: templateOf(sandbox.Pod("", "1", sandbox.StopAfter(2*time.Second)))},
	}, metav1.CreateOptions{})
	c.must("creating job "+name, err)
}

func (c *cluster) remembersRecallOf(pods ...*v1.Pod) {
	c.t.Helper()
	c.Eventually("berth-state names the recalled Jobs", func() bool {
		state, err := c.Client.CoreV1().ConfigMaps(berthNamespace).Get(c.t.Context(), "berth-state", metav1.GetOptions{})
		return err == nil && !slices.ContainsFunc(pods, func(pod *v1.Pod) bool {
			return !strings.Contains(state.Data["recalls"], string(pod.OwnerReferences[0].UID))
		})
	})
}
