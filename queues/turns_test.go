package queues

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/resources"
)

func TestOrderOfQueues(t *testing.T) {
	type waiting struct {
		path     string
		priority int32
		cpus     int64
	}
	for _, test := range []struct {
		name, queues string
		oldestFirst  []waiting
		want         string
	}{
		{"age breaks ties", "{name: a}, {name: b}", []waiting{{"b", 0, 1}, {"a", 0, 1}}, "b a"},
		{"lowest share", "{name: a}, {name: b}", []waiting{{"a", 0, 2}, {"b", 0, 1}}, "b a"},
		{"priority before share", "{name: a}, {name: b}", []waiting{{"a", 0, 0}, {"b", 1, 9}}, "b a"},
		{"an offset", "{name: a}, {name: b, properties: {priority.offset: 2147483647}}", []waiting{{"a", 5, 0}, {"b", 1, 0}}, "b a"},
		{"a fence hides priority", "{name: a, properties: {priority.policy: fence}}, {name: b}", []waiting{{"a", 9, 0}, {"b", 1, 0}}, "b a"},
		{"parents compete first", "{name: p, queues: [{name: a}, {name: b}]}, {name: c}", []waiting{{"p.a", 0, 0}, {"p.b", 0, 3}, {"c", 0, 2}}, "c p.a p.b"},
		{
			"a parent that ignores priority still shows its highest",
			"{name: p, properties: {application.sort.priority: disabled}, queues: [{name: a}, {name: b}]}, {name: c}",
			[]waiting{{"c", 5, 0}, {"p.a", 0, 1}, {"p.b", 9, 2}}, "p.a p.b c",
		},
		{"a parent's own applications", "{name: p, queues: [{name: a}, {name: b}]}", []waiting{{"p", 0, 2}, {"p.a", 0, 3}, {"p.b", 0, 1}}, "p.b p p.a"},
	} {
		t.Run(test.name, func(t *testing.T) {
			tree, turns := treeOf(t, test.queues), NewTurns(cpus(100))
			for _, w := range test.oldestFirst {
				tree.Adopt("root."+w.path, Request{}).Charge(cpus(w.cpus))
			}
			for age, w := range test.oldestFirst {
				turns.Set(tree.byPath["root."+w.path], w.priority, uint64(age))
			}
			var got []string
			for q := turns.Next(); q != nil; q = turns.Next() {
				got = append(got, strings.TrimPrefix(q.Path(), "root."))
				turns.Remove(q)
			}
			wantEqual(t, test.want, strings.Join(got, " "))
		})
	}
}

func TestPastSharesCountOnlyUnderAQueueThatAsks(t *testing.T) {
	const children = "queues: [{name: a, resources: {guaranteed: {vcore: 30}}}, {name: b, resources: {guaranteed: {vcore: 10}}}]"
	past := map[string]resources.Vector{"root.p.a": cpus(20), "root.p.b": cpus(10)}
	for policy, want := range map[string]string{"current": "root.p.b", "history": "root.p.a"} {
		tree, turns := treeOf(t, "{name: p, properties: {berth.dev/fair-share: "+policy+"}, "+children+"}"), NewTurns(cpus(100))
		turns.PastShare = func(q *Queue, basis resources.Vector) float64 { return past[q.Path()].ShareOf(basis) }
		turns.Set(tree.byPath["root.p.b"], 0, 1)
		turns.Set(tree.byPath["root.p.a"], 0, 2)
		wantEqual(t, want, turns.Next().Path())
	}
}

func TestTheHalfLifeIsTheRoots(t *testing.T) {
	const text = "partitions: [{queues: [{name: root, properties: {berth.dev/usage-half-life: %s}, queues: [{name: a, properties: {berth.dev/usage-half-life: 1h}}]}]}]"
	config := parse(t, fmt.Sprintf(text, "48h"))
	wantEqual(t, 48*time.Hour, NewTree(config).UsageHalfLife())
	if warnings := fmt.Sprint(config.Warnings()); strings.Count(warnings, "set it on root") != 1 {
		t.Errorf("got the warnings %s, want one of root.a", warnings)
	}
	if _, err := Parse(fmt.Appendf(nil, text, "0s")); err == nil || !strings.Contains(err.Error(), "not a positive duration") {
		t.Errorf("a half-life of 0s gives %v", err)
	}
}

