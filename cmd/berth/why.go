package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/cli"
	"github.com/berth/berth/internal/infer"
)

const largestManifest = 1 << 20

type whyCommand struct {
	cluster         cli.Cluster
	format          cli.Format
	namespace, file string
	kinds           infer.Kinds
}

func newWhyCommand() *cobra.Command {
	var c whyCommand
	cmd := &cobra.Command{
		Use:     "why POD|GANG|WORKLOAD",
		Short:   "Explain why work waits, when it will start, and what would start it sooner",
		Example: "  berth why job/train\n  berth why -f job.yaml",
		RunE:    c.run,
	}
	takeOneArgument(cmd, "pod or gang", c.candidates)
	oneName := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if c.file == "" {
			return oneName(cmd, args)
		}
		if len(args) > 0 {
			return errors.New("give a name or --filename, not both")
		}
		return nil
	}
	cmd.Flags().StringVarP(&c.file, "filename", "f", "", "say what would become of the workload in `FILE` (- for standard input), without creating it")
	addWorkloadKindFlag(cmd.Flags(), &c.kinds)
	addClusterFlags(cmd, &c.cluster)
	addNamespaceFlag(cmd, &c.cluster, &c.namespace)
	addOutputFlag(cmd, &c.format)
	return cmd
}

func (c *whyCommand) run(cmd *cobra.Command, args []string) error {
	if c.file != "" {
		return c.preview(cmd)
	}
	namespace, err := c.cluster.Namespace(c.namespace)
	if err != nil {
		return err
	}
	c.cluster.Notes = cmd.ErrOrStderr()
	explanation, err := c.cluster.Why(cmd.Context(), namespace, args[0])
	if err != nil {
		return err
	}
	return cli.Print(cmd.OutOrStdout(), c.format, explanation, cli.WhyTable)
}

func (c *whyCommand) preview(cmd *cobra.Command) error {
	input := cmd.InOrStdin()
	if c.file != "-" {
		file, err := os.Open(c.file)
		if err != nil {
			return err
		}
		defer file.Close()
		input = file
	}
	text, err := io.ReadAll(io.LimitReader(input, largestManifest+1))
	if err != nil {
		return fmt.Errorf("reading %s: %w", c.file, err)
	}
	if len(text) > largestManifest {
		return fmt.Errorf("%s is larger than the limit of 1 MiB", c.file)
	}
	objects, err := readManifests(text)
	if err != nil {
		return fmt.Errorf("%s: %w", c.file, err)
	}
	explanation, err := c.cluster.Preview(cmd.Context(), c.namespace, objects, c.kinds.WithBuiltIn())
	if err != nil {
		return err
	}
	return cli.Print(cmd.OutOrStdout(), c.format, explanation, cli.PreviewTable)
}

func (c *whyCommand) candidates(ctx context.Context) ([]string, error) {
	namespace, err := c.cluster.Namespace(c.namespace)
	if err != nil {
		return nil, err
	}
	return c.cluster.GangsAndPendingPods(ctx, namespace)
}
