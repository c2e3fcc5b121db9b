package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/infer"
	"github.com/berth/berth/queues"
)

// world runs the script language described in testdata/README.md against an
// engine. It plays the API server, but only when a command says so.
type world struct {
	t      testing.TB
	config Config
	engine *Engine
	now    time.Time
	out    []string

	nodes          map[string]*v1.Node
	pods           map[string]*v1.Pod
	stale          map[string]*v1.Pod // known only to kube-scheduler
	daemonSets     map[types.UID]string
	owners         *infer.Tracker
	queues         *queues.Config
	saved, recalls string
	usage          string
	jobs           map[types.UID]Job
	inFlight       []Effect
	calls          map[CallID]string
	aliases        map[string]string
	created        int
}

func newWorld(t testing.TB) *world {
	w := &world{
		t:          t,
		config:     Config{Namespace: "berth-system", SchedulerNames: []string{v1.DefaultSchedulerName}, PlaceholderPodsAfter: Never},
		now:        time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		nodes:      map[string]*v1.Node{},
		pods:       map[string]*v1.Pod{},
		stale:      map[string]*v1.Pod{},
		daemonSets: map[types.UID]string{},
		owners:     infer.NewTracker(infer.Config{}),
		jobs:       map[types.UID]Job{},
		queues:     queues.Default(),
		calls:      map[CallID]string{},
		aliases:    map[string]string{},
	}
	w.restart()
	return w
}

// run executes commands, one a line, and returns what came of them.
func (w *world) run(script string) string {
	w.t.Helper()
	w.out = nil
	for line := range strings.Lines(script) {
		if verb, rest, _ := strings.Cut(strings.TrimSpace(line), " "); verb != "" && verb != "#" {
			w.command(verb, rest)
			w.collect()
		}
	}
	return strings.Join(w.out, "\n")
}

func (w *world) printf(format string, args ...any) {
	w.out = append(w.out, fmt.Sprintf(format, args...))
}

func (w *world) command(verb, rest string) {
	w.t.Helper()
	names, options := parseArguments(rest)
	each := map[string]func(string, settings){
		"node": w.setNode, "delete-node": w.deleteNode, "pod": w.setPod, "delete": w.deletePod,
		"filter": w.filter, "schedule": w.schedule, "bind": w.bind, "preempt": w.preempt, "prioritize": w.prioritize,
		"budget": w.setBudget, "podgroup": w.setPodGroup, "park": w.park, "why": w.why, "rumour": w.rumour,
		"workload": w.setWorkload, "daemonset": w.setDaemonSet, "delete-daemonset": w.deleteDaemonSet,
		"job": w.setJob, "claims": w.printClaims, "search": w.search, "when": w.when, "try": w.try,
		"node-ordered": w.nodeOrdered, "movable": w.printMovable,
	}
	switch verb {
	case "queues":
		w.setQueues(rest)
	case "wait":
		w.wait(must(time.ParseDuration(rest)))
	case "apply":
		w.resolve(names, w.apply)
	case "refuse":
		w.resolve(names, func(effect Effect) { w.engine.Done(effect, errors.Join(ErrRefused)) })
	case "succeed":
		w.resolve(names, func(effect Effect) { w.engine.Done(effect, nil) })
	case "restart":
		w.configure(options)
		w.restart()
	case "delete-budget":
		w.engine.DeleteBudget("ns", rest)
	case "priority-class":
		w.engine.SetPriorityClass(names[0], map[string]string{"yunikorn.apache.org/allow-preemption": options["allow-preemption"]})
	case "relist":
		w.engine.PodsListed(strconv.Itoa(w.created))
	case "usage":
		w.printUsage()
	case "save-usage":
		w.usage = must(w.engine.Usage().Save())
	case "books":
		w.printBooks()
	case "list":
		w.printWorkloads(options)
	case "models":
		for _, q := range w.engine.Snapshot().Queues[1:] {
			w.printf("| %s used [%s] waiting [%s] set aside [%s]", q.Path, q.Used.ByModel(), q.Waiting.ByModel(), q.SetAside)
		}
	case "health":
		s := w.engine.Snapshot()
		w.printf("undecided=%d bypassed=%d", s.UndecidedPods, s.Counters.Bypasses)
	default:
		if each[verb] == nil {
			w.t.Fatalf("unknown command %q", verb)
		}
		for _, name := range names {
			each[verb](name, options)
			w.collect()
		}
	}
}

type settings map[string]string

func (s settings) has(key string) bool { _, ok := s[key]; return ok }

