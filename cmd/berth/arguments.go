package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

// oneArgument and noArguments stand in for cobra's checks, whose errors do not
// say how to call the command.
func oneArgument(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("name one %s: %s", what, cmd.UseLine())
		}
		return nil
	}
}

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q: %s", args[0], cmd.UseLine())
	}
	return nil
}
