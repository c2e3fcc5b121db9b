package operators

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth/berth/test/sandbox"
)

// operator is a controller that is built from its Go module.
type operator struct {
	name string
	// pinnedBy is the directory of the go.mod that has its version.
	pinnedBy, module, mainPackage string
	// crds are patterns, and webhooks a file, within the module.
	crds     []string
	webhooks string
	// needsCertificates means that it serves webhooks, registered or not.
	needsCertificates bool
	// configure gives the process its arguments.
	configure func(*cluster, *sandbox.Process, addresses)
}

type addresses struct{ probe, webhook string }

func (a addresses) webhookPort() string {
	_, port, _ := net.SplitHostPort(a.webhook)
	return port
}

// certDir is where the operators expect their Secret to be mounted. Not all of
// them have a setting for it.
const certDir = "/tmp/k8s-webhook-server/serving-certs"

var (
	jobSet = operator{
		name: "jobset", pinnedBy: "programs", module: "sigs.k8s.io/jobset",
		crds: []string{"config/components/crd/bases/*.yaml"}, webhooks: "config/components/webhook/manifests.yaml",
		needsCertificates: true, configure: configFile("config.jobset.x-k8s.io/v1alpha1", "internalCertManagement"),
	}
	leaderWorkerSet = operator{
		name: "lws", pinnedBy: "programs", module: "sigs.k8s.io/lws", mainPackage: "/cmd",
		crds: []string{"config/crd/bases/*.yaml"}, webhooks: "config/webhook/manifests.yaml",
		needsCertificates: true, configure: configFile("config.lws.x-k8s.io/v1alpha1", "internalCertManagement"),
	}
	trainer = operator{
		name: "trainer", pinnedBy: "programs/trainer", module: "github.com/kubeflow/trainer/v2", mainPackage: "/cmd/trainer-controller-manager",
		crds: []string{"manifests/base/crds/trainer.*.yaml"}, webhooks: "manifests/base/webhook/manifests.yaml",
		needsCertificates: true, configure: configFile("config.trainer.kubeflow.org/v1alpha1", "certManagement"),
	}
	kubeRay = operator{
		name: "kuberay", pinnedBy: "programs", module: "github.com/ray-project/kuberay/ray-operator",
		crds: []string{"config/crd/bases/*.yaml"},
		configure: func(_ *cluster, p *sandbox.Process, a addresses) {
			// Through the proxy, its calls to Ray's dashboard end at the API server.
			p.Args = []string{"--enable-leader-election=false", "--metrics-addr=0", "--health-probe-bind-address=" + a.probe, "--use-kubernetes-proxy"}
			p.ReadyURL = "http://" + a.probe + "/readyz"
		},
	}
	mpiOperator = operator{
		name: "mpi-operator", pinnedBy: "programs", module: "github.com/kubeflow/mpi-operator", mainPackage: "/cmd/mpi-operator",
		crds: []string{"manifests/base/kubeflow.org_mpijobs.yaml"},
		configure: func(_ *cluster, p *sandbox.Process, _ addresses) {
			p.Args = []string{"--lock-namespace=kube-system", "--kube-api-qps=100"}
		},
	}
	volcano = operator{
		name: "volcano", pinnedBy: "programs", module: "volcano.sh/volcano", mainPackage: "/cmd/controller-manager",
		crds: []string{"config/crd/volcano/bases/*.yaml"},
		configure: func(c *cluster, p *sandbox.Process, _ addresses) {
			// Volcano's scheduler would have made this queue.
			c.Apply("{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: default}, spec: {weight: 1}}")
			p.Args = []string{"--kubeconfig=" + c.Kubeconfig, "--leader-elect=false", "--controllers=+job-controller"}
		},
	}
)

