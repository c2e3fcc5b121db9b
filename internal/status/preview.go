package status

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/status/api"
)

// A submission may be as large as an object in etcd and its pod, and as the largest gang.
const largestSubmission, mostCopies = 3 << 20, 20_000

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
	case job.Pod == nil || job.Pod.Namespace == "":
		fail(w, r, http.StatusBadRequest, "the submission needs a pod, with its namespace")
	case job.Copies < 1 || job.Copies > mostCopies:
		fail(w, r, http.StatusBadRequest, fmt.Sprintf("the submission has %d pods, and must have from 1 to %d", job.Copies, mostCopies))
	default:
		respond(w, r, http.StatusOK, wireExplanation(s.source.Preview(job.Pod, job.Copies, job.Owner)))
	}
}
