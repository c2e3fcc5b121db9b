package api

// The routes that find things.
const (
	WorkloadsPath = "/api/v1/workloads"
	NodePath      = "/api/v1/node"
	SearchPath    = "/api/v1/search"
)

// Workloads lists those that wait first, and then the oldest.
type Workloads struct {
	List[Workload]
	// Omitted counts those that the limit cut off.
	Omitted int    `json:"omitted"`
	Totals  Totals `json:"totals"`
}

// Totals count all that matches a query, listed or not.
type Totals struct {
	Workloads   int `json:"workloads"`
	BoundPods   int `json:"boundPods"`
	WaitingPods int `json:"waitingPods"`
	// States counts, by state, all that would match if the query named no state.
	States map[string]int `json:"states,omitempty"`
}

// Workload is a gang, or the plain pods of one owner. Beside a gang's states,
// it may be Rejected, Invalid or Gated.
type Workload struct {
	Gang
	IsGang bool `json:"gang"`
	// Owner is the controller of its first pod, as "Job/train".
	Owner       string  `json:"owner,omitempty"`
	BoundPods   int     `json:"boundPods"`
	WaitingPods int     `json:"waitingPods"`
	Used        Amounts `json:"used"`
	Waiting     Amounts `json:"waiting"`
}

// Queues is the queue tree, and what the tree does not show.
type Queues struct {
	List[Queue]
	// Refused says why the present queues.yaml is not in force.
	Refused string    `json:"refused,omitempty"`
	Outside []Outside `json:"outside,omitempty"`
}

// Outside is the pods that wait in no queue for one cause: rejected, gated or system.
type Outside struct {
	Cause   string  `json:"cause"`
	Pods    int     `json:"pods"`
	Waiting Amounts `json:"waiting"`
}

// NodeDetail is a node, and who has its room.
type NodeDetail struct {
	Node
	Claims []Claim `json:"claims"`
}

// Claim is the room that one workload has on a node: used, held, reserved or lent.
type Claim struct {
	Use       string  `json:"use"`
	Namespace string  `json:"namespace"`
	Name      string  `json:"name"`
	Queue     string  `json:"queue,omitempty"`
	Pods      int     `json:"pods"`
	Amount    Amounts `json:"amount"`
}

// Matches is what a search has found.
type Matches struct {
	List[Match]
	Omitted int `json:"omitted"`
}

// Match is a workload, a pod, a queue or a node.
type Match struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Workload and Node are a pod's.
	Workload string `json:"workload,omitempty"`
	Node     string `json:"node,omitempty"`
}
