package e2e

import (
	"testing"

	"github.com/berth/berth/internal/queuefile"
	"github.com/berth/berth/test/sandbox"
)

func TestGzippedQueuesAreReadCheckedAndDrained(t *testing.T) {
	c := startWithoutBerth(t, withNodes(1, "4"))
	packed, err := queuefile.Gzip([]byte("partitions:\n- queues:\n  - name: team\n    submitacl: '*'\n    resources: {max: {vcore: 1}}\n"))
	c.must("packing the queues", err)
	c.Kubectl("create", "configmap", "berth-queues", "--namespace", berthNamespace,
		"--from-file=queues.yaml.gz="+c.WriteFile("packed", packed), "--from-literal=queues.yaml="+queueFileOf([]string{"name: team"}))
	c.startBerth()
	c.startsOnly(1, c.pods("work", 2, "1", sandbox.Queue("root.team"))...)
	c.commandPrints(c.doctor(), "ok queues")

	c.commandPrints("drain team", "queue root.team is draining")
	c.commandPrints("queues --status-url "+c.statusURL, "team Draining")
	stored := c.Kubectl("get", "configmap", "berth-queues", "--namespace", berthNamespace, "--output", "yaml")
	c.commandPrints("validate "+c.WriteFile("stored.yaml", []byte(stored)), "root.team leaf draining - cpu=1")
}
