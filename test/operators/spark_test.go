package operators

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/test/sandbox"
)

const (
	sparkVersion = "4.1.2"

	// idleDriver asks for executors, and has no work for them.
	idleDriver = `public class Driver {
  public static void main(String[] args) throws Exception {
    new org.apache.spark.SparkContext();
    Thread.sleep(Long.MAX_VALUE);
  }
}`
)

// spark is a cluster with room for one and a half Spark jobs. No container runs,
// so a test runs a bound driver pod's program on this machine. That then creates
// the executors itself.
type spark struct {
	*cluster
	home string
}

func newSpark(t *testing.T) spark {
	homes, _ := filepath.Glob(filepath.Join(sandbox.CondaPackage(t, "pyspark", sparkVersion), "lib", "python*", "site-packages", "pyspark"))
	if len(homes) == 0 {
		t.Fatal("the package has no Spark in it")
	}
	c := newCluster(t)
	c.Timeout *= 3 // JVMs are slow to start
	// Each node has room for one executor.
	for _, node := range sandbox.Nodes("node", 6, "8") {
		c.UpdateNode(node.Name, sandbox.Allocatable(v1.ResourceMemory, "16Gi"))
	}
	return spark{c, homes[0]}
}

func testSparkSubmit(t *testing.T) {
	s := newSpark(t)
	s.StartControllers("garbagecollector")
	last := s.takeTurns(workload{example: "spark-submit.yaml", object: "pod/etl", members: 5}, func(driver *v1.Pod) []string {
		return slices.DeleteFunc(slices.Clone(driver.Spec.Containers[0].Command[1:]), func(arg string) bool {
			return strings.HasPrefix(arg, "--master") || strings.HasPrefix(arg, "--class") || strings.Contains(arg, "POD_IP") || strings.HasSuffix(arg, ".jar")
		})
	})
	last.delete()
	s.waitUntilNothingIsHeld()
}

func testSparkApplication(t *testing.T) {
	s := newSpark(t)
	s.start(sparkOperator(s.home))
	s.StartControllers("garbagecollector")
	w := workload{example: "sparkapplication.yaml", object: "sparkapplication/etl", members: 5, suspend: inSpec}
	last := s.takeTurns(w, func(driver *v1.Pod) []string {
		return []string{
			"--properties-file=" + s.mountedFile(driver, "spark.properties"),
			"--conf=spark.kubernetes.executor.podTemplateFile=" + s.mountedFile(driver, "podspec-configmap-key"),
			"--deploy-mode=client", "--conf=spark.kubernetes.submitInDriver=false", "--conf=spark.jars=",
		}
	})
	last.setSuspended(true)
	s.waitUntilNothingIsHeld()
	last.setSuspended(false)
	s.waitForExecutorsRoom(last, api.Placeholders{Held: 4})
	last.delete()
	s.waitUntilNothingIsHeld()
}

// mountedFile saves a key of the ConfigMaps that spark-submit makes for a driver in cluster mode, and returns its path.
func (s spark) mountedFile(driver *v1.Pod, key string) string {
	var text string
	s.Eventually("a ConfigMap has "+key, func() bool {
		configMaps, err := s.Client.CoreV1().ConfigMaps(driver.Namespace).List(s.t.Context(), metav1.ListOptions{})
		sandbox.Must(s.t, "listing ConfigMaps", err)
		for _, configMap := range configMaps.Items {
			text = cmp.Or(text, configMap.Data[key])
		}
		return text != ""
	})
	return s.WriteFile(key, []byte(text))
}

// takeTurns returns the second of two jobs, once the first has run whole and
// ended. The second then has its driver, and room for its executors.
func (s spark) takeTurns(w workload, argsOf func(driver *v1.Pod) []string) job {
	first, second := s.job(w, "a"), s.job(w, "b")
	first.isTold("it would start now")
	driver := s.WaitRunning(first.submitDriver())[0]
	second.isTold("it would wait for room")
	s.WaitReason(second.submitDriver(), "waits for room for all its members")

	program := s.runDriver(driver.Namespace, argsOf(driver))
	s.Eventually("the executors run", first.runsWhole)
	s.waitForExecutorsRoom(first, api.Placeholders{Replaced: 4})
	first.checkDraft()
	executors := slices.DeleteFunc(first.live(), func(p *v1.Pod) bool { return p.UID == driver.UID })
	for _, pod := range executors {
		if memory := pod.Spec.Containers[0].Resources.Requests.Memory().String(); memory != "9011Mi" {
			s.t.Errorf("Spark asked for %s for %s, and berth validate says 9011Mi", memory, pod.Name)
		}
	}
	s.Delete(executors[0])
	s.WaitGone(executors[0])
	s.Eventually("the executor is replaced", first.runsWhole)
	if second.count(sandbox.Bound) > 0 {
		s.t.Error("the second driver was bound")
	}

	program.Kill()
	first.delete()
	s.WaitRunning(second.live()...)
	s.waitForExecutorsRoom(second, api.Placeholders{Held: 4})
	return second
}

func (j job) submitDriver() *v1.Pod {
	j.submit()
	j.Eventually("its driver exists", func() bool { return len(j.live()) > 0 })
	return j.live()[0]
}

func (s spark) runDriver(namespace string, args []string) *sandbox.Process {
	source := s.WriteFile("Driver.java", []byte(idleDriver))
	sandbox.Must(s.t, "compiling the driver", exec.Command("javac", "-proc:none", "-cp", filepath.Join(s.home, "jars", "*"), source).Run())
	p := s.NewProcess(filepath.Join(s.home, "bin", "spark-submit"), append(args,
		"--master=k8s://"+s.Config.Host, "--conf=spark.kubernetes.namespace="+namespace, "--conf=spark.driver.host=127.0.0.1",
		"--conf=spark.ui.enabled=false", "--conf=spark.local.dir="+s.t.TempDir(),
		// Its watch needs a newer etcd than the sandbox may have, and polling can miss a pod's whole life.
		"--conf=spark.kubernetes.executor.enableApiWatcher=false", "--conf=spark.kubernetes.executor.apiPollingInterval=1s",
		"--conf=spark.kubernetes.allocation.executor.timeout=10s",
		"--driver-class-path="+filepath.Dir(source), "--class=Driver", "spark-internal",
	)...)
	p.Env = []string{"SPARK_HOME=" + s.home, "SPARK_LOCAL_IP=127.0.0.1", "KUBECONFIG=" + s.Kubeconfig}
	p.Launch()
	return p
}

func (s spark) waitForExecutorsRoom(j job, want api.Placeholders) {
	s.t.Helper()
	s.Eventually(fmt.Sprintf("the executors' placeholders are %+v", want), func() bool {
		return slices.ContainsFunc(fetch[api.Gang](s.cluster, api.GangsPath).Items, func(g api.Gang) bool {
			return g.Namespace == j.namespace && len(g.Groups) == 2 && g.Groups[1].Placeholders == want
		})
	})
}
