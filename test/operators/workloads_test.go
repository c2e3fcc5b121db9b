package operators

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/test/sandbox"
)

var withOperators = flag.Bool("operators", false, "also build and run the operators of other projects")

type workload struct {
	name, example, object string
	// edit changes the example.
	edit      *strings.Replacer
	operators []operator
	// crdsOf are operators that are installed and not run.
	crdsOf []operator
	// members is how many pods run at once.
	members int
	// suspend is a merge patch with a %t, if the kind can be suspended.
	suspend string
	// inOrder kinds hold room for pods that do not exist yet.
	inOrder bool
	// service kinds end only by being deleted.
	service bool
	// restartsWhole kinds replace all their pods when one is lost.
	restartsWhole bool
	// failsOnLoss kinds are failed by their operator when a deleted pod ends as Failed.
	failsOnLoss bool
	// scheduled kinds make their pods only at the next full minute.
	scheduled bool
	// makesPodGroup kinds declare their gang only once they are submitted.
	makesPodGroup bool
}

const (
	inSpec      = `{"spec":{"suspend":%t}}`
	inRunPolicy = `{"spec":{"runPolicy":{"suspend":%t}}}`
)

var (
	unlabelled  = strings.NewReplacer(`berth.dev/infer-gang: "true"`, "team: vision")
	everyMinute = strings.NewReplacer(`"0 2 * * *"`, `"* * * * *"`+"\n  concurrencyPolicy: Forbid")
)

var workloads = []workload{
	{name: "Job", example: "job.yaml", object: "job/train", members: 4, suspend: inSpec},
	{name: "CronJob", example: "cronjob.yaml", object: "cronjob/nightly", edit: everyMinute, members: 4, service: true, scheduled: true},
	{name: "StatefulSet", example: "statefulset.yaml", object: "statefulset/shards", members: 4, inOrder: true, service: true},
	{name: "JobSet", example: "jobset.yaml", object: "jobset/pipeline", operators: []operator{jobSet}, members: 5, suspend: inSpec, inOrder: true},
	{
		name: "LeaderWorkerSet", example: "leaderworkerset.yaml", object: "leaderworkerset/serve", operators: []operator{leaderWorkerSet},
		members: 4, inOrder: true, service: true, restartsWhole: true,
	},
	{name: "RayCluster", example: "raycluster.yaml", object: "raycluster/ray", operators: []operator{kubeRay}, members: 5, suspend: inSpec, service: true},
	// With no Ray to say that the job is done, it too ends by being deleted.
	{name: "RayJob", example: "rayjob.yaml", object: "rayjob/tune", operators: []operator{kubeRay}, members: 6, suspend: inSpec, inOrder: true, service: true},
	{name: "PyTorchJob", example: "pytorchjob.yaml", object: "pytorchjob/resnet", operators: []operator{trainingOperator()}, members: 4, suspend: inRunPolicy},
	{name: "TFJob", example: "tfjob.yaml", object: "tfjob/wide", operators: []operator{trainingOperator()}, members: 5, suspend: inRunPolicy, failsOnLoss: true},
	{
		name: "PyTorchJobForVolcano", example: "pytorchjob.yaml", object: "pytorchjob/resnet", edit: unlabelled, members: 4, suspend: inRunPolicy,
		operators: []operator{trainingOperator("--gang-scheduler-name=volcano")}, crdsOf: []operator{volcano}, makesPodGroup: true,
	},
	{name: "MPIJob", example: "mpijob.yaml", object: "mpijob/allreduce", operators: []operator{mpiOperator}, members: 5, suspend: inRunPolicy, inOrder: true},
	{name: "TrainJob", example: "trainjob.yaml", object: "trainjob/finetune", operators: []operator{jobSet, trainer}, members: 4, suspend: inSpec},
	{name: "VolcanoJob", example: "volcano-job.yaml", object: "job.batch.volcano.sh/ring", operators: []operator{volcano}, members: 4, makesPodGroup: true},
}

