package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/status/api"
)

const (
	requestTimeout = 30 * time.Second
	holdInterval   = 2 * time.Second
	// mostWorkloads is the highest limit that the status API takes.
	mostWorkloads = 20_000
)

// Client reads one replica's status API.
type Client struct {
	// URL is where the API and the page are, for as long as the client is open.
	URL string
	// Replica names what answers, for people.
	Replica string

	close func()
}

// Connect reaches the acting replica. Close the client when done.
func (c *Cluster) Connect(ctx context.Context) (*Client, error) {
	if c.StatusURL == "" {
		return c.forwardToActing(ctx)
	}
	address, err := url.Parse(c.StatusURL)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return nil, fmt.Errorf("--status-url %q is not a URL such as http://127.0.0.1:%d", c.StatusURL, statusPort)
	}
	return &Client{URL: strings.TrimSuffix(c.StatusURL, "/"), Replica: c.StatusURL, close: func() {}}, nil
}

// Close ends the port-forward, if there is one.
func (c *Client) Close() { c.close() }

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

func (c *Client) checkActing(ctx context.Context) error {
	replica, err := c.describe(ctx)
	if err != nil {
		return err
	}
	return c.whyIdle(replica)
}

func (c *Client) whyIdle(replica api.Replica) error {
	switch {
	case replica.Access.CutOff != "":
		return fmt.Errorf("%s: %s", c.Replica, printable(replica.Access.CutOff))
	case !replica.Acting:
		return fmt.Errorf("%s is a standby, or still starting", c.Replica)
	}
	return nil
}

func (c *Client) describe(ctx context.Context) (api.Replica, error) {
	return get[api.Replica](ctx, c, api.ReplicaPath, nil)
}

// Queues returns all queues, parents first.
func (c *Cluster) Queues(ctx context.Context) (api.Queues, error) {
	return fetch[api.Queues](ctx, c, api.QueuesPath, nil)
}

// Workloads returns the gangs and the waiting workloads of one namespace, or of
// every one if it is empty. With all, it returns the running plain ones too.
func (c *Cluster) Workloads(ctx context.Context, namespace string, all bool) (api.Workloads, error) {
	query := url.Values{"namespace": {namespace}, "all": {strconv.FormatBool(all)}, "limit": {strconv.Itoa(mostWorkloads)}}
	list, err := fetch[api.Workloads](ctx, c, api.WorkloadsPath, query)
	if c.mayNotReachBerth(ctx, err) {
		return c.reportedWorkloads(ctx, namespace, all)
	}
	return list, err
}

// Usage returns what each queue and user has had.
func (c *Cluster) Usage(ctx context.Context) (api.UsageReport, error) {
	return fetch[api.UsageReport](ctx, c, api.UsagePath, nil)
}

// Why explains a pod or a gang.
func (c *Cluster) Why(ctx context.Context, namespace, name string) (api.Explanation, error) {
	x, err := fetch[api.Explanation](ctx, c, api.WhyPath, url.Values{"namespace": {namespace}, "name": {name}})
	if c.mayNotReachBerth(ctx, err) {
		return c.reportedWhy(ctx, namespace, name)
	}
	return x, err
}

// fetch connects for one request.
func fetch[T any](ctx context.Context, c *Cluster, path string, query url.Values) (body T, err error) {
	client, err := c.Connect(ctx)
	if err != nil {
		return body, err
	}
	defer client.Close()
	return get[T](ctx, client, path, query)
}

func get[T any](ctx context.Context, c *Client, path string, query url.Values) (body T, err error) {
	return call[T](ctx, c, http.MethodGet, path+"?"+query.Encode(), http.NoBody)
}

func post[T, Question any](ctx context.Context, c *Client, path string, question Question) (body T, err error) {
	text, err := json.Marshal(question)
	if err != nil {
		return body, err
	}
	return call[T](ctx, c, http.MethodPost, path, bytes.NewReader(text))
}

func call[T any](ctx context.Context, c *Client, method, target string, content io.Reader) (body T, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.URL+target, content)
	if err != nil {
		return body, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return body, fmt.Errorf("%s does not answer (is berth serve running with --status-listen?): %w", c.Replica, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return body, c.failure(response)
	}
	if err := json.NewDecoder(response.Body).Decode(&body); err != nil {
		return body, fmt.Errorf("reading %s from %s: %w", request.URL.Path, c.Replica, err)
	}
	return body, nil
}

func (c *Client) failure(response *http.Response) error {
	var failure api.Failure
	if err := json.NewDecoder(response.Body).Decode(&failure); err != nil || failure.Error == "" {
		return fmt.Errorf("%s is not Berth's status API: %s answers %d", c.Replica, response.Request.URL.Path, response.StatusCode)
	}
	return errors.New(printable(failure.Error))
}
