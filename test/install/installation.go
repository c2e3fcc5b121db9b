package install

import (
	"encoding/json"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/berth/berth/test/sandbox"
)

const (
	namespace      = "berth-system"
	chartUser      = "system:serviceaccount:berth-system:berth"
	staticPodUser  = "system:berth"
	schedulerPatch = "static-pod/patches/kube-scheduler+strategic.yaml"
)

// Installation is Berth's manifests in a cluster. The sandbox runs no
// containers, so [Installation.StartReplica] runs their commands.
type Installation struct {
	t       testing.TB
	cluster *sandbox.Cluster
	objects manifests

	berth, scheduler v1.Container
	schedulerConfig  string
	// certificateArgs make Berth write the hooks' certificate. The last is the file.
	certificateArgs []string
	// kubeconfig returns fresh credentials for one of the two containers.
	kubeconfig func(container v1.Container) string
}

// Chart installs the chart, rendered with these arguments of helm template.
func Chart(t testing.TB, cluster *sandbox.Cluster, helmArgs ...string) *Installation {
	t.Helper()
	i := apply(t, cluster, chartUser, render(t, helmArgs...))
	pod := i.objects.podTemplate(t).Spec
	i.berth, i.scheduler = container(t, pod, "berth"), container(t, pod, "kube-scheduler")
	i.certificateArgs = container(t, pod, "hook-certificate").Args
	i.schedulerConfig = i.mountedFile(pod, i.scheduler, flagValues(i.scheduler.Args, "--config")[0])
	i.kubeconfig = func(v1.Container) string { return cluster.ServiceAccountKubeconfig(namespace, pod.ServiceAccountName) }
	return i
}

// StaticPod installs Berth beside the cluster's own scheduler. Unlike in the
// chart's pod, Berth then has none of kube-scheduler's rights.
func StaticPod(t testing.TB, cluster *sandbox.Cluster, helmArgs ...string) *Installation {
	t.Helper()
	i := apply(t, cluster, staticPodUser, render(t, append(helmArgs, "--set=staticPod=true")...))
	i.berth = parse[v1.Pod](t, readFile(t, "static-pod/berth.yaml")).Spec.Containers[0]
	i.scheduler = parse[v1.Pod](t, readFile(t, schedulerPatch)).Spec.Containers[0]
	i.schedulerConfig = readFile(t, "static-pod/scheduler.yaml")
	i.certificateArgs = []string{"hook-certificate", "/etc/kubernetes/berth-hooks.pem"}
	i.kubeconfig = func(container v1.Container) string { return i.kubeconfigOf("system:" + container.Name) }
	return i
}

func apply(t testing.TB, cluster *sandbox.Cluster, berthUser string, objects manifests) *Installation {
	t.Helper()
	var stream strings.Builder
	for _, object := range objects {
		// The sandbox has no cert-manager, and no network that would reach a Service.
		if object.GroupVersionKind().Group != "cert-manager.io" && object.GetKind() != "MutatingWebhookConfiguration" {
			sandbox.Must(t, "encoding a manifest", json.NewEncoder(&stream).Encode(object))
		}
	}
	cluster.AddNamespace(namespace)
	cluster.Apply(stream.String())
	asBerth := clientOf(cluster, berthUser)
	stamped := sandbox.Pod("stamped", "0", sandbox.InNamespace(namespace), sandbox.Annotation("berth.dev/stamp", "{}"))
	cluster.Eventually("only Berth may stamp a pod", func() bool {
		return apierrors.IsForbidden(dryRun(t, cluster.Client, stamped)) && dryRun(t, asBerth, stamped) == nil
	})
	return &Installation{t: t, cluster: cluster, objects: objects}
}

func clientOf(cluster *sandbox.Cluster, user string) kubernetes.Interface {
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate.UserName = user
	return kubernetes.NewForConfigOrDie(config)
}

func dryRun(t testing.TB, client kubernetes.Interface, pod *v1.Pod) error {
	_, err := client.CoreV1().Pods(pod.Namespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

// mountedFile returns what a container would read at a path.
func (i *Installation) mountedFile(pod v1.PodSpec, container v1.Container, path string) string {
	i.t.Helper()
	for _, mount := range container.VolumeMounts {
		for _, volume := range pod.Volumes {
			if volume.Name == mount.Name && mount.MountPath == filepath.Dir(path) {
				return find[v1.ConfigMap](i.t, i.objects, "ConfigMap", volume.ConfigMap.Name).Data[filepath.Base(path)]
			}
		}
	}
	i.t.Fatalf("container %s mounts nothing at %s", container.Name, path)
	return ""
}

func (i *Installation) kubeconfigOf(user string) string {
	i.t.Helper()
	config, err := clientcmd.LoadFromFile(i.cluster.Kubeconfig)
	sandbox.Must(i.t, "reading the kubeconfig", err)
	for _, credentials := range config.AuthInfos {
		credentials.Impersonate = user
	}
	text, err := clientcmd.Write(*config)
	sandbox.Must(i.t, "writing a kubeconfig", err)
	return i.cluster.WriteFile("kubeconfig", text)
}

// ConnectWebhook registers the chart's webhook, pointed at where its Service
// would reach this replica.
func (i *Installation) ConnectWebhook(r *Replica) {
	i.t.Helper()
	configuration := find[admissionv1.MutatingWebhookConfiguration](i.t, i.objects, "MutatingWebhookConfiguration", "berth")
	client := &configuration.Webhooks[0].ClientConfig
	service := find[v1.Service](i.t, i.objects, "Service", client.Service.Name)
	target := url.URL{Scheme: "https", Host: r.address(service.Spec.Ports[0].TargetPort.String()), Path: *client.Service.Path}
	*client = admissionv1.WebhookClientConfig{URL: new(target.String()), CABundle: i.cluster.CA}
	_, err := i.cluster.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(i.t.Context(), configuration, metav1.CreateOptions{})
	sandbox.Must(i.t, "registering the webhook", err)
}

// Rights lists what Berth's own roles allow, as [Request.Right] spells it.
func (i *Installation) Rights() (rights []string) {
	i.t.Helper()
	for _, object := range i.objects {
		if kind := object.GetKind(); kind == "Role" || kind == "ClusterRole" {
			for _, rule := range find[rbacv1.ClusterRole](i.t, i.objects, kind, object.GetName()).Rules {
				rights = append(rights, rightsOf(rule)...)
			}
		}
	}
	return rights
}

func rightsOf(rule rbacv1.PolicyRule) (rights []string) {
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				rights = append(rights, right(verb, group, resource))
			}
		}
	}
	return rights
}

func flagValues(args []string, flag string) []string {
	var values []string
	for _, arg := range args {
		if value, ok := strings.CutPrefix(arg, flag+"="); ok {
			values = append(values, value)
		}
	}
	return values
}
