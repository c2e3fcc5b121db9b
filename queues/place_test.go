package queues

import (
	"strings"
	"testing"
)

func TestPlacementRules(t *testing.T) {
	const (
		children = "{name: a}, {name: p, queues: [{name: b}]}, {name: old, " + drains + "}, {name: gone, " + drains + ", queues: [{name: c}]}"
		spare    = "{name: fixed, value: a}"
		isDrain  = " is draining and takes no new applications"
	)
	alice := User{Name: "Alice.B", Groups: []string{"staff", "dev"}}
	filtered := func(filter string) string { return "{name: fixed, value: p.b, filter: " + filter + "}, " + spare }
	for _, test := range []struct {
		name, rules, queue string
		withDefault        bool
		want               string
	}{
		{name: "no rules means provided", queue: "A", want: "root.a"},
		{name: "a full path", queue: "ROOT.p.b", want: "root.p.b"},
		{name: "dots in a short name", queue: "p.b", want: "queue root.p_dot_b does not exist"},
		{name: "a parent", queue: "p", want: "queue root.p is a parent, and applications run only in leaf queues"},
		{name: "no queue named", want: "the pod names no queue and there is no queue root.default: set the label berth.dev/queue"},
		{name: "a bad name", queue: "a\nb", want: `"a\nb" is not a valid queue name: ` + nameRule},
		{name: "the default queue", withDefault: true, want: "root.default"},
		{name: "the default queue for an unknown one", queue: "x", withDefault: true, want: "root.default"},
		{name: "draining skips the default queue", queue: "old", withDefault: true, want: "queue root.old" + isDrain},
		{name: "draining is inherited", queue: "root.gone.c", want: "queue root.gone.c" + isDrain},
		{name: "a later rule follows draining", rules: "{name: provided}, " + spare, queue: "old", want: "root.a past root.old"},
		{name: "draining is the reason that matters", rules: "{name: user}, {name: provided}", queue: "old", want: "queue root.old" + isDrain},
		{name: "every other reason is given", rules: "{name: provided}, {name: user}, {name: user}", queue: "x", want: "queue root.x does not exist; queue root.alice_dot_b does not exist"},
		{name: "nothing is created in a draining queue", rules: "{name: provided, create: true}", queue: "root.gone.x", want: "queue root.gone" + isDrain},
		{name: "nothing is created in a leaf", rules: "{name: provided, create: true}", queue: "root.a.x", want: "queue root.a.x cannot be created, because root.a is a leaf"},
		{name: "parents are created too", rules: "{name: provided, create: true}", queue: "root.x.y.z", want: "root.x.y.z"},
		{name: "too deep", rules: "{name: provided, create: true}", queue: "root" + strings.Repeat(".x", 32), want: `queue path "root` + strings.Repeat(".x", 32) + `" is deeper than the limit of 32 levels`},
		{name: "user under fixed", rules: "{name: user, create: true, parent: {name: fixed, value: p}}", want: "root.p.alice_dot_b"},
		{name: "fixed root as parent", rules: "{name: user, create: true, parent: {name: fixed, value: root}}", want: "root.alice_dot_b"},
		{name: "a parent rule must create its own queue", rules: "{name: user, create: true, parent: {name: tag, value: namespace}}", want: "queue root.web does not exist"},
		{name: "both create", rules: "{name: user, create: true, parent: {name: tag, value: namespace, create: true}}", want: "root.web.alice_dot_b"},
		{name: "a full path skips the parent rule", rules: "{name: provided, parent: {name: user}}", queue: "root.a", want: "root.a"},
		{name: "the parentqueue annotation", rules: "{name: tag, value: namespace, create: true, parent: {name: tag, value: namespace.parentQueue}}", want: "root.p.web"},
		{name: "a filter by group", rules: filtered("{groups: [x, dev]}"), want: "root.p.b"},
		{name: "a filter by another user", rules: filtered("{users: [Alice]}"), want: "root.a"},
		{name: "an unanchored pattern", rules: filtered("{users: ['l+ice']}"), want: "root.p.b"},
		{name: "patterns in a list are names", rules: filtered("{users: ['l+ice', x]}"), want: "root.a"},
		{name: "Deny denies", rules: filtered("{type: Deny, groups: [^st]}"), want: "root.a"},
		{name: "deny lets others through", rules: filtered("{type: deny, groups: [x]}"), want: "root.p.b"},
		{name: "a parent's filter", rules: "{name: fixed, value: b, parent: {name: fixed, value: p, filter: {users: [x]}}}", want: `no placement rule applies to user "Alice.B" and there is no queue root.default`},
	} {
		t.Run(test.name, func(t *testing.T) {
			children := children
			if test.withDefault {
				children += ", {name: default}"
			}
			tree := treeOf(t, children, "placementrules: ["+test.rules+"]")
			before := outline(tree)
			request := Request{Queue: test.queue, Namespace: "web", User: alice, NamespaceAnnotations: map[string]string{parentQueueAnnotation: "root.p"}}
			if path, _, _ := strings.Cut(test.want, " "); tree.Peek(request) != tree.byPath[path] {
				t.Errorf("Peek disagrees with %q", test.want)
			}
			wantEqual(t, test.want, outcome(tree, request))
			wantEqual(t, before, outline(tree))
		})
	}
}

