// Package extender answers kube-scheduler's four extender hooks, in the wire
// format of k8s.io/kube-scheduler/extender/v1: with node names, or with whole
// Node objects.
package extender

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/goccy/go-json"
	"github.com/gorilla/mux"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// maxRequestBytes admits 5,000 whole Node objects of 50 KiB each.
	maxRequestBytes = 256 << 20
	// maxBindBytes is ample for four names.
	maxBindBytes = 64 << 10
	// maxPooledBytes keeps one large request from pinning its buffer.
	maxPooledBytes = 1 << 20
)

// Scheduler makes the decisions. An error from any method but Bind means that
// it cannot decide now.
type Scheduler interface {
	Filter(ctx context.Context, request FilterRequest) (FilterResult, error)
	Prioritize(ctx context.Context, pod types.UID, nodes []string) ([]int64, error)
	Preempt(ctx context.Context, pod *Pod, candidates map[string][]types.UID) (map[string][]types.UID, error)
	Bind(ctx context.Context, pod PodRef, node string) error
}

// Register adds /filter, /prioritize, /preempt and /bind to a router. observe
// is told how long each well-formed call took.
func Register(router *mux.Router, scheduler Scheduler, observe func(hook string, took time.Duration)) {
	h := hooks{router: router, scheduler: scheduler, observe: observe}
	route(h, "filter", maxRequestBytes, h.filter)
	route(h, "prioritize", maxRequestBytes, h.prioritize)
	route(h, "preempt", maxRequestBytes, h.preempt)
	route(h, "bind", maxBindBytes, h.bind)
}

type hooks struct {
	router    *mux.Router
	scheduler Scheduler
	observe   func(string, time.Duration)
}

// arguments is the body of a hook call.
type arguments interface{ check() error }

func route[A arguments, R any](h hooks, name string, limit int64, answer func(context.Context, *A) (R, error)) {
	h.router.Methods(http.MethodPost).Path("/" + name).HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		var args A
		if err := decode(w, r, limit, &args); err != nil {
			refuse(w, name, err)
			return
		}
		result, err := answer(r.Context(), &args)
		h.observe(name, time.Since(start))
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		respond(w, result)
	})
}

// respond states the length, and sends nothing after the value. kube-scheduler
// stops reading at its last brace, and drops a connection that has more to read.
func respond[R any](w http.ResponseWriter, result R) {
	body, err := json.Marshal(result)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	// This fails only if the caller has hung up.
	_, _ = w.Write(body)
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// decode reads the body to its end, which is also what lets net/http notice a
// caller that hangs up.
func decode[A arguments](w http.ResponseWriter, r *http.Request, limit int64, args *A) error {
	if r.ContentLength > limit {
		return &http.MaxBytesError{Limit: limit}
	}
	body, _ := buffers.Get().(*bytes.Buffer)
	defer func() {
		if body.Cap() <= maxPooledBytes {
			body.Reset()
			buffers.Put(body)
		}
	}()
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, limit)); err != nil {
		return err
	}
	if err := json.Unmarshal(body.Bytes(), args); err != nil {
		return err
	}
	return (*args).check()
}

func refuse(w http.ResponseWriter, hook string, err error) {
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		http.Error(w, fmt.Sprintf("the %s request is larger than the limit of %d bytes", hook, tooLarge.Limit), http.StatusRequestEntityTooLarge)
		return
	}
	http.Error(w, fmt.Sprintf("malformed %s request: %v", hook, err), http.StatusBadRequest)
}
