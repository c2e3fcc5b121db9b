package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// newRootCommand returns the command line of the binary at the given path.
func newRootCommand(binary string) *cobra.Command {
	root := &cobra.Command{
		Use:           "berth",
		Short:         "Gangs and queues for the stock kube-scheduler",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if strings.HasPrefix(filepath.Base(binary), "kubectl_complete-") {
		// kubectl asks a program of this name to complete a plugin's arguments.
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	if strings.HasPrefix(filepath.Base(binary), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl berth"}
	}
	root.AddCommand(
		newCleanupCommand(),
		newDoctorCommand(),
		newDrainCommand(),
		newGangsCommand(),
		newHookCertificateCommand(),
		newQueuesCommand(),
		newReplayCommand(),
		newResumeCommand(),
		newSchedulerConfigCommand(),
		newServeCommand(),
		newUICommand(),
		newUngateCommand(),
		newUsageCommand(),
		newValidateCommand(),
		newVersionCommand(),
		newWhyCommand(),
	)
	return root
}
