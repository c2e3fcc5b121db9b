package queues

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth/berth/internal/resources"
)

const rootPath = "root"

// settings govern a queue's applications. A removed queue keeps them, so their
// JSON is part of the saved format.
type settings struct {
	Parent          bool              `json:"parent,omitempty"`
	Guaranteed      quota             `json:"guaranteed,omitempty"`
	Max             quota             `json:"max,omitempty"`
	MaxApplications int               `json:"maxApplications,omitempty"`
	Limits          []limit           `json:"limits,omitempty"`
	Properties      map[string]string `json:"properties,omitempty"`
	Template        *settings         `json:"template,omitempty"`
}

// spec is a queue as the file describes it.
type spec struct {
	settings
	path     string
	access   access
	parent   *spec
	children []*spec // sorted by path
	at       value   // for messages; cleared once the file is read
}

var validName = regexp.MustCompile(`^[a-zA-Z0-9_:#/@-]{1,64}$`)

const nameRule = "a name is 1 to 64 letters, digits and _:#/@-"

// checkPath reports why no queue can have a path.
func checkPath(path string) error {
	names := strings.SplitN(path, ".", maxDepth+1)
	switch {
	case names[0] != rootPath:
		return fmt.Errorf("queue path %s does not start with root", quote(path))
	case len(names) > maxDepth:
		return fmt.Errorf("queue path %s is deeper than the limit of %d levels", quote(path), maxDepth)
	}
	for _, name := range names {
		if !validName.MatchString(name) {
			return fmt.Errorf("%s is not a valid queue name: %s", quote(name), nameRule)
		}
	}
	return nil
}

// parentPath returns "" for the root.
func parentPath(path string) string { return path[:max(0, strings.LastIndexByte(path, '.'))] }

// find returns the queue at or below s that has the path, or nil.
func (s *spec) find(path string) *spec {
	if s.path == path {
		return s
	}
	for _, child := range s.children {
		if path == child.path || strings.HasPrefix(path, child.path+".") {
			return child.find(path)
		}
	}
	return nil
}

// root reads a partition's queues, and adds the root if they leave it out.
func (r *reader) root(v value) *spec {
	if !v.isSet() {
		r.fault(v, "is missing")
	}
	items := r.list(v)
	if len(items) == 1 && isNamedRoot(items[0]) {
		return r.queue(items[0], rootPath, nil)
	}
	if i := slices.IndexFunc(items, isNamedRoot); i >= 0 {
		r.warn(items[i], "this queue is root.root, because other queues stand beside it; indent them under its queues")
	}
	root := &spec{path: rootPath, settings: settings{Parent: true}, at: value{line: v.line, queue: rootPath}}
	r.children(root, items)
	return root
}

func isNamedRoot(queue value) bool {
	name := queue.get("name")
	return name.isSet() && strings.EqualFold(strings.TrimSpace(name.node.Value), rootPath)
}

func (r *reader) queue(v value, path string, parent *spec) *spec {
	v.queue, v.field = path, ""
	fields := r.object(v, "name", "parent", "queues", "resources", "maxapplications", "properties", "submitacl", "adminacl", "limits", "childtemplate")
	children := r.list(fields["queues"])
	s := &spec{settings: r.settings(fields), path: path, parent: parent, at: v}
	s.Parent = r.flag(fields["parent"], false)
	if !s.Parent && (len(children) > 0 || parent == nil) {
		s.Parent = true
		r.ignore(fields["parent"], "root, and any queue with children, is a parent")
	}
	if parent == nil && len(s.Max)+len(s.Guaranteed) > 0 {
		r.fault(fields["resources"], "root stands for the whole cluster and sets no resources")
	}
	s.access = r.access(fields["submitacl"], fields["adminacl"])
	s.Limits = r.limits(fields["limits"], nil)
	s.Template = r.template(fields["childtemplate"])
	r.checkAgainstAncestors(s)
	r.children(s, children)
	return s
}

