package queues

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth/berth/internal/queuefile"
)

// value is a YAML node with the path that led to it. The node is nil for a
// field that the file leaves out.
type value struct {
	node *yaml.Node
	line int
	// queue is the path of the enclosing queue, and field the path from there.
	queue, field string
	key          string
}

func (v value) isSet() bool { return !queuefile.IsNull(v.node) }

func (v value) isBlank() bool {
	return !v.isSet() || v.node.Kind == yaml.ScalarNode && strings.TrimSpace(v.node.Value) == ""
}

var plainKey = regexp.MustCompile(`^[\w./:#@<-]{1,100}$`)

func (v value) child(key string, line int, node *yaml.Node) value {
	step := key
	if !plainKey.MatchString(key) {
		step = quote(key)
	}
	if v.field != "" {
		step = v.field + "." + step
	}
	return value{node: node, line: line, queue: v.queue, field: step, key: key}
}

// get returns one field of a mapping.
func (v value) get(key string) value {
	for _, field := range queuefile.Fields(v.node) {
		if field.Key.Value == key {
			return v.child(key, field.Key.Line, field.Value)
		}
	}
	return v.child(key, v.line, nil)
}

// quote makes a user's text safe and short enough for a message.
func quote(text string) string {
	const longest = 100
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return strconv.Quote(text)
}

// notes collects faults or warnings.
type notes struct {
	list    []note
	dropped int
}

type note struct {
	line int
	text string
}

func (n *notes) add(line int, v value, format string, args ...any) {
	if len(n.list) == maxNotes {
		n.dropped++
		return
	}
	parts := slices.DeleteFunc([]string{v.queue, v.field, fmt.Sprintf(format, args...)}, func(s string) bool { return s == "" })
	n.list = append(n.list, note{line, strings.Join(parts, ": ")})
}

// lines returns the notes in the order of the file.
func (n *notes) lines() []string {
	slices.SortStableFunc(n.list, func(a, b note) int { return cmp.Compare(a.line, b.line) })
	var lines []string
	for _, note := range n.list {
		lines = append(lines, fmt.Sprintf("line %d: %s", note.line, note.text))
	}
	if n.dropped > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", n.dropped))
	}
	return lines
}

// reader turns YAML nodes into typed values. It notes a fault and carries on
// with a zero value, so that one pass finds them all. Scalars are read from
// their text: 2024 and no are names, and "10" is a number.
type reader struct {
	faults, warnings notes
	// firstLine is how many lines of a ConfigMap come before the file.
	firstLine int
	queues    int
	// shortNames are the partition's names for models.
	shortNames map[string]string
	// modelsBound has the models that bounds have named so far, by their lower case.
	modelsBound map[string]string
}

func (r *reader) fault(v value, format string, args ...any) {
	r.faults.add(r.firstLine+v.line, v, format, args...)
}

func (r *reader) warn(v value, format string, args ...any) {
	r.warnings.add(r.firstLine+v.line, v, format, args...)
}

// ignore warns of a field that is set and has no effect.
func (r *reader) ignore(v value, why string) {
	if v.isSet() {
		r.warn(v, "has no effect: %s", why)
	}
}

// has reports whether v is set, and of the right kind.
func (r *reader) has(v value, kind yaml.Kind, want string) bool {
	if v.isSet() && v.node.Kind != kind {
		r.fault(v, "must be %s", want)
		return false
	}
	return v.isSet()
}

// entries reads a mapping whose keys are the user's.
func (r *reader) entries(v value) []value {
	if !r.has(v, yaml.MappingNode, "a mapping of keys to values") {
		return nil
	}
	var entries []value
	for _, field := range queuefile.Fields(v.node) {
		entry := v.child(field.Key.Value, field.Key.Line, field.Value)
		if field.Repeated {
			r.fault(entry, "is set twice")
			continue
		}
		entries = append(entries, entry)
	}
	return entries
}

// object reads a mapping with fixed keys. Absent ones give the zero value.
func (r *reader) object(v value, known ...string) map[string]value {
	fields := map[string]value{}
	for _, entry := range r.entries(v) {
		switch lower := strings.ToLower(entry.key); {
		case slices.Contains(known, entry.key):
			fields[entry.key] = entry
		case slices.Contains(known, lower):
			r.fault(entry, "unknown field; write it as %s", lower)
		default:
			r.fault(entry, "unknown field; the fields here are %s", strings.Join(known, ", "))
		}
	}
	return fields
}

func (r *reader) list(v value) []value {
	if !r.has(v, yaml.SequenceNode, "a list") {
		return nil
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = value{node: queuefile.Resolve(node), line: node.Line, queue: v.queue, field: v.field + "[" + strconv.Itoa(i) + "]"}
	}
	return items
}

// verbatim reads a scalar with the space around it.
func (r *reader) verbatim(v value) string {
	if !r.has(v, yaml.ScalarNode, "a single value") {
		return ""
	}
	return v.node.Value
}

func (r *reader) text(v value) string { return strings.TrimSpace(r.verbatim(v)) }

func (r *reader) texts(v value) []string {
	var texts []string
	for _, item := range r.list(v) {
		if text := r.text(item); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// keyword reads one of the allowed words, in any letter case, or "".
func (r *reader) keyword(v value, allowed ...string) string {
	word := strings.ToLower(r.text(v))
	if err := oneOf(word, allowed...); word != "" && err != nil {
		r.fault(v, "%v", err)
		return ""
	}
	return word
}

func (r *reader) flag(v value, fallback bool) bool {
	switch text := r.text(v); strings.ToLower(text) {
	case "true", "yes", "y", "on":
		return true
	case "false", "no", "n", "off":
		return false
	case "":
	default:
		r.fault(v, "%s is not true or false", quote(text))
	}
	return fallback
}

func (r *reader) count(v value) int {
	text := r.text(v)
	count, err := strconv.ParseUint(cmp.Or(text, "0"), 10, 64)
	if err != nil {
		r.fault(v, "%s is not a whole number of 0 or more", quote(text))
		return 0
	}
	return int(min(count, math.MaxInt32))
}
