package e2e

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/test/sandbox"
)

const commentedQueues = `# Ask the platform team before you edit this.
partitions:
  - name: default
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: research # shared with the lab
            resources:
              guaranteed: {cpu: 2}
              max: {cpu: 5}
          - name: batch
`

func TestCommandsExplainAWaitingGang(t *testing.T) {
	c := start(t, withNodes(3, "4"), withQueueFile(commentedQueues))
	c.showBerthAsPods()
	research := allOf(sandbox.Queue("root.research"), sandbox.InNamespace("ml"))
	c.starts(c.gang("first", 2, "2", research)...)
	c.waits(c.gang("second", 3, "1", research)...)

	c.commandPrints("queues", "research Active 2 3 cpu 4 2 5 3", "batch Active 0 0")
	c.commandPrints("gangs -n ml", "NAME QUEUE", "first root.research Running 2 2 2 0", "second root.research Waiting 3 3 0 0")
	c.commandPrints("gangs -A", "ml second root.research")
	c.commandPrints("gangs", "No gangs found in namespace default.")
	c.commandPrints("gangs -A -o yaml --status-url "+c.statusURL, "name: second namespace: ml")
	for _, name := range []string{"second", "second-0"} {
		c.commandPrints("why -n ml "+name, "Status: Waiting", "In line: 1 of 1", "Lacks: cpu=2 in queue root.research", "first (root.research): cpu=4", "To start:")
	}
	c.commandPrints("why -n ml first-0", "Status: Not waiting")
	c.commandFails("why second", `no pod or gang "second" in namespace "default"`)
	c.commandFails("why", "name one pod or gang")
	c.commandFails("gangs -o xml", "use json or yaml")
	c.commandPrints("__complete why -n ml sec", "second second-0 second-1 second-2 :4")
	c.commandPrints("__complete drain root.r", "root.research :4")

	var why api.Explanation
	c.must("reading -o json", json.Unmarshal([]byte(c.commandPrints("why second -n ml -o json")), &why))
	if why.Lacks["cpu"] != 2 {
		t.Errorf("-o json gives %+v, want it to lack 2 cpu", why)
	}
}

func TestCommandsRunAsAKubectlPlugin(t *testing.T) {
	c := start(t, withNodes(1, "4"))
	c.showBerthAsPods()
	const name = "job\x1b[2J"
	c.waits(c.pod("odd", "9", sandbox.InNamespace("ml"), sandbox.Annotation("yunikorn.apache.org/app-id", name), sandbox.Label("berth.dev/min-members", "1"))...)

	text, err := os.ReadFile(c.Kubeconfig)
	c.must("reading the kubeconfig", err)
	kubeconfig := "--kubeconfig=" + c.WriteFile("two-contexts", text)
	first := strings.Fields(c.Kubectl("config", "view", "--minify", "-o", "jsonpath={.contexts[0].context.cluster} {.contexts[0].context.user}"))
	c.Kubectl("config", "set-context", "in-ml", "--namespace=ml", "--cluster="+first[0], "--user="+first[1], kubeconfig)
	plugins := t.TempDir()
	c.must("installing the plugin", os.Symlink(sandbox.Binary(t, "berth"), filepath.Join(plugins, "kubectl-berth")))
	c.must("installing completion", os.Symlink(sandbox.Binary(t, "berth"), filepath.Join(plugins, "kubectl_complete-berth")))

	for line, want := range map[string]string{
		"berth gangs --context=in-ml " + kubeconfig:   `job\x1b[2J`,
		"berth why odd --context=in-ml " + kubeconfig: `job\x1b[2J`,
		"berth why --help":                            "kubectl berth why POD|GANG",
		"__complete berth dra":                        "drain",
	} {
		kubectl := exec.CommandContext(t.Context(), sandbox.Binary(t, "kubectl"), strings.Fields(line)...)
		kubectl.Env = append(os.Environ(), "PATH="+plugins, "KUBECONFIG="+c.Kubeconfig)
		if got, err := kubectl.CombinedOutput(); err != nil || !strings.Contains(string(got), want) || strings.Contains(string(got), "\x1b") {
			t.Errorf("kubectl %s: %v, %q; want %q and no escape character", line, err, got, want)
		}
	}
}

