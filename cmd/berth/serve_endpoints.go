package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/pprof"
	"path/filepath"
	"slices"

	"github.com/gorilla/mux"
	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/berth/berth/extender"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/status"
	"github.com/berth/berth/internal/webhook"
)

// listenOptions say what is served where. An empty address is off.
type listenOptions struct {
	hooks, status, metrics, webhook, pprof string
	certFile, keyFile, clientCAFile        string
	webhookCertDir                         string
}

func (o *listenOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.hooks, "listen", "127.0.0.1:8888", "address of the hooks, /healthz and /readyz; off loopback it needs TLS with a client CA")
	flags.StringVar(&o.certFile, "tls-cert-file", "", "certificate for --listen")
	flags.StringVar(&o.keyFile, "tls-key-file", "", "key of --tls-cert-file")
	flags.StringVar(&o.clientCAFile, "client-ca-file", "", "CA that must have signed the certificate of every caller of --listen")
	flags.StringVar(&o.status, "status-listen", "", "loopback address of the web page and the JSON API")
	flags.StringVar(&o.metrics, "metrics-listen", "", "address of /metrics, /healthz and /readyz")
	flags.StringVar(&o.webhook, "webhook-listen", "", "address of the admission webhook")
	flags.StringVar(&o.webhookCertDir, "webhook-cert-dir", "", "directory with the webhook's tls.crt and tls.key")
	flags.StringVar(&o.pprof, "pprof-listen", "", "loopback address of /debug/pprof/")
}

func (o *listenOptions) check() error {
	switch {
	case o.hooks == "":
		return errors.New("--listen is empty")
	case (o.certFile == "") != (o.keyFile == ""):
		return errors.New("--tls-cert-file and --tls-key-file go together")
	case o.clientCAFile != "" && o.certFile == "":
		return errors.New("--client-ca-file needs --tls-cert-file and --tls-key-file")
	case (o.webhook == "") != (o.webhookCertDir == ""):
		return errors.New("--webhook-listen and --webhook-cert-dir go together")
	case o.clientCAFile == "" && !isLoopback(o.hooks):
		return fmt.Errorf("--listen %s is not a loopback HOST:PORT, and whoever can call /bind can place pods: "+
			"use 127.0.0.1, or TLS with --tls-cert-file, --tls-key-file and --client-ca-file", o.hooks)
	case o.status != "" && !isLoopback(o.status):
		return fmt.Errorf("--status-listen %s is not a loopback HOST:PORT; reach the page with kubectl port-forward", o.status)
	case o.pprof != "" && !isLoopback(o.pprof):
		return fmt.Errorf("--pprof-listen %s is not a loopback HOST:PORT", o.pprof)
	}
	return nil
}

// statusSource joins what the status page shows.
type statusSource struct {
	*kube.Service
	*status.Metrics
	schedulerNames []string
}

func (s statusSource) SchedulerNames() []string { return s.schedulerNames }

// endpoints also starts the status page's history, which runs until ctx ends.
func (o *listenOptions) endpoints(ctx context.Context, service *kube.Service, config engine.Config) ([]endpoint, error) {
	hookTLS, hookErr := tlsFrom(o.certFile, o.keyFile, o.clientCAFile)
	webhookTLS, webhookErr := o.webhookTLS()
	if err := errors.Join(hookErr, webhookErr); err != nil {
		return nil, err
	}
	metrics := status.NewMetrics(service)
	hooks, monitoring := probeRouter(service), probeRouter(service)
	extender.Register(hooks, service, metrics.ObserveHook)
	monitoring.Handle("/metrics", metrics.Handler())
	monitor := status.NewMonitor(statusSource{service, metrics, config.SchedulerNames})
	if o.status != "" {
		go monitor.Run(ctx)
	}
	return slices.DeleteFunc([]endpoint{
		// A web page open on this machine can reach loopback too.
		{"--listen", o.hooks, http.NewCrossOriginProtection().Handler(hooks), hookTLS},
		{"--status-listen", o.status, monitor, nil},
		{"--metrics-listen", o.metrics, monitoring, nil},
		{"--webhook-listen", o.webhook, webhook.NewHandler(service, config), webhookTLS},
		{"--pprof-listen", o.pprof, pprofRouter(), nil},
	}, func(e endpoint) bool { return e.address == "" }), nil
}

func probeRouter(service *kube.Service) *mux.Router {
	router := mux.NewRouter()
	router.Handle("/healthz", probe(service.Healthy))
	router.Handle("/readyz", probe(service.Ready))
	return router
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	}
}

func pprofRouter() *mux.Router {
	router := mux.NewRouter()
	router.HandleFunc("/debug/pprof/profile", pprof.Profile)
	router.HandleFunc("/debug/pprof/trace", pprof.Trace)
	router.PathPrefix("/debug/pprof/").HandlerFunc(pprof.Index)
	return router
}

func (o *listenOptions) webhookTLS() (*tls.Config, error) {
	if o.webhookCertDir == "" {
		return nil, nil
	}
	return tlsFrom(filepath.Join(o.webhookCertDir, v1.TLSCertKey), filepath.Join(o.webhookCertDir, v1.TLSPrivateKeyKey), "")
}

// tlsFrom returns nil without a certificate. The files are read again for each
// connection, so renewing them needs no restart; callers keep theirs open.
func tlsFrom(certFile, keyFile, clientCAFile string) (*tls.Config, error) {
	if certFile == "" {
		return nil, nil
	}
	load := func(*tls.ClientHelloInfo) (*tls.Config, error) {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("reading the certificate %s: %w", certFile, err)
		}
		config := &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}}
		if clientCAFile != "" {
			config.ClientAuth = tls.RequireAndVerifyClientCert
			if config.ClientCAs, err = cert.NewPool(clientCAFile); err != nil {
				return nil, fmt.Errorf("reading --client-ca-file: %w", err)
			}
		}
		return config, nil
	}
	_, err := load(nil)
	return &tls.Config{GetConfigForClient: load}, err
}
