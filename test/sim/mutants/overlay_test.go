package main

import (
	"slices"
	"strings"
	"testing"
)

func TestEditsApplyOnce(t *testing.T) {
	original := sources{"p/a.go": "if one {", "q/b.go": "twice", "q/c.go": "twice"}
	got, err := original.with([]mutant{plant("m", off("one"))})
	if want := `if (!(plantedMutant == "m") && (one)) {`; err != nil || got["p/a.go"] != want {
		t.Errorf("got %q and %v, want %q", got["p/a.go"], err, want)
	}
	if len(got) != 2 || !strings.HasPrefix(got["p/planted.go"], "package p\n") {
		t.Errorf("got %q, want the edited file and its package's switch", got)
	}
	for old, want := range map[string]string{"never": "occurs 0 times", "twice": "occurs 2 times"} {
		if _, err := original.with([]mutant{plant("m", off(old))}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("replacing %q: got %v, want %q", old, err, want)
		}
	}
}

func TestEveryEditIsBehindItsSwitch(t *testing.T) {
	for _, m := range mutants {
		if slices.ContainsFunc(m.edits, func(e edit) bool { return !strings.Contains(e.new, "PLANTED") }) {
			t.Errorf("mutant %s would be planted in every run", m.name)
		}
	}
}

// CI does not run the mutants, so it would not otherwise notice one that a change has outdated.
func TestEveryMutantStillApplies(t *testing.T) {
	t.Chdir("../../..")
	original, err := readSources()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := original.with(mutants); err != nil {
		t.Error(err)
	}
}