// parseArguments expands "a1..3" to a1, a2 and a3.
func parseArguments(text string) (names []string, options settings) {
	options = settings{}
	for word := range strings.FieldsSeq(text) {
		if key, value, isOption := strings.Cut(word, "="); isOption {
			options[key] = value
		} else if first, last, isRange := strings.Cut(word, ".."); isRange {
			stem := strings.TrimRight(first, "0123456789")
			for i := must(strconv.Atoi(first[len(stem):])); i <= must(strconv.Atoi(last)); i++ {
				names = append(names, stem+strconv.Itoa(i))
			}
		} else {
			names = append(names, word)
		}
	}
	return names, options
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) configure(options settings) {
	if options.has("placeholder-pods-after") {
		w.config.PlaceholderPodsAfter = must(time.ParseDuration(options["placeholder-pods-after"]))
	}
	if options.has("daemonset-namespaces") {
		w.config.DaemonSetNamespaces = strings.Split(options["daemonset-namespaces"], ",")
	}
	if options.has("mark") {
		w.config.MarkReservedNodes = options["mark"] == "yes"
	}
}

func (w *world) restart() {
	w.now = w.now.Add(time.Millisecond)
	w.engine, w.inFlight = New(w.config, w.now), nil
	if w.saved != "" {
		if err := w.engine.RestoreQueues(w.saved); err != nil {
			w.t.Fatal(err)
		}
	}
	if w.recalls != "" {
		if err := w.engine.RestoreRecalls(w.recalls); err != nil {
			w.t.Fatal(err)
		}
	}
	if w.usage != "" {
		if err := w.engine.RestoreUsage(w.usage); err != nil {
			w.t.Fatal(err)
		}
	}
	for _, job := range w.jobs {
		w.engine.SetJob(job)
	}
	w.engine.SetQueues(w.queues)
	for uid, namespace := range w.daemonSets {
		w.engine.SetDaemonSet(namespace, uid)
	}
	for _, n := range w.nodes {
		w.engine.SetNode(ReadNode(n))
	}
	for _, p := range w.pods {
		w.engine.SetPod(w.read(p))
	}
	w.engine.Start()
}

func (w *world) setQueues(children string) {
	config, err := queues.Parse([]byte(`partitions: [{name: default, queues: [{name: root, submitacl: "*", queues: ` + children + `}]}]`))
	if err != nil {
		w.t.Fatal(err)
	}
	w.queues = config
	w.engine.SetQueues(config)
}

func (w *world) wait(span time.Duration) {
	until := w.now.Add(span)
	for at, ok := w.engine.NextDeadline(); ok && !at.After(until); at, ok = w.engine.NextDeadline() {
		w.now = at
		w.engine.Advance(at)
		w.collect()
	}
	w.now = until
	w.engine.Advance(until)
}

func (w *world) publish(p *v1.Pod) {
	if at := p.DeletionTimestamp; at != nil && at.IsZero() {
		at.Time = w.now.Add(ReadPod(p).Grace)
	}
	for i, c := range p.Status.Conditions {
		if c.Type == v1.PodReady && c.LastTransitionTime.IsZero() {
			p.Status.Conditions[i].LastTransitionTime.Time = w.now
		}
	}
	if at := p.Status.StartTime; at != nil && at.IsZero() {
		at.Time = w.now
	}
	w.pods[p.Name] = p
	delete(w.stale, p.Name)
	w.engine.SetPod(w.read(p.DeepCopy()))
}

func (w *world) pod(name string) *v1.Pod {
	if w.pods[name] == nil {
		w.t.Fatalf("no pod %s", name)
	}
	return w.pods[name]
}

func (w *world) deletePod(name string, _ settings) {
	name = w.realName(name)
	w.engine.DeletePod(w.pod(name).UID)
	w.stale[name] = w.pods[name]
	delete(w.pods, name)
}

// rumour is a filter call for a pod that the informer never reports.
func (w *world) rumour(name string, options settings) {
	if w.stale[name] == nil {
		w.stale[name] = w.newPod(name, options)
	}
	w.pods[name] = w.stale[name]
	defer delete(w.pods, name)
	w.filter(name, options)
}

func (w *world) deleteNode(name string, _ settings) {
	delete(w.nodes, name)
	w.engine.DeleteNode(name)
}

func (w *world) offered(options settings) []string {
	if options.has("on") {
		return strings.Split(options["on"], ",")
	}
	return slices.Sorted(maps.Keys(w.nodes))
}

func (w *world) callFilter(name string, options settings) FilterResult {
	result := w.engine.Filter(FilterRequest{Pod: w.read(w.pod(name).DeepCopy()), Nodes: w.offered(options)})
	if len(result.Nodes) == 0 {
		w.printf("%s refused: %s", name, result.Reason)
	}
	return result
}

