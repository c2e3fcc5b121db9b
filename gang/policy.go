package gang

import (
	"cmp"
	"slices"
	"time"
)

// DefaultTimeout applies to a gang that sets none.
const DefaultTimeout = 15 * time.Minute

// OnTimeout is what becomes of a gang that times out before any member binds.
type OnTimeout int

// The zero OnTimeout is unset.
const (
	Retry OnTimeout = iota + 1 // back off and wait again
	Fail                       // set the unbound pods to Failed
	Run                        // schedule the pods one by one
)

// String returns the word that users write.
func (o OnTimeout) String() string {
	switch o {
	case Retry:
		return "retry"
	case Fail:
		return "fail"
	case Run:
		return "run"
	}
	return ""
}

// Policy is how a gang waits and where it goes. Zero fields are unset.
type Policy struct {
	Timeout   time.Duration
	OnTimeout OnTimeout
	// ReadyTimeout is how long a member may go without being ready before its
	// gang is degraded, and DegradedTimeout how long that may last before the
	// rest of the gang is evicted.
	ReadyTimeout, DegradedTimeout time.Duration
	// Topology is a node label, in one value of which the gang must stay.
	Topology string
	// PreferTopology is node labels to try in the same way, narrowest first.
	PreferTopology []string
	// MixModels lets the members of one group run on different models.
	MixModels bool
}

// Or fills p's unset fields from fallback.
func (p Policy) Or(fallback Policy) Policy {
	p.Timeout = cmp.Or(p.Timeout, fallback.Timeout)
	p.OnTimeout = cmp.Or(p.OnTimeout, fallback.OnTimeout)
	p.ReadyTimeout = cmp.Or(p.ReadyTimeout, fallback.ReadyTimeout)
	p.DegradedTimeout = cmp.Or(p.DegradedTimeout, fallback.DegradedTimeout)
	p.Topology = cmp.Or(p.Topology, fallback.Topology)
	p.MixModels = p.MixModels || fallback.MixModels
	if len(p.PreferTopology) == 0 {
		p.PreferTopology = fallback.PreferTopology
	}
	return p
}

// Equal reports whether two policies say the same.
func (p Policy) Equal(q Policy) bool {
	return p.Timeout == q.Timeout && p.OnTimeout == q.OnTimeout && p.MixModels == q.MixModels &&
		p.ReadyTimeout == q.ReadyTimeout && p.DegradedTimeout == q.DegradedTimeout &&
		p.Topology == q.Topology && slices.Equal(p.PreferTopology, q.PreferTopology)
}
