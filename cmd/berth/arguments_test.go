package main

import (
	"strings"
	"testing"
)

func TestWrongArgumentsShowHowToCallACommand(t *testing.T) {
	for _, cmd := range newRootCommand("berth").Commands() {
		wrong := [][]string{{"a", "b"}}
		if cmd.Use != cmd.Name() {
			wrong = append(wrong, nil)
		}
		for _, args := range wrong {
			if err := cmd.ValidateArgs(args); err == nil || !strings.Contains(err.Error(), ": berth "+cmd.Use) {
				t.Errorf("%s with %q: got %v", cmd.Name(), args, err)
			}
		}
	}
}
