// Package queues is Berth's tree of queues: it reads queues.yaml, places
// applications, keeps their quota, and says whose turn it is and who may evict
// whom. It does no I/O, reads no clock and takes no lock.
package queues

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/berth/berth/internal/queuefile"
	"github.com/berth/berth/internal/resources"
)

// The limits of a file, beside its size. docs/queues.md states them.
const (
	maxQueues        = 20_000
	maxDepth         = 32 // names in a path, root included
	maxRules         = 100
	maxResourceTypes = 100
	maxPatternLength = 1000
	maxNotes         = 1000
)

// Config is a valid queues.yaml. It is immutable.
type Config struct {
	root       *spec
	rules      []*rule
	preemption bool
	nodeSort   NodeSort
	models     resources.Models
	warnings   []string
	packed     []byte // the file, as Save writes it
}

// NodePolicy says which nodes to fill first.
type NodePolicy string

// The values of nodesortpolicy.type.
const (
	NodePolicyUnset      NodePolicy = ""
	NodePolicyFair       NodePolicy = "fair"
	NodePolicyBinpacking NodePolicy = "binpacking"
)

// NodeSort is the file's nodesortpolicy. Weights is nil unless it sets some.
type NodeSort struct {
	Policy  NodePolicy
	Weights map[resources.Name]float64
}

// Parse reads a bare queues.yaml, a ConfigMap that holds one, or only such a
// ConfigMap's data. In a ConfigMap, queues.yaml.gz under binaryData wins. The
// error has a line for each fault, with its path.
func Parse(text []byte) (*Config, error) {
	var r reader
	file, err := r.open(text)
	if err != nil {
		return nil, err
	}
	config := r.config(file)
	if faults := r.faults.lines(); len(faults) > 0 {
		return nil, errors.New(strings.Join(faults, "\n"))
	}
	config.warnings = r.warnings.lines()
	config.packed, err = queuefile.Gzip(text)
	return config, err
}

// Default returns the configuration of a cluster that has none: an unlimited
// queue for each namespace, in which small applications go first.
func Default() *Config { return defaultConfig() }

var defaultConfig = sync.OnceValue(func() *Config {
	config, err := Parse([]byte(`
partitions:
- placementrules: [{name: tag, value: namespace, create: true}]
  queues: [{name: root, submitacl: "*", properties: {application.sort.policy: smallest}}]
`))
	if err != nil {
		panic(err)
	}
	return config
})

// Warnings names what the file sets to no effect, or probably by mistake.
func (c *Config) Warnings() []string { return slices.Clone(c.warnings) }

// open finds the file, which may be wrapped in a ConfigMap.
func (r *reader) open(text []byte) (value, error) {
	top, err := load(text)
	if err != nil {
		return value{}, err
	}
	if packed := top.get("binaryData").get(queuefile.GzipKey); packed.node != nil {
		r.ignore(top.get("data").get(queuefile.Key), "only "+queuefile.GzipKey+" is read")
		return gzipped(packed)
	}
	data := top
	if top.get("kind").isSet() || top.get("data").isSet() {
		data = top.get("data")
	} else if top.get(queuefile.Key).node == nil {
		return top, nil
	}
	for _, entry := range r.entries(data) {
		if entry.key != queuefile.Key {
			r.ignore(entry, "only the key "+queuefile.Key+" is read")
		}
	}
	return r.embedded(data.get(queuefile.Key))
}

func (r *reader) embedded(v value) (value, error) {
	if !v.isSet() || v.node.Kind != yaml.ScalarNode {
		return value{}, fmt.Errorf("line %d: %s: must hold the file as text, as in \"%s: |\"", v.line, v.field, queuefile.Key)
	}
	if v.node.Style == yaml.LiteralStyle {
		r.firstLine = v.node.Line
	}
	file, err := load([]byte(v.node.Value))
	if err != nil {
		return value{}, fmt.Errorf("line %d: %s: counting from its first line: %w", v.line, v.field, err)
	}
	return file, nil
}

// gzipped reads a value of binaryData. Faults in it count lines from its first.
func gzipped(v value) (value, error) {
	encoded := strings.NewReader(v.node.Value)
	text, err := queuefile.Gunzip(base64.NewDecoder(base64.StdEncoding, encoded))
	var file value
	if err == nil {
		file, err = load(text)
	}
	if err != nil {
		return value{}, fmt.Errorf("line %d: %s: %w", v.line, v.field, err)
	}
	return file, nil
}

func load(text []byte) (value, error) {
	node, err := queuefile.Load(text)
	if err != nil {
		return value{}, err
	}
	return value{node: node, line: node.Line}, nil
}

func (r *reader) config(file value) *Config {
	if !r.has(file, yaml.MappingNode, "a mapping with the key partitions") {
		return nil
	}
	fields := r.object(file, "partitions", "checksum")
	r.ignore(fields["checksum"], "it is not checked")
	var config *Config
	missing := "must list a partition named default"
	for _, partition := range r.list(fields["partitions"]) {
		switch name := r.text(partition.get("name")); {
		case name != "" && !strings.EqualFold(name, "default"):
			r.warn(partition, "partition %s has no effect: only the partition named default is used", quote(name))
			missing = "must list a partition named default; rename " + quote(name) + " to use it"
		case config != nil:
			r.fault(partition, "there is already a partition named default")
		default:
			config = r.partition(partition)
		}
	}
	if config == nil {
		r.fault(file.get("partitions"), "%s", missing)
	}
	return config
}

func (r *reader) partition(v value) *Config {
	fields := r.object(v, "name", "queues", "placementrules", "limits", "nodesortpolicy", "preemption", "usergroupresolver", "models")
	preemption := r.object(fields["preemption"], "enabled", "quotapreemptionenabled")
	r.flag(preemption["quotapreemptionenabled"], false)
	r.ignore(preemption["quotapreemptionenabled"], "lowering a max evicts nothing")
	r.object(fields["usergroupresolver"], "type")
	r.ignore(fields["usergroupresolver"], "a user's groups come with the pod")

	models := r.models(fields["models"])
	r.shortNames = models.ShortNames
	root := r.root(v.get("queues"))
	root.Limits = r.limits(fields["limits"], root.Limits)
	config := &Config{
		root:       root,
		models:     models,
		rules:      r.rules(fields["placementrules"], root),
		preemption: r.flag(preemption["enabled"], true),
		nodeSort:   r.nodeSort(fields["nodesortpolicy"]),
	}
	r.checkGuarantees(root)
	r.adviseOn(root, slices.ContainsFunc(config.rules, func(rule *rule) bool { return rule.create }))
	return config
}

func (r *reader) nodeSort(v value) NodeSort {
	fields := r.object(v, "type", "resourceweights")
	policy := NodePolicy(r.keyword(fields["type"], string(NodePolicyFair), string(NodePolicyBinpacking)))
	weights := map[resources.Name]float64{}
	for name, entry := range r.byResource(fields["resourceweights"]) {
		text := r.text(entry)
		weight, err := strconv.ParseFloat(text, 64)
		if err != nil || weight < 0 || math.IsNaN(weight) || math.IsInf(weight, 0) {
			r.fault(entry, "%s is not a number of 0 or more", quote(text))
		}
		if weights[name] = weight; resources.HasModel(name) {
			r.ignore(entry, "a node has only one model; weigh the plain resource")
		}
	}
	if policy == NodePolicyUnset {
		r.ignore(fields["resourceweights"], "nodesortpolicy has no type")
	} else if len(weights) > 0 {
		return NodeSort{Policy: policy, Weights: weights}
	}
	return NodeSort{Policy: policy}
}
