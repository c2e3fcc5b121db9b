package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/test/sandbox"
)

// forwardingAPIServer lists the pods a and b, and forwards to their replicas.
func forwardingAPIServer(replicas map[string]*httptest.Server) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/v1/namespaces/berth/pods", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"kind": "PodList", "apiVersion": "v1", "items": [{"metadata": {"name": "a"}}, {"metadata": {"name": "b"}}]}`)
	})
	routes.HandleFunc("POST /api/v1/namespaces/berth/pods/{pod}/portforward", func(w http.ResponseWriter, r *http.Request) {
		sandbox.ServePortForward(w, r, "8889", replicas[r.PathValue("pod")].Listener.Addr().String())
	})
	return routes
}

func TestUIKeepsItsPortThroughAFailover(t *testing.T) {
	t.Parallel()
	var leader atomic.Value
	leader.Store("a")
	replicas := map[string]*httptest.Server{}
	for _, name := range []string{"a", "b"} {
		replicas[name] = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(w).Encode(api.Replica{Acting: leader.Load() == name, SchedulerNames: []string{"replica " + name}})
		}))
		defer replicas[name].Close()
	}
	apiServer := httptest.NewServer(forwardingAPIServer(replicas))
	defer apiServer.Close()
	cluster := Cluster{BerthNamespace: "berth", Kubeconfig: filepath.Join(t.TempDir(), "config")}
	config := fmt.Sprintf("current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: %q}}]", apiServer.URL)
	if err := os.WriteFile(cluster.Kubeconfig, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var out strings.Builder
	ended := make(chan error, 1)
	go func() { ended <- cluster.ServeUI(ctx, listener, &out) }()
	answers := func(want string) {
		t.Helper()
		var got string
		if wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			got = fmt.Sprint((&Client{URL: "http://" + listener.Addr().String()}).describe(ctx))
			return strings.Contains(got, want), nil
		}) != nil {
			t.Fatalf("the answer is %s, want %q in it", got, want)
		}
	}

	answers("replica a")
	replicas["a"].Close()
	answers("pod berth/b is a standby")
	leader.Store("b")
	answers("replica b")
	stop()
	if err := <-ended; err != nil || !strings.Contains(out.String(), "Lost pod berth/a") || !strings.Contains(out.String(), "Connected to pod berth/b") {
		t.Errorf("ended with %v after:\n%s", err, &out)
	}
}

func TestUIGivesUpOnASilentTunnel(t *testing.T) {
	t.Parallel()
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer silent.Close()
	var r relay
	r.client.Store(&Client{URL: silent.URL})
	r.trouble.Store(new("no replica acts"))
	for host, want := range map[string]string{"localhost": "reconnecting: no replica acts", "example.com": "is refused"} {
		got := httptest.NewRecorder()
		r.ServeHTTP(got, httptest.NewRequest(http.MethodGet, "http://"+host+"/", http.NoBody))
		if !strings.Contains(got.Body.String(), want) {
			t.Errorf("host %s: got %s, want %q in it", host, got.Body, want)
		}
	}
}
