// Package api holds the wire types of the read-only status API. Within a
// version, fields are only ever added.
package api

import "time"

// The routes of version 1.
const (
	ReplicaPath = "/api/v1/replica"
	QueuesPath  = "/api/v1/queues"
	GangsPath   = "/api/v1/gangs"
	NodesPath   = "/api/v1/nodes"
	UsagePath   = "/api/v1/usage"
	WhyPath     = "/api/v1/why"
)

// Amounts maps resource names to cores, bytes or counts.
type Amounts map[string]float64

// Failure is the body of a route's answer when its status is not 200.
type Failure struct {
	Error string `json:"error"`
}

// Replica describes the process that answers. A standby serves nothing else.
type Replica struct {
	Time           time.Time `json:"time"`
	Acting         bool      `json:"acting"`
	SchedulerNames []string  `json:"schedulerNames"`
	// LastCalls leaves out the hooks that were never called.
	LastCalls   map[string]time.Time `json:"lastCalls"`
	WaitingPods int                  `json:"waitingPods"`
	// UndecidedPods have waited some seconds with no gate and no verdict from kube-scheduler.
	UndecidedPods int `json:"undecidedPods"`
	// BypassedPods named one of SchedulerNames, and were bound without Berth.
	BypassedPods uint64    `json:"bypassedPods"`
	LastBypass   time.Time `json:"lastBypass,omitzero"`
	// GatesAllPods is set by --gate-all-pods.
	GatesAllPods bool `json:"gatesAllPods,omitempty"`
	// ForbiddenResources are the kinds of workload that own pods and that Berth may not read.
	ForbiddenResources []string `json:"forbiddenResources,omitempty"`
	Access             Access   `json:"access,omitzero"`
}

// Access is how a replica fares with the API server.
type Access struct {
	// CutOff says what it has been unable to read, and why.
	CutOff string `json:"cutOff,omitempty"`
	// CertificateExpiry is left out unless it has a client certificate.
	CertificateExpiry time.Time       `json:"certificateExpiry,omitzero"`
	RefusedWrites     []RefusedWrites `json:"refusedWrites,omitempty"`
}

// RefusedWrites are the writes of one kind that the API server has denied.
type RefusedWrites struct {
	// Write completes "Berth cannot", as in "patch a pod".
	Write string    `json:"write"`
	Count uint64    `json:"count"`
	Last  time.Time `json:"last"`
	Error string    `json:"error"`
}

// List is the state of all things of one kind at one time.
type List[T any] struct {
	Time  time.Time `json:"time"`
	Items []T       `json:"items"`
}

// Queue is one queue. Its figures include the queues below it.
type Queue struct {
	Path     string `json:"path"`
	Leaf     bool   `json:"leaf"`
	Draining bool   `json:"draining"`
	// Created is set if a placement rule made the queue.
	Created    bool    `json:"created"`
	Guaranteed Amounts `json:"guaranteed"`
	// Max leaves out what is unlimited. A zero forbids the resource.
	Max     Amounts `json:"max"`
	Used    Amounts `json:"used"`
	Waiting Amounts `json:"waiting"`
	// SetAside is quota that is kept, as it frees, for the first in line.
	SetAside     Amounts `json:"setAside"`
	Applications int     `json:"applications"`
	WaitingPods  int     `json:"waitingPods"`
	// OverGuarantee and AtMax name resources.
	OverGuarantee []string `json:"overGuarantee,omitempty"`
	AtMax         []string `json:"atMax,omitempty"`
	// Full is set if RunningApplications has reached MaxApplications.
	RunningApplications int  `json:"runningApplications,omitempty"`
	MaxApplications     int  `json:"maxApplications,omitempty"`
	Full                bool `json:"full,omitempty"`
	// LimitsReached names the users and groups that are at their limit.
	LimitsReached []string `json:"limitsReached,omitempty"`
}

// Gang is one gang.
type Gang struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Queue     string    `json:"queue"`
	State     string    `json:"state"`
	Reason    string    `json:"reason,omitempty"`
	Created   time.Time `json:"created"`
	// Deadline is left out unless the timeout is running.
	Deadline      time.Time `json:"deadline,omitzero"`
	Groups        []Group   `json:"groups"`
	ReservedNodes []string  `json:"reservedNodes"`
}

// Group is one task group.
type Group struct {
	Name         string       `json:"name"`
	Min          int          `json:"min"`
	Members      int          `json:"members"`
	Bound        int          `json:"bound"`
	Placeholders Placeholders `json:"placeholders"`
}

