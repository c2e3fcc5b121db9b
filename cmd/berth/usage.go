package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/cli"
	"github.com/berth/berth/internal/status/api"
)

type usageCommand struct {
	cluster              cli.Cluster
	output, by, resource string
}

func newUsageCommand() *cobra.Command {
	var c usageCommand
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Show GPU-hours, waits and lost work by queue and user",
		Args:  noArguments,
		RunE:  c.run,
	}
	addClusterFlags(cmd, &c.cluster)
	flags := cmd.Flags()
	flags.StringVarP(&c.output, "output", "o", "", "`FORMAT` to print in place of text: json, yaml or csv")
	flags.StringVar(&c.by, "by", "", "show only one `KIND`: queue or user")
	flags.StringVar(&c.resource, "resource", "", "resource to show in text or CSV, by `NAME` (default: GPUs or else cpu in text, and all in CSV)")
	for flag, values := range map[string][]string{"output": append(cli.Formats(), "csv"), "by": {"queue", "user"}} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
	}
	return cmd
}

func (c *usageCommand) run(cmd *cobra.Command, _ []string) error {
	if !slices.Contains(append(cli.Formats(), "csv", ""), c.output) {
		return fmt.Errorf("--output is %q: use json, yaml or csv", c.output)
	}
	if !slices.Contains([]string{"", "queue", "user"}, c.by) {
		return fmt.Errorf("--by is %q: use queue or user", c.by)
	}
	report, err := c.cluster.Usage(cmd.Context())
	if err != nil {
		return err
	}
	resources, shown := cli.UsedResources(report), cli.MainResource(report)
	if c.resource != "" {
		if !slices.Contains(resources, c.resource) {
			return fmt.Errorf("no pod has used %q; those used are %q", c.resource, strings.Join(resources, ", "))
		}
		resources, shown = []string{c.resource}, c.resource
	}
	switch c.by {
	case "queue":
		report.Users = []api.Usage{}
	case "user":
		report.Queues = []api.Usage{}
	}
	if c.output == "csv" {
		return cli.WriteUsageCSV(cmd.OutOrStdout(), report, resources)
	}
	return cli.Print(cmd.OutOrStdout(), cli.Format(c.output), report, func(report api.UsageReport) cli.Table {
		title := fmt.Sprintf("Hours of %s since %s. Decayed hours halve every %g hours.", shown, report.Since.Format(time.RFC3339), report.HalfLifeHours)
		return append(cli.Table{{title}}, cli.UsageTable(report, shown)...)
	})
}
