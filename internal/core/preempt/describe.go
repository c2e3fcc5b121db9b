package preempt

import (
	"time"

	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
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

// QueuePath is empty for a victim that is in no queue.
func (v *Victim) QueuePath() string {
	if v.app == nil {
		return ""
	}
	return v.app.QueuePath()
}

// Charge returns the quota that the victim would lose.
func (v *Victim) Charge() resources.Vector { return v.charge }

// Grace returns how long its pods may take to end.
func (v *Victim) Grace() (longest time.Duration) {
	for _, p := range v.pods {
		longest = max(longest, p.Grace)
	}
	return longest
}
