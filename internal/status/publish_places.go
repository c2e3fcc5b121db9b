package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/engine"
)

const (
	placesPerRound = 50
	// placeRenewal is half of the API server's default --event-ttl.
	placeRenewal = 30 * time.Minute
	// A start that comes sooner is news if it gains leastGain, and a quarter of the wait that was promised.
	leastGain = 5 * time.Minute
)

// placeWriter keeps one event on each pod in line, with its place and expected start.
type placeWriter struct {
	berth Publishable
	// told has the pods that were in line in the last round.
	told map[types.UID]toldPlace
}

// toldPlace is zero for a pod that has not been told yet.
type toldPlace struct {
	at, start     time.Time
	band, unknown string
}

func (w *placeWriter) round(ctx context.Context) {
	var places []engine.Place
	gently(ctx, func() { places = w.berth.Places() })
	for _, p := range w.due(places, time.Now()) {
		next := toldPlace{time.Now(), roundUp(p.Start.By), bandOf(p.Position), p.Start.Unknown}
		if !w.berth.WritePlace(ctx, p.Pod, next.message(p.Queue)) {
			return
		}
		w.told[p.Pod.UID] = next
	}
}

// due returns the pods to tell now. One that has only just joined the line may
// not stay. Those never told share the budget with those whose news has changed.
func (w *placeWriter) due(places []engine.Place, now time.Time) []engine.Place {
	var untold, outdated []engine.Place
	told := make(map[types.UID]toldPlace, len(places))
	for _, p := range places {
		last, wasInLine := w.told[p.Pod.UID]
		switch told[p.Pod.UID] = last; {
		case wasInLine && last.at.IsZero():
			untold = append(untold, p)
		case wasInLine && last.isOutdatedBy(p, now):
			outdated = append(outdated, p)
		}
	}
	w.told = told
	// Every workload's first pod comes before any workload's second.
	slices.SortFunc(untold, func(a, b engine.Place) int { return cmp.Or(a.Member-b.Member, a.Position-b.Position) })
	slices.SortFunc(outdated, func(a, b engine.Place) int { return told[a.Pod.UID].at.Compare(told[b.Pod.UID].at) })
	untold = untold[:min(len(untold), placesPerRound-min(len(outdated), placesPerRound/2))]
	return append(outdated[:min(len(outdated), placesPerRound-len(untold))], untold...)
}

func (t toldPlace) isOutdatedBy(p engine.Place, now time.Time) bool {
	gain := t.start.Sub(p.Start.By)
	hasMoved := gain < 0 || gain > max(leastGain, t.start.Sub(now)/4)
	return t.band != bandOf(p.Position) || t.unknown != p.Start.Unknown || hasMoved || now.Sub(t.at) > placeRenewal
}

func (t toldPlace) message(queue string) string {
	start := "its start is not known: " + t.unknown
	if t.unknown == "" {
		start = "expected to start by " + t.start.UTC().Format("2006-01-02 15:04 MST") + ", unless new work goes first"
	}
	return fmt.Sprintf("place %s in the line of queue %s; %s", t.band, queue, start)
}

func roundUp(at time.Time) time.Time {
	if at.IsZero() {
		return at
	}
	return at.Add(time.Minute - 1).Truncate(time.Minute)
}

// bandOf is exact only at the front. When a line moves up, few pods cross into another band.
func bandOf(position int) string {
	const exact = 5
	if position <= exact {
		return strconv.Itoa(position)
	}
	for lower, decade := exact, 10; ; decade *= 10 {
		for _, upper := range [...]int{decade, 2 * decade, 5 * decade} {
			if position <= upper {
				return fmt.Sprintf("%d to %d", lower+1, upper)
			}
			lower = upper
		}
	}
}
