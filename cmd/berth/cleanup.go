package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/kube"
)

// removal takes one kind of thing that Berth leaves behind off the cluster.
type removal struct {
	counted string
	remove  func(context.Context, *rest.Config) (int, error)
}

var (
	gateRemoval = removal{"gates lifted", kube.Ungate}
	markRemoval = removal{"nodes unmarked", kube.UnmarkNodes}
)

func newCleanupCommand() *cobra.Command {
	return withRemovals(&cobra.Command{
		Use:   "cleanup",
		Short: "Remove the gates and node marks that an uninstalled Berth left",
		Long: "Lift the scheduling gate " + engine.Gate + " from every pod, and remove " + engine.ReservedAnnotation + " from every node\n" +
			"with the autoscalers' annotations that Berth set. Other gates and annotations stay. helm uninstall runs this itself.",
	}, gateRemoval, markRemoval)
}

func newUngateCommand() *cobra.Command {
	return withRemovals(&cobra.Command{
		Use:   "ungate",
		Short: "Lift Berth's scheduling gate from every pod",
		Long:  "Lift the scheduling gate " + engine.Gate + " from every pod in the cluster, and leave other gates alone.",
	}, gateRemoval)
}

// withRemovals makes cmd carry out every removal, even after one has failed.
func withRemovals(cmd *cobra.Command, removals ...removal) *cobra.Command {
	var kubeconfig, contextName string
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "path of a kubeconfig")
	cmd.Flags().StringVar(&contextName, "context", "", "context of the kubeconfig to use")
	cmd.Args = noArguments
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := loadKubeconfig(kubeconfig, contextName)
		if err != nil {
			return err
		}
		var failures []error
		for _, r := range removals {
			count, err := r.remove(cmd.Context(), config)
			_, printErr := fmt.Fprintf(cmd.OutOrStdout(), "%s: %d\n", r.counted, count)
			failures = append(failures, err, printErr)
		}
		return errors.Join(failures...)
	}
	return cmd
}
