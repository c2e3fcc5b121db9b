package queues

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/berth/berth/internal/queuefile"
)

const savedVersion = 1

// savedTree is what cannot be rebuilt from the cluster: the last good file, and
// the queues that nothing else describes.
type savedTree struct {
	Version int `json:"version"`
	// File is gzipped, so that a file that fills its own ConfigMap leaves room
	// in this one.
	File     []byte       `json:"file"`
	Draining []savedQueue `json:"draining,omitempty"` // parents first
}

type savedQueue struct {
	Path  string `json:"path"`
	Stray bool   `json:"stray,omitempty"`
	settings
}

// Save returns text from which Restore rebuilds the tree, without its accounts.
// It costs nothing while that text is unchanged.
func (t *Tree) Save() string {
	if t.saved != "" {
		return t.saved
	}
	state := savedTree{Version: savedVersion, File: t.config.packed}
	t.root.walk(func(q *Queue) {
		if q.origin.retired() {
			state.Draining = append(state.Draining, savedQueue{q.path, q.origin == stray, q.settings})
		}
	})
	text, err := json.Marshal(state)
	if err != nil {
		panic(err) // it holds only strings and integers
	}
	t.saved = string(text)
	return t.saved
}

// Restore rebuilds a saved tree. No queue goes until Prune is called, so that
// applications can be adopted first.
func Restore(saved string) (*Tree, error) {
	t, err := restore(saved)
	if err != nil {
		return nil, fmt.Errorf("reading the saved queues: %w", err)
	}
	return t, nil
}

func restore(saved string) (*Tree, error) {
	var state savedTree
	if err := json.Unmarshal([]byte(saved), &state); err != nil {
		return nil, err
	}
	if state.Version != savedVersion {
		return nil, fmt.Errorf("they have format version %d, and this release reads version %d", state.Version, savedVersion)
	}
	config, err := unpack(state.File)
	if err != nil {
		return nil, err
	}
	t := NewTree(config)
	t.recovering = true
	for _, queue := range state.Draining {
		if err := t.restoreQueue(queue); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *Tree) restoreQueue(saved savedQueue) error {
	if err := checkPath(saved.Path); err != nil {
		return err
	}
	q := t.ensure(saved.Path)
	if q.origin == configured {
		return fmt.Errorf("queue %s is both in the file and removed from it", q.path)
	}
	if !saved.Stray {
		q.origin = removed
	}
	q.configure(saved.settings)
	return nil
}

func unpack(packed []byte) (*Config, error) {
	text, err := queuefile.Gunzip(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return Parse(text)
}
