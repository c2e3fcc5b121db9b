package sim

import (
	"testing"
	"time"
)

// Each seed is played twice, and only the queues' berth.dev/lending differs.
func TestLendingDelaysAGangOnlyByTheGracePeriod(t *testing.T) {
	const roundTrips, longestBackOff = 2 * time.Second, 10 * time.Second
	recalls := 0
	for seed := uint64(1); seed <= 20; seed++ {
		start := func(lends bool) (began instant, grace time.Duration) {
			w := newWorld(seed, nil)
			w.stepLimit, w.audit.enabled = 100_000, true
			err := w.play(func() {
				w.chooseOptions()
				w.contest(func(a *arena) {
					a.file.lendingDisabled = !lends
					gang := a.blockGang()
					a.lendTo(gang)
					began, grace = gang.began, w.audit.graceOwedBy(gang)
					if !w.options.skipsBackOff {
						grace += longestBackOff // members that are refused during the recall sit it out
					}
				})
			})
			if err != nil || began == 0 || !lends && w.seen["pod borrows"] > 0 {
				t.Fatalf("seed %d, lending %t: the gang began at %v, and %d pods borrowed: %v", seed, lends, began, w.seen["pod borrows"], err)
			}
			recalls += w.seen["Berth recalls a loan"]
			return began, grace
		}
		idle, _ := start(false)
		if lent, grace := start(true); lent > idle+grace+roundTrips {
			t.Errorf("seed %d: the gang starts at %v on idle room, and at %v with loans whose grace period is %v", seed, idle, lent, grace)
		}
	}
	if recalls < 10 {
		t.Errorf("only %d loans were recalled", recalls)
	}
}
