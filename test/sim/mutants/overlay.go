package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// mutant is a fault, as edits to the source.
type mutant struct {
	name  string
	edits []edit
}

// edit names no file, so that it outlives a move. Its old text must occur exactly
// once under the roots. In its new text, PLANTED is true while the mutant runs.
type edit struct{ old, new string }

var roots = []string{"gang", "queues", "internal/engine", "internal/core"}

const switchVariable = "BERTH_MUTANT"

// switchFile is added to each package that is edited.
const switchFile = `package %s

import "os"

var plantedMutant = os.Getenv(%q)
`

// sources are the text of Go files, by path.
type sources map[string]string

func readSources() (sources, error) {
	all := sources{}
	for _, root := range roots {
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			text, err := os.ReadFile(path)
			all[path] = string(text)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// with returns the files that some mutants change or add.
func (s sources) with(mutants []mutant) (sources, error) {
	changed := sources{}
	var errs []error
	for _, m := range mutants {
		planted := fmt.Sprintf("(plantedMutant == %q)", m.name)
		for _, e := range m.edits {
			if matches := s.replace(changed, e.old, strings.ReplaceAll(e.new, "PLANTED", planted)); matches != 1 {
				errs = append(errs, fmt.Errorf("mutant %s no longer applies: %q occurs %d times, want once", m.name, e.old, matches))
			}
		}
	}
	return changed, errors.Join(errs...)
}

func (s sources) replace(changed sources, old, replacement string) (matches int) {
	for path, text := range s {
		if edited, ok := changed[path]; ok {
			text = edited
		}
		if n := strings.Count(text, old); n > 0 {
			matches += n
			dir := filepath.Dir(path)
			changed[path] = strings.Replace(text, old, replacement, 1)
			changed[filepath.Join(dir, "planted.go")] = fmt.Sprintf(switchFile, filepath.Base(dir), switchVariable)
		}
	}
	return matches
}

// writeOverlay returns the path of a file for go build's -overlay flag.
func (s sources) writeOverlay(dir string) (string, error) {
	replace := map[string]string{}
	for path, text := range s {
		replace[path] = filepath.Join(dir, fmt.Sprintf("%d.go", len(replace)))
		if err := os.WriteFile(replace[path], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	overlay := filepath.Join(dir, "overlay.json")
	return overlay, os.WriteFile(overlay, text, 0o600)
}
