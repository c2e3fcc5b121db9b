package gang_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/gang"
)

const (
	yk          = "yunikorn.apache.org/"
	parameters  = yk + "schedulingPolicyParameters"
	sparkGroups = `[{"name":"driver","minMember":1,"minResource":{"cpu":"1","memory":"1408Mi"}},` +
		`{"name":"executor","minMember":3,"minResource":{"cpu":"500m","nvidia.com/gpu":"1"}}]`
)

func TestRead(t *testing.T) {
	spark := []group{{"driver", 1, "cpu=1 memory=1408Mi pods=1"}, {"executor", 3, "cpu=500m pods=1 nvidia.com/gpu=1"}}
	tests := map[string]struct {
		labels, annotations keys
		controlled          bool
		native              string
		want                gang.Membership
		wantDeclaration     *declaration
	}{
		"a pod that says nothing":           {labels: keys{"app": "web"}},
		"a placeholder pod of YuniKorn 1.5": {annotations: keys{yk + "placeholder": "true", yk + "app-id": "a"}, want: gang.Membership{Leftover: true}},
		"Volcano's queue of a plain pod":    {annotations: keys{"scheduling.volcano.sh/queue-name": "research"}, want: gang.Membership{Queue: "research"}},
		"Volcano's default queue":           {annotations: keys{"scheduling.volcano.sh/queue-name": "default"}},
		"Volcano's queue beside a PodGroup": {
			annotations: keys{"scheduling.volcano.sh/queue-name": "research", "scheduling.k8s.io/group-name": "g"},
			want:        gang.Membership{Application: "g", PodGroup: gang.PodGroupKey{Dialect: gang.Volcano, Namespace: "team", Name: "g"}},
		},
		"two labels make a gang": {
			labels:          keys{"berth.dev/gang": "g", "berth.dev/min-members": "4", "berth.dev/queue": "root.a"},
			want:            gang.Membership{Application: "g", Queue: "root.a"},
			wantDeclaration: &declaration{Groups: []group{{Min: 4}}},
		},
		"labels written as annotations": {
			annotations:     keys{"berth.dev/gang": "g", "berth.dev/min-members": " 4\n"},
			want:            gang.Membership{Application: "g"},
			wantDeclaration: &declaration{Groups: []group{{Min: 4}}},
		},
		"a controller stands in for the id": {
			labels: keys{"berth.dev/min-members": "20000"}, controlled: true,
			wantDeclaration: &declaration{Groups: []group{{Min: 20000}}},
		},
		"a gang of one needs no id": {
			labels:          keys{"berth.dev/min-members": "1"},
			wantDeclaration: &declaration{Groups: []group{{Min: 1}}},
		},
		"task groups that agree with min-members": {
			labels:          keys{"berth.dev/gang": "g", "berth.dev/min-members": "4"},
			annotations:     keys{"berth.dev/task-groups": sparkGroups, "berth.dev/task-group": "driver"},
			want:            gang.Membership{Application: "g", Group: "driver"},
			wantDeclaration: &declaration{Groups: spark},
		},
		"a policy needs no declaration": {
			annotations: keys{
				"berth.dev/timeout": "1m30s", "berth.dev/on-timeout": "Fail",
				"berth.dev/topology": "example.com/zone", "berth.dev/prefer-topology": "rack, example.com/block",
			},
			want: gang.Membership{Policy: gang.Policy{
				Timeout: 90 * time.Second, OnTimeout: gang.Fail,
				Topology: "example.com/zone", PreferTopology: []string{"rack", "example.com/block"},
			}},
		},
		"topology as a label": {
			labels: keys{"berth.dev/topology": "rack"},
			want:   gang.Membership{Policy: gang.Policy{Topology: "rack"}},
		},
		"YuniKorn's gangs are soft by default": {
			labels:          keys{"spark-app-selector": "spark-1", "queue": "root.a"},
			annotations:     keys{yk + "task-groups": sparkGroups, yk + "task-group-name": "driver"},
			want:            gang.Membership{Application: "spark-1", Queue: "root.a", Group: "driver"},
			wantDeclaration: &declaration{Groups: spark, Policy: gang.Policy{OnTimeout: gang.Run}},
		},
		"YuniKorn's empty list is no gang": {annotations: keys{yk + "task-groups": "[]"}},
		"YuniKorn's parameters": {
			annotations: keys{parameters: " placeholderTimeoutInSeconds=60\tgangschedulingstyle=hard other=1"},
			want:        gang.Membership{Policy: gang.Policy{Timeout: time.Minute, OnTimeout: gang.Fail}},
		},
		"YuniKorn's timeout of zero is the default": {
			annotations: keys{parameters: "placeholderTimeoutInSeconds=0 gangSchedulingStyle=Soft"},
			want:        gang.Membership{Policy: gang.Policy{OnTimeout: gang.Run}},
		},
		"an endless timeout does not overflow": {
			annotations: keys{parameters: "placeholderTimeoutInSeconds=9223372036854775807"},
			want:        gang.Membership{Policy: gang.Policy{Timeout: 87600 * time.Hour}},
		},
		"Berth's policy wins field by field": {
			annotations: keys{"berth.dev/on-timeout": "retry", parameters: "placeholderTimeoutInSeconds=5 gangSchedulingStyle=Hard"},
			want:        gang.Membership{Policy: gang.Policy{Timeout: 5 * time.Second, OnTimeout: gang.Retry}},
		},
		"YuniKorn's placeholder is no member": {
			labels:      keys{"applicationId": "a"},
			annotations: keys{"internal.yunikorn.apache.org/placeholder": "true", yk + "task-groups": sparkGroups},
			want:        gang.Membership{Leftover: true},
		},
		"coscheduling": {
			labels: keys{"scheduling.x-k8s.io/pod-group": "pg", "berth.dev/queue": "a"},
			want:   gang.Membership{Application: "pg", Queue: "a", PodGroup: gang.PodGroupKey{Dialect: gang.Coscheduling, Namespace: "team", Name: "pg"}},
		},
		"Volcano's PodGroup names the application": {
			labels:      keys{"spark-app-selector": "spark-1"},
			annotations: keys{"scheduling.k8s.io/group-name": "pg", "volcano.sh/task-spec": "worker"},
			want:        gang.Membership{Application: "pg", Group: "worker", PodGroup: gang.PodGroupKey{Dialect: gang.Volcano, Namespace: "team", Name: "pg"}},
		},
		"Kubernetes' PodGroup wins over the others": {
			labels: keys{"scheduling.x-k8s.io/pod-group": "other"}, native: "pg",
			want: gang.Membership{Application: "pg", PodGroup: gang.PodGroupKey{Dialect: gang.Kubernetes, Namespace: "team", Name: "pg"}},
		},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			pod := podWith(tc.labels, tc.annotations)
			if tc.controlled {
				pod.OwnerReferences = []metav1.OwnerReference{{Kind: "Job", Controller: new(true)}}
			}
			if tc.native != "" {
				pod.Spec.SchedulingGroup = &v1.PodSchedulingGroup{PodGroupName: &tc.native}
			}
			got := gang.Read(pod)
			if diff := cmp.Diff(tc.want, got, cmpopts.IgnoreFields(got, "Declaration")); diff != "" {
				t.Errorf("membership (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(tc.wantDeclaration, describe(got.Declaration)); diff != "" {
				t.Errorf("declaration (-want +got):\n%s", diff)
			}
		})
	}
}

