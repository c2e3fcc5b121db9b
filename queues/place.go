package queues

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/resources"
)

const (
	defaultPath = rootPath + ".default"
	// unplacedPath takes recovered applications whose queue cannot be told.
	unplacedPath = rootPath + ".@unplaced"
)

// Request is what the placement rules know of an application.
type Request struct {
	Queue, Namespace     string
	NamespaceAnnotations map[string]string
	User                 User
}

// Place runs the rules, creates the queue if they say so, and opens an account
// there. The error is the reason to show the user.
func (t *Tree) Place(request Request) (*Account, error) {
	path, skipped, err := t.choose(request)
	if err != nil {
		return nil, err
	}
	if q := t.byPath[path]; q == nil || q.under(stray) || q.creator != nil && q.creator.request.Namespace == request.Namespace {
		// Refusing is safer than running without the quota that was meant.
		annotated, err := readNamespace(request.Namespace, request.NamespaceAnnotations)
		if err != nil {
			return nil, err
		}
		t.create(&creator{path, request, annotated}, created)
	}
	return t.open(t.byPath[path], request.User, skipped), nil
}

// Peek returns the leaf that Place would choose, if it exists, and changes
// nothing.
func (t *Tree) Peek(request Request) *Queue {
	path, _, _ := t.choose(request)
	return t.byPath[path]
}

// WouldAdmit reports whether a queue takes a new application, and has this much
// left under its maximums. It does not look at users' limits, and changes nothing.
func (t *Tree) WouldAdmit(request Request, amount resources.Vector) bool {
	path, _, err := t.choose(request)
	return err == nil && (&Account{queue: t.nearest(path)}).Check(amount, nil) == nil
}

// Adopt opens an account for an application that already runs in a queue,
// whatever the queue's state or ACL. A missing queue is added, and drains unless
// the rules would create it.
func (t *Tree) Adopt(path string, request Request) *Account {
	if path = strings.ToLower(path); path == rootPath || checkPath(path) != nil {
		path = unplacedPath
	}
	if q := t.byPath[path]; q == nil || q.under(stray) {
		o := stray
		if t.rulesCreate(path, request) {
			o = created
		}
		annotated, _ := readNamespace(request.Namespace, request.NamespaceAnnotations)
		t.create(&creator{path, request, annotated}, o)
	}
	return t.open(t.byPath[path], request.User, "")
}

func (t *Tree) create(c *creator, o origin) {
	if o == stray || t.nearest(c.path).under(stray) {
		t.saved = ""
	}
	t.claim(t.ensure(c.path), c, o)
}

// drainingError is the refusal of the queue at its path.
type drainingError string

func (path drainingError) Error() string {
	return "queue " + string(path) + " is draining and takes no new applications"
}

// choose returns the first path that a rule gives and that takes the request,
// and the first draining queue passed over.
func (t *Tree) choose(request Request) (path, skipped string, err error) {
	var refusals []error
	for _, r := range t.config.rules {
		if path, err = t.try(r, request); path != "" {
			return path, skipped, nil
		}
		if draining, ok := errors.AsType[drainingError](err); ok && skipped == "" {
			skipped = string(draining)
		}
		refusals = append(refusals, err)
	}
	if skipped != "" {
		return "", "", drainingError(skipped)
	}
	if t.byPath[defaultPath] != nil {
		if path, err = t.try(&rule{kind: fixedRule, value: defaultPath}, request); path != "" {
			return path, "", nil
		}
		refusals = append(refusals, err)
	}
	return "", "", t.rejection(refusals, request)
}

// rejection joins the reasons of the rules that had one.
func (t *Tree) rejection(refusals []error, request Request) error {
	var reasons []string
	for _, err := range refusals {
		if err != nil && !slices.Contains(reasons, err.Error()) {
			reasons = append(reasons, err.Error())
		}
	}
	switch {
	case len(reasons) > 0:
		return errors.New(strings.Join(reasons, "; "))
	case request.Queue == "" && slices.ContainsFunc(t.config.rules, func(r *rule) bool { return r.kind == providedRule }):
		return errors.New("the pod names no queue and there is no queue root.default: set the label berth.dev/queue")
	}
	return fmt.Errorf("no placement rule applies to user %s and there is no queue root.default", quote(request.User.Name))
}

// try returns the path where a rule places a request, or else why it cannot.
// A rule that does not apply returns neither.
func (t *Tree) try(r *rule, request Request) (string, error) {
	path, err := t.resolve(r, request)
	if path == "" {
		return "", err
	}
	q := t.nearest(path)
	switch {
	case q.path == path && !q.IsLeaf():
		return "", fmt.Errorf("queue %s is a parent, and applications run only in leaf queues", path)
	// A rule that creates brings stray queues back, so they do not stop it.
	case q.policy.draining || q.under(removed) || !r.create && q.under(stray):
		return "", drainingError(q.path)
	case q.path != path && q.IsLeaf():
		return "", fmt.Errorf("queue %s cannot be created, because %s is a leaf", path, q.path)
	}
	if err := q.checkAccess(path, request.User); err != nil {
		return "", err
	}
	return path, nil
}

// resolve returns the path that a rule gives, if a queue is there or the rule
// may create one.
func (t *Tree) resolve(r *rule, request Request) (string, error) {
	path, err := t.qualify(r, request)
	if path == "" {
		return "", err
	}
	q := t.byPath[path]
	if q == nil {
		err = checkPath(path)
	}
	switch {
	case err != nil:
		return "", err
	case r.create:
	case q == nil:
		return "", fmt.Errorf("queue %s does not exist", path)
	case q.origin == stray:
		return "", drainingError(path)
	}
	return path, nil
}

// qualify turns the name that a rule gives into a full path.
func (t *Tree) qualify(r *rule, request Request) (path string, err error) {
	name := strings.ToLower(strings.TrimSpace(r.name(request)))
	if name == "" || r.isFullPath(name) {
		return name, nil
	}
	if r.kind != fixedRule {
		name = strings.ReplaceAll(name, ".", "_dot_")
	}
	parent := rootPath
	if r.parent != nil {
		if parent, err = t.resolve(r.parent, request); parent == "" {
			return "", err
		}
	}
	return parent + "." + name, nil
}
