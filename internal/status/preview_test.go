package status

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/internal/status/statustest"
)

func TestPreviewNamesWhatIsWrongWithASubmission(t *testing.T) {
	const job = `{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "train"}}`
	for body, want := range map[string]string{
		`{"namespace": "ml", "manifest": [` + job + `], "pods": [{}]}`: `"name":"train"`,
		`{"manifest": [` + job + `]}`:                                  "needs a namespace and a manifest",
		`{"namespace": "ml", "manifest": [null]}`:                      "needs a namespace and a manifest",
		`{"namespace": "` + strings.Repeat("a", largestSubmission):     "too large",
	} {
		r, w := httptest.NewRequest(http.MethodPost, "http://localhost"+api.PreviewPath, strings.NewReader(body)), httptest.NewRecorder()
		r.Header.Set("Content-Type", "application/json")
		NewHandler(&statustest.Berth{Shows: statustest.SmallCluster()}).ServeHTTP(w, r)
		if !strings.Contains(w.Body.String(), want) {
			t.Errorf("%.80s gives %s, want %s", body, w.Body, want)
		}
	}
}
