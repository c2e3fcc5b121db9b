// Package usage remembers how much each queue and user has used over time. It
// does no I/O and reads no clock, and what it saves is bounded in size.
package usage

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/resources"
)

const (
	// maxIdle is how many subjects that hold nothing are remembered. Forgetting
	// those with the least usage changes the order least.
	maxIdle = 2000
	// Users choose the names of resources, and may choose their own.
	maxResources, maxUserName = 32, 256
)

// Kind tells a queue from a user of the same name.
type Kind string

// The kinds of Subject.
const (
	Queue Kind = "queue"
	User  Kind = "user"
)

// Subject is a queue, by its path, or a user.
type Subject struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
}

// OfUser returns a user's subject. Users whose long names begin alike share one.
func OfUser(name string) Subject {
	if len(name) > maxUserName {
		name = strings.Clone(strings.ToValidUTF8(name[:maxUserName], ""))
	}
	return Subject{User, name}
}

// Owner is whom a pod's usage counts against: its user, if it has one, and its
// queue with every queue above.
type Owner struct{ Queue, User string }

// Hours are resource-hours, with each resource in the unit of a resources.Vector.
type Hours map[resources.Name]float64

// Record is one subject's history.
type Record struct {
	Subject
	// Decayed halves with each half-life. Total does not, and Lost is the part of
	// it that evictions threw away.
	Decayed Hours `json:"decayed,omitempty"`
	Total   Hours `json:"total,omitempty"`
	Lost    Hours `json:"lost,omitempty"`
	// Starts counts the waits that have ended, and WaitHours is their sum.
	Starts    int64   `json:"starts,omitempty"`
	WaitHours float64 `json:"waitHours,omitempty"`
}

// account is a record as it stood at one time, with what has been held since.
// The usage at any later time follows from these, so nothing has to be sampled.
type account struct {
	Record
	at   time.Time
	held resources.Vector
}

// History is not safe for concurrent use.
type History struct {
	// HalfLife must be positive. It may be changed at any time.
	HalfLife time.Duration
	// since is when the history began, and resumed is up to when it was restored.
	since, resumed time.Time
	accounts       map[Subject]*account
	// pruneAt is the number of accounts at which idle ones are next forgotten.
	pruneAt int
}

// New returns a history that begins now.
func New(now time.Time, halfLife time.Duration) *History {
	return &History{HalfLife: halfLife, since: now, resumed: now, accounts: map[Subject]*account{}, pruneAt: 2 * maxIdle}
}

// Hold records that the owner holds more from now on or, if the change is
// negative, less.
func (h *History) Hold(now time.Time, owner Owner, change resources.Vector) {
	h.update(now, owner, func(a *account) { a.held = a.held.Add(change) })
}

// Resume is Hold for a pod that was already running when the history was
// restored. It also counts the time since that was saved.
func (h *History) Resume(now time.Time, owner Owner, size resources.Vector, started time.Time) {
	missed := max(0, min(now.Sub(started), now.Sub(h.resumed)))
	h.update(now, owner, func(a *account) {
		h.accrue(a, size, missed)
		a.held = a.held.Add(size)
	})
}

// Waited records that work has started after a wait.
func (h *History) Waited(now time.Time, owner Owner, wait time.Duration) {
	h.update(now, owner, func(a *account) { a.Starts, a.WaitHours = a.Starts+1, a.WaitHours+max(0, wait.Hours()) })
}

// Lost records that a pod of some size was evicted after it had run for a while.
func (h *History) Lost(now time.Time, owner Owner, size resources.Vector, ran time.Duration) {
	h.update(now, owner, func(a *account) { a.Lost.add(size, min(ran, now.Sub(h.since)).Hours()) })
}

// Share returns the largest fraction, over the resources of basis, that the
// subject has held in the recent past. One that has held half of basis for many
// half-lives has a share of 0.5, and a half-life after it stops, of 0.25.
func (h *History) Share(now time.Time, subject Subject, basis resources.Vector) float64 {
	a := h.accounts[subject]
	if a == nil {
		return 0
	}
	kept, share := h.kept(now.Sub(a.at)), 0.0
	for name, amount := range basis.All() {
		if amount > 0 {
			recent := kept*a.Decayed[name]/h.meanLifeHours() + (1-kept)*float64(a.held.Get(name))
			share = max(share, recent/float64(amount))
		}
	}
	return share
}

