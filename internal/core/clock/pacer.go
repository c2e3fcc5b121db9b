package clock

import "time"

const (
	// paceFrom is the size below which work is too cheap to put off.
	paceFrom = 128
	// pacePerItem puts half a second between two walks over 5,000 things.
	pacePerItem = 100 * time.Microsecond
)

// Pacer spaces out work whose cost grows with some size, such as a look at every
// member of a gang. A burst of n events then costs a few such looks, not n.
type Pacer struct {
	next  time.Time
	alarm Alarm
}

// IsPaced reports whether work of a size may be put off.
func IsPaced(size int) bool { return size >= paceFrom }

// Pace runs work now, unless it has just run. Then it runs once more after a gap.
func (c *Clock) Pace(p *Pacer, size int, work func()) {
	if IsPaced(size) && !c.Reached(p.next) {
		c.NoLaterThan(p.next, &p.alarm, func() { c.Pace(p, size, work) })
		return
	}
	p.next = c.In(time.Duration(size) * pacePerItem)
	work()
}
