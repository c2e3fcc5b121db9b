package infer

import (
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/resources"
)

// Inference is what a pod's owners say about it. It is never changed, and a nil
// one says nothing.
type Inference struct {
	// ID tells the pod's application from all others, and Name is for people.
	// They are empty if the pod stays in the application that it names itself.
	ID, Name string
	// Role is the pod's task group.
	Role string
	// Gang is nil if the workload needs one pod or none, or has been stopped.
	Gang *gang.Declaration
	// Shapes is set instead of Gang if the pod declares its gang by hand. It
	// has all the pods that run beside this one, of Members in all stages.
	Shapes  *gang.Declaration
	Members int

	// Queue and Policy give way to the pod's own.
	Queue  string
	Policy gang.Policy
	// EndsAt, unless zero, is when a controller will delete the pod, and
	// GangEndsAt when it will delete all the members.
	EndsAt, GangEndsAt time.Time

	// Hold is why the pod must not start yet.
	Hold string
	// Unread is set while Hold is only that an owner is still being read.
	Unread bool
	// Notice is why a pod that asked for inference runs as a plain pod.
	Notice string
}

// Equal reports whether two inferences say the same.
func (i *Inference) Equal(other *Inference) bool {
	if i == nil || other == nil {
		return i == other
	}
	sameGang := i.ID == other.ID && i.Role == other.Role && i.Members == other.Members &&
		fingerprint(i.Gang) == fingerprint(other.Gang) && fingerprint(i.Shapes) == fingerprint(other.Shapes)
	sameTerms := i.Queue == other.Queue && i.Policy.Equal(other.Policy) &&
		i.EndsAt.Equal(other.EndsAt) && i.GangEndsAt.Equal(other.GangEndsAt)
	return sameGang && sameTerms && i.Hold == other.Hold && i.Notice == other.Notice
}

func fingerprint(d *gang.Declaration) string {
	if d == nil {
		return ""
	}
	return d.Fingerprint
}

// Declaration returns the gang of a pod, given the one that it or its PodGroup
// declares, which may be nil.
//
// A count alone cannot start a job whose first pod must run before the others
// exist, so the count is given the workload's shapes. A PodGroup's minResources
// raises it to as many members as that pays for.
func (i *Inference) Declaration(byHand *gang.Declaration) *gang.Declaration {
	switch {
	case i == nil:
		return byHand
	case byHand == nil:
		return i.Gang
	}
	isCount := len(byHand.Groups) == 1 && byHand.Groups[0].Name == "" && byHand.Groups[0].Shape == nil
	// A count beyond this workload's pods is that of a gang of several workloads.
	if i.Shapes == nil || !isCount || Members(byHand) > i.Members {
		return byHand
	}
	shaped := firstMembers(i.Shapes, max(Members(byHand), membersFor(i.Shapes, byHand.Quota)))
	completed := *byHand
	completed.Groups, completed.Quota, completed.Fingerprint = shaped.Groups, resources.Vector{}, byHand.Fingerprint+"+"+shaped.Fingerprint
	return &completed
}
