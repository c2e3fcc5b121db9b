package queues

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/queuefile"
)

const (
	sortProperty          = "application.sort.policy"
	sortPriorityProperty  = "application.sort.priority"
	priorityProperty      = "priority.policy"
	offsetProperty        = "priority.offset"
	preemptionProperty    = "preemption.policy"
	delayProperty         = "preemption.delay"
	lendingProperty       = "berth.dev/lending"
	reserveAfterProperty  = "berth.dev/reserve-after"
	minRuntimeProperty    = "berth.dev/min-runtime"
	withinProperty        = "berth.dev/preempt-within"
	fairShareProperty     = "berth.dev/fair-share"
	halfLifeProperty      = "berth.dev/usage-half-life"
	stateProperty         = queuefile.StateProperty
	consolidationProperty = "berth.dev/consolidation"

	defaultPreemptionDelay = 30 * time.Second
	defaultHalfLife        = 7 * 24 * time.Hour
)

// policy is what a queue's properties mean, with those it inherits.
type policy struct {
	fair, smallest      bool
	ignoresPriority     bool
	priorityFence       bool
	offset              int64
	preemptionFence     bool
	preemptionDisabled  bool
	preemptionDelay     time.Duration
	lendingDisabled     bool
	reserveAfter        time.Duration
	minRuntime          time.Duration
	preemptsWithin      bool
	byHistory           bool
	halfLife            time.Duration
	draining            bool
	allowsConsolidation bool
}

// inherited returns the policy of a child that sets no property.
func (p policy) inherited() policy {
	p.priorityFence, p.offset, p.preemptionFence = false, 0, false
	return p
}

// properties holds, for each known property, how to apply a lower-case value.
var properties = map[string]func(p *policy, text string) error{
	sortProperty: func(p *policy, text string) error {
		p.fair, p.smallest = text == "fair", text == "smallest"
		return oneOf(text, "fifo", "fair", "smallest", "stateaware")
	},
	sortPriorityProperty: func(p *policy, text string) error {
		p.ignoresPriority = text == "disabled"
		return oneOf(text, "enabled", "disabled")
	},
	priorityProperty: func(p *policy, text string) error {
		p.priorityFence = text == "fence"
		return oneOf(text, "default", "fence")
	},
	offsetProperty: func(p *policy, text string) (err error) {
		if p.offset, err = strconv.ParseInt(text, 10, 32); err != nil {
			return fmt.Errorf("%s is not a whole number that fits in 32 bits", quote(text))
		}
		return nil
	},
	preemptionProperty: func(p *policy, text string) error {
		p.preemptionFence, p.preemptionDisabled = text == "fence", text == "disabled"
		return oneOf(text, "default", "fence", "disabled")
	},
	delayProperty: func(p *policy, text string) (err error) {
		p.preemptionDelay, err = parseDelay(text)
		return err
	},
	lendingProperty: func(p *policy, text string) error {
		p.lendingDisabled = text == "disabled"
		return oneOf(text, "enabled", "disabled")
	},
	reserveAfterProperty: func(p *policy, text string) (err error) {
		p.reserveAfter, err = parseDelay(text)
		return err
	},
	minRuntimeProperty: func(p *policy, text string) (err error) {
		p.minRuntime, err = parseDelay(text)
		return err
	},
	withinProperty: func(p *policy, text string) error {
		p.preemptsWithin = text == "lower-priority"
		return oneOf(text, "never", "lower-priority")
	},
	fairShareProperty: func(p *policy, text string) error {
		p.byHistory = text == "history"
		return oneOf(text, "current", "history")
	},
	halfLifeProperty: func(p *policy, text string) (err error) {
		if p.halfLife, err = time.ParseDuration(text); err != nil || p.halfLife <= 0 {
			return fmt.Errorf("%s is not a positive duration such as 168h", quote(text))
		}
		return nil
	},
	consolidationProperty: func(p *policy, text string) error {
		p.allowsConsolidation = text == "allowed"
		return oneOf(text, "blocked", "allowed")
	},
	stateProperty: func(p *policy, text string) error {
		p.draining = p.draining || text == "draining"
		return oneOf(text, "active", "draining")
	},
}

func parseDelay(text string) (time.Duration, error) {
	delay, err := time.ParseDuration(text)
	if err != nil || delay < 0 {
		return 0, fmt.Errorf("%s is not a duration such as 30s or 5m", quote(text))
	}
	return delay, nil
}

func oneOf(word string, allowed ...string) error {
	if slices.Contains(allowed, word) {
		return nil
	}
	return fmt.Errorf("%s is not one of %s", quote(word), strings.Join(allowed, ", "))
}

// with applies properties that the reader has checked.
func (p policy) with(set map[string]string) policy {
	for key, text := range set {
		if apply := properties[key]; apply != nil {
			_ = apply(&p, text)
		}
	}
	return p
}

// properties returns the known properties, in lower case.
func (r *reader) properties(v value) map[string]string {
	set := map[string]string{}
	for _, entry := range r.entries(v) {
		apply := properties[entry.key]
		if apply == nil {
			r.warn(entry, "has no effect: it is not a property that Berth knows")
			continue
		}
		text := strings.ToLower(r.text(entry))
		if err := apply(&policy{}, text); err != nil {
			r.fault(entry, "%v", err)
		}
		if text == "stateaware" {
			r.warn(entry, "stateaware has no effect of its own: it means fifo")
		}
		if entry.key == halfLifeProperty && v.queue != rootPath {
			r.warn(entry, "has no effect here: set it on root")
		}
		set[entry.key] = text
	}
	return set
}
