package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/test/sandbox"
)

func TestUIFollowsAFailover(t *testing.T) {
	c := start(t)
	c.showBerthAsPods()
	ui := c.launchCommand("ui --port 0")
	printed := regexp.MustCompile(`(http://\S+)/ `)
	c.Eventually("ui prints an address", func() bool { return printed.MatchString(ui.Log()) })
	address := printed.FindStringSubmatch(ui.Log())[1]
	c.healthSays(address, "")
	if code, _ := c.ask(address+"/", "example.com"); code != http.StatusForbidden {
		t.Errorf("status %d for another site's Host, want 403", code)
	}
	c.commandFails("ui --port "+address[strings.LastIndex(address, ":")+1:], "--port", "address already in use")

	c.Berth.Kill()
	c.Eventually("ui says that it is reconnecting", func() bool {
		code, body := c.ask(address+api.QueuesPath, "")
		return code == http.StatusServiceUnavailable && strings.Contains(body, "reconnecting")
	})

	c.Eventually("ui prints its loss", func() bool { return strings.Contains(ui.Log(), "Lost pod") })

	// The standby's kube-scheduler takes the Lease, and then hangs.
	hostname, err := os.Hostname()
	c.must("reading the host's name", err)
	_, err = c.Client.CoordinationV1().Leases(berthNamespace).Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: "unheld"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(hostname + "_1"), RenewTime: new(metav1.NewMicroTime(time.Now().Add(-time.Minute)))},
	}, metav1.CreateOptions{})
	c.must("taking the Lease", err)
	c.healthSays(address, "kube-scheduler has not renewed its Lease")
	if code, body := c.ask(address+api.QueuesPath, ""); code != http.StatusOK || !strings.Contains(body, `"root"`) {
		t.Errorf("after the failover, the queues are %d %s", code, body)
	}
	if state := ui.Stop(); !state.Success() || !hasWords(ui.Log(), []string{"Lost pod berth-system/berth-b", "Connected to pod berth-system/berth-a"}) {
		t.Errorf("ui ended with %v:\n%s", state, ui.Log())
	}
	c.Berth.Start() // for the check of its books that ends every case
}

func TestHealthNamesWhatHangs(t *testing.T) {
	c := start(t, withNodes(1, "4"))
	hang := func(process *sandbox.Process, meanwhile func()) {
		c.healthSays(c.statusURL, "")
		process.Signal(syscall.SIGSTOP)
		defer process.Signal(syscall.SIGCONT)
		meanwhile()
	}
	hang(c.Scheduler, func() {
		c.pod("web", "1")
		c.healthSays(c.statusURL, "has left 1 pod untried")
	})
	hang(c.APIServer, func() { c.healthSays(c.statusURL, "The API server did not answer") })
	c.healthSays(c.statusURL, "")
}

// healthSays waits for the first problem to contain want or, if that is empty, for there to be none.
func (c *cluster) healthSays(address, want string) {
	c.t.Helper()
	c.Eventually("health says "+want, func() bool {
		var health api.Health
		if code, body := c.ask(address+api.HealthPath, ""); code != http.StatusOK || json.Unmarshal([]byte(body), &health) != nil {
			return false
		}
		if len(health.Problems) == 0 {
			return want == ""
		}
		return want != "" && strings.Contains(health.Problems[0].Message, want)
	})
}

// ask fails the test if nothing listens. An empty host is the URL's own.
func (c *cluster) ask(url, host string) (code int, body string) {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, url, http.NoBody)
	c.must("making a request", err)
	request.Host = host
	response, err := http.DefaultClient.Do(request)
	c.must("asking for "+url, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	c.must("reading "+url, err)
	return response.StatusCode, string(text)
}
