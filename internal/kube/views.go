package kube

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/engine"
)

// Workloads lists nothing unless this replica acts.
func (s *Service) Workloads(query engine.WorkloadQuery) (list engine.WorkloadList) {
	s.read(func(e *engine.Engine) { list = e.Workloads(query) })
	return list
}

// Node returns a node's room and who has it, if this replica acts and knows it.
func (s *Service) Node(name string) (view engine.NodeView, claims []engine.Claim, exists bool) {
	s.read(func(e *engine.Engine) { view, claims, exists = e.Node(name) })
	return view, claims, exists
}

// Search finds nothing unless this replica acts.
func (s *Service) Search(text string) (pods, workloads engine.Matches) {
	s.read(func(e *engine.Engine) { pods, workloads = e.Search(text) })
	return pods, workloads
}

// QueuesRefused says why the present queues.yaml is not in force, or nothing if it is.
func (s *Service) QueuesRefused() string {
	file, exists := s.cluster.queueFile.get(types.NamespacedName{Namespace: s.options.Engine.Namespace, Name: queuesName})
	if !exists || file.record.fault == nil {
		return ""
	}
	return truncate(file.record.fault.Error(), maxEventMessage)
}

// read asks the engine a question, if this replica acts.
func (s *Service) read(ask func(*engine.Engine)) {
	_, _ = s.stepIfActing(func(t *term) { ask(t.engine) }) // the caller's zero values are a standby's answer
}
