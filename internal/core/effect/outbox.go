package effect

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/core/model"
)

// Outbox collects the effects of one step, and counts what has been done since the start.
type Outbox struct {
	Counters Counters
	effects  []Effect
}

// Emit asks for an effect.
func (o *Outbox) Emit(effect Effect) { o.effects = append(o.effects, effect) }

// Log writes a line for the operator. Details alternate between keys and values.
func (o *Outbox) Log(message string, details ...string) {
	line := Log{Message: message}
	for pair := range slices.Chunk(details, 2) {
		line.Fields = append(line.Fields, Field{pair[0], pair[1]})
	}
	o.Emit(line)
}

// Warn writes a warning event on a pod.
func (o *Outbox) Warn(pod model.PodRef, reason, message string) {
	o.Emit(RecordEvent{Pod: pod, Warning: true, Reason: reason, Message: message})
}

// Take empties the outbox.
func (o *Outbox) Take() []Effect {
	effects := o.effects
	o.effects = nil
	return effects
}

// Counters only grow.
type Counters struct {
	Binds, FailedRounds, Evictions, ReservationsCancelled            uint64
	PlaceholdersReplaced, PlaceholdersTimedOut, PlaceholdersReleased uint64
	// Recalls counts the Evictions of borrowers.
	Recalls uint64
	// Bypasses counts the pods that were Berth's to bind, and that another bound.
	Bypasses uint64
	// Waits[i] counts the pods bound within WaitBuckets()[i] of their creation
	// and no sooner bucket; the last entry counts the rest.
	Waits     [8]uint64
	WaitTotal time.Duration
}

// WaitBuckets returns the upper bounds of Counters.Waits.
func WaitBuckets() [7]time.Duration {
	return [...]time.Duration{time.Second, 5 * time.Second, 30 * time.Second, 2 * time.Minute, 10 * time.Minute, time.Hour, 6 * time.Hour}
}

// CountBind counts a pod that Berth has bound.
func (c *Counters) CountBind(waited time.Duration) {
	buckets := WaitBuckets()
	bucket, _ := slices.BinarySearch(buckets[:], waited)
	c.Binds++
	c.Waits[bucket]++
	c.WaitTotal += min(max(0, waited), 365*24*time.Hour)
}
