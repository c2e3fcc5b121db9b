package dispatch

import (
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/admission"
	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/podcache"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
)

// PlaceholderPods makes the pods that show placeholders to other schedulers and
// to autoscalers: bound for room that is held, pending for room that is lacking.
type PlaceholderPods struct {
	*workload.Env
	cache    *podcache.Cache
	admitter *admission.Admitter

	byName  map[string]*placeholderPod
	byUID   map[types.UID]*placeholderPod
	prefix  string
	created int64
}

// NewPlaceholderPods names its pods after the present, so that no two runs of Berth share a name.
func NewPlaceholderPods(env *workload.Env, cache *podcache.Cache, admitter *admission.Admitter) *PlaceholderPods {
	return &PlaceholderPods{
		Env: env, cache: cache, admitter: admitter,
		byName: map[string]*placeholderPod{}, byUID: map[types.UID]*placeholderPod{},
		prefix: "placeholder-" + strconv.FormatInt(env.Clock.Now().UnixMicro(), 36) + "-",
	}
}

// Len counts the placeholder pods that are not known to be gone.
func (pp *PlaceholderPods) Len() int { return len(pp.byName) }

// Sync gives a pod to each placeholder of a gang that should have one, and takes it from the others.
func (pp *PlaceholderPods) Sync(r *workload.Request) {
	if !r.IsGang() {
		return
	}
	var next time.Time
	shownSince, domain := pp.admitter.ShownSince(r), sync.OnceValue(pp.admitter.View(r).DomainToGrow)
	isOutdated := func(ph *workload.Placeholder) bool {
		pod, ours := ph.Pod.(*placeholderPod)
		return ours && pod.node == nil && !slices.Equal(pod.domain, domain())
	}
	for _, ph := range r.Placeholders {
		if !shownSince.IsZero() && isOutdated(ph) {
			ph.Pod.Dismiss(resources.Vector{})
		}
		switch due := pp.due(ph, shownSince); {
		case ph.Pod != nil && due.IsZero() && ph.Pod.Room().IsZero():
			ph.Pod.Dismiss(resources.Vector{})
		case ph.Pod != nil && due.IsZero():
			ph.Pod.Delete()
		case ph.Pod != nil || due.IsZero():
		case !pp.Clock.Reached(due):
			next = clock.Earlier(next, due)
		case !ph.IsHeld():
			pp.create(ph, domain())
		case ph.HasItsRoom():
			pp.create(ph, nil)
		}
	}
	r.ReviewBy(next)
}

// due returns from when a placeholder should have a pod, or zero.
func (pp *PlaceholderPods) due(ph *workload.Placeholder, shownSince time.Time) time.Time {
	from := shownSince
	if ph.IsHeld() {
		from = ph.HeldAt
	}
	awaitsKnownShape := ph.Member == nil && (!ph.IsGuess() || ph.IsVacancy())
	wantsPod := awaitsKnownShape || needsStandIn(pp.Env, ph)
	if !wantsPod || from.IsZero() || pp.Config.PlaceholderPodsAfter < 0 {
		return time.Time{}
	}
	return clock.Later(from.Add(pp.Config.PlaceholderPodsAfter), ph.Request.PlaceholderPodsAfter)
}

func (pp *PlaceholderPods) create(ph *workload.Placeholder, domain fit.Domain) {
	a := ph.Request.App
	pp.created++
	spec := gang.PlaceholderPod{
		Name:                 pp.prefix + strconv.FormatInt(pp.created, 36),
		GangID:               string(a.Gang.Progress.ID),
		Application:          a.Name,
		ApplicationNamespace: a.Key.Namespace,
		Group:                ph.Group.Name,
		PriorityClass:        a.Gang.Founder.PriorityClass,
		Shape:                ph.Shape,
		GangLabels:           a.Gang.Founder.Labels.Map(),
	}
	switch {
	case ph.IsHeld():
		spec.Node = ph.Node().Name
	case len(domain) > 0:
		spec.Domain = map[string]string{domain[0].Key: domain[0].Value}
	default:
		spec.TogetherBy = a.Gang.Policy.Topology
	}
	if home, tied := ph.Home(); tied && !ph.IsHeld() {
		spec.Domain = labels.Merge(spec.Domain, labels.Set{ph.Slice().Topology: home})
	}
	p := pp.track(spec.Name, ph.Node(), ph.Shape.Request)
	p.write, p.domain = creating, domain
	p.attach(ph)
	pp.Out.Emit(effect.CreatePlaceholderPod{PlaceholderPod: spec})
}

func (pp *PlaceholderPods) track(name string, n *ledger.Node, size resources.Vector) *placeholderPod {
	p := &placeholderPod{all: pp, name: name, node: n, size: size}
	p.entry.Owner = p
	pp.byName[name] = p
	return p
}

// Adopt gives started gangs back the room that an earlier Berth's placeholder
// pods have guarded, and has all other such pods deleted.
func (pp *PlaceholderPods) Adopt(records []*model.Pod, gangs []*workload.App) {
	wanted := map[model.PlaceholderRef][]*workload.Placeholder{}
	for _, a := range gangs {
		for _, ph := range a.Gang.Request.Placeholders {
			ref := model.PlaceholderRef{GangID: string(a.Gang.Progress.ID), Group: ph.Group.Name}
			wanted[ref] = append(wanted[ref], ph)
		}
	}
	for _, record := range records {
		ref, n := *record.PlaceholderOf, pp.Ledger.Node(record.Node)
		guardsRoom := n != nil && !record.Terminating && !record.Ended()
		if last := len(wanted[ref]) - 1; guardsRoom && last >= 0 {
			ph := wanted[ref][last]
			wanted[ref] = wanted[ref][:last]
			ph.Reshape(ph.Shape.WithRequest(record.Size))
			ph.Hold(n)
			ph.HeldAt = record.Created
			pp.track(record.Name, n, record.Size).attach(ph)
		}
		pp.Seen(record)
	}
}

// Seen takes in what the watch says of a placeholder pod.
func (pp *PlaceholderPods) Seen(record *model.Pod) {
	p := pp.byName[record.Name]
	if p == nil {
		p = pp.track(record.Name, nil, record.Size)
		if record.Node != "" {
			p.node = pp.Ledger.Open(record.Node)
		}
		p.Dismiss(resources.Vector{})
	} else if p.write == deletedUnseen {
		p.write = idle // a creation that timed out may have landed after its deletion
	}
	p.seen, pp.byUID[record.UID] = true, p
	if p.unwanted || record.Terminating || record.Ended() {
		p.delayNext()
		p.Delete()
	}
}

// Deleted takes in the watch's word that a pod is gone. It ignores other pods.
func (pp *PlaceholderPods) Deleted(uid types.UID) {
	if p := pp.byUID[uid]; p != nil {
		delete(pp.byUID, uid)
		pp.cache.RememberGone(uid)
		p.delayNext()
		p.forget()
	}
}

// CreationDone takes the outcome of a creation.
func (pp *PlaceholderPods) CreationDone(name string, err error) {
	if p := pp.byName[name]; p != nil {
		p.creationDone(err)
	}
}

// DeletionDone takes the outcome of a deletion.
func (pp *PlaceholderPods) DeletionDone(name string, err error) {
	if p := pp.byName[name]; p != nil {
		p.deletionDone(err)
	}
}
