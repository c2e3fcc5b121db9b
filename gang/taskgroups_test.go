package gang_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
)

func TestTaskGroupsAsPeopleWriteThem(t *testing.T) {
	clean := readTaskGroups(`[{"name":"a","minMember":2,"minResource":{"cpu":"500m","memory":"1Gi"}}]`).Declaration
	for name, text := range map[string]string{
		"indented, with CRLF": "[\r\n\t{\"name\": \"a\", \"minMember\": 2,\r\n \"minResource\": {\"memory\": \"1Gi\", \"cpu\": \"500m\"}}\r\n]\r\n",
		"byte-order mark":     "\ufeff" + `[{"name":"a","minMember":2,"minResource":{"cpu":"500m","memory":"1Gi"}}]`,
		"bare numbers":        `[{"name":"a","minMember":2,"minResource":{"cpu":0.5,"memory":1073741824}}]`,
		"quoted count":        `[{"name":"a","minMember":"2","minResource":{"cpu":"0.5","memory":"1024Mi"}}]`,
		"other letter case":   `[{"Name":"a","minmember":2,"MinResource":{"cpu":"500m","memory":"1Gi"}}]`,
		"unknown and empty fields": `[{"name":"a","minMember":2,"minResource":{"cpu":"500m","memory":"1Gi"},"x":1,
			"labels":{},"annotations":{"a":"b"},"nodeSelector":{},"tolerations":[],"affinity":{"nodeAffinity":{}},"topologySpreadConstraints":null}]`,
	} {
		got := readTaskGroups(text)
		if got.Fault != nil || got.Declaration.Fingerprint != clean.Fingerprint {
			t.Errorf("%s: got %+v, %v; want %+v", name, describe(got.Declaration), got.Fault, describe(clean))
		}
	}
}

func TestAGroupToleratesTheTaintOfItsExtendedResource(t *testing.T) {
	for _, test := range []struct {
		resources, taint string
		want             bool
	}{
		{`{"nvidia.com/gpu": 1}`, `{key: nvidia.com/gpu, value: present, effect: NoSchedule}`, true},
		{`{"nvidia.com/gpu": 1}`, `{key: nvidia.com/gpu, effect: NoExecute}`, false},
		{`{"nvidia.com/gpu": 1}`, `{key: amd.com/gpu, effect: NoSchedule}`, false},
		{`{"nvidia.com/gpu": 0}`, `{key: nvidia.com/gpu, effect: NoSchedule}`, false},
		{`{"cpu": 1}`, `{key: cpu, effect: NoSchedule}`, false},
	} {
		node := fromYAML[v1.Node](t, `{spec: {taints: [`+test.taint+`]}}`)
		if got := declaredShape(t, `"minResource": `+test.resources).Allows(node); got != test.want {
			t.Errorf("%s on a node with the taint %s: allowed is %t", test.resources, test.taint, got)
		}
	}
}

func TestAGroupOfNoneIsKept(t *testing.T) {
	got := readTaskGroups(`[{"name":"head","minMember":1,"minResource":{}},{"name":"spot","minMember":0,"minResource":{"cpu":1}}]`)
	want := &declaration{Groups: []group{{"head", 1, "pods=1"}, {"spot", 0, "cpu=1 pods=1"}}}
	if diff := cmp.Diff(want, describe(got.Declaration)); diff != "" {
		t.Errorf("declaration (-want +got):\n%s", diff)
	}
}

func TestFingerprintsDifferWithTheDeclaration(t *testing.T) {
	seen := map[string]string{}
	for _, fields := range []string{
		`"name":"a","minMember":1,"minResource":{}`,
		`"name":"b","minMember":1,"minResource":{}`,
		`"name":"a","minMember":2,"minResource":{}`,
		`"name":"a","minMember":1,"minResource":{"cpu":1}`,
		`"name":"a","minMember":1,"minResource":{},"nodeSelector":{"a":"b"}`,
		`"name":"a","minMember":1,"minResource":{},"tolerations":[{"key":"a"}]`,
		`"name":"a","minMember":1,"minResource":{},"topologySpreadConstraints":[{"maxSkew":1,"topologyKey":"a","whenUnsatisfiable":"DoNotSchedule"}]`,
	} {
		fingerprint := readTaskGroups("[{" + fields + "}]").Declaration.Fingerprint
		if other, ok := seen[fingerprint]; ok {
			t.Errorf("same fingerprint for\n%s\n%s", other, fields)
		}
		seen[fingerprint] = fields
	}
}

func repeated(count int, format string) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, ",")
}

