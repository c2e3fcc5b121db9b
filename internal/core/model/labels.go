package model

import (
	"maps"
	"slices"
	"strings"
	"unique"
)

// Labels is a pod's labels as "key=value,key=value,", shared by all pods
// that have the same. Neither separator can be in a label. A map would be the
// largest part of a pod's record, and it is seldom read.
type Labels struct{ text unique.Handle[string] }

func packLabels(labels map[string]string) Labels {
	keys := slices.AppendSeq(make([]string, 0, 16), maps.Keys(labels))
	slices.Sort(keys)
	packed := make([]byte, 0, 512)
	for _, key := range keys {
		packed = append(append(append(append(packed, key...), '='), labels[key]...), ',')
	}
	return Labels{unique.Make(string(packed))}
}

// Map returns the labels as a new map.
func (l Labels) Map() map[string]string {
	labels := map[string]string{}
	for label := range strings.SplitSeq(l.text.Value(), ",") {
		if key, value, ok := strings.Cut(label, "="); ok {
			labels[key] = value
		}
	}
	return labels
}

// Lookup returns one label, without making a map.
func (l Labels) Lookup(key string) (value string, exists bool) {
	for label := range strings.SplitSeq(l.text.Value(), ",") {
		if len(label) > len(key) && label[len(key)] == '=' && strings.HasPrefix(label, key) {
			return label[len(key)+1:], true
		}
	}
	return "", false
}

// Has implements labels.Labels.
func (l Labels) Has(key string) bool {
	_, exists := l.Lookup(key)
	return exists
}

// Get implements labels.Labels.
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
