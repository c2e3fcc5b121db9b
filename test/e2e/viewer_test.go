package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/test/sandbox"
)

// Everything of the other tenant has "secret" in its name.
func TestAViewerOfOneNamespaceGetsAnswersAndNoOthersNames(t *testing.T) {
	c := start(t, withNodes(3, "4"), withFlags("--report-interval=1s"),
		withQueues("name: research, resources: {max: {cpu: 20}}", "name: secret-queue, resources: {guaranteed: {cpu: 12}}, properties: {preemption.delay: 1s}"))
	c.showBerthAsPods()
	c.StartControllers("clusterrole-aggregation") // the role view is empty without it
	ours := allOf(sandbox.InNamespace("ml"), sandbox.Queue("root.research"))
	theirs := allOf(sandbox.InNamespace("secret-team"), sandbox.Queue("root.secret-queue"))
	anHour := func(pod *v1.Pod) { pod.Spec.ActiveDeadlineSeconds = new(int64(3600)) }
	c.starts(c.gang("secret-old", 2, "4", theirs, anHour)...)
	c.starts(c.pod("notebook", "4", ours)...)
	c.starts(c.gang("secret-new", 1, "4", theirs, anHour)...)
	c.starts(c.pod("shell", "0", ours)...)
	waiting := c.gang("train", 2, "4", ours, sandbox.Owner("example.com/v1", "Trainer", "tuning"))
	c.waits(waiting...)
	viewer := c.viewerOf("ml")

	viewer.sees("get events -n ml", "preempted for an application of another namespace")
	viewer.sees("describe pod -n ml "+waiting[1].Name, "waits for room", "place 1 in the line of queue root.research; expected to start by 20")
	for _, name := range []string{"train", waiting[1].Name, "pod/" + waiting[0].Name, "tuning", "trainer/tuning"} {
		viewer.sees("berth why -n ml "+name, "Status: Waiting", "In line: 1 of 1", "Starts: by 20", "Lacks: cpu=8 on nodes", "other workload", "cpu=8 pods=2", "To start: wait for the")
	}
	viewer.sees("berth why -n ml shell", "Status: Not waiting")
	viewer.sees("berth gangs -n ml", "train root.research Waiting 2 2 0", "1 pod bound and 2 waiting")
	viewer.sees("berth queues -n ml", "research Active", "cpu - - 20 8")
	for _, everything := range []string{"get events,pods -n ml -o yaml", "berth why -n ml train -o yaml", "berth gangs -n ml -o yaml", "berth queues -n ml -o yaml"} {
		viewer.sees(everything)
	}
	event, err := c.Client.CoreV1().Events("ml").Get(t.Context(), api.ReportName, metav1.GetOptions{})
	c.must("reading the report", err)
	report, err := api.DecodeReport(event.Annotations[api.ReportAnnotation])
	c.must("decoding the report", err)
	text, err := json.Marshal(report)
	if err != nil || bytes.Contains(text, []byte("secret")) || !bytes.Contains(text, []byte("train")) {
		t.Errorf("the report is %s", text)
	}

	c.commandPrints("why -n ml train", "secret-team/secret-") // an administrator is told
	for _, line := range []string{
		"berth gangs -A", "berth gangs -n secret-team", "berth queues -n secret-team", "berth why -n secret-team x", "berth ui", "berth doctor",
		"get events -A", "get pods -n " + berthNamespace, "get configmaps -n " + berthNamespace, "get nodes", "port-forward -n " + berthNamespace + " berth-b :8889",
	} {
		output, err := viewer.kubectl(line)
		if err == nil || !strings.Contains(strings.ToLower(output), "forbidden") || strings.Contains(strings.ReplaceAll(output, "secret-team", ""), "secret") {
			t.Errorf("kubectl %s: %v\n%s\nwant it forbidden", line, err, output)
		}
	}

	// Seeing Berth's pods is not reaching them.
	c.letView(berthNamespace, "ml")
	c.Eventually("the viewer sees Berth's pods", func() bool { _, err := viewer.kubectl("get pods -n " + berthNamespace); return err == nil })
	viewer.sees("berth why -n ml train", "From the report", "other workload")
}

