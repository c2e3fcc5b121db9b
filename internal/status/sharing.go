package status

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/engine"
)

const (
	// restFactor lets the three kinds of reader have the engine for 4% of the time together.
	restFactor = 75
	// maxSavedRest lets a quiet Berth answer a few dear questions at once.
	maxSavedRest = 10 * time.Second
	// maxOwedRest keeps a read that waited out a stuck engine from being the last for an hour.
	maxOwedRest = 15 * time.Second
)

// allowance makes reads rest in proportion to the time that they take. That time
// includes the wait for the lock, so readers yield more to a busy scheduler.
type allowance struct{ next time.Time }

func (a *allowance) spend(read func()) {
	start := time.Now()
	read()
	if earliest := start.Add(-maxSavedRest); a.next.Before(earliest) {
		a.next = earliest
	}
	a.next = a.next.Add(restFactor * time.Since(start))
	if latest := time.Now().Add(maxOwedRest); a.next.After(latest) {
		a.next = latest
	}
}

// rationedSource gives the last snapshot again until it may take a new one.
type rationedSource struct {
	Source

	mu        sync.Mutex
	allowance allowance
	// latest can be read while a snapshot waits for a stuck engine.
	latest atomic.Pointer[reading]
}

type reading struct {
	snapshot engine.Snapshot
	acting   bool
}

func (s *rationedSource) Snapshot() (engine.Snapshot, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.read()
	return last.snapshot, last.acting
}

// refresh brings latest up to date, unless another reader is doing so.
func (s *rationedSource) refresh() {
	if s.mu.TryLock() {
		defer s.mu.Unlock()
		s.read()
	}
}

func (s *rationedSource) read() *reading {
	last := s.latest.Load()
	if last == nil || !last.acting || !time.Now().Before(s.allowance.next) {
		last = &reading{}
		s.allowance.spend(func() { last.snapshot, last.acting = s.Source.Snapshot() })
		s.latest.Store(last)
	}
	return last
}

// ration serves one request at a time, within an allowance.
func ration(next http.Handler) http.Handler {
	// A channel, unlike a mutex, serves in order of arrival.
	turn := make(chan struct{}, 1)
	var allowed allowance
	answer := func(r *http.Request) (recorded *recording) {
		turn <- struct{}{}
		defer func() { <-turn }()
		time.Sleep(time.Until(allowed.next))
		allowed.spend(func() { recorded = record(next, r) })
		return recorded
	}
	// Sending is after the turn, so that a slow reader holds up nobody.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { answer(r).replay(w) })
}

// share gives one answer to all who ask for a URL while it is being made, and
// for a second after if it is a success.
func share(next http.Handler) http.Handler {
	type variant struct {
		url  string
		gzip bool
	}
	type answer struct {
		ready    chan struct{}
		recorded *recording
	}
	var answers sync.Map // variant to *answer
	prepare := func(a *answer, key variant, r *http.Request) {
		defer close(a.ready)
		defer func() {
			if a.recorded.code == http.StatusOK {
				time.AfterFunc(snapshotLifetime, func() { answers.Delete(key) })
			} else {
				answers.Delete(key)
			}
		}()
		// The answer must outlive the viewer who asked first.
		a.recorded = record(next, r.WithContext(context.WithoutCancel(r.Context())))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := variant{r.URL.RequestURI(), strings.Contains(r.Header.Get("Accept-Encoding"), "gzip")}
		stored, known := answers.LoadOrStore(key, &answer{make(chan struct{}), &recording{code: http.StatusInternalServerError}})
		a, _ := stored.(*answer)
		if !known {
			prepare(a, key, r)
		}
		<-a.ready
		a.recorded.replay(w)
	})
}

// recording is a response that can be sent any number of times.
type recording struct {
	bytes.Buffer
	header http.Header
	code   int
}

func record(handler http.Handler, r *http.Request) *recording {
	recorded := &recording{header: http.Header{}, code: http.StatusOK}
	handler.ServeHTTP(recorded, r)
	return recorded
}

func (r *recording) Header() http.Header  { return r.header }
func (r *recording) WriteHeader(code int) { r.code = code }

func (r *recording) replay(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.header)
	w.WriteHeader(r.code)
	_, _ = w.Write(r.Bytes()) // fails only if the reader has gone
}
