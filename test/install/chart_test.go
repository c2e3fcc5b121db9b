package install

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth/berth/test/sandbox"
)

func TestSchedulerConfigurationIsWhatBerthPrints(t *testing.T) {
	chart := func(args ...string) string {
		return find[v1.ConfigMap](t, render(t, args...), "ConfigMap", "berth-scheduler").Data["config.yaml"]
	}
	tests := map[string]struct {
		shipped, certificate string
		flags                []string
	}{
		"chart": {
			shipped:     chart(),
			certificate: "/etc/berth/hooks/tls.pem",
			flags:       []string{"--scheduler-name=berth", "--lease=berth-system/berth-scheduler"},
		},
		"chart with names that YAML could misread": {
			shipped:     chart("--namespace=123", "--set-json", `schedulerNames=["volcano","no","1.5"]`),
			certificate: "/etc/berth/hooks/tls.pem",
			flags:       []string{"--scheduler-name=volcano,no,1.5", "--lease=123/berth-scheduler"},
		},
		"static pod": {
			shipped:     readFile(t, "static-pod/scheduler.yaml"),
			certificate: "/etc/kubernetes/berth-hooks.pem",
			flags:       []string{"--kubeconfig=/etc/kubernetes/scheduler.conf"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			args := append([]string{
				"scheduler-config", "--url=https://127.0.0.1:8888",
				"--ca-file=" + test.certificate, "--client-cert-file=" + test.certificate, "--client-key-file=" + test.certificate,
			}, test.flags...)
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
		"--kube-version=v1.30.100-akslts":         "registry.k8s.io/kube-scheduler:v1.30.0",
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
	if diff := cmp.Diff([]string{"yunikorn", "volcano"}, flagValues(container(t, after.Spec, "berth").Args, "--scheduler-name")); diff != "" {
		t.Errorf("Berth's scheduler names (-want +got):\n%s", diff)
	}
}

func TestAMemoryLimitReachesTheGoRuntime(t *testing.T) {
	want := []v1.EnvVar{{Name: "GOMEMLIMIT", ValueFrom: &v1.EnvVarSource{ResourceFieldRef: &v1.ResourceFieldSelector{Resource: "limits.memory"}}}}
	if diff := cmp.Diff(want, container(t, render(t, "--set=resources.limits.memory=1Gi").podTemplate(t).Spec, "berth").Env); diff != "" {
		t.Errorf("Berth's environment (-want +got):\n%s", diff)
	}
	if env := container(t, render(t, "--set=resources=null").podTemplate(t).Spec, "berth").Env; len(env) > 0 {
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

func TestEveryContainerMountsTheHooksCertificate(t *testing.T) {
	pod := render(t).podTemplate(t).Spec
	writer := pod.InitContainers[0]
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		want := v1.VolumeMount{Name: "hooks", MountPath: filepath.Dir(writer.Args[1]), ReadOnly: c.Name != writer.Name}
		if !slices.ContainsFunc(c.VolumeMounts, func(m v1.VolumeMount) bool { return cmp.Equal(m, want) }) {
			t.Errorf("container %s mounts %+v, want %+v among them", c.Name, c.VolumeMounts, want)
		}
	}
}

// Whoever applies the output of helm template would run the hook at once.
func TestTemplateHasNoHooks(t *testing.T) {
	for _, object := range render(t) {
		if hook := object.GetAnnotations()["helm.sh/hook"]; hook != "" {
			t.Errorf("%s %s is a %s hook", object.GetKind(), object.GetName(), hook)
		}
	}
}

func TestWebhooksCertificateIsSignedByALastingCA(t *testing.T) {
	objects := render(t, "--set=webhook.enabled=true")
	field := func(kind, name string, path ...string) string {
		value, _, _ := unstructured.NestedFieldNoCopy(*find[map[string]any](t, objects, kind, name), append([]string{"spec"}, path...)...)
		return fmt.Sprint(value)
	}
	issuer := field("Certificate", "berth-webhook", "issuerRef", "name")
	if got, want := field("Issuer", issuer, "ca", "secretName"), field("Certificate", "berth-webhook-ca", "secretName"); got != want {
		t.Errorf("the webhook's issuer signs with the Secret %s, want %s", got, want)
	}
	if field("Certificate", "berth-webhook-ca", "isCA") != "true" {
		t.Error("berth-webhook-ca is no CA")
	}
}

func TestOpenShiftLetsBerthChooseItsUser(t *testing.T) {
	binding := find[rbacv1.RoleBinding](t, render(t, "--api-versions=security.openshift.io/v1"), "RoleBinding", "berth-nonroot")
	if binding.RoleRef.Name != "system:openshift:scc:nonroot-v2" || binding.Subjects[0].Name != render(t).podTemplate(t).Spec.ServiceAccountName {
		t.Errorf("the binding is %+v", binding)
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
