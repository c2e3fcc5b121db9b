package status

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/status/statustest"
	"github.com/berth/berth/internal/usage"
)

func request(handler http.Handler, method, host, target string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, target, http.NoBody)
	r.Host = host
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	return w
}

func get(handler http.Handler, target string) *httptest.ResponseRecorder {
	return request(handler, http.MethodGet, "localhost", target)
}

func indented(t *testing.T, text string) string {
	t.Helper()
	var out bytes.Buffer
	if err := json.Indent(&out, []byte(strings.TrimSpace(text)), "", " "); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return out.String()
}

// The bodies are spelled out, because clients depend on every name in them.
func TestWireFormat(t *testing.T) {
	const notActing = `{"error": "this replica is not acting: it is a standby, or still starting"}`
	history := usage.Report{Since: statustest.Noon, At: statustest.Noon, HalfLife: 24 * time.Hour, Records: []usage.Record{{
		Subject: usage.OfUser("amy"), Total: usage.Hours{"cpu": 4000}, Lost: usage.Hours{"cpu": 1000}, Decayed: usage.Hours{"cpu": 3000}, Starts: 5, WaitHours: 6,
	}}}
	tests := map[string]struct {
		target   string
		standby  bool
		wantCode int
		want     string
	}{
		"replica": {target: "/api/v1/replica", wantCode: 200, want: `{"time": "2000-01-01T00:00:00Z", "acting": true,
			"schedulerNames": ["berth"], "lastCalls": {"filter": "2026-01-05T12:00:00Z"}, "waitingPods": 3, "undecidedPods": 2,
			"bypassedPods": 18, "lastBypass": "2026-01-05T12:00:00Z"}`},
		"usage": {target: "/api/v1/usage", wantCode: 200, want: `{"time": "2026-01-05T12:00:00Z", "since": "2026-01-05T12:00:00Z", "halfLifeHours": 24, "queues": [],
			"users": [{"name": "amy", "hours": {"cpu": 4}, "lostHours": {"cpu": 1}, "decayedHours": {"cpu": 3}, "startedPods": 5, "waitHours": 6}]}`},
		"usage of a standby": {target: "/api/v1/usage", standby: true, wantCode: 503, want: notActing},
		"queues": {target: "/api/v1/queues", wantCode: 200, want: `{"time": "2026-01-05T12:00:00Z", "items": [
			{"path": "root", "leaf": false, "draining": false, "created": false, "guaranteed": {}, "max": {},
			 "used": {"cpu": 2.5}, "waiting": {}, "setAside": {}, "applications": 0, "waitingPods": 0},
			{"path": "root.ml", "leaf": true, "draining": true, "created": false, "guaranteed": {"memory": 1024}, "max": {"cpu": 7, "nvidia.com/gpu": 0},
			 "used": {"cpu": 2.5}, "waiting": {"cpu": 6}, "setAside": {"cpu": 5}, "applications": 2, "waitingPods": 3}]}`},
		"gangs": {target: "/api/v1/gangs", wantCode: 200, want: `{"time": "2026-01-05T12:00:00Z", "items": [
			{"namespace": "etl", "name": "nightly", "queue": "root.ml", "state": "Running", "created": "2026-01-05T11:00:00Z", "deadline": "2026-01-05T12:01:00Z",
			 "groups": [{"name": "workers", "min": 9, "members": 8, "bound": 7,
			  "placeholders": {"waiting": 1, "held": 2, "replaced": 3, "timedOut": 4, "released": 5}}], "reservedNodes": []},
			{"namespace": "ml", "name": "train/1", "queue": "root.ml", "state": "Waiting", "reason": "no quota", "created": "2026-01-05T11:59:00Z",
			 "groups": [], "reservedNodes": ["b"]}]}`},
		"gangs of an empty namespace": {target: "/api/v1/gangs?namespace=web", wantCode: 200, want: `{"time": "2026-01-05T12:00:00Z", "items": []}`},
		"nodes": {target: "/api/v1/nodes", wantCode: 200, want: `{"time": "2026-01-05T12:00:00Z", "items": [
			{"name": "a", "cordoned": true, "allocatable": {"cpu": 8}, "used": {}, "held": {}, "reserved": {}},
			{"name": "b", "allocatable": {"cpu": 4}, "used": {"cpu": 2}, "held": {"cpu": 0.5}, "reserved": {"cpu": 1.5}, "reservedFor": "ml/train/1"}]}`},
		"workloads": {target: "/api/v1/workloads?queue=root&search=train", wantCode: 200, want: `{"time": "2026-01-05T12:00:00Z", "items": [
			{"namespace": "ml", "name": "train/1", "queue": "root.ml", "state": "Waiting", "reason": "no quota", "created": "2026-01-05T11:59:00Z",
			 "groups": [], "reservedNodes": ["b"], "gang": true, "boundPods": 0, "waitingPods": 0, "used": {}, "waiting": {}}],
			"omitted": 0, "totals": {"workloads": 1, "boundPods": 0, "waitingPods": 0}}`},
		"too many workloads": {target: "/api/v1/workloads?limit=20001", wantCode: 400, want: `{"error": "the parameter limit must be a number from 0 to 20000"}`},
		"node":               {target: "/api/v1/node?name=a", wantCode: 200, want: `{"name": "a", "cordoned": true, "allocatable": {"cpu": 8}, "used": {}, "held": {}, "reserved": {}, "claims": []}`},
		"unknown node":       {target: "/api/v1/node?name=z", wantCode: 404, want: `{"error": "no node \"z\""}`},
		"search": {target: "/api/v1/search?text=a", wantCode: 200, want: `{"time": "2026-01-05T12:00:00Z", "items": [
			{"kind": "workload", "namespace": "ml", "name": "train/1"}, {"kind": "node", "name": "a"},
			{"kind": "pod", "namespace": "ml", "name": "train/1-0", "workload": "train/1"}], "omitted": 0}`},
		"why": {target: "/api/v1/why?namespace=ml&name=train%2F1", wantCode: 200, want: `{"namespace": "ml", "name": "train/1", "queue": "root.ml",
			"waiting": true, "reason": "no quota", "position": 1, "inLine": 2, "needs": {"cpu": 6}, "lacks": {"cpu": 1.5}, "lacksIn": "root.ml",
			"holders": [{"application": "train/1", "queue": "root.ml", "amount": {"cpu": 2}}], "remedy": "raise the maximum of root.ml"}`},
		"why of a stranger":  {target: "/api/v1/why?namespace=ml&name=x", wantCode: 404, want: `{"error": "no pod or gang \"x\" in namespace \"ml\""}`},
		"why without a name": {target: "/api/v1/why?namespace=ml", wantCode: 400, want: `{"error": "the parameters namespace and name are required"}`},
		"standby's queues":   {target: "/api/v1/queues", standby: true, wantCode: 503, want: notActing},
		"standby's why":      {target: "/api/v1/why?namespace=ml&name=x", standby: true, wantCode: 503, want: notActing},
		"standby's replica": {target: "/api/v1/replica", standby: true, wantCode: 200, want: `{"time": "2000-01-01T00:00:00Z", "acting": false,
			"schedulerNames": ["berth"], "lastCalls": {"filter": "2026-01-05T12:00:00Z"}, "waitingPods": 0, "undecidedPods": 0, "bypassedPods": 0}`},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got := get(NewHandler(&statustest.Berth{Shows: statustest.SmallCluster(), History: history, Standby: tc.standby}), tc.target)
				if got.Code != tc.wantCode {
					t.Errorf("status %d, want %d", got.Code, tc.wantCode)
				}
				if diff := cmp.Diff(indented(t, tc.want), indented(t, got.Body.String())); diff != "" {
					t.Errorf("body (-want +got):\n%s", diff)
				}
			})
		})
	}
}