// settings reads the fields that a queue and a child template share.
func (r *reader) settings(fields map[string]value) settings {
	amounts := r.object(fields["resources"], "guaranteed", "max")
	s := settings{
		Guaranteed:      r.quota(amounts["guaranteed"]),
		Max:             r.quota(amounts["max"]),
		MaxApplications: r.count(fields["maxapplications"]),
		Properties:      r.properties(fields["properties"]),
	}
	for _, b := range s.Guaranteed {
		if most, ok := s.Max.get(b.Resource); ok && b.Amount > most {
			r.fault(amounts["guaranteed"], "%s is more than the max of %s", b, quantity(b.Resource, most))
		}
	}
	return s
}

func (r *reader) template(v value) *settings {
	fields := r.object(v, "maxapplications", "properties", "resources")
	if len(fields) == 0 {
		return nil
	}
	template := r.settings(fields)
	delete(template.Properties, stateProperty)
	r.ignore(fields["properties"].get(stateProperty), "set it on the parent to drain the queues created there")
	return &template
}

func (r *reader) children(parent *spec, items []value) {
	taken := map[string]bool{}
	for _, item := range items {
		if !r.hasRoomFor(item, parent) {
			break
		}
		if item.isSet() && !r.has(item, yaml.MappingNode, "a queue, as in \"- name: research\"") {
			continue
		}
		path := parent.path + "." + r.queueName(item.get("name"))
		if taken[path] {
			r.fault(item.get("name"), "there is already a queue %s; names match in any letter case", path)
		}
		taken[path] = true
		parent.children = append(parent.children, r.queue(item, path, parent))
	}
	slices.SortFunc(parent.children, func(a, b *spec) int { return cmp.Compare(a.path, b.path) })
}

func (r *reader) hasRoomFor(child value, parent *spec) bool {
	if strings.Count(parent.path, ".")+1 >= maxDepth {
		r.fault(child, "is deeper than the limit of %d levels", maxDepth)
		return false
	}
	if r.queues++; r.queues == maxQueues+1 {
		r.fault(child, "the file has more queues than the limit of %d", maxQueues)
	}
	return r.queues <= maxQueues
}

// queueName gives a queue with a bad name a stand-in, so that the faults below
// it still have a path.
func (r *reader) queueName(v value) string {
	switch name := r.text(v); {
	case validName.MatchString(name):
		return strings.ToLower(name)
	case name == "":
		r.fault(v, "is missing")
	default:
		r.fault(v, "%s is not valid: %s", quote(name), nameRule)
	}
	return fmt.Sprintf("(queue %d)", r.queues)
}

func (r *reader) checkAgainstAncestors(s *spec) {
	for _, b := range s.Max {
		for above := s.parent; above != nil; above = above.parent {
			if most, ok := above.Max.get(b.Resource); ok && b.Amount > most {
				r.fault(s.at.get("resources").get("max"), "%s is more than the max of %s in %s", b, quantity(b.Resource, most), above.path)
				break
			}
		}
	}
}

// checkGuarantees returns what s and the queues below it are promised.
func (r *reader) checkGuarantees(s *spec) map[resources.Name]int64 {
	promised := map[resources.Name]int64{}
	for _, child := range s.children {
		for name, amount := range r.checkGuarantees(child) {
			promised[name] = min(promised[name]+amount, unbounded)
		}
	}
	r.checkPromised(s, "guaranteed", s.Guaranteed, promised)
	r.checkPromised(s, "max", s.Max, promised)
	for _, b := range s.Guaranteed {
		promised[b.Resource] = b.Amount
	}
	r.checkModelsPromised(s, promised)
	return promised
}

func (r *reader) checkPromised(s *spec, field string, bounds quota, promised map[resources.Name]int64) {
	for _, b := range bounds {
		if sum := promised[b.Resource]; sum > b.Amount {
			r.fault(s.at.get("resources").get(field), "%s is less than the %s guaranteed to the queues below", b, quantity(b.Resource, sum))
		}
	}
}
