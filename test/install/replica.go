package install

import (
	"net"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth/berth/test/sandbox"
)

// Replica is one Berth and its kube-scheduler, with their shipped arguments and
// configuration. Only their ports and the paths of their files differ.
type Replica struct {
	Berth     *sandbox.Berth
	Scheduler *sandbox.Process
	// Hostname is what both processes see; empty means the machine's.
	Hostname  string
	StatusURL string

	installation *Installation
	addresses    map[string]string // by shipped port
	files        map[string]string // by shipped path
	berthUser    authenticationv1.UserInfo
	liveness     liveness
}

// StartReplica starts Berth, with these flags added, and then kube-scheduler.
// A hostname needs Linux, unshare(1) and user namespaces.
func (i *Installation) StartReplica(hostname string, berthFlags ...string) *Replica {
	i.t.Helper()
	r := &Replica{Hostname: hostname, installation: i, addresses: map[string]string{}}
	r.writeCertificate()
	r.startBerth(berthFlags)
	r.startScheduler()
	return r
}

func (r *Replica) writeCertificate() {
	t, args := r.installation.t, slices.Clone(r.installation.certificateArgs)
	t.Helper()
	last, file := len(args)-1, filepath.Join(t.TempDir(), "hooks.pem")
	r.files = map[string]string{args[last]: file}
	args[last] = file
	if output, err := exec.Command(sandbox.Binary(t, "berth"), args...).CombinedOutput(); err != nil {
		t.Fatalf("writing the hooks' certificate: %v: %s", err, output)
	}
}

func (r *Replica) startBerth(flags []string) {
	i := r.installation
	i.t.Helper()
	kubeconfig := i.kubeconfig(i.berth)
	r.berthUser = r.whoIs(kubeconfig)
	r.Berth = i.cluster.NewBerth()
	r.Berth.Args = slices.Concat(r.localArgs(i.berth.Args), flags, []string{"--kubeconfig=" + kubeconfig})
	r.Berth.URL = "https://" + flagValues(r.Berth.Args, "--listen")[0]
	r.Berth.ReadyURL = r.probeURL(i.berth.ReadinessProbe)
	r.StatusURL = "http://" + flagValues(r.Berth.Args, "--status-listen")[0]
	r.start(r.Berth.Process)
}

func (r *Replica) startScheduler() {
	i := r.installation
	i.t.Helper()
	kubeconfig := i.kubeconfig(i.scheduler)
	flags := slices.DeleteFunc(slices.Clone(i.scheduler.Args), func(arg string) bool { return strings.HasPrefix(arg, "--config=") })
	r.Scheduler = i.cluster.NewScheduler(sandbox.SchedulerOptions{
		Config:         i.schedulerConfig,
		LeaderElection: true,
		Flags:          append(flags, "--authentication-kubeconfig="+kubeconfig, "--authorization-kubeconfig="+kubeconfig),
		Edit: func(config *schedulerv1.KubeSchedulerConfiguration) {
			config.ClientConnection.Kubeconfig = kubeconfig
			hooks, err := url.Parse(config.Extenders[0].URLPrefix)
			sandbox.Must(i.t, "reading the extender's URL", err)
			hooks.Host = r.address(hooks.Port())
			config.Extenders[0].URLPrefix = hooks.String()
			tls := config.Extenders[0].TLSConfig
			tls.CAFile, tls.CertFile, tls.KeyFile = r.files[tls.CAFile], r.files[tls.CertFile], r.files[tls.KeyFile]
		},
	})
	r.start(r.Scheduler)
}

// localArgs moves each listener to a free port, and each certificate to a local one.
func (r *Replica) localArgs(shipped []string) []string {
	i := r.installation
	args := slices.Clone(shipped)
	for n, arg := range args {
		switch flag, value, _ := strings.Cut(arg, "="); {
		case strings.HasSuffix(flag, "-listen"):
			_, port, err := net.SplitHostPort(value)
			sandbox.Must(i.t, "reading "+flag, err)
			r.addresses[port] = sandbox.FreeAddress(i.t)
			args[n] = flag + "=" + r.addresses[port]
		case r.files[value] != "":
			args[n] = flag + "=" + r.files[value]
		case flag == "--webhook-cert-dir":
			args[n] = flag + "=" + i.cluster.CertDir
		}
	}
	return args
}

func (r *Replica) address(shippedPort string) string {
	r.installation.t.Helper()
	address, ok := r.addresses[shippedPort]
	if !ok {
		r.installation.t.Fatalf("Berth does not listen on port %s", shippedPort)
	}
	return address
}

// start runs a process under the replica's hostname, which kube-scheduler has no flag for.
func (r *Replica) start(p *sandbox.Process) {
	i := r.installation
	i.t.Helper()
	if r.Hostname != "" {
		const script = `hostname "$0" && exec "$@"`
		p.Path, p.Args = "unshare", append([]string{"--user", "--map-root-user", "--uts", "sh", "-c", script, r.Hostname, p.Path}, p.Args...)
	}
	p.Start()
}

func (r *Replica) whoIs(kubeconfig string) authenticationv1.UserInfo {
	t := r.installation.t
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	sandbox.Must(t, "reading a kubeconfig", err)
	review, err := kubernetes.NewForConfigOrDie(config).AuthenticationV1().SelfSubjectReviews().
		Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	sandbox.Must(t, "asking who Berth is", err)
	return review.Status.UserInfo
}

// SchedulerMetrics returns what kube-scheduler serves an administrator at /metrics.
func (r *Replica) SchedulerMetrics() string {
	i := r.installation
	i.t.Helper()
	server, err := url.Parse(r.Scheduler.ReadyURL)
	sandbox.Must(i.t, "reading kube-scheduler's URL", err)
	return i.cluster.Kubectl("get", "--raw=/metrics", "--server=https://"+server.Host)
}
