package gang

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/berth/berth/internal/resources"
)

// Declaration is what a gang needs before it may start.
type Declaration struct {
	// Groups includes those with a minimum of zero.
	Groups []Group
	// Quota is a PodGroup's minResources.
	Quota resources.Vector
	// Queue is a PodGroup's queue.
	Queue string
	// Policy is a PodGroup's, or the dialect's default.
	Policy Policy
	// TimedFromAdmission keeps the timeout from starting while the gang is in line.
	TimedFromAdmission bool
	// Fingerprint is equal for equal declarations.
	Fingerprint string
}

// Group is a task group: a minimum count of members of one shape. The group
// named "" takes every pod that is in no other.
type Group struct {
	Name string
	Min  int
	// Shape is nil when it is to be read from the group's pods.
	Shape *Shape
	// Slicing is zero when it is to be read from them too.
	Slicing Slicing
}

func (d *Declaration) members() int { return membersOf(d.Groups) }

func membersOf(groups []Group) int {
	var total int
	for _, group := range groups {
		total += group.Min
	}
	return total
}

// sealed gives a finished declaration its fingerprint.
func (d *Declaration) sealed() *Declaration {
	p := d.Policy
	text := fmt.Appendf(nil, "%q %q %d %d %q %q", d.Quota, d.Queue, p.Timeout, p.OnTimeout, p.Topology, p.PreferTopology)
	for _, group := range d.Groups {
		text = fmt.Appendf(text, " %q %d", group.Name, group.Min)
		if group.Slicing.IsSet() {
			text = fmt.Appendf(text, " %+v", group.Slicing)
		}
		if shape := group.Shape; shape != nil {
			text = fmt.Appendf(text, " %q %q", shape.key, shape.peers.identity())
		}
	}
	d.Fingerprint = digest(text)
	return d
}

// digest is short enough for a label, and too long for anyone to collide.
func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:16])
}
