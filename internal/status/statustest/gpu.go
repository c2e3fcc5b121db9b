package statustest

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var departments = []string{"foundation-models", "speech", "computer-vision", "recommendations", "robotics", "data-platform", "applied-research"}

const teams = 270

// Team is the path of one of the leaf queues. Paths differ only near their ends.
func Team(i int) string {
	return fmt.Sprintf("root.%s.long-context-pretraining-and-evaluation-team-%03d", departments[i%len(departments)], i)
}

// Namespace is where a team works.
func Namespace(team int) string {
	return fmt.Sprintf("ml-%s-production-%03d", departments[team%len(departments)], team)
}

// Node is the name of a node. Names differ only in the middle.
func Node(i int) string {
	return fmt.Sprintf("ml-platform-production-us-central1-accelerated-%04d.compute.example.internal", i)
}

// queueFile has 278 queues. Team 0 is short of quota, 1 of applications, 2 of a
// user's applications, and 3 drains. Every tenth has a guarantee.
func queueFile(gpus int) string {
	special := []string{
		"resources: {max: {nvidia.com/gpu: 16}}", "maxapplications: 1", `limits: [{users: ["*"], maxapplications: 1}]`, "properties: {berth.dev/state: draining}",
	}
	var file strings.Builder
	file.WriteString("partitions:\n- name: default\n  queues:\n  - name: root\n    submitacl: '*'\n    properties: {preemption.policy: disabled}\n    queues:\n")
	for d, department := range departments {
		fmt.Fprintf(&file, "    - name: %s\n      resources: {guaranteed: {nvidia.com/gpu: %d}, max: {nvidia.com/gpu: %d}}\n      queues:\n", department, gpus/8, gpus/4)
		for i := d; i < teams; i += len(departments) {
			settings := "resources: {max: {nvidia.com/gpu: 256, memory: 40Ti}}"
			if i < len(special) {
				settings = special[i]
			} else if i%10 == 0 {
				settings = "resources: {guaranteed: {nvidia.com/gpu: 8}, max: {nvidia.com/gpu: 256}}"
			}
			fmt.Fprintf(&file, "      - {name: %s, %s}\n", Team(i)[strings.LastIndex(Team(i), ".")+1:], settings)
		}
	}
	return file.String()
}

func teamJob(team int, name string, members, slots int) job {
	return job{namespace: Namespace(team), name: name, queue: Team(team), pool: gpu, min: strconv.Itoa(members), pods: members, slots: slots}
}

// GPUCluster is six hours in the life of 321 nodes and 278 queues, with long
// names, after which there are 245 gangs. Of its 2,400 NVIDIA GPUs, those of
// nodes 40 to 43 are cordoned and those of nodes 150 to 152 NotReady.
func GPUCluster() *Cluster {
	const steps, step, lasting, passing = 178, 2 * time.Minute, 235, 140
	c := &Cluster{play: newPlay(time.Now().Add(-(steps+1)*step-time.Minute), queueFile(2400))}
	p := c.play
	addMixedNodes(p)
	submitLimited(p)
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // the cluster must be the same each time
	arrivals, endings := map[int][]job{}, map[int][]string{}
	for i := range lasting + passing {
		kind := []string{"llm-70b-supervised-finetune", "diffusion-ablation-sweep", "reward-model-evaluation"}[i%3]
		shape := [][2]int{{2, 1}, {2, 2}, {2, 4}, {3, 2}, {2, 8}, {2, 8}, {4, 8}, {4, 4}}[random.IntN(8)]
		j, at := teamJob(4+random.IntN(teams-4), fmt.Sprintf("%s-run-%03d", kind, i), shape[0], shape[1]), random.IntN(steps)
		if i >= lasting {
			at = max(0, random.IntN(140)-50)
			end := at + 15 + random.IntN(70)
			endings[end] = append(endings[end], j.name)
		}
		arrivals[at] = append(arrivals[at], j)
	}
	for now := range steps {
		for _, name := range endings[now] {
			p.end(name)
		}
		for _, j := range arrivals[now] {
			p.submit(j)
		}
		p.wait(step)
		c.Past = append(c.Past, p.engine.Snapshot())
	}
	submitUnusual(p)
	p.wait(step)
	return c
}

