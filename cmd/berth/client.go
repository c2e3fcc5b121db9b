package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/cli"
)

// completionTimeout keeps an unreachable cluster from freezing the shell.
const completionTimeout = 5 * time.Second

// addClusterFlags adds the flags of every command that talks to a running Berth.
func addClusterFlags(cmd *cobra.Command, cluster *cli.Cluster) {
	flags := cmd.Flags()
	flags.StringVar(&cluster.Kubeconfig, "kubeconfig", "", "kubeconfig `FILE` (default: as for kubectl)")
	flags.StringVar(&cluster.Context, "context", "", "kubeconfig context to use, by `NAME`")
	flags.StringVar(&cluster.BerthNamespace, "berth-namespace", "berth-system", "`NAMESPACE` that Berth runs in")
	flags.StringVar(&cluster.StatusURL, "status-url", "", "`URL` of Berth's status listener, in place of a port-forward")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("context", completeWith(cluster.Contexts)))
}

func addNamespaceFlag(cmd *cobra.Command, cluster *cli.Cluster, namespace *string) {
	cmd.Flags().StringVarP(namespace, "namespace", "n", "", "`NAMESPACE` to look in (default: the context's)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("namespace", completeWith(cluster.Namespaces)))
}

func addOutputFlag(cmd *cobra.Command, format *cli.Format) {
	cmd.Flags().VarP(format, "output", "o", "print json or yaml in place of text")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(cli.Formats(), cobra.ShellCompDirectiveNoFileComp)))
}

func completeWith(list func(context.Context) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		names, err := list(ctx)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return cli.Completions(names, prefix), cobra.ShellCompDirectiveNoFileComp
	}
}

// takeOneArgument makes cmd require one argument, which list completes.
func takeOneArgument(cmd *cobra.Command, what string, list func(context.Context) ([]string, error)) {
	cmd.Args = oneArgument(what)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completeWith(list)(cmd, args, prefix)
	}
}
