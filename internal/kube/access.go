package kube

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/berth/berth/internal/status/api"
)

// Access says how this replica fares with the API server.
func (s *Service) Access() api.Access {
	access := api.Access{RefusedWrites: s.refusals.list(), CertificateExpiry: certificateExpiry(s.credentials)}
	if err := s.contact.lost(); err != nil {
		access.CutOff = err.Error()
	}
	return access
}

// certificateExpiry is zero without a client certificate. A file is read each
// time, as client-go too picks up a renewed one.
func certificateExpiry(credentials rest.TLSClientConfig) time.Time {
	chain, err := cert.ParseCertsPEM(credentials.CertData)
	if len(credentials.CertData) == 0 && credentials.CertFile != "" {
		chain, err = cert.CertsFromFile(credentials.CertFile)
	}
	if err != nil {
		return time.Time{}
	}
	return chain[0].NotAfter
}

// refusals counts the writes that the API server would not take, by kind.
type refusals struct {
	mu     sync.Mutex
	byKind map[string]api.RefusedWrites
}

func (r *refusals) add(what string, at time.Time, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byKind == nil {
		r.byKind = map[string]api.RefusedWrites{}
	}
	r.byKind[what] = api.RefusedWrites{Write: what, Count: r.byKind[what].Count + 1, Last: at.UTC(), Error: truncate(err.Error(), maxEventMessage)}
}

func (r *refusals) list() []api.RefusedWrites {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.byKind), func(a, b api.RefusedWrites) int { return strings.Compare(a.Write, b.Write) })
}
