package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth/berth/internal/schedulerconfig"
)

func newSchedulerConfigCommand() *cobra.Command {
	var options schedulerconfig.Options
	cmd := &cobra.Command{
		Use:     "scheduler-config",
		Short:   "Print a KubeSchedulerConfiguration that makes kube-scheduler call Berth",
		Example: "  berth scheduler-config --url http://127.0.0.1:8888 > scheduler.yaml\n  kube-scheduler --config scheduler.yaml",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return schedulerconfig.Write(cmd.OutOrStdout(), options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.URL, "url", "http://127.0.0.1:8888", "where kube-scheduler reaches berth serve")
	flags.StringSliceVar(&options.SchedulerNames, "scheduler-name", []string{v1.DefaultSchedulerName}, "name of a profile; repeat for more")
	flags.StringVar(&options.Kubeconfig, "kubeconfig", "", "kube-scheduler's kubeconfig (default: its service account)")
	flags.Var(leaseFlag{&options.Lease}, "lease", "kube-scheduler's Lease (default: kube-system/kube-scheduler if a profile is default-scheduler, else kube-system/berth-scheduler)")
	flags.StringVar(&options.CAFile, "ca-file", "", "with https: the CA that signed Berth's certificate")
	flags.StringVar(&options.CertFile, "client-cert-file", "", "with https: kube-scheduler's client certificate")
	flags.StringVar(&options.KeyFile, "client-key-file", "", "with https: the key of that certificate")
	return cmd
}

// leaseFlag reads NAMESPACE/NAME.
type leaseFlag struct{ lease *types.NamespacedName }

func (leaseFlag) Type() string { return "NAMESPACE/NAME" }

func (f leaseFlag) String() string {
	if f.lease.Name == "" {
		return ""
	}
	return f.lease.String()
}

func (f leaseFlag) Set(text string) error {
	namespace, name, _ := strings.Cut(text, "/")
	if len(validation.IsDNS1123Label(namespace)) > 0 || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("want %s, such as kube-system/kube-scheduler", f.Type())
	}
	*f.lease = types.NamespacedName{Namespace: namespace, Name: name}
	return nil
}