func TestACLs(t *testing.T) {
	const denied = `user "bob" may not submit to queue root.p.a: no submitacl or adminacl on it or above it names the user or one of their groups`
	const nobody = `queue root.p.a admits nobody, because neither it nor a queue above it has a submitacl: set submitacl: "*" on root to let everyone in`
	for acl, want := range map[string]string{
		`submitacl: "*"`:             "root.p.a",
		`submitacl: " *"`:            "root.p.a",
		`submitacl: "amy,bob"`:       "root.p.a",
		`submitacl: "amy ops,dev\n"`: "root.p.a",
		`adminacl: " dev"`:           "root.p.a",
		`submitacl: "dev"`:           denied,
		`submitacl: " bob"`:          denied,
		`submitacl: " "`:             nobody,
		``:                           nobody,
	} {
		for _, queues := range []string{"{name: p, queues: [{name: a, " + acl + "}]}", "{name: p, parent: true, " + acl + "}"} {
			tree := NewTree(parse(t, "partitions: [{"+createProvided+", queues: ["+queues+"]}]"))
			if got := outcome(tree, Request{Queue: "root.p.a", User: User{Name: "bob", Groups: []string{"dev"}}}); got != want {
				t.Errorf("%s: got %q, want %q", queues, got, want)
			}
		}
	}
}

func TestDefaultGivesEachNamespaceAQueue(t *testing.T) {
	tree := NewTree(Default())
	first, second := place(t, tree, Request{Namespace: "web", Queue: "x"}), place(t, tree, Request{Namespace: "web"})
	wantEqual(t, "", reason(first.Check(cpus(1e6), nil)))
	first.Close()
	first.Close()
	wantOutline(t, tree, "root.web created")
	second.Close()
	wantOutline(t, tree)
}

func TestCreatedQueuesFollowTheNearestTemplate(t *testing.T) {
	queues := func(cpu string) string {
		return "{name: p, childtemplate: {maxapplications: 2, resources: {max: {vcore: " + cpu + "}}, properties: {application.sort.policy: fair}}, queues: [{name: a}]}"
	}
	tree := treeOf(t, queues("1"), createProvided)
	wantEqual(t, true, run(t, tree, "root.p.x.y", cpus(0)).Queue().SortsFairly())
	wantOutline(t, tree, "root.p parent", "root.p.a", "root.p.x parent created", "root.p.x.y created max[cpu 1] maxapps=2")
	tree.Reload(parse(t, file(queues("3"), createProvided)))
	wantOutline(t, tree, "root.p parent", "root.p.a", "root.p.x parent created", "root.p.x.y created max[cpu 3] maxapps=2")
}

