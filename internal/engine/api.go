package engine

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/core/dispatch"
	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/report"
)

// The engine's callers need no other package of the core.
const (
	// BarrierLimit is the longest that a bind call is held open.
	// kube-scheduler's httpTimeout must be above it.
	BarrierLimit = dispatch.BarrierLimit
	// Never, as Config.PlaceholderPodsAfter, turns placeholder pods off.
	Never time.Duration = -1
	// TimeoutReason is the status reason of a pod that FailPod fails.
	TimeoutReason = "ResourceReservationTimeout"

	Gate                = model.Gate
	WakeAnnotation      = model.WakeAnnotation
	NominatedAnnotation = model.NominatedAnnotation
	ReservedAnnotation  = model.ReservedAnnotation
)

// These go into the engine, or come out of it.
//
//nolint:revive // each is described where it is defined
type (
	Config       = model.Config
	Pod          = model.Pod
	PodRef       = model.PodRef
	Job          = model.Job
	CallID       = effect.CallID
	BindRequest  = dispatch.BindRequest
	FilterResult = dispatch.FilterResult

	Effect               = effect.Effect
	AnswerBind           = effect.AnswerBind
	BindPod              = effect.BindPod
	PatchPod             = effect.PatchPod
	LiftGate             = effect.LiftGate
	FailPod              = effect.FailPod
	EvictPod             = effect.EvictPod
	CreatePlaceholderPod = effect.CreatePlaceholderPod
	DeletePlaceholderPod = effect.DeletePlaceholderPod
	MarkNode             = effect.MarkNode
	SaveQueues           = effect.SaveQueues
	SaveRecalls          = effect.SaveRecalls
	RecordEvent          = effect.RecordEvent
	Log                  = effect.Log
	Field                = effect.Field

	Counters    = effect.Counters
	Snapshot    = report.Snapshot
	QueueView   = report.QueueView
	GangView    = report.GangView
	GroupView   = report.GroupView
	NodeView    = report.NodeView
	Explanation = report.Explanation
	Holder      = report.Holder
)

// FilterRequest offers a pod the nodes that passed kube-scheduler's filters.
type FilterRequest struct {
	// Pod is kube-scheduler's copy, which may be ahead of the watch's.
	Pod   *Pod
	Nodes []string
}

// ErrRefused marks an outcome in which the API server is known to have changed nothing.
var ErrRefused = effect.ErrRefused

// ReadPod copies what the engine needs out of a pod.
func ReadPod(object *v1.Pod) *Pod { return model.ReadPod(object) }

// ReadJob copies what the engine needs out of a Job.
func ReadJob(object *batchv1.Job) Job { return model.ReadJob(object) }

// ReadNode copies what the engine needs out of a node.
func ReadNode(object *v1.Node) *v1.Node { return model.ReadNode(object) }

// WaitBuckets returns the upper bounds of Counters.Waits.
func WaitBuckets() [7]time.Duration { return effect.WaitBuckets() }