func TestWorkloads(t *testing.T) {
	if *withOperators {
		t.Run("SparkSubmit", testSparkSubmit)
		t.Run("SparkApplication", testSparkApplication)
	}
	for _, w := range workloads {
		if isSlow := len(w.operators) > 0 || w.scheduled; isSlow && !*withOperators {
			continue
		}
		t.Run(w.name, func(t *testing.T) {
			if sharesCertDir := slices.ContainsFunc(w.operators, func(o operator) bool { return o.needsCertificates }); !sharesCertDir {
				t.Parallel()
			}
			c := newCluster(t)
			if w.scheduled {
				c.Timeout += time.Minute
			}
			for _, o := range w.crdsOf {
				c.installCRDs(o)
			}
			for _, o := range w.operators {
				c.start(o)
			}
			// The garbage collector is slow to learn of CRDs that come after it.
			c.StartControllers("job", "cronjob", "statefulset", "garbagecollector", "resourcequota")

			running := c.takeTurns(w)
			if !w.failsOnLoss {
				running.loseAPod()
			}
			c.job(w, "waits").giveUpWaiting()
			running.delete()
			c.Eventually("its pods are gone", func() bool { return len(running.live()) == 0 })
			if w.inOrder {
				c.job(w, "holds").giveUpHolding()
			}
			c.waitUntilNothingIsHeld()
		})
	}
}

// takeTurns submits two jobs, for which there is room for one and a half. It
// returns the one that ran second.
func (c *cluster) takeTurns(w workload) job {
	first, second := c.job(w, "a"), c.job(w, "b")
	first.isTold("it would start now")
	first.submit()
	second.submit()
	c.Eventually("one job runs whole", func() bool { return first.runsWhole() || second.runsWhole() })
	if !first.runsWhole() {
		first, second = second, first
	}
	first.checkDraft()
	second.isTold("it would wait for room")
	c.Eventually("the other has a pod", func() bool { return len(second.live()) > 0 })
	c.WaitReason(second.live()[0], "waits for room for all its members")
	c.Consistently(time.Second, "the other binds nothing", func() bool { return second.count(sandbox.Bound) == 0 })

	if w.service {
		first.delete()
	} else {
		c.Finish(first.live()...)
	}
	c.Eventually("the other runs whole", second.runsWhole)
	return second
}

func gpuPods(prefix string, count int) []*v1.Pod {
	pods := sandbox.Pods(prefix, count, "1", sandbox.Request(gpu, "1"))
	for _, pod := range pods {
		pod.Spec.SchedulerName = "berth"
	}
	return pods
}

// loseAPod deletes a member while an older pod than its replacement waits for a GPU.
func (j job) loseAPod() {
	others := j.WaitRunning(j.Create(gpuPods("other", 2)...)...)
	var rival []*v1.Pod
	if !j.restartsWhole {
		rival = j.Create(gpuPods("rival", 1)...)
		j.WaitReason(rival[0], "waiting for room")
	}
	before := j.live()
	lost := before[slices.IndexFunc(before, func(p *v1.Pod) bool {
		_, hasGPU := p.Spec.Containers[0].Resources.Requests[gpu]
		return hasGPU && p.Labels["leaderworkerset.sigs.k8s.io/worker-index"] != "0"
	})]
	j.Delete(lost)
	j.WaitGone(lost)
	survivors := j.members - 1
	if j.restartsWhole {
		survivors = 0
	}
	j.Eventually("the job is whole again", func() bool { return j.runsWhole() && j.Count(sandbox.Running, before...) == survivors })
	if j.Count(sandbox.Bound, rival...) > 0 {
		j.t.Fatal("the rival was bound too")
	}
	j.Delete(rival...)
	j.Delete(others...)
	j.WaitGone(others...)
}

// giveUpWaiting suspends and then deletes a job that has reserved the spare GPUs.
func (j job) giveUpWaiting() {
	reserves := func(_, reserved float64) bool { return reserved == 2 }
	j.submit()
	j.waitForGPUs("it has reserved the two free GPUs", reserves)
	if j.suspend != "" {
		j.setSuspended(true)
		j.waitUntilNothingIsHeld()
		j.Eventually("its pods are gone", func() bool { return len(j.live()) == 0 })
		j.setSuspended(false)
		j.waitForGPUs("it has reserved them again", reserves)
	}
	j.delete()
	j.waitUntilNothingIsHeld()
	j.Eventually("its pods are gone", func() bool { return len(j.live()) == 0 })
}

// giveUpHolding does the same to a job that has started and whose later pods a
// ResourceQuota keeps from being created.
func (j job) giveUpHolding() {
	j.Kubectl("create", "quota", "one", "--namespace", j.namespace, "--hard=pods=1")
	j.Kubectl("wait", "quota/one", "--namespace", j.namespace, "--for=jsonpath={.status.used.pods}=0")
	j.submit()
	j.waitForGPUs("room is held for its later pods", func(held, _ float64) bool { return held >= 3 })
	j.Eventually("its first pod runs", func() bool { return j.count(sandbox.Running) == 1 })
	if j.suspend != "" {
		j.setSuspended(true)
		j.waitUntilNothingIsHeld()
	}
	j.delete()
}
