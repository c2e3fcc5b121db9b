package main

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/cli"
)

func newDoctorCommand() *cobra.Command {
	var cluster cli.Cluster
	var format cli.Format
	var schedulerConfig string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that kube-scheduler calls Berth, and is configured safely",
		Args:  noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			diagnosis := cluster.Diagnose(cmd.Context(), schedulerConfig)
			if err := cli.Print(cmd.OutOrStdout(), format, diagnosis, cli.Diagnosis.Table); err != nil {
				return err
			}
			return diagnosis.Err()
		},
	}
	addClusterFlags(cmd, &cluster)
	addOutputFlag(cmd, &format)
	cmd.Flags().StringVar(&schedulerConfig, "scheduler-config", "", "kube-scheduler's configuration `FILE` (default: the chart's ConfigMap)")
	return cmd
}