func TestBacklogsSettleInProportionToGuarantees(t *testing.T) {
	tree := treeOf(t, "{name: a, resources: {guaranteed: {vcore: 1}}}, {name: b, resources: {guaranteed: {vcore: 3}}}")
	turns, accounts := NewTurns(cpus(40)), map[*Queue]*Account{}
	for _, name := range []string{"a", "b"} {
		account := run(t, tree, name, cpus(0))
		accounts[account.Queue()] = account
		turns.Set(account.Queue(), 0, 0)
	}
	for range 40 {
		q := turns.Next()
		accounts[q].Charge(cpus(1))
		turns.Set(q, 0, 0)
	}
	wantOutline(t, tree, "root.a guaranteed[cpu 1] cpu=10", "root.b guaranteed[cpu 3] cpu=30")
}

func TestShare(t *testing.T) {
	tree := treeOf(t, "{name: p, resources: {max: {memory: 10}}, queues: [{name: a, resources: {guaranteed: {vcore: 4}}}]}")
	account, cluster := run(t, tree, "root.p.a", cpus(1)), cpus(100).Add(ram(100)).Add(gpus(4))
	wantEqual(t, 0.25, account.Queue().Share(cluster))
	account.Charge(ram(5))
	wantEqual(t, 0.5, account.Queue().Share(cluster))
	account.Charge(gpus(3))
	wantEqual(t, 0.75, account.Queue().Share(cluster))
}

func TestAnOrderKeptUpToDateEqualsOneBuiltAfresh(t *testing.T) {
	leaves := numbered("{name: q%d},", 4)
	tree := treeOf(t, "{name: a, queues: ["+leaves+"]}, {name: b, properties: {application.sort.priority: disabled}, queues: ["+leaves+"]},"+
		"{name: c, properties: {priority.policy: fence, priority.offset: 1}, queues: ["+leaves+"]}")
	random, turns := rand.New(rand.NewPCG(1, 1)), NewTurns(cpus(100))
	waiting := map[*Queue]func(*Turns){}
	for step := range uint64(2000) {
		leaf := run(t, tree, fmt.Sprintf("root.%c.q%d", 'a'+random.IntN(3), random.IntN(4)), cpus(random.Int64N(3))).Queue()
		if priority := random.Int32N(5); priority > 2 {
			delete(waiting, leaf)
			turns.Remove(leaf)
		} else {
			waiting[leaf] = func(turns *Turns) { turns.Set(leaf, priority, step) }
			waiting[leaf](turns)
		}
		fresh := NewTurns(cpus(100))
		for _, set := range waiting {
			set(fresh)
		}
		if turns.Next() != fresh.Next() {
			t.Fatalf("step %d: the orders differ", step)
		}
	}
}

func TestComparePriority(t *testing.T) {
	tree := treeOf(t, `{name: p, properties: {priority.policy: fence, priority.offset: 5}, queues: [
		{name: a, properties: {priority.offset: 100}}, {name: b}]}, {name: c}`)
	for _, test := range []struct {
		a         string
		aPriority int32
		b         string
		bPriority int32
		want      int
	}{
		{"p.a", 1, "p.a", 2, -1},
		{"p.a", 0, "p.b", 99, 1},
		{"p.a", 0, "p.b", 100, 0},
		{"p.a", 1000, "c", 6, -1},
		{"p.b", -1000, "c", 4, 1},
	} {
		a, b := tree.byPath["root."+test.a], tree.byPath["root."+test.b]
		if got := ComparePriority(a, test.aPriority, b, test.bPriority); got != test.want || ComparePriority(b, test.bPriority, a, test.aPriority) != -got {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}