func addMixedNodes(p *play) {
	for i := range 321 {
		pool, spec := gpu, v1.NodeSpec{Unschedulable: i >= 40 && i <= 43}
		switch {
		case i >= 150 && i <= 152:
			spec.Taints = []v1.Taint{{Key: v1.TaintNodeNotReady, Effect: v1.TaintEffectNoSchedule}}
		case i == 319:
			pool = "amd.com/gpu"
		case i == 320:
			pool = "aws.amazon.com/neuron"
		case i >= 300:
			pool = cpuPool
		}
		p.addNode(Node(i), pool, spec)
	}
}

// submitLimited gives each of teams 0 to 2 a gang that runs, and one that its limit holds back.
func submitLimited(p *play) {
	for team, limit := range []string{"quota", "applications", "user"} {
		p.submit(teamJob(team, "first-within-"+limit, 2, 8))
		p.wait(10 * time.Second)
		p.submit(teamJob(team, "second-beyond-"+limit, 2, 8))
	}
}

// submitUnusual adds four gangs that hold room for executors, plain pods, and
// work that has no place in line.
func submitUnusual(p *play) {
	for i := range 4 {
		driver := teamJob(12+7*i, fmt.Sprint("nightly-feature-extraction-", i), 1, 2)
		driver.pool, driver.edit = cpuPool, func(pod *v1.Pod) {
			delete(pod.Labels, "berth.dev/min-members")
			shape := fmt.Sprintf(`"minResource": {"cpu": "24", "memory": "256Gi"}, "nodeSelector": {"pool": %q}`, poolLabel(cpuPool)["pool"])
			pod.Annotations["berth.dev/task-group"] = "driver"
			pod.Annotations["berth.dev/task-groups"] = `[{"name": "driver", "minMember": 1, ` + shape + `}, {"name": "executor", "minMember": 7, ` + shape + `}]`
		}
		p.submit(driver)
	}
	notebooks, misdeclared, gated := teamJob(5, "notebook", 6, 3), teamJob(6, "misdeclared", 2, 8), teamJob(7, "gated", 2, 8)
	notebooks.pool, notebooks.min, misdeclared.min = cpuPool, "", "two"
	gated.edit = func(pod *v1.Pod) { pod.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "example.com/hold"}} }
	for _, j := range []job{notebooks, misdeclared, gated, teamJob(3, "sent-to-a-draining-queue", 2, 8)} {
		p.submit(j)
	}
}

// HugeCluster has 5,000 nodes whose GPUs are all taken, each with podsPerNode
// pods, and 10,000 pods that wait: 1,000 gangs of eight, and 2,000 plain pods.
func HugeCluster(podsPerNode int) *Cluster {
	const nodes = 5000
	p := newPlay(time.Now().Add(-time.Minute), queueFile(nodes*slotsPerNode))
	for i := range nodes {
		p.addNode(Node(i), gpu, v1.NodeSpec{})
		running := teamJob(4+i%(teams-4), fmt.Sprint("inference-", i), podsPerNode, 0)
		running.min, running.edit = "", func(pod *v1.Pod) {
			pod.Spec.NodeName, pod.Status = Node(i), v1.PodStatus{Phase: v1.PodRunning}
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: running.name, UID: types.UID(running.name), Controller: new(true)}}
			if strings.HasSuffix(pod.Name, "-0") {
				pod.Spec.Containers[0].Resources.Requests = room(gpu, slotsPerNode)
			}
		}
		p.submit(running)
	}
	for i := range 1000 {
		plain := teamJob(4+i%(teams-4), fmt.Sprint("notebook-", i), 2, 1)
		plain.min = ""
		p.submit(plain)
		p.submit(teamJob(4+i%(teams-4), fmt.Sprint("training-", i), 8, 8))
	}
	p.carryOut()
	return &Cluster{play: p}
}

// EmptyCluster has queues, but no nodes and no pods.
func EmptyCluster() *Cluster { return &Cluster{play: newPlay(time.Now(), queueFile(2400))} }
