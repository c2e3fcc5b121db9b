package extender

import (
	"bytes"
	"errors"
	"slices"

	"github.com/goccy/go-json"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/hook"
)

// The types here read the same JSON as those of extender/v1, but build only the
// fields that a hook uses. They are read by goccy/go-json, because with
// encoding/json a whole call takes markedly more CPU; see BenchmarkHooks.

// waitingPod is a pod without its managed fields, which are much of its text.
type waitingPod struct {
	Metadata struct {
		metav1.ObjectMeta
		ManagedFields skipped `json:"managedFields"`
	} `json:"metadata"`
	Spec   v1.PodSpec   `json:"spec"`
	Status v1.PodStatus `json:"status"`
}

func (p *waitingPod) check() error {
	switch {
	case p == nil:
		return errors.New("it has no Pod")
	case p.Metadata.Name == "" || p.Metadata.Namespace == "" || p.Metadata.UID == "":
		return errors.New("its Pod needs a name, a namespace and a uid")
	}
	return nil
}

func (p *waitingPod) read() *Pod {
	return hook.ReadPod(&v1.Pod{ObjectMeta: p.Metadata.ObjectMeta, Spec: p.Spec, Status: p.Status})
}

// skipped hides a field of an embedded struct.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

// podIdentity is a pod of which only the UID matters.
type podIdentity struct {
	Metadata struct {
		UID types.UID `json:"uid"`
	} `json:"metadata"`
}

// nodeSet is nodes in either form.
type nodeSet struct {
	Nodes     *nodeList `json:",omitempty"`
	NodeNames *[]string `json:",omitempty"`
}

type nodeList struct {
	Items []wholeNode `json:"items"`
}

// wholeNode is given back as it came: kube-scheduler goes on to score the
// objects in the answer.
type wholeNode struct {
	name string
	text []byte
}

func (n *wholeNode) UnmarshalJSON(text []byte) error {
	var node struct {
		Metadata struct {
			Name string `json:"name"`
		} `json:"metadata"`
	}
	err := json.Unmarshal(text, &node)
	n.name, n.text = node.Metadata.Name, bytes.Clone(text)
	return err
}

func (n wholeNode) MarshalJSON() ([]byte, error) { return n.text, nil }

func (s nodeSet) check() error {
	switch {
	case s.NodeNames == nil && s.Nodes == nil:
		return errors.New("it has neither NodeNames nor Nodes")
	case slices.Contains(s.names(), ""):
		return errors.New("one of its nodes has no name")
	}
	return nil
}

func (s nodeSet) names() []string {
	if s.NodeNames != nil {
		return *s.NodeNames
	}
	names := make([]string, len(s.Nodes.Items))
	for i, node := range s.Nodes.Items {
		names[i] = node.name
	}
	return names
}

// only returns the named nodes, in the same form.
func (s nodeSet) only(names []string) nodeSet {
	if s.NodeNames != nil {
		return nodeSet{NodeNames: new(append([]string{}, names...))}
	}
	kept := sets.New(names...)
	items := slices.DeleteFunc(append([]wholeNode{}, s.Nodes.Items...), func(node wholeNode) bool { return !kept.Has(node.name) })
	return nodeSet{Nodes: &nodeList{Items: items}}
}
