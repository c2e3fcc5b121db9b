package gang

import (
	"encoding/json"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// StampAnnotation holds a Stamp as JSON.
const StampAnnotation = "berth.dev/stamp"

const stampVersion = 1

// Stamp is what Berth writes on a pod so that a restart loses nothing. It is a
// stored format: docs/architecture.md describes it, and every release must read
// every earlier version.
type Stamp struct {
	Version int `json:"v"`
	// Pod keeps a stamp that was copied to another pod from counting.
	Pod      types.UID `json:"pod"`
	Queue    string    `json:"queue,omitempty"`
	At       time.Time `json:"at,omitzero"`
	Progress Progress  `json:"gang,omitzero"`
	// Lender is a waiting pod whose reserved room or quota this pod has borrowed.
	// It is a UID and never a name, as that pod may be in another namespace.
	Lender types.UID `json:"lender,omitempty"`
}

// Progress is the part of a gang's state that its pods do not show.
type Progress struct {
	// ID tells a gang from an earlier one of the same name.
	ID types.UID `json:"id"`
	// Revision is highest on the member that was stamped last.
	Revision int       `json:"revision"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Filled means that nothing is held for members that never came.
	Filled bool `json:"filled,omitempty"`
	// Expired is "fail" or "run" once the gang has timed out that way.
	Expired string `json:"expired,omitempty"`
	// Vacancies counts, by task group, the room held for replacements.
	Vacancies   map[string]int `json:"vacancies,omitempty"`
	VacantUntil time.Time      `json:"vacantUntil,omitzero"`
	// DegradedSince is when it fell below its minimum.
	DegradedSince time.Time `json:"degradedSince,omitzero"`
}

// SameState reports whether two records differ in nothing but their revision.
func (p Progress) SameState(q Progress) bool {
	return p.ID == q.ID && p.Deadline.Equal(q.Deadline) && p.Filled == q.Filled && p.Expired == q.Expired &&
		maps.Equal(p.Vacancies, q.Vacancies) && p.VacantUntil.Equal(q.VacantUntil) && p.DegradedSince.Equal(q.DegradedSince)
}

// Annotations returns the stamp, in the current version, as it goes on a pod.
func (s Stamp) Annotations() map[string]string {
	s.Version = stampVersion
	text, _ := json.Marshal(s) //nolint:errchkjson // fails only for a year past 9999
	return map[string]string{StampAnnotation: string(text)}
}

// ReadStamp returns the stamp that Berth wrote on this very pod, or nil.
func ReadStamp(pod types.UID, text string) *Stamp {
	var s Stamp
	if text == "" || json.Unmarshal([]byte(text), &s) != nil || s.Version != stampVersion || s.Pod != pod {
		return nil
	}
	return &s
}
