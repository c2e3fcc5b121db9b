package trace

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Node is one machine.
type Node struct {
	GPUs  int
	Model string
}

// Cluster is the nodes that a trace runs on.
type Cluster []Node

// ReadCluster reads a CSV with the columns count, gpus and, optionally, gpu_model.
func ReadCluster(r io.Reader) (Cluster, error) {
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	rows, err := openTable(text, "count", "gpus")
	if errors.Is(err, errNoHeader) {
		return nil, fmt.Errorf("%w: it needs the columns count,gpus", err)
	} else if err != nil {
		return nil, err
	}
	if err := rows.require("count", "gpus"); err != nil {
		return nil, err
	}
	var cluster Cluster
	err = rows.each(func(r *row) {
		count, node := r.count("count", maxNodes), Node{GPUs: r.count("gpus", maxGPUs), Model: r.text("gpu_model")}
		if cluster = append(cluster, slices.Repeat(Cluster{node}, count)...); len(cluster) > maxNodes {
			r.fail(fmt.Errorf("the cluster has more than the limit of %d nodes", maxNodes))
		}
	})
	switch {
	case err != nil:
		return nil, err
	case cluster.GPUs() == 0:
		return nil, errors.New("it lists no node with GPUs")
	}
	return cluster, nil
}

// GPUs returns how many the cluster has.
func (c Cluster) GPUs() int {
	total := 0
	for _, node := range c {
		total += node.GPUs
	}
	return total
}

// Accepts reports whether the job may run on the node's model of GPU.
func (j Job) Accepts(node Node) bool {
	return len(j.Models) == 0 || slices.ContainsFunc(j.Models, func(model string) bool { return strings.EqualFold(model, node.Model) })
}

// largestNode returns the most GPUs that one pod can have.
func (c Cluster) largestNode() int {
	most := 1
	for _, node := range c {
		most = max(most, node.GPUs)
	}
	return most
}

// split divides GPUs among the fewest equal pods of at most perNode each.
func split(gpus, perNode int) (pods, gpusPerPod int) {
	gpusPerPod = min(gpus, perNode)
	for gpus%gpusPerPod != 0 {
		gpusPerPod--
	}
	return gpus / gpusPerPod, gpusPerPod
}