func malformedTaskGroups() map[string]string {
	asking := func(resources string) string { return `[{"name":"a","minMember":1,"minResource":{` + resources + `}}]` }
	with := func(field string) string { return `[{"name":"a","minMember":1,"minResource":{},` + field + `}]` }
	spread := func(fields string) string { return with(`"topologySpreadConstraints":[{` + fields + `}]`) }
	const required = `"requiredDuringSchedulingIgnoredDuringExecution":`
	return map[string]string{
		`"" is not a JSON list of groups`:                               ``,
		`"- name: a" is not a JSON list of groups`:                      `- name: a`,
		`has no groups`:                                                 `[]`,
		`is not valid JSON: unexpected end of JSON input, at byte 9`:    `[{"name":`,
		`is not valid JSON: invalid character 'x' after top-level`:      `[] x`,
		`group 1: cannot be a JSON string`:                              `["a"]`,
		`group 1: name is missing`:                                      `[null]`,
		`group 1: name cannot be a JSON number`:                         `[{"name":1}]`,
		`group "a": minMember is missing`:                               `[{"name":"a","minMembers":1,"minResource":{}}]`,
		`group "a": minResource is missing`:                             `[{"name":"a","minMember":1,"minResources":{}}]`,
		`group "a\nb": minMember "-1" is not a whole number from 0 to`:  `[{"name":"a\nb","minMember":-1,"minResource":{}}]`,
		`group "a": minMember "1000000000" is not a whole number`:       `[{"name":"a","minMember":1000000000,"minResource":{}}]`,
		`group "a" is declared twice`:                                   `[{"name":"a","minMember":1,"minResource":{}},{"name":"a","minMember":1,"minResource":{}}]`,
		`has 30000 members in all; the limit is 20000`:                  "[" + repeated(3, `{"name":"%d","minMember":10000,"minResource":{}}`) + "]",
		`has 501 groups; the limit is 500`:                              "[" + repeated(501, `{"name":"%d"}`) + "]",
		`is 200000 bytes long; the limit is 131072`:                     strings.Repeat("[", 200_000),
		`group "a": minResource has 65 resources; the limit is 64`:      asking(repeated(65, `"a/%d":1`)),
		`group "a": minResource of "memory": "1GB" is not a quantity`:   asking(`"memory":"1GB"`),
		`group "a": minResource of "cpu": "-1" is not a quantity`:       asking(`"cpu":-1`),
		`group "a": minResource of "cpu": "null" is not a quantity`:     asking(`"cpu":null`),
		`group "a": minResource of "cpu": "1e-999999999" is out of`:     asking(`"cpu":"1e-999999999"`),
		`group "a": minResource "vcore" is not a resource that a pod`:   asking(`"vcore":1`),
		`group "a": nodeSelector cannot be a JSON array`:                with(`"nodeSelector":[]`),
		`group "a": nodeSelector: "a=b c" is not a label`:               with(`"nodeSelector":{"a":"b c"}`),
		`group "a": tolerations: operator "exists" is not`:              with(`"tolerations":[{"key":"a","operator":"exists"}]`),
		`group "a": tolerations: effect "Never" is not`:                 with(`"tolerations":[{"key":"a","effect":"Never"}]`),
		`group "a": tolerations: key "" is not the key of a taint`:      with(`"tolerations":[{}]`),
		`group "a": tolerations: key "a" has a value`:                   with(`"tolerations":[{"key":"a","operator":"Exists","value":"b"}]`),
		`group "a": nodeAffinity: nodeSelectorTerms[0].matchExpression`: with(`"affinity":{"nodeAffinity":{` + required + `{"nodeSelectorTerms":[{"matchExpressions":[{"key":"a","operator":"Is"}]}]}}}`),
		`group "a": podAntiAffinity: topologyKey "" is not`:             with(`"affinity":{"podAntiAffinity":{` + required + `[{}]}}`),
		`group "a": podAffinity: the labelSelector for "a" is`:          with(`"affinity":{"podAffinity":{` + required + `[{"topologyKey":"a","labelSelector":{"matchLabels":{"":""}}}]}}`),
		`group "a": topologySpreadConstraints: maxSkew 0 is less`:       spread(``),
		`group "a": topologySpreadConstraints: whenUnsatisfiable ""`:    spread(`"maxSkew":1`),
	}
}

func TestMalformedTaskGroups(t *testing.T) {
	for want, text := range malformedTaskGroups() {
		got := readTaskGroups(text)
		if want = "berth.dev/task-groups: " + want; !strings.HasPrefix(faultText(got.Fault), want) || got.Declaration != nil {
			t.Errorf("got %v and the fault\n%v\nwant nil and a fault that starts\n%s", got.Declaration, got.Fault, want)
		}
	}
}
