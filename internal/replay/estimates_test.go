package replay

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/trace"
)

func TestJobsThatWaitAskWhenTheyWillStart(t *testing.T) {
	in := Input{Cluster: nodes(1), Jobs: []trace.Job{jobAt(0, 10, 1, 8), jobAt(2, 10, 1, 8), jobAt(15, 10, 1, 8)}}
	for i, outcome := range berth(t, in).Outcomes {
		if outcome.Asked {
			t.Errorf("job %d asked, though no job has a limit", i)
		}
	}

	// The first starts at once, and the last waits behind a job with no limit.
	in.Jobs[0].Limit = 20 * time.Minute
	got := berth(t, in).Outcomes
	if got[0].Asked {
		t.Error("a job asked although it did not wait")
	}
	if by := got[1].Estimate; !got[1].Asked || by < 20*time.Minute || by > 21*time.Minute {
		t.Errorf("behind a limit of 20 minutes, the outcome is %+v", got[1])
	}
	if !got[2].Asked || got[2].Estimate != 0 {
		t.Errorf("behind a job with no limit, the outcome is %+v", got[2])
	}
}