func TestTheFirstSpellingWins(t *testing.T) {
	type spelling struct{ place, key string }
	tests := map[string]struct {
		order []spelling
		field func(gang.Membership) string
	}{
		"application": {
			[]spelling{{"label", "berth.dev/gang"}, {"label", yk + "app-id"}, {"annotation", yk + "app-id"}, {"label", "applicationId"}, {"label", "spark-app-selector"}},
			func(m gang.Membership) string { return m.Application },
		},
		"queue": {
			[]spelling{{"label", "berth.dev/queue"}, {"label", yk + "queue"}, {"annotation", yk + "queue"}, {"label", "queue"}},
			func(m gang.Membership) string { return m.Queue },
		},
		"group": {
			[]spelling{{"annotation", "berth.dev/task-group"}, {"annotation", yk + "task-group-name"}, {"label", "volcano.sh/task-spec"}, {"annotation", "volcano.sh/task-spec"}},
			func(m gang.Membership) string { return m.Group },
		},
	}
	for name, tc := range tests {
		metadata := map[string]keys{"label": {}, "annotation": {}}
		for _, s := range slices.Backward(tc.order) {
			want := s.place + " " + s.key
			metadata[s.place][s.key] = want
			if got := tc.field(gang.Read(podWith(metadata["label"], metadata["annotation"]))); got != want {
				t.Errorf("%s is read from %q, want %q", name, got, want)
			}
		}
	}
}

