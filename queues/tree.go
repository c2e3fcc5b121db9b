package queues

import (
	"cmp"
	"slices"
	"time"
)

// Tree is the live queues. It is not safe for concurrent use.
type Tree struct {
	config   *Config
	root     *Queue
	byPath   map[string]*Queue
	accounts map[*Account]struct{}
	// createdFor holds the queues that each namespace's applications created.
	createdFor map[string]map[*Queue]struct{}
	// boundModels is what the queues bound by model, and is nil when out of date.
	// annotatedModels is the same for each namespace's annotations.
	boundModels     namesByModel
	annotatedModels map[string]namesByModel
	// recovering keeps empty queues from Restore until Prune, since their
	// applications may not have been adopted yet.
	recovering bool
	saved      string // "" when out of date
}

// NewTree returns the empty queues that a configuration describes.
func NewTree(config *Config) *Tree {
	root := &Queue{path: rootPath}
	t := &Tree{
		root:       root,
		byPath:     map[string]*Queue{rootPath: root},
		accounts:   map[*Account]struct{}{},
		createdFor: map[string]map[*Queue]struct{}{},

		annotatedModels: map[string]namesByModel{},
	}
	t.Reload(config)
	return t
}

// Root returns the queue that contains all others.
func (t *Tree) Root() *Queue { return t.root }

// PreemptionEnabled reports whether the file lets Berth evict at all.
func (t *Tree) PreemptionEnabled() bool { return t.config.preemption }

// UsageHalfLife is the time in which past usage comes to count for half.
func (t *Tree) UsageHalfLife() time.Duration { return cmp.Or(t.root.policy.halfLife, defaultHalfLife) }

// NodeSort returns the file's node policy. Its weights must not be changed.
func (t *Tree) NodeSort() NodeSort { return t.config.nodeSort }

// Reload puts a configuration in force. Every account stays open in the same
// Queue with the same charge; a queue that the file no longer has drains.
func (t *Tree) Reload(config *Config) {
	t.config, t.saved, t.boundModels = config, "", nil
	t.root.walk(func(q *Queue) {
		if q.origin == configured {
			q.origin, q.access = removed, access{}
		}
		q.meters = nil
	})
	t.install(config.root, t.root)
	t.root.walk(t.review)
	for account := range t.accounts {
		account.attachMeters()
	}
	if !t.recovering {
		t.Prune()
	}
}

func (t *Tree) install(s *spec, q *Queue) {
	t.setCreator(q, nil)
	q.origin, q.settings, q.access = configured, s.settings, s.access
	for _, child := range s.children {
		t.install(child, t.ensure(child.path))
	}
}

// review brings a queue up to date with the rules and with its parent.
func (t *Tree) review(q *Queue) {
	if q.creator != nil {
		q.origin = stray
		if t.rulesCreate(q.creator.path, q.creator.request) {
			q.origin = created
		}
	}
	q.refresh()
}

// ensure returns the queue at a valid path. Those it has to add are stray.
func (t *Tree) ensure(path string) *Queue {
	if q := t.byPath[path]; q != nil {
		return q
	}
	above := parentPath(path)
	isNew := t.byPath[above] == nil
	parent := t.ensure(above)
	parent.settings.Parent = parent.settings.Parent || isNew
	q := &Queue{path: path, depth: parent.depth + 1, parent: parent, origin: stray}
	q.configure(settings{})
	parent.children = slices.Insert(parent.children, parent.position(path), q)
	t.byPath[path] = q
	return q
}

func (q *Queue) position(childPath string) int {
	i, _ := slices.BinarySearchFunc(q.children, childPath, func(child *Queue, path string) int { return cmp.Compare(child.path, path) })
	return i
}

// nearest returns the queue at a valid path, or else its closest ancestor.
func (t *Tree) nearest(path string) *Queue {
	for t.byPath[path] == nil {
		path = parentPath(path)
	}
	return t.byPath[path]
}

// Prune drops the empty queues that are not in the file, and ends the recovery
// that Restore began.
func (t *Tree) Prune() {
	t.recovering = false
	t.root.walk(func(q *Queue) {
		q.children = slices.DeleteFunc(q.children, func(child *Queue) bool {
			if child.isSpent() {
				child.walk(t.forget)
			}
			return child.isSpent()
		})
	})
}

func (q *Queue) isSpent() bool { return q.origin != configured && q.applications == 0 }

// dropIfSpent is Prune for one queue and those above it.
func (t *Tree) dropIfSpent(q *Queue) {
	for ; !t.recovering && q.isSpent(); q = q.parent {
		i := q.parent.position(q.path)
		q.parent.children = slices.Delete(q.parent.children, i, i+1)
		t.forget(q)
	}
}

func (t *Tree) forget(q *Queue) {
	delete(t.byPath, q.path)
	t.setCreator(q, nil)
	if q.origin.retired() {
		t.saved = ""
	}
}