func (w *world) filter(name string, options settings) {
	if result := w.callFilter(name, options); len(result.Nodes) > 0 {
		w.printf("%s may use %s", name, strings.Join(result.Nodes, " "))
	}
}

func (w *world) schedule(name string, options settings) {
	if result := w.callFilter(name, options); len(result.Nodes) > 0 {
		w.collect()
		w.bind(name, settings{"on": result.Nodes[0]})
	}
}

func (w *world) bind(name string, options settings) {
	call := CallID(len(w.calls) + 1)
	w.calls[call] = name
	w.engine.Bind(BindRequest{Call: call, Pod: ReadPod(w.pod(name)).PodRef, Node: options["on"]})
}

func (w *world) preempt(name string, options settings) {
	candidates, names := map[string][]types.UID{}, map[types.UID]string{}
	for n, victims := range options {
		for victim := range strings.SplitSeq(victims, ",") {
			p := w.stale[victim]
			if p == nil {
				p = w.pod(w.realName(victim))
			}
			candidates[n], names[p.UID] = append(candidates[n], p.UID), p.Name
		}
	}
	for _, p := range w.pods {
		names[p.UID] = p.Name
	}
	allowed := w.engine.Preempt(w.read(w.pod(name)), candidates)
	if len(allowed) == 0 {
		w.printf("%s may evict nothing", name)
	}
	for _, n := range slices.Sorted(maps.Keys(allowed)) {
		for _, uid := range allowed[n] {
			w.printf("%s may evict %s on %s", name, names[uid], n)
		}
	}
}

func (w *world) prioritize(name string, options settings) {
	w.printf("%s scores %v", name, w.engine.Prioritize(w.pod(name).UID, w.offered(options)))
}

func (w *world) park(name string, options settings) {
	w.printf("park %s: %t", name, w.engine.ShouldPark(ReadPod(w.newPod(name, options))))
}

func (w *world) nodeOrdered(name string, _ settings) { w.engine.NodesOrdered(w.pod(name).UID) }

func (w *world) printMovable(name string, _ settings) {
	annotations := w.pod(name).Annotations
	w.printf("%s: safe-to-evict=%s do-not-disrupt=%s", name, annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"], annotations["karpenter.sh/do-not-disrupt"])
}

// resolve lets the effects in flight, or those on the named pods, take their course.
func (w *world) resolve(names []string, end func(Effect)) {
	for _, effect := range slices.Clone(w.inFlight) {
		subject := w.subjectOf(effect)
		if len(names) > 0 && !slices.Contains(names, subject) {
			continue
		}
		i := slices.IndexFunc(w.inFlight, func(other Effect) bool { return w.subjectOf(other) == subject })
		w.inFlight = slices.Delete(w.inFlight, i, i+1)
		end(effect)
		w.collect()
	}
}

func (w *world) subjectOf(effect Effect) string {
	switch effect := effect.(type) {
	case BindPod:
		return effect.Pod.Name
	case EvictPod:
		return effect.Pod.Name
	case FailPod:
		return effect.Pod.Name
	case LiftGate:
		return effect.Pod.Name
	case CreatePlaceholderPod:
		return w.alias(effect.Name)
	case DeletePlaceholderPod:
		return w.alias(effect.Name)
	}
	return ""
}

func (w *world) apply(effect Effect) {
	name := w.realName(w.subjectOf(effect))
	p := w.pods[name]
	if create, ok := effect.(CreatePlaceholderPod); ok {
		p = create.Build(w.config.Namespace, "pause", ownedBy("ConfigMap", "berth-state", "state"))
		w.identify(p)
	}
	w.engine.Done(effect, nil)
	if p == nil {
		return
	}
	switch effect := effect.(type) {
	case BindPod:
		p.Spec.NodeName = effect.Node
		maps.Copy(p.Annotations, effect.Annotations)
	case EvictPod:
		changePod(p, settings{"is": "terminating"})
	case FailPod:
		p.Status.Phase = v1.PodFailed
	case LiftGate:
		p.Spec.SchedulingGates = nil
	case DeletePlaceholderPod:
		w.deletePod(name, nil)
		return
	}
	w.publish(p)
}

// alias gives placeholder pods short names.
func (w *world) alias(name string) string {
	if w.aliases[name] == "" {
		w.aliases[name] = "ph" + strconv.Itoa(len(w.aliases)+1)
	}
	return w.aliases[name]
}

func (w *world) realName(alias string) string {
	for name, short := range w.aliases {
		if short == alias {
			return name
		}
	}
	return alias
}
