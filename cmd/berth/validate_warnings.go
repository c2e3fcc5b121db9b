package main

import (
	"fmt"

	"github.com/berth/berth/internal/infer"
)

// missedRoles warns of inferred gangs that count pods which will not join them.
func missedRoles(workloads []previewed) (warnings []string) {
	for _, p := range workloads {
		for _, r := range p.Roles {
			if r.Missed && len(p.Stages) > 0 {
				warnings = append(warnings, fmt.Sprintf("%s: the pods of role %q stay out of the gang, which still counts them", p.title, r.Name))
			}
		}
	}
	return warnings
}

// shortGangs warns of minimums, written by hand, that are more than the pods in the file.
func shortGangs(workloads []previewed) (warnings []string) {
	// A gang with a name spans workloads. Any other is the pods of one controller.
	type key struct{ namespace, name, workload, role string }
	keyOf := func(p previewed, r infer.PreviewRole) (key, int) {
		switch {
		case r.Application != "":
			return key{namespace: p.namespace, name: r.Application}, r.Pods
		case r.PodsPerJob > 0:
			return key{namespace: p.namespace, workload: p.title, role: r.Name}, r.PodsPerJob
		}
		return key{namespace: p.namespace, workload: p.title}, r.Pods
	}
	pods, warned := map[key]int{}, map[key]bool{}
	for _, p := range workloads {
		for _, r := range p.Roles {
			k, count := keyOf(p, r)
			pods[k] += count
		}
	}
	for _, p := range workloads {
		for _, r := range p.Roles {
			k, _ := keyOf(p, r)
			// Task groups hold room for pods to come, and the roles of a split workload are only one of its parts.
			if r.Declaration == nil || r.Declaration.Groups[0].Shape != nil || p.SplitBy != "" && k.name != "" || warned[k] {
				continue
			}
			switch minimum := infer.Members(r.Declaration); {
			case pods[k] >= minimum:
				continue
			case k.name == "":
				warnings = append(warnings, fmt.Sprintf("%s: its gang needs %d pods and can have only %d, so it never starts", p.title, minimum, pods[k]))
			default:
				warnings = append(warnings, fmt.Sprintf("%s: gang %q needs %d pods and the file has only %d, so it waits for others", p.title, k.name, minimum, pods[k]))
			}
			warned[k] = true
		}
	}
	return warnings
}
