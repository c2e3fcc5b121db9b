package main

func plant(name string, edits ...edit) mutant { return mutant{name, edits} }

// off makes a condition false, and on makes it true.
func off(condition string) edit { return edit{condition, "(!PLANTED && (" + condition + "))"} }
func on(condition string) edit  { return edit{condition, "(PLANTED || (" + condition + "))"} }

// without skips a statement, and before runs another first.
func without(statement string) edit  { return edit{statement, "if !PLANTED {\n" + statement + "\n}"} }
func before(text, extra string) edit { return edit{text, "if PLANTED {\n" + extra + "\n}\n" + text} }

var mutants = []mutant{
	// Starvation.
	plant("waits-for-stuck-pod", without("p.stuck = true"), off("!now.Before(endings[0].At.Add(StuckAfter))")),
	plant("aside-for-stuck-quota", off("t.needsStuckQuota(w)")),
	plant("charges-lost-pod", off("p.Terminating && p.set.Clock.Reached(p.GraceEnds)")),
	plant("none-aside-for-user", before("return Limit{s.Queue, s.holder},", `if s.Resource != "" { return Limit{}, false }`)),
	plant("none-aside-for-maxapps", before("return Limit{s.Queue, s.holder},", `if s.Resource == "" { return Limit{}, false }`)),
	plant("short-round-on-earned-room", off("waitedLong || !w.lapsesAt.IsZero() || w.IsEvicting() || w.IsPromised()")),
	plant("timeout-counts-quota-wait", edit{"func (g *Gang) PauseClock() {", "func (g *Gang) PauseClock() {\nif PLANTED { return }"}),

	// Preemption that is due.
	plant("search-not-repeated", before("if state == w.searched ||", `state.cluster, state.request = uint64(t.workloads.Queues.Tree.Root().Used().Get("pods")), 1`)),
	plant("never-shares-class", edit{"key.hasClaims = r.NeverPreempts,", "key.hasClaims = r.NeverPreempts && !PLANTED,"}),
	plant("never-keeps-node", edit{"if owner.NeverPreempts {", "if owner.NeverPreempts && !PLANTED {"}),
	plant("spares-other-schedulers", on("!isOutsider || !s.grounds.Priority")),
	plant("tiny-guarantee-keeps-gang", on("q.settings.Guaranteed.holds(q.covered(earlier), core)")),
	plant("sibling-or-outsider", without("s.crowded = r.App.Queue().OverGuarantee(s.demand)")),
	plant("priority-beats-fence", before("if a == nil || a == s.request.App", "if priority > s.request.Priority { return false }")),
	plant("half-evicted-gang", without("a.Preempted = append(a.Preempted, p)")),

	// Preemption that is not.
	plant("both-pay-for-one-pod", on("!r.IsPromised() || r.Single.IsBound()")),
	plant("hook-fails-every-round", before("if fewestRounds == nil ||", `for _, g := range proposed.forming { g.FailRound("planted") }`)),
	plant("hook-evicts-daemon", off("v.IsPinned() && !v.IsLeaving()")),
	plant("hook-invades-guarantee", off("r.impact.InvadesGuarantee(r.Dispatcher.Ledger, r.pod, victims)")),
	plant("evicts-below-guarantee", on("v.app == nil || v.isRecall")),
	plant("evicts-without-guarantee", on("leaf.WithinGuarantee(w.Demand())"), on("r.App.Queue().WithinGuarantee(s.demand)"), on("leaf.MayReclaim(s.demand, a.Queue())")),
	plant("evicts-more-than-needed", before("choice.Victims = slices.DeleteFunc(", "for _, v := range s.allVictims() { if !v.taken && s.mayTake(v) { s.set(v, true); break } }")),

	// Quota, room and topology.
	plant("false-daemonset", off("d.namespaces[types.UID(p.Controller.ID)] != p.Namespace")),
	plant("started-gang-skips-quota", before("if r.HasOwnerPod() && r.App.Bound == 1 {", "if r.HasStarted() { return nil }")),
	plant("holds-in-daemons-way", before("var unsuited, inExcess *workload.Placeholder", "overdraft = overdraft.Beyond(n.Total(ledger.Required))")),
	plant("executors-lose-topology", without("a.topology = g.Policy.Topology"), without("t.Required = cmp.Or(r.Single.Membership.Policy.Topology, t.Required)")),

	// Reasons and restarts.
	plant("blames-room-for-quota", edit{"t.refusal.Cause, t.class.packingFailed = LacksQuota, false", "t.refusal.Cause, t.class.packingFailed = LacksQuota, false\nif PLANTED { defer func() { t.refusal.Cause, t.refusal.Shortage = LacksRoom, nil }() }"}),
	plant("stale-reason", edit{"|| reason == p.Told:", `|| reason == p.Told || PLANTED && p.Told != "":`}),
	plant("restart-loses-vacancy", off("!c.Clock.Reached(g.Progress.VacantUntil)")),
}
