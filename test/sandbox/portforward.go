package sandbox

import (
	"io"
	"net"
	"net/http"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// ServePortForward answers a port-forward request as a kubelet does. The pod has
// one port, for which an address stands.
func ServePortForward(w http.ResponseWriter, r *http.Request, port, address string) {
	if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
		return
	}
	connection := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			defer stream.Close()
			if headers := stream.Headers(); headers.Get(v1.StreamType) == v1.StreamTypeData && headers.Get(v1.PortHeader) == port {
				relay(stream, address)
			}
		}()
		return nil
	})
	if connection != nil {
		<-connection.CloseChan()
		connection.Close()
	}
}

func relay(stream io.ReadWriter, address string) {
	backend, err := net.Dial("tcp", address)
	if err != nil {
		go func() { _, _ = io.Copy(io.Discard, stream) }() // unread data would block the tunnel
		return
	}
	defer backend.Close()
	go func() {
		defer backend.Close()
		_, _ = io.Copy(backend, stream)
	}()
	_, _ = io.Copy(stream, backend)
}
