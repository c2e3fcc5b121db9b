package api

import "time"

// HealthPath answers even while the engine is stuck, and on a standby.
const HealthPath = "/api/v1/health"

// Health says whether scheduling works. It does if there are no problems.
type Health struct {
	Time     time.Time `json:"time"`
	Problems []Problem `json:"problems"`
}

// Problem is something that keeps pods from being scheduled.
type Problem struct {
	Component Component `json:"component"`
	Message   string    `json:"message"`
}

// Component is a program that scheduling depends on.
type Component string

// The components.
const (
	Berth     Component = "berth"
	Scheduler Component = "kube-scheduler"
	APIServer Component = "kube-apiserver"
)

// Pulse is what a replica can tell of the components without its engine's lock.
type Pulse struct {
	// Busy is how long the engine's current step has lasted.
	Busy time.Duration
	// APIError is why a read from the API server has just failed.
	APIError error
	// LeaseAge is the time since kube-scheduler renewed its Lease; zero if unknown.
	LeaseAge time.Duration
}
