package queues

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/queuefile"
	"github.com/berth/berth/internal/resources"
)

// The annotations of a namespace that Berth reads.
const (
	parentQueueAnnotation = "yunikorn.apache.org/parentqueue"
	quotaAnnotation       = "yunikorn.apache.org/namespace.quota"
	guaranteedAnnotation  = "yunikorn.apache.org/namespace.guaranteed"
	maxAppsAnnotation     = "yunikorn.apache.org/namespace.maxApps"
	// These two are older than quotaAnnotation, and apply only without it.
	maxCPUAnnotation    = "yunikorn.apache.org/namespace.max.cpu"
	maxMemoryAnnotation = "yunikorn.apache.org/namespace.max.memory"
)

// creator is the placement that made a queue. A reload replays it to learn
// whether the rules still would.
type creator struct {
	path    string // the leaf's, also for the parents created with it
	request Request
	// annotated is what the namespace's annotations last validly set.
	annotated settings
}

// SetNamespace applies a namespace's annotations to the queues created for it.
// While they are malformed the last good ones hold, and Place gives the fault.
func (t *Tree) SetNamespace(name string, annotations map[string]string) {
	if t.noteModelsOf(name, annotations); len(t.createdFor[name]) == 0 {
		return
	}
	annotated, err := readNamespace(name, annotations)
	if err != nil {
		return
	}
	for q := range t.createdFor[name] {
		q.creator.annotated = annotated
		q.refresh()
	}
}

func (t *Tree) setCreator(q *Queue, c *creator) {
	if q.creator != nil {
		namespace := q.creator.request.Namespace
		if delete(t.createdFor[namespace], q); len(t.createdFor[namespace]) == 0 {
			delete(t.createdFor, namespace)
		}
	}
	if q.creator = c; c != nil {
		namespace := c.request.Namespace
		if t.createdFor[namespace] == nil {
			t.createdFor[namespace] = map[*Queue]struct{}{}
		}
		t.createdFor[namespace][q] = struct{}{}
	}
}

// claim gives the stray queues from q upwards their creator and origin.
func (t *Tree) claim(q *Queue, c *creator, o origin) {
	if q == nil {
		return
	}
	t.claim(q.parent, c, o)
	if q.origin != stray || o == stray && q.creator != nil {
		return
	}
	t.setCreator(q, c)
	q.origin = o
	q.refresh()
}

// refresh works out q's policy again and, if it is created, its settings.
func (q *Queue) refresh() {
	switch {
	case q.origin != created:
		q.configure(q.settings)
	case q.settings.Parent:
		q.configure(settings{Parent: true})
	default:
		q.configure(q.template().overriddenBy(q.creator.annotated))
	}
}

func (q *Queue) template() settings {
	for above := q.parent; above != nil; above = above.parent {
		if above.settings.Template != nil {
			return *above.settings.Template
		}
	}
	return settings{}
}

func (s settings) overriddenBy(annotated settings) settings {
	if annotated.Max != nil {
		s.Max = annotated.Max
	}
	if annotated.Guaranteed != nil {
		s.Guaranteed = annotated.Guaranteed
	}
	if annotated.MaxApplications != 0 {
		s.MaxApplications = annotated.MaxApplications
	}
	return s
}

// rulesCreate reports whether some rule would create path for a request,
// whatever the ACLs and whatever is draining.
func (t *Tree) rulesCreate(path string, request Request) bool {
	for above := t.nearest(parentPath(path)); above != nil; above = above.parent {
		if above.IsLeaf() {
			return false
		}
	}
	return slices.ContainsFunc(t.config.rules, func(r *rule) bool {
		target, _ := t.resolve(r, request)
		return r.create && target == path
	})
}

// readNamespace returns as much as it can read, even with an error.
func readNamespace(name string, annotations map[string]string) (settings, error) {
	var r reader
	s := settings{
		Max:             r.namespaceMax(annotations),
		Guaranteed:      r.quota(r.annotation(annotations, guaranteedAnnotation)),
		MaxApplications: r.count(r.annotation(annotations, maxAppsAnnotation)),
	}
	if len(r.faults.list) > 0 {
		return s, fmt.Errorf("namespace %s has a malformed annotation %s", name, r.faults.list[0].text)
	}
	return s, nil
}

func (r *reader) namespaceMax(annotations map[string]string) quota {
	if whole := r.annotation(annotations, quotaAnnotation); whole.node != nil {
		return r.quota(whole)
	}
	var q quota
	for _, single := range []struct {
		resource resources.Name
		key      string
	}{{v1.ResourceCPU, maxCPUAnnotation}, {v1.ResourceMemory, maxMemoryAnnotation}} {
		v := value{field: single.key, node: &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: annotations[single.key]}}
		if v.isBlank() {
			continue
		}
		if amount, ok := r.amount(single.resource, v); ok {
			q = append(q, bound{single.resource, amount})
		}
	}
	return q
}

// annotation reads JSON as the YAML that it also is.
func (r *reader) annotation(annotations map[string]string, key string) value {
	v := value{field: key}
	if text := strings.TrimSpace(annotations[key]); text != "" {
		var err error
		if v.node, err = queuefile.Load([]byte(text)); err != nil {
			r.fault(v, "%s is not valid JSON", quote(text))
		}
	}
	return v
}