// Report is a copy of a history at one time.
type Report struct {
	Since, At time.Time
	HalfLife  time.Duration
	// Records has the queues, then the users, by name.
	Records []Record
}

// Report copies the history as it stands now.
func (h *History) Report(now time.Time) Report {
	return Report{Since: h.since, At: now, HalfLife: h.HalfLife, Records: h.records(now)}
}

func (h *History) records(now time.Time) []Record {
	records := make([]Record, 0, len(h.accounts))
	for _, a := range h.accounts {
		current := *a
		current.Decayed, current.Total, current.Lost = maps.Clone(a.Decayed), maps.Clone(a.Total), maps.Clone(a.Lost)
		h.advance(&current, now)
		records = append(records, current.Record)
	}
	slices.SortFunc(records, func(a, b Record) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return records
}

func (h *History) update(now time.Time, owner Owner, change func(*account)) {
	if owner.User != "" {
		change(h.open(now, OfUser(owner.User)))
	}
	for path := owner.Queue; path != ""; path = path[:max(0, strings.LastIndexByte(path, '.'))] {
		change(h.open(now, Subject{Queue, path}))
	}
	if len(h.accounts) >= h.pruneAt {
		h.prune(now)
	}
}

// open returns the subject's account, brought up to now.
func (h *History) open(now time.Time, subject Subject) *account {
	a := h.accounts[subject]
	if a == nil {
		a = &account{Record: Record{Subject: subject}, at: now}
		h.accounts[subject] = a
	}
	h.advance(a, now)
	return a
}

func (h *History) advance(a *account, now time.Time) {
	if !now.After(a.at) {
		return
	}
	kept := h.kept(now.Sub(a.at))
	for name := range a.Decayed {
		a.Decayed[name] *= kept
	}
	h.accrue(a, a.held, now.Sub(a.at))
	a.at = now
}

// accrue adds what was held for a span that ends at the account's time.
func (h *History) accrue(a *account, held resources.Vector, span time.Duration) {
	// This is the integral of what was held, each moment of it decayed until the end.
	a.Decayed.add(held, (1-h.kept(span))*h.meanLifeHours())
	a.Total.add(held, span.Hours())
}

// kept returns the fraction of decayed usage that is left after a span.
func (h *History) kept(span time.Duration) float64 {
	return math.Exp2(-max(0, span.Hours()) / h.HalfLife.Hours())
}

// meanLifeHours is the decayed usage of one unit that has been held for ever.
func (h *History) meanLifeHours() float64 { return h.HalfLife.Hours() / math.Ln2 }

func (h *History) prune(now time.Time) {
	idle := 0
	for _, record := range HeaviestFirst(h.records(now)) {
		if !h.accounts[record.Subject].held.IsZero() {
			continue
		}
		if idle++; idle > maxIdle {
			delete(h.accounts, record.Subject)
		}
	}
	h.pruneAt = 2 * max(maxIdle, len(h.accounts))
}

// HeaviestFirst sorts a copy by the largest fraction that a record has of the most
// that any has of a resource, since hours of different resources do not compare.
func HeaviestFirst(records []Record) []Record {
	records = slices.Clone(records)
	most, weights := Hours{}, map[Subject]float64{}
	for _, record := range records {
		for name, hours := range record.Decayed {
			most[name] = max(most[name], hours)
		}
	}
	for _, record := range records {
		for name, hours := range record.Decayed {
			if hours > 0 {
				weights[record.Subject] = max(weights[record.Subject], hours/most[name])
			}
		}
	}
	slices.SortStableFunc(records, func(a, b Record) int { return cmp.Compare(weights[b.Subject], weights[a.Subject]) })
	return records
}

func (h *Hours) add(amounts resources.Vector, hours float64) {
	for name, amount := range amounts.All() {
		if _, known := (*h)[name]; amount <= 0 || hours <= 0 || !known && len(*h) >= maxResources {
			continue
		}
		if *h == nil {
			*h = Hours{}
		}
		(*h)[name] += float64(amount) * hours
	}
}
