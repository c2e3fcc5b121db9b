package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/status/api"
)

const (
	// DefaultUIPort is the same for everyone, so that a link to the page can be sent on.
	DefaultUIPort = statusPort

	probeTimeout  = 5 * time.Second
	searchTimeout = 10 * time.Second
	// troubledPatience is enough for a replica to answer for its health.
	troubledPatience = 4 * time.Second
)

// ServeUI serves the acting replica's page on a loopback listener until ctx
// ends, and follows a failover. It fails only if it cannot connect at first.
func (c *Cluster) ServeUI(ctx context.Context, listener net.Listener, out io.Writer) error {
	client, err := c.Connect(ctx)
	if err != nil {
		return err
	}
	relay := &relay{cluster: c, out: out}
	relay.client.Store(client)
	defer func() { relay.client.Load().Close() }()

	server := &http.Server{Handler: relay, ReadHeaderTimeout: requestTimeout}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	fmt.Fprintf(out, "The page is at http://%s/ until you press Ctrl-C.\n", listener.Addr())
	for sleep(ctx, holdInterval) {
		select {
		case err := <-failed:
			return err
		default:
			relay.follow(ctx)
		}
	}
	return nil
}

// relay passes requests to the replica that last acted. It keeps that one until
// it finds another, since a replica in trouble can still say what is wrong.
type relay struct {
	cluster *Cluster
	out     io.Writer
	client  atomic.Pointer[Client]
	// trouble is why the last search failed; nil while connected.
	trouble atomic.Pointer[string]
}

func (r *relay) follow(ctx context.Context) {
	current := r.client.Load()
	checking, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if current.checkActing(checking) == nil {
		if r.trouble.Swap(nil) != nil {
			fmt.Fprintf(r.out, "Connected to %s.\n", current.Replica)
		}
		return
	}
	next, err := r.search(ctx)
	switch {
	case ctx.Err() != nil:
	case err == nil:
		r.client.Swap(next).Close()
		r.trouble.Store(nil)
		fmt.Fprintf(r.out, "Connected to %s.\n", next.Replica)
	case r.trouble.Swap(new(oneLine(err))) == nil:
		fmt.Fprintf(r.out, "Lost %s, and will keep trying: %s\n", current.Replica, oneLine(err))
	}
}

// search gives up early, because a replica that hangs would otherwise keep it
// from asking the standby again.
func (r *relay) search(ctx context.Context) (*Client, error) {
	ctx, cancel := context.WithCancel(ctx)
	limit := time.AfterFunc(searchTimeout, cancel)
	client, err := r.cluster.Connect(ctx)
	if err == nil {
		err = client.checkActing(ctx)
	}
	if !limit.Stop() {
		err = fmt.Errorf("no acting replica of Berth answered within %s", searchTimeout)
	}
	if err != nil {
		cancel()
		return nil, err
	}
	client.close = cancel // A port-forward lasts as long as its context.
	return client, nil
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	// Berth makes this check too, but sees only the Host that is sent on.
	if host := (&url.URL{Host: request.Host}).Hostname(); !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
		refuse(w, http.StatusForbidden, fmt.Sprintf("host %q is refused: use localhost or a loopback address", request.Host))
		return
	}
	target, err := url.Parse(r.client.Load().URL)
	if err != nil {
		r.unreachable(w, request, err)
		return
	}
	proxy := httputil.ReverseProxy{
		Rewrite:      func(out *httputil.ProxyRequest) { out.SetURL(target) },
		ErrorHandler: r.unreachable,
		ErrorLog:     log.New(io.Discard, "", 0),
	}
	ctx, giveUp := context.WithCancel(request.Context())
	defer giveUp()
	// A tunnel to a dead node is silent, not closed.
	go func() {
		for sleep(ctx, troubledPatience) {
			if r.trouble.Load() != nil {
				giveUp()
			}
		}
	}()
	proxy.ServeHTTP(w, request.WithContext(ctx))
}

func (r *relay) unreachable(w http.ResponseWriter, _ *http.Request, _ error) {
	message := "berth ui has lost Berth, and is reconnecting"
	if trouble := r.trouble.Load(); trouble != nil {
		message += ": " + *trouble
	}
	w.Header().Set("Refresh", "2") // for a browser that reloads the page meanwhile
	refuse(w, http.StatusServiceUnavailable, message)
}

func refuse(w http.ResponseWriter, code int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(api.Failure{Error: message}) // fails only if the reader has gone
}
