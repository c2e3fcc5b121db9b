package operators

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/test/sandbox"
)

const gpu = "nvidia.com/gpu"

// cluster has six GPUs. Each example asks for four.
type cluster struct {
	*sandbox.Stack
	t         *testing.T
	statusURL string
}

func newCluster(t *testing.T) *cluster {
	address := sandbox.FreeAddress(t)
	// Operators leave CRDs and webhooks behind, so the control plane is not shared.
	s := sandbox.New(t, sandbox.Options{}).StartStack("--scheduler-name=berth", "--status-listen="+address, "--placeholder-pods-after=1s")
	s.AddNamespace("berth-system")
	s.AddNodes(sandbox.Nodes("node", 6, "8", sandbox.Allocatable(gpu, "1"), sandbox.Allocatable(v1.ResourceMemory, "32Gi"))...)
	return &cluster{s, t, "http://" + address}
}

// job is one copy of an example, in a namespace of its own.
type job struct {
	*cluster
	workload
	namespace string
}

func (c *cluster) job(w workload, namespace string) job {
	c.AddNamespace(namespace)
	return job{c, w, namespace}
}

func (j job) manifest() string {
	j.t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "examples", j.example))
	sandbox.Must(j.t, "reading the example", err)
	if j.edit == nil {
		return string(text)
	}
	return j.edit.Replace(string(text))
}

func (j job) submit() {
	j.t.Helper()
	// One by one, since an operator's webhook may look for an earlier object.
	for _, document := range documentBreak.Split(j.manifest(), -1) {
		j.Kubectl("create", "--namespace", j.namespace, "--filename", j.WriteFile(j.example, []byte(document)))
	}
}

func (j job) delete() { j.Kubectl("delete", "--namespace", j.namespace, "--wait=false", j.object) }

func (j job) setSuspended(suspended bool) {
	j.Kubectl("patch", "--namespace", j.namespace, j.object, "--type=merge", "--patch", fmt.Sprintf(j.suspend, suspended))
}

// live returns its pods that have neither ended nor been deleted.
func (j job) live() []*v1.Pod {
	return slices.DeleteFunc(j.List(""), func(p *v1.Pod) bool {
		return p.Namespace != j.namespace || p.DeletionTimestamp != nil || sandbox.Ended(p)
	})
}

func (j job) count(condition func(*v1.Pod) bool) int {
	return len(slices.DeleteFunc(j.live(), func(p *v1.Pod) bool { return !condition(p) }))
}

func (j job) runsWhole() bool { return j.count(sandbox.Running) == j.members }

func fetch[Item any](c *cluster, path string) api.List[Item] {
	c.t.Helper()
	text, err := c.Fetch(c.statusURL + path)
	sandbox.Must(c.t, "fetching "+path, err)
	var list api.List[Item]
	sandbox.Must(c.t, "decoding "+path, json.Unmarshal(text, &list))
	return list
}

// waitForGPUs waits until Berth's books, newer than this call, have so many
// GPUs held and so many reserved.
func (c *cluster) waitForGPUs(what string, want func(held, reserved float64) bool) {
	c.t.Helper()
	since := time.Now()
	c.Eventually(what, func() bool {
		nodes := fetch[api.Node](c, api.NodesPath)
		var held, reserved float64
		for _, node := range nodes.Items {
			held, reserved = held+node.Held[gpu], reserved+node.Reserved[gpu]
		}
		return nodes.Time.After(since) && want(held, reserved)
	})
}

// waitUntilNothingIsHeld allows no placeholder, placeholder pod or reservation,
// and no charge in the queues beyond the pods that run.
func (c *cluster) waitUntilNothingIsHeld() {
	c.t.Helper()
	since := time.Now()
	c.Eventually("nothing is held", func() bool {
		nodes, queues := fetch[api.Node](c, api.NodesPath), fetch[api.Queue](c, api.QueuesPath)
		var used float64
		for _, node := range nodes.Items {
			if node.Held["pods"] > 0 || node.ReservedFor != "" {
				return false
			}
			used += node.Used["cpu"]
		}
		return nodes.Time.After(since) && queues.Items[0].Used["cpu"] == used && len(c.List("berth.dev/placeholder")) == 0
	})
}
