package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	userNamespace  = "work"
	berthNamespace = "berth-system"

	ourScheduler   = "default-scheduler"
	otherProfile   = "other-profile"   // the same kube-scheduler, so the hooks are called
	otherScheduler = "other-scheduler" // binds by itself
)

type kind string

const (
	plain       kind = "plain"
	labelled    kind = "labelled"
	declared    kind = "declared"
	driven      kind = "driven" // declared; its first role is a driver, which creates the rest
	daemon      kind = "daemon"
	placeholder kind = "placeholder"
)

// spec is what a user submits.
type spec struct {
	name      string
	kind      kind
	scheduler string
	queue     string // empty for pods that are in none
	user      string // its service account
	roles     []*role

	priority        int32
	neverPreempts   bool
	timeout         time.Duration // zero for the default
	degradedTimeout time.Duration // zero for none
	onTimeout       string
	gated           bool
	claims          bool // it asks for GPUs by claim template
	protected       int  // how many pods its disruption budget keeps

	usesPodGroup bool // a labelled gang whose minimum is in a PodGroup object
	inferred     bool // a gang whose pods say nothing, and whose owner says it all
	impostor     bool // a plain job whose pods name a DaemonSet that does not exist

	node       string // a daemon's or an impostor's
	pool       string
	volumeRack string // binds kube-scheduler, and Berth cannot see it
	hostPort   bool   // the same port for all, which Berth cannot see either
	apart      bool   // at most one pod on a node
	oneRack    bool
	preferRack bool

	mixesModels bool

	jitter, deadline, grace time.Duration
	provisioning            time.Duration // from kube-scheduler's choice of a node to its bind call
	hangs                   bool          // its pods stay Terminating until the cluster is repaired

	controlled     bool          // a controller owns its pods and replaces those that fail
	retries        bool          // and Berth can see that it would survive an eviction
	replacesEarly  bool          // while the old pod is still terminating
	reusesNames    bool          // a replacement has the old pod's name
	outlivesDriver bool          // its executors are left to finish
	driverDelay    time.Duration // from a driver's start to its executors' creation
}

// role is one kind of pod in a job.
type role struct {
	name                          string
	min, parallelism, completions int
	size, declared                size
	sliceSize                     int
	runtime                       time.Duration // zero if it runs until told to stop
}

// job is one submission of a spec.
type job struct {
	spec
	w         *world
	uid       types.UID
	submitted instant
	named     instant // when its name was first used
	serial    int
	dirty     bool
	over      bool
	began     instant // when its first pod was bound
	completed instant
}

func (s *spec) isGang() bool   { return s.kind == labelled || s.declares() }
func (s *spec) declares() bool { return s.kind == declared || s.kind == driven }

// allows covers the constraints that Berth can read in a pod.
func (s *spec) allows(n *node) bool {
	if s.node != "" {
		return n.name == s.node
	}
	return n.open() && (s.pool == "" || s.pool == n.pool)
}

// runsOn covers all that kube-scheduler checks of a node by itself.
func (s *spec) runsOn(n *node) bool {
	return s.allows(n) && (s.volumeRack == "" || s.volumeRack == n.rack)
}

// hasHiddenNeeds reports whether kube-scheduler may refuse a node that Berth
// has every reason to think will do.
func (s *spec) hasHiddenNeeds() bool { return s.volumeRack != "" || s.hostPort }

// group is a task group as Berth should read it.
type group struct {
	name  string
	min   int
	roles []*role
}

func (g group) has(p *pod) bool { return slices.Contains(g.roles, p.role) }

// groups are a declared gang's roles. A labelled gang is one group.
func (s *spec) groups() []group {
	if !s.declares() {
		return []group{{min: s.minimum(), roles: s.roles}}
	}
	var groups []group
	for _, r := range s.roles {
		groups = append(groups, group{r.name, r.min, []*role{r}})
	}
	return groups
}

func (s *spec) groupOf(r *role) group {
	return where(s.groups(), func(g group) bool { return slices.Contains(g.roles, r) })[0]
}

func (s *spec) minimum() int {
	sum := 0
	for _, r := range s.roles {
		sum += r.min
	}
	return sum
}

// earliestTimeout allows for creation times that lose their fraction.
func (j *job) earliestTimeout() instant {
	return j.named.Truncate(time.Second) + cmp.Or(j.timeout, 15*time.Minute)
}

func (j *job) mayRunSingly() bool { return j.onTimeout == "run" && j.w.now >= j.earliestTimeout() }

func (j *job) String() string {
	return fmt.Sprintf("%s, %s, in %q of %s: %v", j.name, j.kind, j.queue, j.scheduler, j.roles) + setOnly(
		"priority", j.priority, "neverPreempts", j.neverPreempts, "timeout", j.timeout, "onTimeout", j.onTimeout, "protected", j.protected,
		"node", j.node, "pool", j.pool, "volumeRack", j.volumeRack, "apart", j.apart, "oneRack", j.oneRack, "preferRack", j.preferRack,
		"deadline", j.deadline, "controlled", j.controlled, "retries", j.retries, "driverDelay", j.driverDelay, "user", j.user,
		"mixesModels", j.mixesModels, "inferred", j.inferred, "degradedTimeout", j.degradedTimeout,
		"usesPodGroup", j.usesPodGroup, "impostor", j.impostor, "hostPort", j.hostPort, "hangs", j.hangs, "grace", j.grace)
}

func (r *role) String() string {
	return fmt.Sprintf("{%s %v declared %v, min %d, %d at once, %d in all, %v}", r.name, r.size, r.declared, r.min, r.parallelism, r.completions, r.runtime) + setOnly("sliceSize", r.sliceSize)
}
