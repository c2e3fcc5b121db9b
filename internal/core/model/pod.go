package model

import (
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/infer"
	"github.com/berth/berth/internal/resources"
)

// PodRef names one pod, and no later pod of the same name.
type PodRef struct {
	Namespace, Name string
	UID             types.UID
}

func (r PodRef) String() string { return r.Namespace + "/" + r.Name }

// Pod is what Berth keeps of a Kubernetes pod. It is never changed.
type Pod struct {
	PodRef
	// AsRead is the pod before anything that its owners or claims say was added.
	AsRead *Pod
	// Node is empty until the pod is bound.
	Node string
	// Size is the room that it takes on a node.
	Size       resources.Vector
	Shape      *gang.Shape // nil for a bound pod of no gang
	Membership *gang.Membership
	// Inference is nil unless its owners say something. Membership includes their word.
	Inference *infer.Inference
	lineage   unique.Handle[lineage]
	Labels    Labels
	HostPorts []int32
	Claims    []ClaimRef
	// Devices is nil unless it is known to use DRA. Size includes them.
	Devices *Devices
	// Stamp is the text of its stamp, and Version its resource version.
	Stamp, Version string

	Scheduler, ServiceAccount, UserInfo, PriorityClass string
	Controller                                         Controller
	// DaemonNode and Revision are set if it says that it is a DaemonSet's.
	DaemonNode, Revision string
	// Nominated is its nominated node, and SteeredTo the last that Berth nominated.
	Nominated, SteeredTo string
	PlaceholderOf        *PlaceholderRef

	Created, StartedAt time.Time
	UnreadySince       time.Time     // set while its kubelet says that it is not ready
	GraceEnds          time.Time     // set if it is terminating
	Grace, Runtime     time.Duration // Runtime is 0 unless the pod has a time limit
	Priority           int32
	Borrowing          Borrowing

	finished, Succeeded, Terminating bool
	// Starting is set in the phase Pending.
	Starting, Ready bool
	// Preempted is set if a scheduler is evicting it.
	Preempted bool
	// BlamesRoom and BlamesClaim say what kube-scheduler's message on an unschedulable pod names.
	Unschedulable, BlamesRoom, BlamesClaim bool
	Gated, GatedByOthers                   bool
	// These are set on a waiting pod that has those annotations, whatever their values.
	SetsSafeToEvict, SetsDoNotDisrupt bool
	// lacksDevices is set if kube-scheduler's message says that too few DRA devices are free.
	lacksDevices, hasVolumeClaims bool
	// HasClaims is set if it has volume or resource claims.
	HasClaims, NeverPreempts, Protected, Mirror bool
}

// Borrowing is what a pod says about running in room that is reserved for another.
type Borrowing uint8

const (
	// BorrowsIfReplaced pods do so if Berth knows that their controller would replace them.
	BorrowsIfReplaced Borrowing = iota
	// AsksToBorrow pods vouch for their controller.
	AsksToBorrow
	// NeverBorrows pods have opted out.
	NeverBorrows
)

// Controller is a pod's controlling owner.
type Controller struct{ Kind, Name, ID string }

// PlaceholderRef names the task group for which a placeholder pod was made.
type PlaceholderRef struct{ GangID, Group string }

// Ended reports whether the pod takes no room and never will.
func (p *Pod) Ended() bool { return p.finished || p.Terminating && p.Node == "" }

// IsService reports whether the pod is a service, which does not finish.
func (p *Pod) IsService() bool {
	return p.Controller.Kind == "Deployment" || p.Controller.Kind == "ReplicaSet" || p.Controller.Kind == "StatefulSet"
}

// HasPodGroup reports whether the pod points at a PodGroup.
func (p *Pod) HasPodGroup() bool { return p.Membership.PodGroup != gang.PodGroupKey{} }

// MentionsGang reports whether the pod says anything of a gang, even wrongly.
func (p *Pod) MentionsGang() bool {
	m := p.Membership
	return m.Declaration != nil || m.Group != "" || m.Fault != nil || p.HasPodGroup() || p.Inferred().Gang != nil
}

// AsksTheSame reports whether two versions of a pod ask for the same place.
func (p *Pod) AsksTheSame(other *Pod) bool {
	ours, theirs := p.Inferred(), other.Inferred()
	sameOwners := ours.ID == theirs.ID && ours.Hold == theirs.Hold && (ours.Gang == nil) == (theirs.Gang == nil)
	return sameOwners && sameMembership(p.Membership, other.Membership) && p.GatedByOthers == other.GatedByOthers
}

func sameMembership(a, b *gang.Membership) bool {
	return a.Application == b.Application && a.Queue == b.Queue && a.Group == b.Group && a.PodGroup == b.PodGroup &&
		a.Policy.Equal(b.Policy) && a.Slicing == b.Slicing && Fingerprint(a.Declaration) == Fingerprint(b.Declaration) &&
		ErrorText(a.Fault) == ErrorText(b.Fault)
}

// ReadStamp returns the stamp that Berth wrote on the pod, or nil.
func (p *Pod) ReadStamp() *gang.Stamp { return gang.ReadStamp(p.UID, p.Stamp) }

// GangID returns the run of a gang that the pod's stamp names, if any.
func (p *Pod) GangID() types.UID {
	if stamp := p.ReadStamp(); stamp != nil {
		return stamp.Progress.ID
	}
	return ""
}

// OwnerPod returns the pod that controls this one, as a Spark driver does.
func (p *Pod) OwnerPod() types.UID {
	if p.Controller.Kind != "Pod" {
		return ""
	}
	return types.UID(p.Controller.ID)
}

// Fingerprint is equal for equal declarations, and empty for none.
func Fingerprint(d *gang.Declaration) string {
	if d == nil {
		return ""
	}
	return d.Fingerprint
}

// ErrorText is empty for no error.
func ErrorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
