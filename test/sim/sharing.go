package sim

import (
	"math"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
)

// sharingSeeds is the first seed whose queues have the properties of sharing.
const sharingSeeds = 2 * loanSeeds

// sharing is a queue's own properties on who yields to whom. Each is inherited.
type sharing struct {
	fair, preemptsWithin, byHistory bool
	minRuntime                      time.Duration
}

var sharingContests = []func(*arena){(*arena).fairMinimums, (*arena).fullQueue, (*arena).newBorrowers, (*arena).pastUsage}

func (s sharing) properties() (properties []string) {
	if s.fair {
		properties = append(properties, "application.sort.policy: fair")
	}
	if s.preemptsWithin {
		properties = append(properties, "berth.dev/preempt-within: lower-priority")
	}
	if s.byHistory {
		properties = append(properties, "berth.dev/fair-share: history")
	}
	if s.minRuntime > 0 {
		properties = append(properties, "berth.dev/min-runtime: "+s.minRuntime.String())
	}
	return properties
}

// sharingIn returns what a queue sets or inherits.
func (f *queueFile) sharingIn(path string) (s sharing) {
	for _, q := range f.lineage(path) {
		s.fair, s.preemptsWithin, s.byHistory = s.fair || q.fair, s.preemptsWithin || q.preemptsWithin, s.byHistory || q.byHistory
		if q.minRuntime > 0 {
			s.minRuntime = q.minRuntime
		}
	}
	return s
}

// withSharing gives a storm's queues the same properties in every version of the file.
func (w *world) withSharing(file *queueFile) *queueFile {
	for i, q := range file.queues {
		file.queues[i].sharing = w.options.sharing[q.path]
	}
	return file
}

func (w *world) chooseSharing() {
	w.options.sharing = map[string]sharing{}
	for _, path := range queuePaths {
		w.options.sharing[path] = sharing{w.chance(0.4), w.chance(0.4), w.chance(0.3), pick(w.dice, 0, 0, 20*time.Second)}
	}
}

// fairMinimums has a gang grow into all of a fair leaf's room or quota, before another comes.
func (a *arena) fairMinimums() {
	leaf, cpus := a.file.queue(a.leaves[0]), a.cpus
	if leaf.fair = true; a.chance(0.4) {
		cpus--
		leaf.max.cpu = cpus
	}
	a.open()
	elastic := a.gang(leaf.path, cpus+a.between(0, 1), 1)
	elastic.roles[0].min = a.between(1, cpus-1)
	a.settleIn(elastic, a.gang(leaf.path, a.between(1, cpus-1), 1))
	a.challenge(1)
}

// fullQueue brings urgent work to a queue at its max, which may allow it to evict.
func (a *arena) fullQueue() {
	cpus := a.between(2, a.cpus-1)
	a.file.queue(pick(a.dice, "root.team", "root.team.x")).max.cpu = cpus
	a.file.queue(pick(a.dice, "root.team", "root.team", "root.team.x", "root.b")).preemptsWithin = true
	a.open()
	a.settleIn(a.service("root.team.x", 1, 1), a.service(pick(a.dice, "root.team.x", "root.team.y"), cpus-1, 1))
	a.settleIn(urgent(a.serviceOrGang("root.team.x", a.between(1, cpus), 1)))
	a.challenge(1)
}

// newBorrowers has a guarantee or a priority meet work that has only just started.
func (a *arena) newBorrowers() {
	top, _, _ := strings.Cut(strings.TrimPrefix(a.leaves[0], "root."), ".")
	a.file.queue("root." + top).minRuntime = a.span(time.Minute, 2*time.Minute)
	taker := a.serviceOrGang(a.leaves[1], a.between(1, a.cpus/2), 1)
	if a.guarantee(a.leaves[1], a.cpus/2); a.chance(0.5) {
		taker = urgent(taker)
	}
	a.open()
	a.settleIn(a.serviceOrGang(a.leaves[0], a.cpus, 1), taker)
	a.challenge(1)
}

// pastUsage lets one team or user have the cluster, and then ask for it again just
// before another does. Berth may restart in between.
func (a *arena) pastUsage() {
	a.file.queue("root.team").byHistory = true
	a.open()
	whole := func(queue, user string) spec {
		s := a.lasting(a.gang(queue, a.nodes, a.perNode), 30*time.Second, time.Minute)
		s.user = user
		return s
	}
	earlier := a.settleIn(whole("root.team.x", "amy"))
	a.watch(2 * time.Minute)
	if a.chance(0.5) {
		a.berth.saveUsage()
		a.berth.kill()
		a.watch(15 * time.Second)
	}
	a.checkUsage(earlier)

	blocker := a.settleIn(a.service("root.b", a.cpus, 1))
	heavy := a.submit(whole("root.team.x", "amy"))
	a.watch(time.Second) // too short for it to reserve
	light := a.submit(whole(pick(a.dice, "root.team.x", "root.team.y"), "bob"))
	a.watch(500 * time.Millisecond)
	a.berth.saveUsage()
	a.berth.killForAtLeast(2 * time.Second) // until both may reserve: history takes no reservation away
	a.watch(20 * time.Second)
	blocker.end("is cancelled")
	a.watch(4 * time.Minute)
	a.seen["history decides the order"]++
	a.require(light.began != 0 && light.began < heavy.began, promptness, "%s began at %v, and %s, which had no past usage, at %v", heavy.name, heavy.began, light.name, light.began)
}

// checkUsage: the history of a job's queue and user is what that job ran, give or
// take the time that a pod needs to start and to be seen gone.
func (a *arena) checkUsage(j *job) {
	const slack = 3 * time.Second
	role, found := j.roles[0], 0
	for _, r := range a.berth.engine.Usage().Records {
		if r.Name == j.queue || strings.HasSuffix(r.Name, ":"+j.user) {
			found++
			ran := r.Total[v1.ResourceCPU] / 1000 * time.Hour.Seconds() / float64(role.size.cpu*role.min)
			isRight := math.Abs(ran-role.runtime.Seconds()) <= slack.Seconds() && r.Starts == int64(role.min) && len(r.Lost) == 0
			a.require(isRight, restarts, "%v ran for %v, but the history has %+v", j, role.runtime, r)
		}
	}
	a.require(found == 2, restarts, "the history has %d records of %s's queue and user", found, j.name)
}

// saveUsage is what the service does each minute, and as it stops.
func (b *berth) saveUsage() {
	b.step(func() {
		text, err := b.engine.Usage().Save()
		b.w.must(err)
		b.w.api.usage = text
	})
}
