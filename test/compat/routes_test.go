package compat

import (
	"fmt"
	"net/http"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/berth/berth/test/sandbox"
)

// Each line of routes.txt has a listener, a request with no body, and its status.
func TestEveryReleasedRouteAnswers(t *testing.T) {
	c := sandbox.Shared(t)
	c.Create(sandbox.Pod("waiting", "1"))
	flags, urls := []string{"--webhook-cert-dir=" + c.CertDir}, map[string]string{}
	for listener, scheme := range map[string]string{"--status-listen": "http", "--metrics-listen": "http", "--pprof-listen": "http", "--webhook-listen": "https"} {
		address := sandbox.FreeAddress(t)
		flags, urls[listener] = append(flags, listener+"="+address), scheme+"://"+address
	}
	urls["--listen"] = c.StartBerth(flags...).URL
	client, err := rest.HTTPClientFor(rest.AnonymousClientConfig(c.Config))
	sandbox.Must(t, "making a client", err)

	for _, line := range releasedLines(t, "routes.txt") {
		var listener, method, target string
		var want int
		_, err := fmt.Sscan(line, &listener, &method, &target, &want)
		sandbox.Must(t, "reading "+line, err)
		request, err := http.NewRequestWithContext(t.Context(), method, urls[listener]+target, nil)
		sandbox.Must(t, line, err)
		response, err := client.Do(request)
		sandbox.Must(t, line, err)
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%s: got %s", line, response.Status)
		}
	}
}
