package e2e

import (
	"context"
	"net/http"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// probeFails waits until one of Berth's probes fails with each of the texts.
func (c *cluster) probeFails(path string, texts ...string) {
	c.t.Helper()
	c.Eventually(path+" fails with "+strings.Join(texts, "; "), func() bool {
		_, err := c.Fetch(c.Berth.URL + path)
		return err != nil && hasWords(err.Error(), texts)
	})
}

// kube-scheduler has credentials of its own, and keeps the Lease unless Berth's /healthz fails.
func TestBerthThatIsCutOffSaysSoAndFailsItsProbes(t *testing.T) {
	t.Parallel()
	const cutOff = "cut off from the API server"
	for name, test := range map[string]struct {
		fault fault
		flags []string
		cause string
	}{
		"its certificate has expired": {
			refuse(apierrors.NewUnauthorized("Unauthorized")), []string{"--lease=berth-system/berth-scheduler", "--hostname=here"}, "Unauthorized",
		},
		"its network fails, and it follows no Lease": {func(http.ResponseWriter, *http.Request, http.Handler) { hangUp() }, nil, "cannot read"},
	} {
		t.Run(name, func(t *testing.T) {
			c := startWithoutBerth(t, withNodes(1, "2"))
			c.Apply(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: berth-scheduler, namespace: berth-system}, spec: {holderIdentity: here_1}}`)
			p, throughProxy := c.proxyAPIServer()
			watching, drop := context.WithCancel(t.Context())
			defer drop()
			p.inject(on(isWatch, endWith(watching)))
			c.startBerth(throughProxy, withFlags(test.flags...))
			c.starts(c.pod("before", "1")...)

			p.inject(test.fault)
			drop()
			c.probeFails("/readyz", cutOff, test.cause)
			pod := c.pod("during", "1")
			c.describes(pod[0], cutOff)
			c.commandComesToFail(c.doctor(), "failed replica", cutOff)
			c.probeFails("/healthz", cutOff)

			p.heal()
			c.starts(pod...)
			for _, path := range []string{"/readyz", "/healthz"} {
				_, err := c.Fetch(c.Berth.URL + path)
				c.must("probing a Berth that is back", err)
			}
		})
	}
}
