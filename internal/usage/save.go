package usage

import (
	"encoding/json"
	"fmt"
	"time"
)

const (
	savedVersion = 1
	// MaxSaved is the most bytes that Save returns, about a quarter of what a
	// ConfigMap holds.
	MaxSaved = 256 << 10
)

// saved is a stored format: every release must read every earlier version.
type saved[R Record | json.RawMessage] struct {
	Version int       `json:"v"`
	At      time.Time `json:"at"`
	Records []R       `json:"records"`
}

// Save returns the text that Restore takes. If the records do not all fit, those
// with the least recent usage are left out.
func (h *History) Save(now time.Time) (string, error) {
	const envelope = 100 // bytes around the records
	file, room := saved[json.RawMessage]{Version: savedVersion, At: now.UTC()}, MaxSaved-envelope
	for _, record := range heaviestFirst(h.Records(now)) {
		text, err := json.Marshal(record)
		if err != nil {
			return "", fmt.Errorf("saving the usage of %s %s: %w", record.Kind, record.Name, err)
		}
		if len(text) < room {
			file.Records, room = append(file.Records, text), room-len(text)-1
		}
	}
	text, err := json.Marshal(file)
	return string(text), err
}

// Restore returns the history that Save stored, and the time of that. Nothing is
// held in it. To count the time since, Hold each running pod from then, or from
// its start if that is later, in order of time.
func Restore(text string, halfLife time.Duration) (*History, time.Time, error) {
	var file saved[Record]
	if err := json.Unmarshal([]byte(text), &file); err != nil {
		return nil, time.Time{}, fmt.Errorf("reading the saved usage: %w", err)
	}
	if file.Version != savedVersion {
		return nil, time.Time{}, fmt.Errorf("the saved usage has version %d, and this release reads only %d", file.Version, savedVersion)
	}
	h := New(halfLife)
	for _, record := range file.Records {
		h.accounts[record.Subject] = &account{Record: record, at: file.At}
	}
	return h, file.At, nil
}
