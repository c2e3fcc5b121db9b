package status

import (
	"compress/gzip"
	"embed"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/status/api"
)

//go:embed page
var page embed.FS

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

const notActing = "this replica is not acting: it is a standby, or still starting"

type server struct {
	source    Source
	snapshots sharedSnapshots
	lists     sharedLists
}

// NewHandler serves the page and the JSON API. It asks for no credentials, so
// it belongs on a loopback listener.
func NewHandler(source Source) http.Handler {
	s := &server{source: source, snapshots: sharedSnapshots{source: source}}
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+api.ReplicaPath, s.serveReplica)
	routes.HandleFunc("GET "+api.QueuesPath, s.whileActing(s.serveQueues))
	routes.HandleFunc("GET "+api.GangsPath, s.whileActing(serveGangs))
	routes.HandleFunc("GET "+api.NodesPath, s.whileActing(serveNodes))
	routes.HandleFunc("GET "+api.UsagePath, s.serveUsage)
	routes.HandleFunc("GET "+api.WhyPath, s.whileActing(s.serveWhy))
	routes.HandleFunc("GET "+api.WorkloadsPath, s.whileActing(s.serveWorkloads))
	routes.HandleFunc("GET "+api.NodePath, s.whileActing(s.serveNode))
	routes.HandleFunc("GET "+api.SearchPath, s.whileActing(s.serveSearch))
	routes.HandleFunc("POST "+api.PreviewPath, s.whileActing(s.servePreview))
	routes.HandleFunc("GET /", servePage)
	return guard(routes)
}

// guard keeps other sites out. One that points its own name at 127.0.0.1
// passes the browser's same-origin rule, but still sends that name as Host.
func guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if !isLoopback(r.Host) {
			fail(w, r, http.StatusForbidden, fmt.Sprintf("host %q is refused: use localhost or a loopback address", r.Host))
			return
		}
		next.ServeHTTP(w, r)
	})
}

func isLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func servePage(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, page, path.Join("page", r.URL.Path))
}

func (s *server) serveReplica(w http.ResponseWriter, r *http.Request) {
	snapshot, acting := s.snapshots.Snapshot()
	replica := api.Replica{
		Time: time.Now().UTC(), Acting: acting, SchedulerNames: s.source.SchedulerNames(), LastCalls: map[string]time.Time{},
		WaitingPods: snapshot.WaitingPods, UndecidedPods: snapshot.UndecidedPods,
		BypassedPods: snapshot.Counters.Bypasses, LastBypass: snapshot.LastBypass, Access: s.source.Access(),
		ForbiddenResources: s.source.ForbiddenResources(), GatesAllPods: snapshot.GatesAllPods,
	}
	maps.Copy(replica.LastCalls, s.source.LastCalls())
	respond(w, r, http.StatusOK, replica)
}

func (s *server) whileActing(serve func(http.ResponseWriter, *http.Request, engine.Snapshot)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		snapshot, acting := s.snapshots.Snapshot()
		if !acting {
			fail(w, r, http.StatusServiceUnavailable, notActing)
			return
		}
		serve(w, r, snapshot)
	}
}

func (s *server) serveQueues(w http.ResponseWriter, r *http.Request, snapshot engine.Snapshot) {
	respond(w, r, http.StatusOK, api.Queues{
		List:    api.List[api.Queue]{Time: snapshot.Time.UTC(), Items: convert(snapshot.Queues, wireQueue)},
		Refused: s.source.QueuesRefused(), Outside: convert(snapshot.Outside, wireOutside),
	})
}

func serveNodes(w http.ResponseWriter, r *http.Request, snapshot engine.Snapshot) {
	nodes := convert(snapshot.Nodes, wireNode)
	slices.SortFunc(nodes, func(a, b api.Node) int { return strings.Compare(a.Name, b.Name) })
	respondList(w, r, snapshot.Time, nodes)
}

func serveGangs(w http.ResponseWriter, r *http.Request, snapshot engine.Snapshot) {
	gangs := convert(snapshot.Gangs, wireGang)
	if namespace := r.URL.Query().Get("namespace"); namespace != "" {
		gangs = slices.DeleteFunc(gangs, func(g api.Gang) bool { return g.Namespace != namespace })
	}
	respondList(w, r, snapshot.Time, gangs)
}

func (s *server) serveWhy(w http.ResponseWriter, r *http.Request, _ engine.Snapshot) {
	namespace, name := r.URL.Query().Get("namespace"), r.URL.Query().Get("name")
	if namespace == "" || name == "" {
		fail(w, r, http.StatusBadRequest, "the parameters namespace and name are required")
		return
	}
	explanation, found := s.source.Explain(namespace, name)
	if !found {
		fail(w, r, http.StatusNotFound, fmt.Sprintf("no pod or gang %q in namespace %q", name, namespace))
		return
	}
	respond(w, r, http.StatusOK, wireExplanation(explanation))
}

func fail(w http.ResponseWriter, r *http.Request, code int, message string) {
	respond(w, r, code, api.Failure{Error: message})
}

func respondList[T any](w http.ResponseWriter, r *http.Request, at time.Time, items []T) {
	respond(w, r, http.StatusOK, api.List[T]{Time: at.UTC(), Items: items})
}

// respond compresses if it may: a large cluster's nodes are a megabyte, and
// reach the page through the API server.
func respond[T any](w http.ResponseWriter, r *http.Request, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	var out io.Writer = w
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		compressed := gzip.NewWriter(w)
		defer func() { _ = compressed.Close() }()
		out = compressed
	}
	w.WriteHeader(code)
	_ = json.NewEncoder(out).Encode(body) // fails only if the reader has gone
}