func TestOlderNamespaceAnnotations(t *testing.T) {
	tree := NewTree(parse(t, `partitions: [{`+createNamespace+`, queues: [{name: root, submitacl: "*"}]}]`))
	place(t, tree, Request{Namespace: "both", NamespaceAnnotations: map[string]string{maxCPUAnnotation: "4", maxMemoryAnnotation: "1Gi"}})
	place(t, tree, Request{Namespace: "newer", NamespaceAnnotations: map[string]string{maxMemoryAnnotation: "1Gi", quotaAnnotation: `{"cpu": 2}`}})
	place(t, tree, Request{Namespace: "one", NamespaceAnnotations: map[string]string{maxCPUAnnotation: "500m"}})
	wantOutline(t, tree, "root.both created max[cpu 4 memory 1Gi]", "root.newer created max[cpu 2]", "root.one created max[cpu 500m]")
	wantEqual(t, "namespace bad has a malformed annotation "+maxCPUAnnotation+`: "few" is not a quantity of 0 or more, such as 10, 500m or 1.5Gi`,
		outcome(tree, Request{Namespace: "bad", NamespaceAnnotations: map[string]string{maxCPUAnnotation: "few"}}))
}

func TestNamespaceAnnotations(t *testing.T) {
	tree := NewTree(parse(t, `partitions: [{`+createNamespace+`, queues: [
		{name: root, submitacl: "*", childtemplate: {resources: {max: {vcore: 1}}}, queues: [{name: default}]}]}]`))
	annotations := map[string]string{quotaAnnotation: `{"cpu": "4", "nvidia.com/gpu": 2}`, guaranteedAnnotation: "{\n\t\"vcore\":\"500m\"\n}", maxAppsAnnotation: "3"}
	place(t, tree, Request{Namespace: "web", NamespaceAnnotations: annotations})
	place(t, tree, Request{Namespace: "default", NamespaceAnnotations: annotations})
	const annotated = "root.web created guaranteed[cpu 500m] max[cpu 4 nvidia.com/gpu 2] maxapps=3"
	wantOutline(t, tree, "root.default", annotated)

	for text, want := range map[string]string{
		`{"cpu": "4`:     `: "{\"cpu\": \"4" is not valid JSON`,
		`{"cpu": "few"}`: `.cpu: "few" is not a quantity of 0 or more, such as 10, 500m or 1.5Gi`,
		`4`:              `: must be a mapping of keys to values`,
	} {
		bad := map[string]string{quotaAnnotation: text}
		tree.SetNamespace("web", bad)
		for _, namespace := range []string{"web", "new"} {
			wantEqual(t, "namespace "+namespace+" has a malformed annotation "+quotaAnnotation+want, outcome(tree, Request{Namespace: namespace, NamespaceAnnotations: bad}))
		}
		wantOutline(t, tree, "root.default", annotated)
	}

	tree.SetNamespace("other", nil)
	wantOutline(t, tree, "root.default", annotated)
	tree.SetNamespace("web", nil)
	wantOutline(t, tree, "root.default", "root.web created max[cpu 1]")
}

func TestAdopt(t *testing.T) {
	for path, want := range map[string]string{
		"root.a":    "root.a draining cpu=1",
		"ROOT.Web":  "root.web created cpu=1",
		"root.lost": "root.lost draining cpu=1",
		"root.a.b":  "root.a.b draining cpu=1",
		"root":      "root.@unplaced draining cpu=1",
		"":          "root.@unplaced draining cpu=1",
		"root..\n":  "root.@unplaced draining cpu=1",
	} {
		tree := NewTree(parse(t, "partitions: [{"+createNamespace+", queues: [{name: a, "+drains+"}]}]"))
		account := tree.Adopt(path, Request{Namespace: "web"})
		account.Charge(cpus(1))
		if got := strings.Join(outline(tree), "\n"); !strings.Contains(got, want) {
			t.Errorf("Adopt(%q) gives\n%s\nwant %q", path, got, want)
		}
		account.Close()
		wantOutline(t, tree, "root.a draining")
	}
}

func TestAdoptionOrderDoesNotMatter(t *testing.T) {
	for _, namespaces := range [][]string{{"web", "guest"}, {"guest", "web"}} {
		tree := NewTree(Default())
		for _, namespace := range namespaces {
			tree.Adopt("root.web", Request{Namespace: namespace, NamespaceAnnotations: map[string]string{maxAppsAnnotation: map[string]string{"web": "1", "guest": "9"}[namespace]}})
		}
		wantOutline(t, tree, "root.web created maxapps=1")
	}
}
