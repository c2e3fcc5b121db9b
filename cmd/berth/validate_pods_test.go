package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestValidateReadsPodsAsBerthWould(t *testing.T) {
	const (
		on, off = "berth.dev/infer-gang: 'true'", "berth.dev/infer-gang: 'false'"
		slices  = "berth.dev/slice-topology: rack, berth.dev/slice-size: '2'"
		invalid = "is not valid"
	)
	template := func(keys string) string {
		return "{metadata: {annotations: {" + keys + "}}, spec: {containers: [{}]}}"
	}
	object := func(version, kind, keys, spec string) string {
		return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: w, annotations: {%s}}, spec: {%s}}\n", version, kind, keys, spec)
	}
	job := func(own, pods string) string {
		return object("batch/v1", "Job", own, "parallelism: 4, template: "+template(pods))
	}
	indexed := func(job string) string {
		return strings.Replace(job, "parallelism", "completionMode: Indexed, parallelism", 1)
	}
	pod := func(keys string) string { return object("v1", "Pod", keys, "containers: [{}]") }
	jobSet := func(own, jobs, pods string) string {
		return object("jobset.x-k8s.io/v1alpha2", "JobSet", own, "replicatedJobs: [{name: a, template: {spec: {template: "+template("")+"}}}, "+
			"{name: b, replicas: 2, template: {metadata: {labels: {"+jobs+"}}, spec: {parallelism: 2, template: "+template(pods)+"}}}]")
	}
	// What starts with ! must not be printed.
	for name, test := range map[string]struct {
		stdin string
		want  []string
	}{
		"a bad minimum":     {job("", "berth.dev/min-members: two"), []string{invalid, `the pod template of Job w: berth.dev/min-members: "two"`}},
		"a bad timeout":     {job("", "berth.dev/timeout: soon"), []string{invalid, `berth.dev/timeout: "soon"`}},
		"a bad Deployment":  {object("apps/v1", "Deployment", "", "template: "+template("berth.dev/timeout: soon")), []string{invalid, "of Deployment w"}},
		"a bad CronJob":     {object("batch/v1", "CronJob", "", "jobTemplate: {spec: {template: "+template("berth.dev/timeout: soon")+"}}"), []string{invalid, "of CronJob w"}},
		"a bad role":        {jobSet("", "", "berth.dev/timeout: soon"), []string{invalid, `role "b" of JobSet w`}},
		"a bad Job within":  {jobSet(on, "berth.dev/timeout: soon", ""), []string{invalid, `from Job b: berth.dev/timeout`}},
		"a bad Volcano Job": {object("batch.volcano.sh/v1alpha1", "Job", "", "tasks: [{name: a, template: "+template("berth.dev/timeout: soon")+"}]"), []string{invalid, `role "a" of Job w`}},
		"by hand":           {job("", "berth.dev/min-members: '4', berth.dev/queue: a"), []string{"Job w: a gang of 4, declared by hand", `queue "a"`, "!warning", "!the label"}},
		"by hand, and the owner's queue": {
			job("berth.dev/queue: a", "berth.dev/min-members: '4'"), []string{`queue "a"`, "The keys on the workload itself need the label"},
		},
		"too few pods":           {job("", "berth.dev/min-members: '9'"), []string{"warning: Job w: its gang needs 9 pods and can have only 4, so it never starts", "!" + invalid}},
		"too few in each Job":    {jobSet("", "", "berth.dev/min-members: '4'"), []string{"needs 4 pods and can have only 2"}},
		"enough with another":    {job("", "berth.dev/gang: g, berth.dev/min-members: '5'") + pod("berth.dev/gang: g"), []string{"!warning"}},
		"only a name":            {job(on, "berth.dev/gang: g"), []string{"none is inferred", "!a gang of"}},
		"a PodGroup":             {job(on, "scheduling.k8s.io/group-name: g"), []string{"its gang is the Volcano PodGroup g"}},
		"a bare Pod":             {pod("berth.dev/gang: g, berth.dev/min-members: '4'"), []string{"Pod w: a gang of 4, declared by hand", `gang "g" needs 4 pods and the file has only 1`}},
		"a Pod of no gang":       {pod("berth.dev/min-members: '4'"), []string{invalid, "also needs the label berth.dev/gang"}},
		"off on the template":    {job(on+", berth.dev/queue: a", off), []string{"Job w: no gang", "false on the pod template of Job w", "!queue"}},
		"on on the template":     {job(off, on), []string{"Job w: a gang of 4", "!the label", "!false"}},
		"only on the template":   {job("", on), []string{"Job w: a gang of 4", "!the label"}},
		"neither on nor off":     {job(on, "berth.dev/infer-gang: maybe"), []string{invalid, `on the pod template of Job w: "maybe" is not true or false`}},
		"off for one role":       {jobSet(on, "", off), []string{"warning: JobSet w: the pods of role \"b\" stay out of the gang"}},
		"off for one role's Job": {jobSet(on, off, ""), []string{"warning: JobSet w: the pods of role \"b\" stay out of the gang"}},
		"the template's queue":   {job(on+", berth.dev/queue: a", "berth.dev/queue: b"), []string{`It asks for queue "b".`, `!"a"`}},
		"one role's queue":       {jobSet(on, "", "berth.dev/queue: q"), []string{`Role "b" asks for queue "q".`}},
		"no template":            {object("batch/v1", "Job", on, "parallelism: 4"), []string{invalid, "the pod template of Job w is missing, or has no containers"}},
		"slices with no index":   {job(on+", "+slices, ""), []string{invalid, "use an Indexed Job"}},
		"the same by hand":       {job("", "berth.dev/min-members: '4', "+slices), []string{invalid, "use an Indexed Job"}},
		"slices of a JobSet":     {jobSet(on+", berth.dev/slice-topology: rack", "", ""), []string{`Role "b" keeps each slice of 2 within one value of rack.`}},
		"topology and slices": {
			indexed(job(on+", berth.dev/topology: zone, "+slices, "berth.dev/prefer-topology: 'row,hall'")),
			[]string{"It stays within one value of zone.", "It prefers one value of row, or else of hall.", "It keeps each slice of 2 within one value of rack."},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := validated(test.stdin, "-")
			for _, want := range test.want {
				if text, unwanted := strings.CutPrefix(want, "!"); strings.Contains(got, text) == unwanted {
					t.Errorf("want %s in:\n%s", want, got)
				}
			}
		})
	}
}
