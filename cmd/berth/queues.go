package main

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/cli"
)

func newQueuesCommand() *cobra.Command {
	var cluster cli.Cluster
	var format cli.Format
	cmd := &cobra.Command{
		Use:   "queues",
		Short: "Show the queue tree: what each queue uses, may use and waits for",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			queues, err := cluster.Queues(cmd.Context())
			if err != nil {
				return err
			}
			cmd.PrintErr(cli.QueueWarning(queues))
			return cli.Print(cmd.OutOrStdout(), format, queues, cli.QueueTable)
		},
	}
	addClusterFlags(cmd, &cluster)
	addOutputFlag(cmd, &format)
	return cmd
}
