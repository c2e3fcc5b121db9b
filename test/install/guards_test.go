package install

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/berth/berth/internal/schedulerconfig"
	"github.com/berth/berth/test/sandbox"
)

// installations are the two ways to install Berth.
var installations = map[string]struct {
	install                             func(testing.TB, *sandbox.Cluster, ...string) *Installation
	user, schedulerName, leaseNamespace string
}{
	"chart":      {Chart, chartUser, "berth", namespace},
	"static pod": {StaticPod, staticPodUser, v1.DefaultSchedulerName, metav1.NamespaceSystem},
}

// A port-forward arrives as a connection on loopback, as these callers do.
func TestOnlyKubeSchedulerCanCallTheHooks(t *testing.T) {
	for name, way := range installations {
		t.Run(name, func(t *testing.T) {
			c := sandbox.Shared(t)
			c.StartKubelets(sandbox.KubeletOptions{})
			c.AddNodes(sandbox.Nodes("node", 2, "2")...)
			replica := way.install(t, c).StartReplica("")
			forBerth := func(pod *v1.Pod) { pod.Spec.SchedulerName = way.schedulerName }
			c.WaitRunning(c.Create(sandbox.Pods("train", 2, "2", sandbox.Gang("train", 2), forBerth)...)...)

			ownFile := flagValues(replica.Berth.Args, "--tls-cert-file")[0]
			otherText, err := schedulerconfig.NewCertificate()
			sandbox.Must(t, "making a certificate", err)
			post := func(url string, certificateFiles ...string) string {
				return postEmpty(t, url, ownFile, certificateFiles)
			}
			for _, hook := range []string{"/filter", "/prioritize", "/preempt", "/bind"} {
				url := replica.Berth.URL + hook
				if got := post(url, ownFile); !strings.Contains(got, "malformed") {
					t.Errorf("%s with the replica's certificate: got %q, want the hook's own answer", hook, got)
				}
				for caller, got := range map[string]string{
					"plain HTTP":                    post(strings.Replace(url, "https:", "http:", 1)),
					"no certificate":                post(url),
					"another replica's certificate": post(url, c.WriteFile("other.pem", otherText)),
				} {
					if strings.Contains(got, "malformed") {
						t.Errorf("%s with %s reached the hook: %s", hook, caller, got)
					}
				}
			}
		})
	}
}

// Over TLS the calls share HTTP/2 connections, each of which takes 250 at once.
// Every member's bind call stays open until the last has arrived.
func TestGangOutgrowsOneConnection(t *testing.T) {
	const members = 260
	c := sandbox.Shared(t)
	c.Timeout = 3 * time.Minute
	c.AddNodes(sandbox.Nodes("node", 3, "2")...)
	StaticPod(t, c).StartReplica("")
	c.WaitBound(c.Create(sandbox.Pods("train", members, "10m", sandbox.Gang("train", members))...)...)
}

// postEmpty returns the answer to a POST with no body, or the error.
func postEmpty(t *testing.T, url, caFile string, certificateFiles []string) string {
	t.Helper()
	roots, err := cert.NewPool(caFile)
	sandbox.Must(t, "reading the CA", err)
	config := &tls.Config{RootCAs: roots}
	for _, file := range certificateFiles {
		pair, err := tls.LoadX509KeyPair(file, file)
		sandbox.Must(t, "reading a certificate", err)
		config.Certificates = append(config.Certificates, pair)
	}
	client := http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	response, err := client.Post(url, "application/json", nil)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a short body fails the caller's check
	return string(body)
}

func TestBerthHasKubeSchedulersAPIPriority(t *testing.T) {
	for name, way := range installations {
		t.Run(name, func(t *testing.T) {
			c := sandbox.Shared(t)
			way.install(t, c)
			for path, level := range map[string]string{
				fmt.Sprintf("/apis/coordination.k8s.io/v1/namespaces/%s/leases/any", way.leaseNamespace): "leader-election",
				"/api/v1/namespaces/default/pods": "workload-high",
				"/api/v1/nodes":                   "workload-high",
			} {
				c.Eventually(path+" is served at "+level, func() bool { return priorityLevelOf(t, c, way.user, path) == level })
			}
		})
	}
}

// priorityLevelOf returns the level at which the API server says that it served a GET.
func priorityLevelOf(t *testing.T, c *sandbox.Cluster, user, path string) string {
	t.Helper()
	config := rest.CopyConfig(c.Config)
	config.Impersonate.UserName = user
	client, err := rest.HTTPClientFor(config)
	sandbox.Must(t, "making a client", err)
	response, err := client.Get(config.Host + path)
	sandbox.Must(t, "getting "+path, err)
	defer response.Body.Close()
	levels, err := c.Client.FlowcontrolV1().PriorityLevelConfigurations().List(t.Context(), metav1.ListOptions{})
	sandbox.Must(t, "listing priority levels", err)
	for _, level := range levels.Items {
		if string(level.UID) == response.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID) {
			return level.Name
		}
	}
	return ""
}
