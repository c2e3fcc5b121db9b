package usage

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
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
	Since   time.Time `json:"since"`
	At      time.Time `json:"at"`
	Records []R       `json:"records"`
}

// Save returns the text that Restore takes. If the records do not all fit, those
// with the least recent usage are left out.
func (r Report) Save() (string, error) {
	const envelope = 150 // bytes around the records
	file, room := saved[json.RawMessage]{Version: savedVersion, Since: r.Since.UTC(), At: r.At.UTC()}, MaxSaved-envelope
	for _, record := range HeaviestFirst(r.Records) {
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

// AddsTo reports whether anything has run or started since an earlier report.
// If not, what was saved then still restores to the same history.
func (r Report) AddsTo(earlier Report) bool {
	return !slices.EqualFunc(r.Records, earlier.Records, func(a, b Record) bool {
		return a.Subject == b.Subject && a.Starts == b.Starts && maps.Equal(a.Total, b.Total)
	})
}

// Restore returns the history that Save stored. Nothing is held in it, so Resume
// each pod that runs.
func Restore(text string, halfLife time.Duration) (*History, error) {
	var file saved[Record]
	if err := json.Unmarshal([]byte(text), &file); err != nil {
		return nil, fmt.Errorf("reading the saved usage: %w", err)
	}
	if file.Version != savedVersion {
		return nil, fmt.Errorf("the saved usage has version %d, and this release reads only %d", file.Version, savedVersion)
	}
	h := New(file.Since, halfLife)
	h.resumed = file.At
	for _, record := range file.Records {
		h.accounts[record.Subject] = &account{Record: record, at: file.At}
	}
	return h, nil
}
