package api

import "time"

// HistoryPath takes the parameter queue, and answers with a List of Sample, oldest first.
const HistoryPath = "/api/v1/history"

// Sample is one queue, with those below it, at one time.
type Sample struct {
	Time        time.Time `json:"time"`
	Used        Amounts   `json:"used"`
	WaitingPods int       `json:"waitingPods"`
	// LongestWaitSeconds is the age of the oldest gang that waits.
	LongestWaitSeconds float64 `json:"longestWaitSeconds"`
}
