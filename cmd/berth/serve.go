package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-logr/zapr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/schedulerconfig"
	"github.com/berth/berth/internal/status"
)

type serveOptions struct {
	kubeconfig     string
	logLevel       zapcore.Level
	service        kube.Options
	listen         listenOptions
	reportInterval time.Duration
}

func newServeCommand() *cobra.Command {
	var options serveOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Answer kube-scheduler's extender hooks",
		Args:  noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := options.check(); err != nil {
				return err
			}
			return options.serve(cmd.Context())
		},
	}
	options.addFlags(cmd.Flags())
	options.listen.addFlags(cmd.Flags())
	return cmd
}

func (o *serveOptions) addFlags(flags *pflag.FlagSet) {
	service, config := &o.service, &o.service.Engine
	config.PlaceholderPodsAfter = 10 * time.Second
	o.reportInterval = 5 * time.Second
	flags.Var(delayFlag{&o.reportInterval}, "report-interval", "pause between the rounds of events that tell ordinary users where they stand: a duration or never")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "path of a kubeconfig (default: $KUBECONFIG, ~/.kube/config, then the pod's service account)")
	flags.StringVar(&config.Namespace, "namespace", "berth-system", "Berth's namespace, which holds its ConfigMaps and placeholder pods")
	flags.StringSliceVar(&config.SchedulerNames, "scheduler-name", []string{v1.DefaultSchedulerName}, "profile whose pods are in gangs and queues; repeat for more")
	flags.Var(leaseFlag{&service.Lease}, "lease", "act only while this host's kube-scheduler holds this Lease (default: always act)")
	flags.StringVar(&service.Hostname, "hostname", "", "host name in the holder of --lease (default: this machine's)")
	flags.Var(delayFlag{&config.PlaceholderPodsAfter}, "placeholder-pods-after", "how long held room goes without a placeholder pod: a duration, 0 or never")
	flags.StringVar(&service.PlaceholderImage, "placeholder-image", "registry.k8s.io/pause:3.10", "image of placeholder pods")
	flags.BoolVar(&config.GateAllPods, "gate-all-pods", false, "have the webhook gate every pod until it has quota, so that autoscalers see no other")
	flags.BoolVar(&config.MarkReservedNodes, "mark-reserved-nodes", false, "keep Cluster Autoscaler and Karpenter from removing reserved nodes")
	flags.BoolVar(&config.TrustUserInfo, "trust-user-info", false, "take a pod's user from yunikorn.apache.org/user.info, not its service account")
	flags.StringSliceVar(&config.DaemonSetNamespaces, "daemonset-namespace", nil, "namespace whose DaemonSets are in no queue; repeat for more (default: every namespace)")
	flags.BoolVar(&service.Inference.ByDefault, "infer-gangs", false, "infer a pod's gang from its workload unless a label says otherwise")
	addWorkloadKindFlag(flags, &service.Inference.Kinds)
	flags.BoolVar(&service.WriteVolcanoStatus, "write-volcano-status", true, "write the status of Volcano's PodGroups while no pod of its scheduler exists")
	flags.Float32Var(&service.QPS, "kube-api-qps", 0, "writes a second, not counting events (default: the API server's own limits apply)")
	flags.IntVar(&service.Burst, "kube-api-burst", 1000, "writes that may exceed --kube-api-qps at once")
	flags.TextVar(&o.logLevel, "log-level", zapcore.InfoLevel, "`level` of the log: debug, info, warn or error")
}

func (o *serveOptions) check() error {
	service := o.service
	for _, namespace := range service.Engine.DaemonSetNamespaces {
		if faults := validation.IsDNS1123Label(namespace); len(faults) > 0 {
			return fmt.Errorf("--daemonset-namespace %q: %s", namespace, strings.Join(faults, "; "))
		}
	}
	switch faults := validation.IsDNS1123Label(service.Engine.Namespace); {
	case len(faults) > 0:
		return fmt.Errorf("--namespace %q: %s", service.Engine.Namespace, strings.Join(faults, "; "))
	case service.PlaceholderImage == "":
		return errors.New("--placeholder-image is empty")
	case o.reportInterval != engine.Never && o.reportInterval < time.Second:
		return errors.New("--report-interval must be at least 1s, or never")
	case service.QPS > 0 && service.Burst < 1:
		return errors.New("--kube-api-burst must be at least 1")
	}
	return cmp.Or(schedulerconfig.CheckSchedulerNames(service.Engine.SchedulerNames), o.listen.check())
}

func (o *serveOptions) serve(ctx context.Context) error {
	log := newLogger(o.logLevel)
	service, err := o.newService(log)
	if err != nil {
		return err
	}
	endpoints, err := o.listen.endpoints(ctx, service, o.service.Engine)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	servers := servers{log: log}
	// The servers outlive the service, so that held bind calls get their answer.
	defer servers.shutDown()
	for _, e := range endpoints {
		if err := servers.start(e, fail); err != nil {
			return err
		}
	}
	log.Info("Starting", zap.String("version", buildVersion()), zap.Strings("schedulerNames", o.service.Engine.SchedulerNames))
	if o.reportInterval != engine.Never {
		go status.Publish(ctx, service, o.reportInterval)
	}
	service.Run(ctx)
	if cause := context.Cause(ctx); errors.Is(cause, errListener) {
		return cause
	}
	return nil
}

func (o *serveOptions) newService(log *zap.Logger) (*kube.Service, error) {
	config, err := loadKubeconfig(o.kubeconfig, "")
	if err != nil {
		return nil, err
	}
	options := o.service
	options.Clock, options.Log = clock.RealClock{}, log
	if options.Hostname == "" {
		if options.Hostname, err = os.Hostname(); err != nil {
			return nil, fmt.Errorf("no --hostname, and %w", err)
		}
	}
	return kube.New(config, options)
}

func loadKubeconfig(path, contextName string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: contextName}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: pass --kubeconfig, or run in a pod")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.UserAgent = "berth/" + buildVersion()
	return config, nil
}

// newLogger also takes over client-go's log. It does not sample: every
// cancelled reservation and every eviction gets its line.
func newLogger(level zapcore.Level) *zap.Logger {
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime = zapcore.RFC3339NanoTimeEncoder
	log := zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(encoding), zapcore.Lock(os.Stderr), level))
	klog.SetLoggerWithOptions(zapr.NewLogger(log.Named("client-go")), klog.ContextualLogger(true))
	return log
}

// delayFlag reads a duration that is not negative, or "never".
type delayFlag struct{ delay *time.Duration }

func (delayFlag) Type() string { return "duration" }

func (f delayFlag) String() string {
	if *f.delay == engine.Never {
		return "never"
	}
	return f.delay.String()
}

func (f delayFlag) Set(text string) error {
	delay, err := time.ParseDuration(text)
	switch {
	case strings.EqualFold(text, "never"):
		delay = engine.Never
	case err != nil || delay < 0:
		return errors.New("want a duration such as 10s, 0 or never")
	}
	*f.delay = delay
	return nil
}
