package extender

import (
	"cmp"
	"context"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"
)

type filterArgs struct {
	Pod *waitingPod
	nodeSet
}

func (a filterArgs) check() error { return cmp.Or(a.Pod.check(), a.nodeSet.check()) }

type filterResult struct {
	nodeSet
	FailedAndUnresolvableNodes extenderv1.FailedNodesMap `json:",omitempty"`
	Error                      string                    `json:",omitempty"`
}

// filter reports an error in the result, because kube-scheduler shows that to
// the user and drops the body of any other status.
func (h hooks) filter(ctx context.Context, args *filterArgs) (filterResult, error) {
	offered := args.names()
	decision, err := h.scheduler.Filter(ctx, FilterRequest{Pod: args.Pod.read(), Nodes: offered})
	result := filterResult{nodeSet: args.only(decision.Nodes), Error: errorText(err)}
	if err == nil && len(decision.Nodes) == 0 {
		// Unresolvable, or kube-scheduler would evict pods from these nodes in vain.
		result.FailedAndUnresolvableNodes = make(extenderv1.FailedNodesMap, len(offered))
		for _, node := range offered {
			result.FailedAndUnresolvableNodes[node] = decision.Reason
		}
	}
	return result, nil
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
