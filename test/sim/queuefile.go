package sim

import (
	"fmt"
	"slices"
	"strings"
)

// queueFile is one version of queues.yaml.
type queueFile struct {
	queues          []queue // parents before their children; root is implied
	preemption      bool
	lendingDisabled bool
}

// queue limits CPUs and GPUs. A zero amount is left out of the file.
type queue struct {
	path              string
	max, guaranteed   size
	modelMax          modelMax
	maxApps           int
	perUser           size // each user's limit
	appsPerUser       int
	priorityFence     bool
	draining, removed bool
	sharing
}

func (f *queueFile) key() string    { return "queues" }
func (f *queueFile) String() string { return f.text() }

func (f *queueFile) clone() *queueFile {
	return &queueFile{slices.Clone(f.queues), f.preemption, f.lendingDisabled}
}

func (q queue) contains(path string) bool {
	rest, ok := strings.CutPrefix(path, q.path)
	return ok && (rest == "" || rest[0] == '.')
}

// lineage returns a queue and its ancestors.
func (f *queueFile) lineage(path string) []queue {
	return where(f.queues, func(q queue) bool { return q.contains(path) })
}

// side returns the queues above one leaf that are not above another: those
// below the point where the two paths part.
func (f *queueFile) side(path, other string) []queue {
	return where(f.queues, func(q queue) bool { return q.contains(path) && !q.contains(other) })
}

func (f *queueFile) queue(path string) *queue {
	return &f.queues[slices.IndexFunc(f.queues, func(q queue) bool { return q.path == path })]
}

func (f *queueFile) drains(path string) bool {
	return slices.ContainsFunc(f.lineage(path), func(q queue) bool { return q.draining || q.removed })
}

func (f *queueFile) text() string {
	var properties string
	if f.lendingDisabled {
		properties = " properties: {berth.dev/lending: disabled},"
	}
	return fmt.Sprintf(`{partitions: [{name: default, preemption: {enabled: %t}, models: {label: %s}, queues: [{name: root, submitacl: "*",%s queues: [%s]}]}]}`,
		f.preemption, poolLabel, properties, f.children("root"))
}

func (f *queueFile) children(parent string) string {
	var entries []string
	for _, q := range f.queues {
		name, below := strings.CutPrefix(q.path, parent+".")
		if !below || q.removed || strings.Contains(name, ".") {
			continue
		}
		entry := fmt.Sprintf("name: %s, resources: {max: {%s}, guaranteed: {%s}}", name, amounts(q.max, q.modelMax.entries()...), amounts(q.guaranteed))
		entry += q.policies()
		if children := f.children(q.path); children != "" {
			entry += ", queues: [" + children + "]"
		}
		entries = append(entries, "{"+entry+"}")
	}
	return strings.Join(entries, ", ")
}

func (q queue) policies() string {
	var text string
	if q.maxApps > 0 {
		text += fmt.Sprintf(", maxapplications: %d", q.maxApps)
	}
	if q.perUser != (size{}) || q.appsPerUser > 0 {
		text += fmt.Sprintf(`, limits: [{users: ["*"], maxresources: {%s}, maxapplications: %d}]`, amounts(q.perUser), q.appsPerUser)
	}
	properties := q.properties()
	if q.draining {
		properties = append(properties, "berth.dev/state: draining")
	}
	if q.priorityFence {
		properties = append(properties, "priority.policy: fence")
	}
	if len(properties) > 0 {
		text += ", properties: {" + strings.Join(properties, ", ") + "}"
	}
	return text
}

func amounts(s size, entries ...string) string {
	if s.cpu > 0 {
		entries = append(entries, fmt.Sprintf("vcore: %d", s.cpu))
	}
	if s.gpu > 0 {
		entries = append(entries, fmt.Sprintf("%s: %d", gpuResource, s.gpu))
	}
	return strings.Join(entries, ", ")
}
