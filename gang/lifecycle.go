package gang

// State is where a gang is in its life. docs/architecture.md draws it.
type State string

// The states of a gang.
const (
	Waiting    State = "Waiting"    // it holds nothing
	Admitted   State = "Admitted"   // it holds room, and members gather at the barrier
	Running    State = "Running"    // its members may bind
	Degraded   State = "Degraded"   // it runs, and lacks a member or has one that is not ready
	Completing State = "Completing" // it has placeholders but no member
	Failed     State = "Failed"     // it timed out, and its pods are being failed
)

// Phase is where a placeholder is in its life. It moves between Wanted and
// Held any number of times, and then ends once.
type Phase int

// The phases of a placeholder.
const (
	Wanted Phase = iota
	Held
	Replaced
	TimedOut
	Released
)

// Ended reports whether the phase is final.
func (p Phase) Ended() bool { return p >= Replaced }

// Tally counts a task group's placeholders by phase. Count is the sum of the
// others at all times.
type Tally struct {
	Count, Waiting, Held, Replaced, TimedOut, Released int
}

// Open counts a new placeholder, which is Wanted.
func (t *Tally) Open() {
	t.Count++
	t.Waiting++
}

// Move counts a placeholder's change of phase.
func (t *Tally) Move(from, to Phase) {
	counts := [...]*int{Wanted: &t.Waiting, Held: &t.Held, Replaced: &t.Replaced, TimedOut: &t.TimedOut, Released: &t.Released}
	*counts[from]--
	*counts[to]++
}
