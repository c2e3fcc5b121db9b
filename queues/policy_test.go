package queues

import (
	"strings"
	"testing"
	"time"
)

func TestLendingAndOrderAreInherited(t *testing.T) {
	config, err := Parse([]byte(`
partitions:
- queues:
  - name: root
    submitacl: "*"
    properties: {application.sort.policy: Smallest, berth.dev/lending: disabled, berth.dev/reserve-after: 12h}
    queues:
    - name: heir
    - name: own
      properties: {application.sort.policy: fifo, berth.dev/lending: enabled, berth.dev/reserve-after: 0s}
`))
	if err != nil {
		t.Fatal(err)
	}
	type terms struct {
		bySize, lends bool
		reserveAfter  time.Duration
	}
	leaves := NewTree(config).Root().Children()
	for q, want := range map[*Queue]terms{leaves[0]: {true, false, 12 * time.Hour}, leaves[1]: {false, true, 0}, NewTree(Default()).Root(): {true, true, 0}} {
		if got := (terms{q.SortsBySize(), q.Lends(), q.ReserveAfter()}); got != want {
			t.Errorf("%s has %+v, want %+v", q.Path(), got, want)
		}
	}
}

func TestLendingPropertiesAreChecked(t *testing.T) {
	for property, want := range map[string]string{
		"berth.dev/lending: no":        `"no" is not one of enabled, disabled`,
		"berth.dev/reserve-after: 12":  `"12" is not a duration`,
		"berth.dev/reserve-after: -1h": `"-1h" is not a duration`,
	} {
		_, err := Parse([]byte("partitions: [{queues: [{name: root, properties: {" + property + "}}]}]"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", property, err, want)
		}
	}
}
