package main

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/cli"
	"github.com/berth/berth/internal/status/api"
)

type gangsCommand struct {
	cluster            cli.Cluster
	format             cli.Format
	namespace          string
	allNamespaces, all bool
}

func newGangsCommand() *cobra.Command {
	var c gangsCommand
	cmd := &cobra.Command{
		Use:   "gangs",
		Short: "List gangs, and every other workload that waits",
		Args:  noArguments,
		RunE:  c.run,
	}
	addClusterFlags(cmd, &c.cluster)
	addNamespaceFlag(cmd, &c.cluster, &c.namespace)
	addOutputFlag(cmd, &c.format)
	cmd.Flags().BoolVarP(&c.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	cmd.Flags().BoolVar(&c.all, "all", false, "also list the running workloads that are not gangs")
	return cmd
}

func (c *gangsCommand) run(cmd *cobra.Command, _ []string) error {
	namespace, err := c.cluster.Namespace(c.namespace)
	if err != nil {
		return err
	}
	where := "namespace " + namespace
	if c.allNamespaces {
		namespace, where = "", "any namespace"
	}
	c.cluster.Notes = cmd.ErrOrStderr()
	gangs, err := c.cluster.Workloads(cmd.Context(), namespace, c.all)
	if err != nil {
		return err
	}
	if c.format == "" && gangs.Totals.Workloads > 0 {
		defer cmd.PrintErrln(cli.GangTotals(gangs))
	}
	if len(gangs.Items) == 0 && c.format == "" {
		cmd.PrintErrf("No gangs found in %s.\n", where)
		return nil
	}
	return cli.Print(cmd.OutOrStdout(), c.format, gangs, func(gangs api.Workloads) cli.Table { return cli.GangTable(gangs, c.allNamespaces) })
}
