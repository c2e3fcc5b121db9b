package gang

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
)

const (
	yuniKornApplicationKey = "yunikorn.apache.org/app-id"
	yuniKornQueueKey       = "yunikorn.apache.org/queue"
	yuniKornTaskGroupsKey  = "yunikorn.apache.org/task-groups"
	yuniKornGroupKey       = "yunikorn.apache.org/task-group-name"
	yuniKornParametersKey  = "yunikorn.apache.org/schedulingPolicyParameters"
	yuniKornPlaceholderKey = "internal.yunikorn.apache.org/placeholder"
	// YuniKorn used this key up to its release 1.5.
	yuniKornOldPlaceholderKey = "yunikorn.apache.org/placeholder"
)

// yuniKornDefaults is the style that YuniKorn calls Soft.
func yuniKornDefaults() Policy { return Policy{OnTimeout: Run} }

func isYuniKornPlaceholder(pod *v1.Pod) bool {
	text, ok := pod.Annotations[yuniKornPlaceholderKey]
	if !ok {
		text, ok = pod.Annotations[yuniKornOldPlaceholderKey]
	}
	return ok && !strings.EqualFold(text, "false")
}

func yuniKornApplication(pod *v1.Pod) value {
	return cmp.Or(
		labelOrAnnotation(pod, yuniKornApplicationKey),
		valueIn(pod.Labels, "applicationId"),
		valueIn(pod.Labels, "spark-app-selector"),
	)
}

func yuniKornQueue(pod *v1.Pod) value {
	return cmp.Or(labelOrAnnotation(pod, yuniKornQueueKey), valueIn(pod.Labels, "queue"))
}

func yuniKornGroup(pod *v1.Pod) value { return valueIn(pod.Annotations, yuniKornGroupKey) }

// yuniKornTaskGroups takes an empty list to mean no gang, as YuniKorn does.
func yuniKornTaskGroups(pod *v1.Pod) value {
	text := strings.TrimSpace(pod.Annotations[yuniKornTaskGroupsKey])
	if text == "" || text == "[]" {
		return value{}
	}
	return value{yuniKornTaskGroupsKey, text}
}

func yuniKornPolicy(pod *v1.Pod) (Policy, error) {
	return parseOptional(valueIn(pod.Annotations, yuniKornParametersKey), parseYuniKornParameters)
}

// parseYuniKornParameters skips parameters it does not know, as YuniKorn does.
func parseYuniKornParameters(text string) (Policy, error) {
	var policy Policy
	for pair := range strings.FieldsSeq(text) {
		var err error
		switch name, setting, ok := strings.Cut(pair, "="); {
		case !ok:
			err = fmt.Errorf("%s is not of the form name=value", quote(pair))
		case strings.EqualFold(name, "placeholderTimeoutInSeconds"):
			policy.Timeout, err = parseYuniKornTimeout(setting)
		case strings.EqualFold(name, "gangSchedulingStyle"):
			policy.OnTimeout, err = parseYuniKornStyle(setting)
		}
		if err != nil {
			return Policy{}, err
		}
	}
	return policy, nil
}

func parseYuniKornTimeout(text string) (time.Duration, error) {
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil || count < 0 {
		return 0, fmt.Errorf("placeholderTimeoutInSeconds %s is not a whole number of seconds", quote(text))
	}
	return seconds(count), nil
}

func parseYuniKornStyle(text string) (OnTimeout, error) {
	switch strings.ToLower(text) {
	case "hard":
		return Fail, nil
	case "soft":
		return Run, nil
	}
	return 0, fmt.Errorf("gangSchedulingStyle %s is not Hard or Soft", quote(text))
}
