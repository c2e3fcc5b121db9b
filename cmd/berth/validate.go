package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/infer"
	"github.com/berth/berth/internal/queuefile"
	"github.com/berth/berth/queues"
)

func newValidateCommand() *cobra.Command {
	var kinds infer.Kinds
	cmd := &cobra.Command{
		Use:   "validate FILE",
		Short: "Check a queues.yaml or a workload, and print its tree or its gang",
		Long: `Check a queues.yaml, or a ConfigMap that holds one, and print its tree.
Or check the manifest of a workload, and print the gang that it would make.
FILE may be gzipped, or be - for standard input. No cluster is needed.

Warnings and faults go to standard error. The exit status is 1 if there is a fault.`,
		Example: `  berth validate queues.yaml
  berth validate examples/jobset.yaml
  kubectl -n berth-system get configmap berth-queues -o yaml | berth validate -`,
		Args: oneArgument("file, or - for standard input"),
		RunE: func(cmd *cobra.Command, args []string) error { return validate(cmd, args[0], kinds) },
	}
	addWorkloadKindFlag(cmd.Flags(), &kinds)
	return cmd
}

func validate(cmd *cobra.Command, name string, kinds infer.Kinds) error {
	input := cmd.InOrStdin()
	if name == "-" {
		name = "standard input"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		input = file
	}
	text, err := readQueueFile(input)
	if err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	if len(text) > queuefile.MaxSize {
		return validateQueues(cmd, name, text)
	}
	objects, err := readManifests(text)
	if isAboutQueues(objects) {
		return validateQueues(cmd, name, text)
	}
	if err == nil {
		err = validateWorkloads(cmd, objects, kinds)
	}
	if err != nil {
		return fmt.Errorf("%s is not valid:\n%w", name, err)
	}
	return nil
}

func validateQueues(cmd *cobra.Command, name string, text []byte) error {
	config, err := queues.Parse(text)
	if err != nil {
		return fmt.Errorf("%s is not valid:\n%w", name, err)
	}
	for _, warning := range config.Warnings() {
		cmd.PrintErrln("warning:", warning)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "QUEUE\tTYPE\tSTATE\tGUARANTEED\tMAX")
	printConfiguredQueue(table, queues.NewTree(config).Root(), "")
	return table.Flush()
}

// readQueueFile knows gzip by its first bytes, as standard input has no name.
func readQueueFile(file io.Reader) ([]byte, error) {
	input := bufio.NewReader(file)
	if start, _ := input.Peek(2); string(start) == "\x1f\x8b" {
		return queuefile.Gunzip(input)
	}
	// One byte more than the limit is enough for Parse to refuse the file.
	return io.ReadAll(io.LimitReader(input, queuefile.MaxSize+1))
}

func printConfiguredQueue(w io.Writer, q *queues.Queue, indent string) {
	kind, state := "parent", "active"
	if q.IsLeaf() {
		kind = "leaf"
	}
	if q.Draining() {
		state = "draining"
	}
	fmt.Fprintf(w, "%s%s\t%s\t%s\t%s\t%s\n", indent, q.Path(), kind, state, formatBounds(q.Guaranteed()), formatBounds(q.Max()))
	for _, child := range q.Children() {
		printConfiguredQueue(w, child, indent+"  ")
	}
}

func formatBounds(bounds v1.ResourceList) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(bounds)) {
		parts = append(parts, string(name)+"="+new(bounds[name]).String())
	}
	return cmp.Or(strings.Join(parts, ","), "-")
}
