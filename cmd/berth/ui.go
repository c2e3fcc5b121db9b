package main

import (
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/cli"
)

func newUICommand() *cobra.Command {
	var cluster cli.Cluster
	var port uint16
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Forward the web page to this machine and print its address",
		Args:  noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
			if err != nil && !cmd.Flags().Changed("port") {
				// The page of another cluster may be open.
				listener, err = net.Listen("tcp", "127.0.0.1:0")
			}
			if err != nil {
				return fmt.Errorf("--port %d: %w", port, err)
			}
			defer listener.Close()
			return cluster.ServeUI(cmd.Context(), listener, cmd.OutOrStdout())
		},
	}
	addClusterFlags(cmd, &cluster)
	cmd.Flags().Uint16Var(&port, "port", cli.DefaultUIPort, "local port of the page, or 0 for any; if the default is taken, any is used")
	return cmd
}
