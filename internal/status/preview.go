package status

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/status/api"
)

// A submission may be as large as an object in etcd and its pods.
const largestSubmission = 3 << 20

func (s *server) servePreview(w http.ResponseWriter, r *http.Request, _ engine.Snapshot) {
	// Another site's page cannot send this type without asking first.
	if r.Header.Get("Content-Type") != "application/json" {
		fail(w, r, http.StatusUnsupportedMediaType, "the body must be application/json")
		return
	}
	var job api.Submission
	switch err := json.NewDecoder(http.MaxBytesReader(w, r.Body, largestSubmission)).Decode(&job); {
	case err != nil:
		fail(w, r, http.StatusBadRequest, "reading the submission: "+err.Error())
	case job.Namespace == "" || len(job.Manifest) == 0 || slices.Contains(job.Manifest, nil):
		fail(w, r, http.StatusBadRequest, "the submission needs a namespace and a manifest")
	default:
		if x, err := s.source.Preview(job.Namespace, job.Manifest, job.Pods); err != nil {
			fail(w, r, http.StatusBadRequest, err.Error())
		} else {
			respond(w, r, http.StatusOK, wireExplanation(x))
		}
	}
}