func TestCommandsDrainAndResume(t *testing.T) {
	c := start(t, withNodes(1, "4"), withQueueFile(commentedQueues))
	c.showBerthAsPods()
	old := c.starts(c.pod("old", "1", sandbox.Queue("root.research"))...)
	c.commandFails("drain nowhere", "nowhere")
	c.commandFails("drain Research --wait --timeout 1s", "queue root.research is draining", "goes on draining: timed out after 1s")

	drain := c.launchCommand("drain root.research --wait")
	c.Eventually("drain shows progress", func() bool { return strings.Contains(drain.Log(), "1 application left, using cpu=1") })
	late := c.pod("late", "1", sandbox.Queue("root.research"))
	c.waitsBecause("draining", late...)
	c.Berth.Restart()
	c.Finish(old...)
	if state := drain.Wait(); !state.Success() || !strings.HasSuffix(drain.Log(), "queue root.research: drained\n") {
		t.Fatalf("drain ended with %v:\n%s", state, drain.Log())
	}

	c.commandPrints("resume research", "queue root.research is active")
	c.commandPrints("resume research", "queue root.research is already active")
	c.starts(late...)
	configMap, err := c.Client.CoreV1().ConfigMaps(berthNamespace).Get(t.Context(), "berth-queues", metav1.GetOptions{})
	c.must("reading the queues", err)
	if got := configMap.Data["queues.yaml"]; got != commentedQueues {
		t.Errorf("draining and resuming changed the file to:\n%s", got)
	}
}

func TestCommandDrainFollowsARemovedQueue(t *testing.T) {
	c := start(t, withNodes(1, "4"), withQueues("name: old"))
	pod := c.starts(c.pod("last", "1", sandbox.Queue("root.old"))...)
	c.setQueues("name: new")
	drain := c.launchCommand("drain old --wait --status-url " + c.statusURL)
	c.Eventually("drain shows progress", func() bool { return strings.Contains(drain.Log(), "1 application left") })
	c.Finish(pod...)
	if state := drain.Wait(); !state.Success() || !hasWords(drain.Log(), []string{"is already draining", "root.old: drained"}) {
		t.Fatalf("drain ended with %v:\n%s", state, drain.Log())
	}
}

func TestCommandDoctor(t *testing.T) {
	c := start(t, withNodes(1, "4"))
	c.commandFails("doctor", "failed replica no running pod", "failed configuration", "--scheduler-config")
	c.showBerthAsPods()
	config := c.Berth.SchedulerConfig()
	c.Kubectl("create", "configmap", "berth-scheduler", "--namespace", berthNamespace, "--from-file=config.yaml="+c.WriteFile("safe.yaml", []byte(config)))
	c.commandPrints("doctor", "ok replica pod berth-system/berth-b is acting", "warning hooks")

	c.Scheduler.Kill()
	pod := c.pod("web", "1")
	c.commandComesToFail("doctor", "failed hooks", "1 pod undecided")
	c.Scheduler.Start()
	c.starts(pod...)
	if output := c.commandPrints("doctor", "ok hooks kube-scheduler last called filter"); strings.Contains(output, "warning") {
		t.Errorf("doctor warns of what berth scheduler-config prints:\n%s", output)
	}

	unsafe := regexp.MustCompile(`httpTimeout: \S+`).ReplaceAllString(config, "httpTimeout: 30s")
	c.commandFails("doctor --scheduler-config "+c.WriteFile("unsafe.yaml", []byte(unsafe)), "failed httpTimeout 30s", "1 check failed")
}

func TestCommandDoctorWhileNoHookIsCalled(t *testing.T) {
	c := start(t, withNodes(1, "4"))
	doctor := "doctor --status-url " + c.statusURL + " --scheduler-config " + c.WriteFile("safe.yaml", []byte(c.Berth.SchedulerConfig()))
	c.waits(c.pod("huge", "9")...)
	c.commandPrints("queues --status-url "+c.statusURL, "default Active 1 1")
	c.commandPrints(doctor, "warning hooks", "create a pod that fits")
	c.starts(c.pod("small", "1")...)
	c.commandPrints(doctor, "ok hooks")

	c.Scheduler.Kill()
	c.StartScheduler(sandbox.SchedulerOptions{})
	c.starts(c.pod("web", "1")...)
	c.commandComesToFail(doctor, "failed hooks", "has bound 1 pod without Berth")
}

func TestCommandsNeedTheRightToForward(t *testing.T) {
	c := start(t)
	c.showBerthAsPods()
	inBerth := "--namespace=" + berthNamespace
	c.Kubectl("create", "serviceaccount", "viewer", inBerth)
	grant := func(name, verbs, resource string) {
		c.Kubectl("create", "role", name, "--verb="+verbs, "--resource="+resource, inBerth)
		c.Kubectl("create", "rolebinding", name, "--role="+name, "--serviceaccount="+berthNamespace+":viewer", inBerth)
	}
	queues := "queues --kubeconfig " + c.ServiceAccountKubeconfig(berthNamespace, "viewer")
	grant("find", "list", "pods")
	c.Eventually("the viewer may not forward", func() bool {
		output, err := c.command(queues)
		return err != nil && strings.Contains(output, "pods/portforward")
	})
	grant("forward", "get,create", "pods/portforward")
	c.commandPrints(queues, "root Active")
}

