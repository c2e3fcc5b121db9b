package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth/berth/test/sandbox"
)

func TestSchedulerConfigurationIsWhatBerthPrints(t *testing.T) {
	chart := func(args ...string) string {
		return find[v1.ConfigMap](t, render(t, args...), "ConfigMap", "berth-scheduler").Data["config.yaml"]
	}
	tests := map[string]struct {
		shipped string
		flags   []string
	}{
		"chart": {
			shipped: chart(),
			flags:   []string{"--scheduler-name=berth", "--lease=berth-system/berth-scheduler"},
		},
		"chart with names that YAML could misread": {
			shipped: chart("--namespace=123", "--set-json", `schedulerNames=["volcano","no","1.5"]`),
			flags:   []string{"--scheduler-name=volcano,no,1.5", "--lease=123/berth-scheduler"},
		},
		"static pod": {
			shipped: readFile(t, "static-pod/scheduler.yaml"),
			flags:   []string{"--kubeconfig=/etc/kubernetes/scheduler.conf"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			args := append([]string{"scheduler-config", "--url=http://127.0.0.1:8888"}, test.flags...)
			printed, err := exec.Command(sandbox.Binary(t, "berth"), args...).Output()
			sandbox.Must(t, "running berth", err)
			want := parse[schedulerv1.KubeSchedulerConfiguration](t, string(printed))
			if diff := cmp.Diff(want, parse[schedulerv1.KubeSchedulerConfiguration](t, test.shipped)); diff != "" {
				t.Errorf("configuration (-printed +shipped):\n%s", diff)
			}
		})
	}
}

func TestKubeSchedulerFollowsTheClustersVersion(t *testing.T) {
	tests := map[string]string{
		"--kube-version=v1.30.0":                  "registry.k8s.io/kube-scheduler:v1.30.0",
		"--kube-version=v1.34.1-eks-113cf36":      "registry.k8s.io/kube-scheduler:v1.34.1",
		"--kube-version=v1.33.5-gke.1080000":      "registry.k8s.io/kube-scheduler:v1.33.5",
		"--kube-version=v1.32.10+k3s1":            "registry.k8s.io/kube-scheduler:v1.32.10",
		"--set=kubeScheduler.image=mirror/ks:own": "mirror/ks:own",
	}
	for arg, want := range tests {
		if got := render(t, arg).podTemplate(t).Spec.Containers[0].Image; got != want {
			t.Errorf("%s: image is %s, want %s", arg, got, want)
		}
	}
}

func TestNewSchedulerNamesReachBothContainers(t *testing.T) {
	before, after := render(t).podTemplate(t), render(t, "--set=schedulerNames={yunikorn,volcano}").podTemplate(t)
	if before.Annotations["checksum/config"] == after.Annotations["checksum/config"] {
		t.Error("the configuration's checksum did not change")
	}
	if diff := cmp.Diff([]string{"yunikorn", "volcano"}, flagValues(after.Spec.InitContainers[0].Args, "--scheduler-name")); diff != "" {
		t.Errorf("Berth's scheduler names (-want +got):\n%s", diff)
	}
}

func TestAMemoryLimitReachesTheGoRuntime(t *testing.T) {
	want := []v1.EnvVar{{Name: "GOMEMLIMIT", ValueFrom: &v1.EnvVarSource{ResourceFieldRef: &v1.ResourceFieldSelector{Resource: "limits.memory"}}}}
	if diff := cmp.Diff(want, render(t, "--set=resources.limits.memory=1Gi").podTemplate(t).Spec.InitContainers[0].Env); diff != "" {
		t.Errorf("Berth's environment (-want +got):\n%s", diff)
	}
	if env := render(t, "--set=resources=null").podTemplate(t).Spec.InitContainers[0].Env; len(env) > 0 {
		t.Errorf("with no resources, Berth's environment is %v", env)
	}
}

func TestQueuesKeepTheirText(t *testing.T) {
	tests := map[string]string{
		"comments":          "# Research & <friends>\npartitions:\n  - name: default # the only one\n",
		"saved on Windows":  "\ufeffpartitions:\r\n  - name: default\r\n",
		"indented at first": "  # note\n\npartitions: []\n\n",
		"template syntax":   "# {{ .Release.Name }}\n---\npartitions: []",
	}
	for name, want := range tests {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "queues.yaml")
			sandbox.Must(t, "writing queues.yaml", os.WriteFile(file, []byte(want), 0o600))
			got := find[v1.ConfigMap](t, render(t, "--set-file=queues="+file), "ConfigMap", "berth-queues").Data["queues.yaml"]
			if got != want {
				t.Errorf("queues.yaml is %q, want %q", got, want)
			}
		})
	}
}

// Helm and kubectl apply leave alone the keys that a manifest never named.
func TestStateNamesNoData(t *testing.T) {
	if data := find[v1.ConfigMap](t, render(t), "ConfigMap", "berth-state").Data; data != nil {
		t.Errorf("berth-state has data %v, which an upgrade would write over Berth's", data)
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	tests := map[string]struct{ arg, want string }{
		"no image":                {"--set=image=", "no image of Berth is published"},
		"image as a map":          {`--set-json=image={"tag":"v1"}`, "image"},
		"misspelt key":            {"--set=replica=3", "replica"},
		"no scheduler name":       {"--set-json=schedulerNames=[]", "schedulerNames"},
		"a name twice":            {"--set=schedulerNames={a,a}", "schedulerNames"},
		"a name no pod can have":  {"--set=schedulerNames={Berth}", "schedulerNames"},
		"the cluster's own name":  {"--set=schedulerNames={default-scheduler}", "would place the same pods"},
		"queues as a map":         {"--set=queues.partitions=x", "queues"},
		"webhook in a static pod": {"--set=staticPod=true,webhook.enabled=true", "cannot be combined"},
		"Kubernetes too old":      {"--kube-version=1.29.9", ">=1.30.0"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			_, err := helmTemplate(`--set-json=image="berth:test"`, test.arg)
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("error is %v, want one that mentions %q", err, test.want)
			}
		})
	}
}
