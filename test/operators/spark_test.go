package operators

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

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

// testSparkSubmit runs the command of the example's driver pod on this machine,
// once that pod has been bound. Spark then creates the executors itself.
func testSparkSubmit(t *testing.T) {
	homes, _ := filepath.Glob(filepath.Join(sandbox.CondaPackage(t, "pyspark", sparkVersion), "lib", "python*", "site-packages", "pyspark"))
	if len(homes) == 0 {
		t.Fatal("the package has no Spark in it")
	}
	c := newCluster(t)
	c.StartControllers("garbagecollector")
	// Each node has room for one executor, so there is room for one and a half jobs.
	for _, node := range sandbox.Nodes("node", 6, "8") {
		c.UpdateNode(node.Name, sandbox.Allocatable(v1.ResourceMemory, "16Gi"))
	}
	w := workload{example: "spark-submit.yaml", object: "pod/etl", members: 5}
	first, second := c.job(w, "a"), c.job(w, "b")
	first.submit()
	driver := c.WaitRunning(first.live()...)[0]
	second.submit()
	c.WaitReason(second.live()[0], "waits for room for all its members")

	command := driver.Spec.Containers[0].Command
	args := slices.DeleteFunc(slices.Clone(command[1:]), func(arg string) bool {
		return strings.HasPrefix(arg, "--master") || strings.HasPrefix(arg, "--class") || strings.Contains(arg, "POD_IP") || strings.HasSuffix(arg, ".jar")
	})
	program := c.WriteFile("Driver.java", []byte(idleDriver))
	classes := filepath.Dir(program)
	sandbox.Must(t, "compiling the driver", exec.Command("javac", "-proc:none", "-cp", filepath.Join(homes[0], "jars", "*"), program).Run())
	spark := c.NewProcess(filepath.Join(homes[0], "bin", "spark-submit"), append(args,
		"--master=k8s://"+c.Config.Host, "--conf=spark.kubernetes.namespace=a", "--conf=spark.driver.host=127.0.0.1",
		"--conf=spark.ui.enabled=false", "--conf=spark.local.dir="+t.TempDir(),
		"--driver-class-path="+classes, "--class=Driver", "spark-internal",
	)...)
	spark.Env = []string{"SPARK_HOME=" + homes[0], "SPARK_LOCAL_IP=127.0.0.1", "KUBECONFIG=" + c.Kubeconfig}
	spark.Launch()
	c.Within(3*c.Timeout, "the executors run", first.runsWhole)

	c.Eventually("each executor took the room that was held for it", func() bool {
		return slices.ContainsFunc(fetch[api.Gang](c, api.GangsPath).Items, func(g api.Gang) bool {
			return g.Namespace == "a" && g.Groups[1].Placeholders == api.Placeholders{Replaced: 4}
		})
	})
	for _, pod := range first.live() {
		if memory := pod.Spec.Containers[0].Resources.Requests.Memory().String(); pod.Name != driver.Name && memory != "9011Mi" {
			t.Errorf("Spark asked for %s for %s, and berth validate says 9011Mi", memory, pod.Name)
		}
	}
	if second.count(sandbox.Bound) > 0 {
		t.Error("the second driver was bound")
	}
	spark.Kill()
	first.delete()
	c.WaitRunning(second.live()...)
	second.delete()
	c.waitUntilNothingIsHeld()
}