func TestCommandUI(t *testing.T) {
	c := start(t)
	c.showBerthAsPods()
	ui := c.launchCommand("ui")
	address := regexp.MustCompile(`http://\S+`)
	c.Eventually("ui prints an address", func() bool { return address.MatchString(ui.Log()) })
	page, err := c.Fetch(address.FindString(ui.Log()))
	if err != nil || !strings.Contains(string(page), "<title>Berth</title>") {
		t.Errorf("the address gives %v, %q; want the page", err, page)
	}
	if state := ui.Stop(); !state.Success() {
		t.Errorf("ui ended with %v:\n%s", state, ui.Log())
	}
}

// command runs berth with the arguments in line, and returns all that it prints.
func (c *cluster) command(line string) (string, error) {
	berth := exec.CommandContext(c.t.Context(), sandbox.Binary(c.t, "berth"), strings.Fields(line)...)
	berth.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig)
	output, err := berth.CombinedOutput()
	return string(output), err
}

func (c *cluster) launchCommand(line string) *sandbox.Process {
	process := c.NewProcess(sandbox.Binary(c.t, "berth"), strings.Fields(line)...)
	process.Env, process.MayExit = []string{"KUBECONFIG=" + c.Kubeconfig}, true
	process.Launch()
	return process
}

// commandPrints repeats a command until it succeeds and prints the texts, since
// the status API may be a second behind.
func (c *cluster) commandPrints(line string, texts ...string) (output string) {
	c.t.Helper()
	c.Eventually("berth "+line+" prints "+strings.Join(texts, "; "), func() bool {
		latest, err := c.command(line)
		if latest != output {
			c.t.Logf("berth %s\n%s", line, latest)
		}
		output = latest
		return err == nil && hasWords(output, texts)
	})
	return output
}

func (c *cluster) commandFails(line string, texts ...string) {
	c.t.Helper()
	if output, err := c.command(line); err == nil || !hasWords(output, texts) {
		c.t.Fatalf("berth %s: %v\n%s\nwant it to fail with %q", line, err, output, texts)
	}
}

func (c *cluster) commandComesToFail(line string, texts ...string) {
	c.t.Helper()
	c.Eventually("berth "+line+" fails with "+strings.Join(texts, "; "), func() bool {
		output, err := c.command(line)
		return err != nil && hasWords(output, texts)
	})
}

// hasWords looks for each text in output, whatever the white space.
func hasWords(output string, texts []string) bool {
	words := strings.Join(strings.Fields(output), " ")
	for _, text := range texts {
		if !strings.Contains(words, text) {
			return false
		}
	}
	return true
}

// showBerthAsPods lets the API server forward to Berth as if it ran in the
// cluster. Of three pods, one is a standby, one acts, and one does not listen.
func (c *cluster) showBerthAsPods() {
	c.t.Helper()
	standby := sandbox.FreeAddress(c.t)
	c.NewBerth("--status-listen="+standby, "--lease="+berthNamespace+"/unheld").Launch()
	backends := forwardingKubelet{"berth-a": standby, "berth-b": strings.TrimPrefix(c.statusURL, "http://"), "berth-c": sandbox.FreeAddress(c.t)}
	kubelet := httptest.NewUnstartedServer(backends)
	kubelet.Config.ErrorLog = log.New(io.Discard, "", 0) // commands hang up once one replica answers
	kubelet.StartTLS()
	c.t.Cleanup(kubelet.Close)
	address := netip.MustParseAddrPort(kubelet.Listener.Addr().String())
	c.AddNodes(sandbox.Node("control", "0", sandbox.Taint("control"), func(node *v1.Node) {
		node.Status.Addresses = []v1.NodeAddress{{Type: v1.NodeInternalIP, Address: address.Addr().String()}}
		node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(address.Port())
	}))
	for name := range backends {
		c.starts(c.pod(name, "0", sandbox.InNamespace(berthNamespace), sandbox.OnNode("control"), sandbox.Label("app.kubernetes.io/name", "berth"))...)
	}
}

// forwardingKubelet serves a kubelet's port-forward endpoint. It maps a pod's
// name to the address that stands for its port 8889.
type forwardingKubelet map[string]string

func (k forwardingKubelet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	sandbox.ServePortForward(w, r, "8889", k[path.Base(r.URL.Path)])
}
