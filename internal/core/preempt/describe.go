package preempt

import (
	"time"

	"github.com/berth/berth/internal/resources"
)

func (v *Victim) namespace() string {
	if v.app == nil {
		return v.pods[0].Namespace
	}
	return v.app.Key.Namespace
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
