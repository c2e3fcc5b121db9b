package gang

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
)

// Berth's own spelling. Each key is read as a label or else as an annotation,
// because one put in the wrong place would otherwise be silently lost.
const (
	gangKey            = "berth.dev/gang"
	minMembersKey      = "berth.dev/min-members"
	queueKey           = "berth.dev/queue"
	taskGroupsKey      = "berth.dev/task-groups"
	taskGroupKey       = "berth.dev/task-group"
	timeoutKey         = "berth.dev/timeout"
	onTimeoutKey       = "berth.dev/on-timeout"
	readyTimeoutKey    = "berth.dev/ready-timeout"
	degradedTimeoutKey = "berth.dev/degraded-timeout"
	topologyKey        = "berth.dev/topology"
	preferTopologyKey  = "berth.dev/prefer-topology"
	mixModelsKey       = "berth.dev/mix-models"
)

// berthValue reads a key that means nothing when it is empty.
func berthValue(pod *v1.Pod, key string) value {
	found := labelOrAnnotation(pod, key)
	if found.text = strings.TrimSpace(found.text); found.text == "" {
		return value{}
	}
	return found
}

// berthSetting reads a key that counts even when it is empty: a template that
// lost its number must not run a gang one pod at a time.
func berthSetting(pod *v1.Pod, key string) value {
	text, ok := pod.Labels[key]
	if !ok {
		text, ok = pod.Annotations[key]
	}
	if !ok {
		return value{}
	}
	return value{key, strings.TrimSpace(text)}
}

func berthPolicy(pod *v1.Pod) (Policy, error) {
	timeout, timeoutFault := parseOptional(berthValue(pod, timeoutKey), parseTimeout)
	onTimeout, onTimeoutFault := parseOptional(berthValue(pod, onTimeoutKey), parseOnTimeout)
	topology, topologyFault := parseOptional(berthValue(pod, topologyKey), parseNodeLabel)
	prefer, preferFault := parseOptional(berthValue(pod, preferTopologyKey), parseNodeLabels)
	ready, readyFault := parseOptional(berthValue(pod, readyTimeoutKey), parseTimeout)
	degraded, degradedFault := parseOptional(berthValue(pod, degradedTimeoutKey), parseTimeout)
	mix, mixFault := parseOptional(berthValue(pod, mixModelsKey), parseFlag)
	policy := Policy{Timeout: timeout, OnTimeout: onTimeout, ReadyTimeout: ready, DegradedTimeout: degraded, Topology: topology, PreferTopology: prefer, MixModels: mix}
	return policy, cmp.Or(timeoutFault, onTimeoutFault, readyFault, degradedFault, topologyFault, preferFault, mixFault)
}

func parseOptional[T any](v value, parse func(string) (T, error)) (T, error) {
	var unset T
	if v.text == "" {
		return unset, nil
	}
	parsed, err := parse(v.text)
	if err != nil {
		return unset, fault(v.key, err)
	}
	return parsed, nil
}

func parseTimeout(text string) (time.Duration, error) {
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout <= 0 {
		return 0, fmt.Errorf("%s is not a positive duration with a unit, such as 90s or 15m", quote(text))
	}
	return min(timeout, maxTimeout), nil
}

func parseOnTimeout(text string) (OnTimeout, error) {
	for _, action := range []OnTimeout{Retry, Fail, Run} {
		if strings.EqualFold(text, action.String()) {
			return action, nil
		}
	}
	return 0, fmt.Errorf("%s is not retry, fail or run", quote(text))
}

func parseFlag(text string) (bool, error) {
	flag, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("%s is not true or false", quote(text))
	}
	return flag, nil
}

func parseNodeLabel(text string) (string, error) {
	if !isLabelKey(text) {
		return "", fmt.Errorf("%s is not the key of a node label", quote(text))
	}
	return text, nil
}

func parseNodeLabels(text string) ([]string, error) {
	if strings.Count(text, ",") >= maxTopologyLevels {
		return nil, fmt.Errorf("has more than the limit of %d node labels", maxTopologyLevels)
	}
	var keys []string
	for part := range strings.SplitSeq(text, ",") {
		key, err := parseNodeLabel(strings.TrimSpace(part))
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}
