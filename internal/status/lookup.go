package status

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/status/api"
)

const defaultLimit, highestLimit = 500, 20_000

func (s *server) serveWorkloads(w http.ResponseWriter, r *http.Request, _ engine.Snapshot) {
	values := r.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(values.Get("limit"), strconv.Itoa(defaultLimit)))
	if err != nil || limit < 0 || limit > highestLimit {
		fail(w, r, http.StatusBadRequest, fmt.Sprintf("the parameter limit must be a number from 0 to %d", highestLimit))
		return
	}
	query := engine.WorkloadQuery{Namespace: values.Get("namespace"), Queue: values.Get("queue"), Search: values.Get("search"), State: gang.State(values.Get("state")), All: values.Get("all") == "true", Limit: limit}
	respond(w, r, http.StatusOK, wireWorkloads(s.lists.get(s.source, query)))
}

// sharedLists lets the readers of one second share each list, as they share a snapshot.
type sharedLists struct {
	mu      sync.Mutex
	byQuery map[engine.WorkloadQuery]engine.WorkloadList
	expires time.Time
}

func (s *sharedLists) get(source Source, query engine.WorkloadQuery) engine.WorkloadList {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !time.Now().Before(s.expires) {
		s.byQuery, s.expires = map[engine.WorkloadQuery]engine.WorkloadList{}, time.Now().Add(snapshotLifetime)
	}
	if _, known := s.byQuery[query]; !known {
		s.byQuery[query] = source.Workloads(query)
	}
	return s.byQuery[query]
}

func (s *server) serveNode(w http.ResponseWriter, r *http.Request, _ engine.Snapshot) {
	name := r.URL.Query().Get("name")
	node, claims, exists := s.source.Node(name)
	if !exists {
		fail(w, r, http.StatusNotFound, fmt.Sprintf("no node %q", name))
		return
	}
	respond(w, r, http.StatusOK, api.NodeDetail{Node: wireNode(node), Claims: convert(claims, wireClaim)})
}

func (s *server) serveSearch(w http.ResponseWriter, r *http.Request, snapshot engine.Snapshot) {
	text := r.URL.Query().Get("text")
	if text == "" {
		fail(w, r, http.StatusBadRequest, "the parameter text is required")
		return
	}
	found := api.Matches{List: api.List[api.Match]{Time: snapshot.Time.UTC(), Items: []api.Match{}}}
	add := func(kind string, matches engine.Matches) {
		for _, m := range matches.Items {
			found.Items = append(found.Items, api.Match{Kind: kind, Namespace: m.Namespace, Name: m.Name, Workload: m.Workload, Node: m.Node})
		}
		found.Omitted += matches.Omitted
	}
	pods, workloads := s.source.Search(text)
	add("workload", workloads)
	add("queue", matching(text, snapshot.Queues, func(q engine.QueueView) string { return q.Path }))
	add("node", matching(text, snapshot.Nodes, func(n engine.NodeView) string { return n.Name }))
	add("pod", pods)
	respond(w, r, http.StatusOK, found)
}

func matching[T any](text string, items []T, nameOf func(T) string) (matches engine.Matches) {
	for _, item := range items {
		if name := nameOf(item); strings.Contains(name, text) {
			matches.Add(text, engine.Match{Name: name})
		}
	}
	return matches
}
