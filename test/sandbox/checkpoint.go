package sandbox

import (
	"bytes"
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
)

// Checkpoint is everything that was in a cluster at one moment.
type Checkpoint struct {
	values   map[string][]byte
	revision int64 // etcd last matched values at this revision
}

// keyRange and keyValues are messages of etcd's JSON gateway.
type keyRange struct {
	Key      []byte `json:"key"`
	End      []byte `json:"range_end,omitempty"`
	Value    []byte `json:"value,omitempty"`
	KeysOnly bool   `json:"keys_only,omitempty"`
}

type keyValues struct {
	Header struct {
		Revision int64 `json:"revision,string"`
	} `json:"header"`
	Items []keyValue `json:"kvs"`
}

type keyValue struct {
	Key      []byte `json:"key"`
	Value    []byte `json:"value"`
	Modified int64  `json:"mod_revision,string"`
}

// Checkpoint records every object in the cluster, for [Cluster.Restore].
func (c *Cluster) Checkpoint() *Checkpoint {
	c.t.Helper()
	all := c.etcd("range", keysUnder("/registry"))
	checkpoint := &Checkpoint{values: map[string][]byte{}, revision: all.Header.Revision}
	for _, item := range all.Items {
		checkpoint.values[string(item.Key)] = item.Value
	}
	return checkpoint
}

// Restore puts every object back as it was at the checkpoint, and removes all
// others. It writes to etcd, so no finalizer or webhook can hold it up, and the
// API server sees ordinary changes. Stop whatever writes to the cluster first.
func (c *Cluster) Restore(checkpoint *Checkpoint) {
	c.t.Helper()
	// A request from a process that was just killed may land after the first pass.
	c.Eventually("the cluster is restored", func() bool {
		return !c.rewrite(checkpoint) && c.cachesMatchEtcd()
	})
}

// rewrite makes etcd match the checkpoint, and reports whether it had to.
func (c *Cluster) rewrite(checkpoint *Checkpoint) (changed bool) {
	c.t.Helper()
	request := keysUnder("/registry")
	request.KeysOnly = true
	now := c.etcd("range", request)
	for _, run := range checkpoint.strangers(now.Items) {
		c.etcd("deleterange", run)
		changed = true
	}
	intact := map[string]bool{}
	for _, item := range now.Items {
		intact[string(item.Key)] = item.Modified <= checkpoint.revision
	}
	for key, value := range checkpoint.values {
		if !intact[key] && !selfManaged(key) {
			checkpoint.revision = c.etcd("put", keyRange{Key: []byte(key), Value: value}).Header.Revision
			changed = true
		}
	}
	return changed
}

// strangers returns the runs of sorted items that the checkpoint lacks.
func (c *Checkpoint) strangers(items []keyValue) (runs []keyRange) {
	inRun := false
	for _, item := range items {
		if _, known := c.values[string(item.Key)]; known || selfManaged(string(item.Key)) {
			inRun = false
			continue
		}
		if !inRun {
			runs, inRun = append(runs, keyRange{Key: item.Key}), true
		}
		runs[len(runs)-1].End = append(bytes.Clone(item.Key), 0)
	}
	return runs
}

// selfManaged reports whether the API server keeps the key up to date itself,
// and so would write it again each time it was restored.
func selfManaged(key string) bool {
	if strings.HasPrefix(key, "/registry/flowschemas/berth") {
		return false
	}
	for _, prefix := range []string{
		"apiregistration.k8s.io/",
		"configmaps/kube-system/extension-apiserver-authentication",
		"configmaps/kube-system/kube-apiserver-",
		"flowschemas/",
		"ipaddresses/10.96.0.1",
		"leases/kube-system/apiserver-",
		"masterleases/",
		"peerserverleases/",
		"ranges/",
		"servicecidrs/kubernetes",
		"services/specs/default/kubernetes",
	} {
		if strings.HasPrefix(key, "/registry/"+prefix) {
			return true
		}
	}
	return false
}

// cachesMatchEtcd reports whether an informer that starts now would see what etcd holds.
func (c *Cluster) cachesMatchEtcd() bool {
	c.t.Helper()
	client, err := metadata.NewForConfig(c.Config)
	Must(c.t, "making a client", err)
	for resource, key := range map[string]string{"pods": "pods", "nodes": "minions", "namespaces": "namespaces", "configmaps": "configmaps"} {
		request := keysUnder("/registry/" + key)
		request.KeysOnly = true
		cached, err := client.Resource(schema.GroupVersionResource{Version: "v1", Resource: resource}).
			List(c.t.Context(), metav1.ListOptions{ResourceVersion: "0"})
		if err != nil || len(cached.Items) != len(c.etcd("range", request).Items) {
			return false
		}
	}
	return true
}

func keysUnder(path string) keyRange {
	return keyRange{Key: []byte(path + "/"), End: []byte(path + "0")} // '0' follows '/'
}

func (c *Cluster) etcd(method string, request keyRange) (response keyValues) {
	c.t.Helper()
	body, err := json.Marshal(request)
	Must(c.t, "encoding a request to etcd", err)
	body, err = readBody(c.http.Post(c.plane.etcdURL+"/v3/kv/"+method, "application/json", bytes.NewReader(body)))
	Must(c.t, "calling etcd", err)
	Must(c.t, "decoding etcd's answer", json.Unmarshal(body, &response))
	return response
}