func sparkOperator(sparkHome string) operator {
	return operator{
		name: "spark-operator", pinnedBy: "programs/spark", module: "github.com/kubeflow/spark-operator/v2", mainPackage: "/cmd/operator",
		crds: []string{"config/crd/bases/*.yaml"},
		configure: func(c *cluster, p *sandbox.Process, a addresses) {
			// It runs spark-submit against the address that a pod would be given.
			host, port, _ := net.SplitHostPort(strings.TrimPrefix(c.Config.Host, "https://"))
			p.Env = append(p.Env, "SPARK_HOME="+sparkHome, "SPARK_LOCAL_IP=127.0.0.1", "KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port)
			p.Args = []string{"controller", "start", "--enable-ui-service=false", "--health-probe-bind-address=" + a.probe}
			p.ReadyURL = "http://" + a.probe + "/readyz"
		},
	}
}

func trainingOperator(flags ...string) operator {
	return operator{
		name: "training-operator", pinnedBy: "programs", module: "github.com/kubeflow/training-operator", mainPackage: "/cmd/training-operator.v1",
		crds: []string{"manifests/base/crds/*_pytorchjobs.yaml", "manifests/base/crds/*_tfjobs.yaml"}, needsCertificates: true,
		configure: func(c *cluster, p *sandbox.Process, a addresses) {
			// It always manages certificates, and waits until it has put them in these.
			c.AddNamespace("kubeflow")
			c.Apply(`
{apiVersion: v1, kind: Secret, metadata: {name: training-operator-webhook-cert, namespace: kubeflow}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: validator.training-operator.kubeflow.org}, webhooks: [{
  name: unused.kubeflow.org, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "https://` + a.webhook + `"}}]}`)
			p.Args = append([]string{
				"--enable-scheme=pytorchjob", "--enable-scheme=tfjob", "--metrics-bind-address=0",
				"--health-probe-bind-address=" + a.probe, "--webhook-server-port=" + a.webhookPort(),
			}, flags...)
			p.ReadyURL = "http://" + a.probe + "/readyz"
		},
	}
}

// configFile writes the kind of configuration that three of the operators share.
func configFile(apiVersion, certificatesKey string) func(*cluster, *sandbox.Process, addresses) {
	return func(c *cluster, p *sandbox.Process, a addresses) {
		config := fmt.Sprintf(`
apiVersion: %s
kind: Configuration
%s: {enable: false}
leaderElection: {leaderElect: false}
metrics: {bindAddress: "0"}
health: {healthProbeBindAddress: %q}
webhook: {host: 127.0.0.1, port: %s}
`, apiVersion, certificatesKey, a.probe, a.webhookPort())
		p.Args, p.ReadyURL = []string{"--config=" + c.WriteFile("config.yaml", []byte(config))}, "http://"+a.probe+"/readyz"
	}
}

func (c *cluster) installCRDs(o operator) {
	c.t.Helper()
	args := []string{"create"}
	for _, pattern := range o.crds {
		files, err := filepath.Glob(filepath.Join(sandbox.Source(c.t, o.pinnedBy, o.module), pattern))
		sandbox.Must(c.t, "finding the CRDs", err)
		for _, file := range files {
			args = append(args, "--filename="+file)
		}
	}
	c.Kubectl(args...)
	c.Eventually("the CRDs are established", func() bool {
		const pending = `{{range .items}}{{$ok := false}}{{range .status.conditions}}` +
			`{{if and (eq .type "Established") (eq .status "True")}}{{$ok = true}}{{end}}{{end}}{{if not $ok}}{{.metadata.name}}{{end}}{{end}}`
		return c.Kubectl("get", "crd", "--output=go-template="+pending) == ""
	})
}

// start installs an operator in a cluster whose Berth is already running.
func (c *cluster) start(o operator) {
	c.t.Helper()
	p := c.NewProcess(sandbox.Tool(c.t, o.pinnedBy, o.name, o.module+o.mainPackage))
	c.installCRDs(o)
	if o.needsCertificates {
		c.mountCertificates()
	}
	a := addresses{sandbox.FreeAddress(c.t), sandbox.FreeAddress(c.t)}
	p.Env = []string{"KUBECONFIG=" + c.Kubeconfig, "TMPDIR=/tmp"}
	o.configure(c, p, a)
	p.Start()
	if o.webhooks != "" {
		c.registerWebhooks(filepath.Join(sandbox.Source(c.t, o.pinnedBy, o.module), o.webhooks), a.webhook)
	}
}

func (c *cluster) mountCertificates() {
	sandbox.Must(c.t, "making "+certDir, os.MkdirAll(certDir, 0o700))
	for _, name := range []string{"tls.crt", "tls.key"} {
		content, err := os.ReadFile(filepath.Join(c.CertDir, name))
		sandbox.Must(c.t, "reading "+name, err)
		sandbox.Must(c.t, "writing "+name, os.WriteFile(filepath.Join(certDir, name), content, 0o600))
	}
}

var documentBreak = regexp.MustCompile(`(?m)^---$`)

// registerWebhooks applies an operator's own webhook configurations, with a URL
// in place of their Service.
func (c *cluster) registerWebhooks(file, address string) {
	c.t.Helper()
	text, err := os.ReadFile(file)
	sandbox.Must(c.t, "reading the webhooks", err)
	for _, document := range documentBreak.Split(string(text), -1) {
		// The validating kind has the same fields, but one.
		var config admissionv1.MutatingWebhookConfiguration
		sandbox.Must(c.t, "decoding the webhooks", yaml.Unmarshal([]byte(document), &config))
		if len(config.Webhooks) == 0 {
			continue
		}
		config.Name += "-" + config.Webhooks[0].Name
		for i, hook := range config.Webhooks {
			config.Webhooks[i].ClientConfig = admissionv1.WebhookClientConfig{URL: new("https://" + address + *hook.ClientConfig.Service.Path), CABundle: c.CA}
		}
		edited, err := yaml.Marshal(config)
		sandbox.Must(c.t, "encoding the webhooks", err)
		c.Apply(string(edited))
	}
}