func TestAViewerOfAnIdleNamespaceIsToldWhyThereIsNothing(t *testing.T) {
	c := start(t, withNodes(1, "4"), withFlags("--report-interval=1s"))
	c.showBerthAsPods()
	c.StartControllers("clusterrole-aggregation")
	viewer := c.viewerOf(metav1.NamespaceDefault)
	viewer.sees("berth gangs -n default -o json", `"items": []`)
	viewer.isRefused("berth queues -n default", "namespace default has no work in a queue", "ask an administrator")
	viewer.isRefused("berth why -n default x", "no pod, gang or waiting workload")

	c.Berth.Kill()
	pod := c.pod("first", "1")
	for _, command := range []string{"gangs", "queues", "why " + pod[0].Name, "why its-gang"} {
		viewer.isRefused("berth "+command+" -n default", "pod default/"+pod[0].Name, "Berth is down")
	}
	c.Berth.Start()
	c.starts(pod...)
	viewer.sees("berth queues -n default", "default Active")
}

func TestABorrowerIsNotToldTheNameOfAnotherNamespacesLender(t *testing.T) {
	c := start(t, withNodes(1, "4"), withFlags("--report-interval=1s"))
	c.showBerthAsPods()
	c.StartControllers("clusterrole-aggregation", "job")
	viewer := c.viewerOf(metav1.NamespaceDefault)
	blocker := c.starts(c.pod("blocker", "1")...)
	c.gang("secret", 1, "4", sandbox.InNamespace("secret-team"))
	c.reserves(1)
	c.smallJob("small", 1)
	c.starts(c.podsOfJob("small", 1)...)
	viewer.sees("get events,pods -n default -o yaml", "kept for an application of another namespace", `"lender"`)
	c.Finish(blocker...)
	viewer.sees("get events,pods -n default -o yaml", "it borrowed from an application of another namespace")
}

// viewer is a service account that runs kubectl, with Berth as a plugin.
type viewer struct {
	*cluster
	kubeconfig, plugins string
}

func (c *cluster) viewerOf(namespace string) viewer {
	c.t.Helper()
	account := &v1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "viewer"}}
	_, err := c.Client.CoreV1().ServiceAccounts(namespace).Create(c.t.Context(), account, metav1.CreateOptions{})
	c.must("creating the service account", err)
	c.letView(namespace, namespace)
	v := viewer{c, c.ServiceAccountKubeconfig(namespace, account.Name), c.t.TempDir()}
	c.must("installing the plugin", os.Symlink(sandbox.Binary(c.t, "berth"), filepath.Join(v.plugins, "kubectl-berth")))
	return v
}

func (c *cluster) letView(namespace, viewersNamespace string) {
	c.t.Helper()
	_, err := c.Client.RbacV1().RoleBindings(namespace).Create(c.t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "viewer"},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "view"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: viewersNamespace, Name: "viewer"}},
	}, metav1.CreateOptions{})
	c.must("binding the role", err)
}

func (v viewer) kubectl(line string) (string, error) {
	kubectl := exec.CommandContext(v.t.Context(), sandbox.Binary(v.t, "kubectl"), strings.Fields(line)...)
	kubectl.Env = append(os.Environ(), "PATH="+v.plugins, "KUBECONFIG="+v.kubeconfig)
	output, err := kubectl.CombinedOutput()
	return string(output), err
}

func (v viewer) isRefused(line string, texts ...string) {
	v.t.Helper()
	if output, err := v.kubectl(line); err == nil || !hasWords(output, texts) {
		v.t.Errorf("kubectl %s: %v\n%s\nwant it to fail with %q", line, err, output, texts)
	}
}

// sees repeats a command until it prints the texts. No try may name anything of the other tenant.
func (v viewer) sees(line string, texts ...string) {
	v.t.Helper()
	var output string
	defer func() { v.t.Logf("kubectl %s\n%.1500s", line, output) }()
	v.Eventually("kubectl "+line+" prints "+strings.Join(texts, "; "), func() bool {
		var err error
		if output, err = v.kubectl(line); strings.Contains(output, "secret") {
			v.t.Errorf("kubectl %s names another namespace's work:\n%s", line, output)
		}
		return err == nil && hasWords(output, texts)
	})
}
