package sim

import (
	"fmt"
	"time"
)

// randomSpec makes up a job.
func (w *world) randomSpec(number int) spec {
	s := spec{
		name:      fmt.Sprintf("j%d", number),
		kind:      pick(w.dice, plain, plain, plain, labelled, labelled, labelled, declared, driven, driven, daemon),
		scheduler: ourScheduler,
		queue:     pick(w.dice, leafPaths...),
		user:      pick(w.dice, "amy", "bob"),
		grace:     pick(w.dice, 0, 2*time.Second, 30*time.Second),
		jitter:    pick(w.dice, 0, 10*time.Second),

		controlled: w.chance(0.6), replacesEarly: w.chance(0.5), reusesNames: w.chance(0.3), hangs: w.chance(0.05),
	}
	switch s.kind {
	case plain:
		w.shapePlain(&s)
	case daemon:
		w.shapeDaemon(&s)
	default:
		w.shapeGang(&s)
	}
	if s.queue != "" {
		w.addPolicies(&s)
	}
	if w.options.devices {
		w.useDevices(&s)
	}
	w.addOwner(&s)
	if s.kind == plain && s.queue != "" && w.chance(0.1) {
		w.makeImpostor(&s)
	}
	s.retries = w.options.jobsRetry && s.controlled && s.kind != daemon && !s.impostor && w.chance(0.8)
	if w.options.slices {
		w.useSlices(&s)
	}
	if w.options.models {
		w.useModels(&s)
	}
	return s
}

func (w *world) randomRole(name string, members int) *role {
	shape := size{cpu: pick(w.dice, 1, 1, 1, 2, 2, 3, 4), gpu: pick(w.dice, 0, 0, 0, 0, 1), pods: 1}
	return &role{
		name: name, min: members, parallelism: members, completions: members,
		size: shape, declared: shape, runtime: w.span(time.Second, 60*time.Second),
	}
}

func (w *world) shapePlain(s *spec) {
	r := w.randomRole("pod", 1)
	if s.controlled {
		r.parallelism = w.between(1, 4)
		r.completions = r.parallelism + w.between(0, 4)
	}
	s.roles = []*role{r}
	if w.chance(0.15) {
		s.scheduler, s.queue = pick(w.dice, otherProfile, otherScheduler), ""
	}
}

func (w *world) shapeDaemon(s *spec) {
	r := w.randomRole("pod", 1)
	r.size = size{cpu: w.between(1, 2), pods: 1}
	s.roles, s.queue, s.controlled = []*role{r}, "", true
	s.node = pick(w.dice, w.reachable()...).name
	s.scheduler = pick(w.dice, ourScheduler, ourScheduler, otherProfile, otherScheduler)
	s.priority = pick[int32](w.dice, 0, 0, 10*highPriority)
}

func (w *world) makeImpostor(s *spec) {
	s.impostor, s.controlled, s.pool, s.volumeRack = true, true, "", ""
	s.node = pick(w.dice, w.reachable()...).name
	r := s.roles[0]
	r.size = size{cpu: w.between(1, 2), pods: 1}
	r.declared = r.size
}

func (w *world) shapeGang(s *spec) {
	workers := w.randomRole("worker", w.between(2, 5))
	s.roles = []*role{workers}
	mixed := s.kind == driven || w.chance(0.3)
	if mixed {
		s.roles = []*role{w.randomRole("leader", 1), workers}
	}
	if s.kind == driven {
		w.shapeDriver(s)
	}
	// Which pods make the minimum of a labelled gang of mixed shapes is clear
	// only if all do.
	if (s.controlled || s.kind == driven) && (s.declares() || !mixed) && w.chance(0.4) {
		workers.parallelism += w.between(0, 2)
		workers.completions = workers.parallelism + w.between(0, 5)
	}
	if w.chance(0.4) {
		s.timeout, s.onTimeout = pick(w.dice, 10*time.Second, 30*time.Second, 2*time.Minute), pick(w.dice, "retry", "fail", "run")
	}
	s.usesPodGroup = s.kind == labelled && w.chance(0.25)
	s.apart = s.kind == labelled && !mixed && w.chance(0.15)
	s.oneRack = w.chance(0.12)
	s.preferRack = !s.oneRack && w.chance(0.12)
}

func (w *world) shapeDriver(s *spec) {
	driver, executors := s.roles[0], s.roles[1]
	driver.runtime, s.controlled = 0, false
	s.driverDelay = pick(w.dice, 0, time.Second, 15*time.Second, 45*time.Second)
	switch w.IntN(10) {
	case 0:
		executors.size.cpu++
	case 1:
		executors.declared.cpu++
	case 2:
		driver.runtime = w.span(time.Second, time.Minute) // it may exit before it has executors
	}
}

func (w *world) addPolicies(s *spec) {
	s.gated = w.chance(0.1)
	if w.chance(0.15) {
		s.priority, s.neverPreempts = highPriority, w.chance(0.25)
	}
	if w.chance(0.15) {
		s.protected = w.between(1, 2)
	}
	if w.chance(0.15) {
		s.pool = pick(w.dice, "blue", "green")
	}
	if w.chance(0.05) && !s.declares() && !s.oneRack {
		s.volumeRack = pick(w.dice, "rack1", "rack2")
	}
	if w.chance(0.4) && s.kind != driven {
		for _, r := range s.roles {
			s.deadline = max(s.deadline, r.runtime+s.jitter+time.Second)
		}
	}
}
