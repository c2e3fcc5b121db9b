package api

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"strings"
	"time"
)

// Berth keeps a Report in each namespace, in an annotation of an Event. So
// whoever may read a namespace's events may read its report, and nobody else.
const (
	ReportName       = "berth-report"
	ReportAnnotation = "berth.dev/report"
	// ReportRenewal is how often a report is written although it has not changed.
	ReportRenewal = 10 * time.Minute

	largestReport = 16 << 20
)

// Report is what the users of one namespace may know. It names no work of any other.
type Report struct {
	Workloads Workloads `json:"workloads"`
	// Queues are those that the namespace's work is in, and their parents.
	Queues []Queue `json:"queues"`
	// Explanations are for the first workloads that wait.
	Explanations []Explanation `json:"explanations"`
	// WaitingNames has the names of waiting pods, by their workload's.
	WaitingNames map[string][]string `json:"waitingNames,omitempty"`
}

// Encode returns the value of ReportAnnotation: JSON, gzipped, in base64.
func (r Report) Encode() string {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	// Plain data always encodes, and a buffer takes all.
	_ = json.NewEncoder(compressed).Encode(r)
	_ = compressed.Close()
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

// DecodeReport is the inverse of Encode.
func DecodeReport(text string) (r Report, err error) {
	plain, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err != nil {
		return r, err
	}
	err = json.NewDecoder(io.LimitReader(plain, largestReport)).Decode(&r)
	return r, err
}