func TestReadNamesTheKeyAndTheFault(t *testing.T) {
	const count = ` is not a whole number from 1 to 20000`
	tests := []struct{ key, text, want string }{
		{"berth.dev/min-members", "", `""` + count},
		{"berth.dev/min-members", "four", `"four"` + count},
		{"berth.dev/min-members", "0", `"0"` + count},
		{"berth.dev/min-members", "2.5", `"2.5"` + count},
		{"berth.dev/min-members", "20001", `"20001"` + count},
		{"berth.dev/min-members", "99999999999999999999", `"99999999999999999999"` + count},
		{"berth.dev/timeout", "60", `"60" is not a positive duration with a unit, such as 90s or 15m`},
		{"berth.dev/timeout", "0s", `"0s" is not a positive duration with a unit, such as 90s or 15m`},
		{"berth.dev/on-timeout", "wait\n\x1b[2J", `"wait\n\x1b[2J" is not retry, fail or run`},
		{"berth.dev/on-timeout", strings.Repeat("€", 9000), `"` + strings.Repeat("€", 21) + `..." is not retry, fail or run`},
		{"berth.dev/topology", "rack,zone", `"rack,zone" is not the key of a node label`},
		{"berth.dev/prefer-topology", "rack,,zone", `"" is not the key of a node label`},
		{"berth.dev/prefer-topology", "a,b,c,d,e,f,g,h,i", `has more than the limit of 8 node labels`},
		{parameters, "Hard", `"Hard" is not of the form name=value`},
		{parameters, "gangSchedulingStyle=Firm", `gangSchedulingStyle "Firm" is not Hard or Soft`},
		{parameters, "placeholderTimeoutInSeconds=1m", `placeholderTimeoutInSeconds "1m" is not a whole number of seconds`},
		{parameters, "placeholderTimeoutInSeconds=-1", `placeholderTimeoutInSeconds "-1" is not a whole number of seconds`},
		{yk + "task-groups", "[{}]", `group 1: name is missing`},
	}
	for _, tc := range tests {
		got := gang.Read(podWith(keys{"berth.dev/gang": "g"}, keys{tc.key: tc.text}))
		if diff := cmp.Diff(tc.key+": "+tc.want, faultText(got.Fault)); diff != "" {
			t.Errorf("fault (-want +got):\n%s", diff)
		}
		if got.Application != "g" {
			t.Errorf("with a fault in %s the application is %q, want g", tc.key, got.Application)
		}
	}
}

func TestReadRefusesKeysThatDoNotGoTogether(t *testing.T) {
	const noID = ": a pod with no controller also needs the label berth.dev/gang, to say which pods are its gang"
	tests := []struct {
		annotations keys
		want        string
	}{
		{keys{"berth.dev/min-members": "2"}, "berth.dev/min-members" + noID},
		{keys{yk + "task-groups": sparkGroups}, yk + "task-groups" + noID},
		{
			keys{"berth.dev/gang": "g", "berth.dev/min-members": "3", "berth.dev/task-groups": sparkGroups},
			`berth.dev/min-members: "3" is not the 4 members that berth.dev/task-groups declares`,
		},
		{keys{yk + "app-id": strings.Repeat("a", 254)}, yk + `app-id: "` + strings.Repeat("a", 64) + `..." is longer than 253 bytes`},
	}
	for _, tc := range tests {
		if diff := cmp.Diff(tc.want, faultText(gang.Read(podWith(nil, tc.annotations)).Fault)); diff != "" {
			t.Errorf("fault (-want +got):\n%s", diff)
		}
	}
}

func TestReadingAgainAllocatesNothing(t *testing.T) {
	for name, pod := range map[string]*v1.Pod{
		"plain":    podWith(keys{"app": "web"}, keys{"note": "x"}),
		"labelled": podWith(keys{"berth.dev/gang": "g", "berth.dev/min-members": "4"}, nil),
		"declared": podWith(keys{"applicationId": "g"}, keys{yk + "task-groups": sparkGroups}),
	} {
		first := gang.Read(pod)
		if allocations := testing.AllocsPerRun(100, func() { gang.Read(pod) }); allocations > 0 {
			t.Errorf("%s: %v allocations, want none", name, allocations)
		}
		if gang.Read(pod.DeepCopy()).Declaration != first.Declaration {
			t.Errorf("%s: two equal pods do not share their declaration", name)
		}
	}
}

func TestPolicyEqualSeesEveryField(t *testing.T) {
	policies := []gang.Policy{{}, {Timeout: 1}, {OnTimeout: gang.Run}, {Topology: "a"}, {PreferTopology: []string{"a"}}, {PreferTopology: []string{"b"}}}
	for i, p := range policies {
		for j, q := range policies {
			if p.Equal(q) != (i == j) {
				t.Errorf("%+v.Equal(%+v) = %t", p, q, p.Equal(q))
			}
		}
	}
}
