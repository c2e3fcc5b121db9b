package model

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/yaml"
)

func TestWhichJobsSurviveAnEviction(t *testing.T) {
	const (
		ignore = `{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}`
		fail   = `{action: FailJob, onPodConditions: [{type: DisruptionTarget, status: "True"}]}`
	)
	rules := func(list string) string { return "podFailurePolicy: {rules: [" + list + "]}" }
	failOn := func(codes string) string { return "{action: FailJob, onExitCodes: {operator: " + codes + "}}" }
	for text, want := range map[string]bool{
		"{}":                                     true,
		"spec: {backoffLimit: 0}":                false,
		"spec: {parallelism: 6}":                 true,
		"spec: {parallelism: 7}":                 false,
		"spec: {parallelism: 7, completions: 2}": true,
		"{spec: {backoffLimit: 2}, status: {failed: 2}}":                     false,
		"spec: {activeDeadlineSeconds: 60}":                                  false,
		"spec: {parallelism: 9, backoffLimitPerIndex: 1, backoffLimit: 999}": true,
		"spec: {backoffLimitPerIndex: 0, backoffLimit: 999}":                 false,
		"spec: {backoffLimit: 0, " + rules(ignore) + "}":                     true,
		"spec: {" + rules(fail) + "}":                                        false,
		"spec: {" + rules(failOn("In, values: [42]")) + "}":                  true,
		"spec: {" + rules(failOn("NotIn, values: [42]")+", "+ignore) + "}":   false,
		"spec: {" + rules(ignore+", "+failOn("NotIn, values: [42]")) + "}":   true,
	} {
		var job batchv1.Job
		if err := yaml.UnmarshalStrict([]byte(text), &job); err != nil {
			t.Fatal(err)
		}
		if got := ReadJob(&job).SurvivesEviction; got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}
