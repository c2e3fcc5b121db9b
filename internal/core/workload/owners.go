package workload

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/model"
)

// HasChangedApp reports whether inference now puts a pod in another application
// than the one that it joined, as when a running workload is labelled.
func (p *Pod) HasChangedApp() bool {
	return p.App != nil && !p.Terminating && p.joinedAs != p.Inferred().ID
}

// noteInference has the application reviewed if a pod's owners say something new.
func (p *Pod) noteInference(old *model.Pod) {
	if p.App == nil || p.Inference.Equal(old.Inference) {
		return
	}
	p.App.Touch()
	if r := p.Request(); r != nil {
		r.Touch()
	}
}

// followOwner gives a started gang the size that its workload has now. A gang
// that is declared by hand keeps the one that it started with.
func (g *Gang) followOwner() {
	a := g.App
	if len(a.Pods) == 0 || !g.HasStarted() || g.Founder.Inferred().ID == "" {
		return
	}
	// The pods of a suspended workload may all be terminating, and still say so.
	speaker := a.Pods[max(0, slices.IndexFunc(a.Pods, func(p *Pod) bool { return !p.Terminating }))]
	declaration := speaker.Inferred().Gang
	if declaration == nil {
		declaration = &gang.Declaration{}
	}
	if declaration.Fingerprint != g.Declaration.Fingerprint {
		g.resize(declaration)
	}
	if g.resized {
		g.releaseVacantSurplus()
	}
}

// resize holds no room for the members that a gang gains. They take their own
// turns, or a job could start small and grow past all that wait.
func (g *Gang) resize(declaration *gang.Declaration) {
	g.Declaration, g.resized = declaration, true
	declared := map[string]gang.Group{}
	for _, next := range declaration.Groups {
		if declared[next.Name] = next; g.byName[next.Name] == nil {
			group := &Group{Group: gang.Group{Name: next.Name}, Template: g.Founder.Shape}
			g.Groups, g.byName[next.Name] = append(g.Groups, group), group
		}
	}
	for _, group := range g.Groups {
		next := declared[group.Name]
		group.added += max(0, next.Min-group.Min)
		if group.Min, group.Slicing = next.Min, cmp.Or(next.Slicing, group.Slicing); next.Shape != nil && next.Shape != group.Shape {
			group.Shape, group.Template = next.Shape, next.Shape
		}
	}
}

// releaseVacantSurplus is due at every review, since a member that the gang no
// longer needs may leave its placeholder only after the gang has shrunk.
func (g *Gang) releaseVacantSurplus() {
	g.TakeCensus()
	for _, group := range g.Groups {
		surplus := max(0, -group.ShortBy())
		for _, ph := range group.vacant[:min(surplus, len(group.vacant))] {
			ph.End(gang.Released)
		}
	}
}

// lastEnd returns zero unless a workload's deadline will end each of the request's members.
func (r *Request) lastEnd() (last time.Time) {
	for _, ph := range r.Placeholders {
		var end time.Time
		if ph.Member != nil {
			end = ph.Member.EndsAt()
		} else if len(r.App.Pods) > 0 {
			end = r.App.Pods[0].GangEndsAt()
		}
		if end.IsZero() {
			return end
		}
		last = clock.Later(last, end)
	}
	return last
}
