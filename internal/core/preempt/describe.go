package preempt

import (
	"github.com/berth/berth/internal/core/workload"
)

// mayKnow reports whether the victim's events may name an application. Whoever
// can read them may have no right to any other namespace.
func (v *Victim) mayKnow(other *workload.App) bool {
	if v.app == nil {
		return v.pods[0].Namespace == other.Key.Namespace
	}
	return v.app.Key.Namespace == other.Key.Namespace
}

func (v *Victim) describe(other *workload.App) string {
	if v.mayKnow(other) {
		return "application " + other.String()
	}
	return "an application of another namespace"
}