func TestOnlyLocalReadsAreServed(t *testing.T) {
	tests := []struct {
		method, host, target string
		want                 int
	}{
		{"GET", "127.0.0.1:8889", "/", 200},
		{"GET", "LOCALHOST:1", "/main.js", 200},
		{"GET", "[::1]:8889", "/api/v1/queues", 200},
		{"GET", "[::1]", "/api/v1/queues", 200},
		{"GET", "example.com", "/", 403},
		{"GET", "localhost.example.com:8889", "/api/v1/queues", 403},
		{"GET", "127.0.0.1.example.com", "/api/v1/queues", 403},
		{"GET", "192.0.2.1:8889", "/api/v1/queues", 403},
		{"GET", "", "/api/v1/queues", 403},
		{"POST", "localhost", "/api/v1/queues", 405},
		{"GET", "localhost", "/api/v2/queues", 404},
	}
	handler := NewHandler(&statustest.Berth{Shows: statustest.SmallCluster()})
	for _, tc := range tests {
		got := request(handler, tc.method, tc.host, tc.target)
		if policy := got.Header().Get("Content-Security-Policy"); got.Code != tc.want || !strings.HasPrefix(policy, "default-src 'none'") {
			t.Errorf("%s %s%s: status %d with policy %q, want %d with a strict one", tc.method, tc.host, tc.target, got.Code, policy, tc.want)
		}
	}
}

func TestRequestsWithinASecondShareASnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		berth := &statustest.Berth{Shows: statustest.SmallCluster()}
		handler := NewHandler(berth)
		for want := 1; want <= 3; want++ {
			var readers sync.WaitGroup
			for _, route := range []string{"replica", "queues", "gangs?namespace=ml", "gangs", "nodes"} {
				readers.Go(func() { get(handler, "/api/v1/"+route) })
			}
			readers.Wait()
			if berth.Snapshots != want {
				t.Fatalf("%d snapshots in %d seconds", berth.Snapshots, want)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestReplicaAnswersAsSoonAsItActs(t *testing.T) {
	berth := &statustest.Berth{Standby: true}
	handler := NewHandler(berth)
	get(handler, "/api/v1/queues")
	berth.Standby = false
	if got := get(handler, "/api/v1/queues").Code; got != http.StatusOK {
		t.Errorf("status %d, want 200", got)
	}
}
