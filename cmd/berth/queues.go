package main

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/cli"
)

func newQueuesCommand() *cobra.Command {
	var cluster cli.Cluster
	var format cli.Format
	var requested string
	cmd := &cobra.Command{
		Use:   "queues",
		Short: "Show the queue tree: what each queue uses, may use and waits for",
		Args:  noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			namespace, err := cluster.Namespace(requested)
			if err != nil {
				return err
			}
			cluster.Notes = cmd.ErrOrStderr()
			queues, err := cluster.QueuesFor(cmd.Context(), namespace)
			if err != nil {
				return err
			}
			cmd.PrintErr(cli.QueueWarning(queues))
			return cli.Print(cmd.OutOrStdout(), format, queues, cli.QueueTable)
		},
	}
	addClusterFlags(cmd, &cluster)
	addNamespaceFlag(cmd, &cluster, &requested)
	addOutputFlag(cmd, &format)
	return cmd
}