// Placeholders counts a task group's placeholders by phase.
type Placeholders struct {
	Waiting  int `json:"waiting"`
	Held     int `json:"held"`
	Replaced int `json:"replaced"`
	TimedOut int `json:"timedOut"`
	Released int `json:"released"`
}

// Node is one node's room.
type Node struct {
	Name        string  `json:"name"`
	Cordoned    bool    `json:"cordoned,omitempty"`
	Allocatable Amounts `json:"allocatable"`
	Used        Amounts `json:"used"`
	Held        Amounts `json:"held"`
	// Reserved is the part of ReservedFor's claim that has come free so far.
	Reserved    Amounts `json:"reserved"`
	ReservedFor string  `json:"reservedFor,omitempty"`
	NotReady    bool    `json:"notReady,omitempty"`
	// Free is left out if the node is full, cordoned or not ready.
	Free Amounts `json:"free,omitempty"`
}

// Explanation says why a pod or a gang waits.
type Explanation struct {
	Namespace   string `json:"namespace"`
	Name        string `json:"name"`
	Application string `json:"application,omitempty"`
	Queue       string `json:"queue,omitempty"`
	Waiting     bool   `json:"waiting"`
	Reason      string `json:"reason,omitempty"`
	// Position counts from 1, and is left out if it is not in line.
	Position int     `json:"position,omitempty"`
	InLine   int     `json:"inLine,omitempty"`
	Needs    Amounts `json:"needs"`
	Lacks    Amounts `json:"lacks"`
	// LacksIn is the queue whose quota is short; left out if room on nodes is.
	LacksIn string   `json:"lacksIn,omitempty"`
	Holders []Holder `json:"holders"`
	Remedy  string   `json:"remedy,omitempty"`
	// LacksOnNodes is the room that is short, whether or not quota is too.
	LacksOnNodes Amounts  `json:"lacksOnNodes,omitempty"`
	Bounds       []Bound  `json:"bounds,omitempty"`
	Repairs      []Repair `json:"repairs,omitempty"`
	// Ahead is the waiting work that would take the room or quota first.
	Ahead        []Holder `json:"ahead,omitempty"`
	AheadOmitted int      `json:"aheadOmitted,omitempty"`
	// Start is left out unless it is in line, or would be.
	Start Start `json:"start,omitzero"`
	// Nodes and Victims are where a submission would start, and at whose cost.
	Nodes   []string `json:"nodes,omitempty"`
	Victims []Holder `json:"victims,omitempty"`
}

// Start is by when work is expected to start, or else why that is not known.
type Start struct {
	By      time.Time `json:"by,omitzero"`
	Unknown string    `json:"unknown,omitempty"`
}

// Bound is a maximum or a limit that is in the way.
type Bound struct {
	Queue string `json:"queue"`
	// Holder is the user or group whose limit it is. Resource is left out for a count of applications.
	Holder   string  `json:"holder,omitempty"`
	Resource string  `json:"resource,omitempty"`
	Missing  float64 `json:"missing"`
	// Never means that only raising it helps.
	Never bool `json:"never,omitempty"`
}

// Repair is a node that would do, but is "cordoned", "not ready" or "tainted KEY=VALUE:EFFECT".
type Repair struct {
	Node  string `json:"node"`
	Fault string `json:"fault"`
}

// Holder is an application that has something another lacks.
type Holder struct {
	Application string  `json:"application"`
	Queue       string  `json:"queue,omitempty"`
	Amount      Amounts `json:"amount"`
	// Nodes is left out if it holds only quota.
	Nodes []string `json:"nodes,omitempty"`
	// Unnamed, in a Report, counts the workloads that this entry sums up. It has no Application.
	Unnamed int `json:"unnamed,omitempty"`
}

// UsageReport is what each queue and user has had since the history began.
type UsageReport struct {
	Time  time.Time `json:"time"`
	Since time.Time `json:"since"`
	// HalfLifeHours is the time in which DecayedHours halve.
	HalfLifeHours float64 `json:"halfLifeHours"`
	// Queues and Users are in order of name.
	Queues []Usage `json:"queues"`
	Users  []Usage `json:"users"`
}

// Usage is one user's history, or that of a queue and the queues below it.
type Usage struct {
	Name string `json:"name"`
	// Hours are core-hours, byte-hours or unit-hours, and LostHours those of
	// them that evictions threw away.
	Hours        Amounts `json:"hours"`
	LostHours    Amounts `json:"lostHours"`
	DecayedHours Amounts `json:"decayedHours"`
	// WaitHours is how long the StartedPods waited, in all.
	StartedPods int64   `json:"startedPods"`
	WaitHours   float64 `json:"waitHours"`
}
