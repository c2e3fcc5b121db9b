// Package kind checks the shipped configurations of kind and of kubeadm, which kind runs.
package kind

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	yamlv3 "go.yaml.in/yaml/v3"
	kind "sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/yaml"
)

const (
	// nodeDir is where a control-plane node has manifests/static-pod.
	nodeDir         = "/etc/kubernetes/berth"
	hookCertificate = "/etc/kubernetes/berth-hooks.pem"
)

// kubeadmSettings is all that Berth sets in kubeadm's configuration. Args is a
// list in kubeadm's own v1beta4, and a map in v1beta3 and in a kind patch.
type kubeadmSettings[Args any] struct {
	APIVersion, Kind string
	Scheduler        struct {
		ExtraArgs    Args
		ExtraVolumes []kubeadmVolume
	}
	Patches struct{ Directory string }
}

type kubeadmVolume struct {
	Name, HostPath, MountPath, PathType string
	ReadOnly                            bool
}

type kubeadmArg struct{ Name, Value string }

func checkKubeadmSettings[Args any](t *testing.T, documents []string, args Args) {
	t.Helper()
	var got, want kubeadmSettings[Args]
	for _, document := range documents {
		if err := yaml.UnmarshalStrict([]byte(document), &got); err != nil {
			t.Fatal(err)
		}
	}
	want.APIVersion, want.Kind = got.APIVersion, got.Kind
	want.Scheduler.ExtraArgs = args
	want.Scheduler.ExtraVolumes = []kubeadmVolume{
		{"berth", nodeDir + "/scheduler.yaml", nodeDir + "/scheduler.yaml", "File", true},
		{"berth-hooks", hookCertificate, hookCertificate, "File", true},
	}
	want.Patches.Directory = nodeDir + "/patches"
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("kubeadm's settings (-want +got):\n%s", diff)
	}
}

func TestKubeadmSettingsNameTheShippedFiles(t *testing.T) {
	documents := strings.Split(readManifest(t, "static-pod/kubeadm.yaml"), "\n---\n")
	checkKubeadmSettings(t, documents, []kubeadmArg{{"config", nodeDir + "/scheduler.yaml"}})
	documents = strings.Split(readManifest(t, "static-pod/kubeadm-v1beta3.yaml"), "\n---\n")
	checkKubeadmSettings(t, documents, map[string]string{"config": nodeDir + "/scheduler.yaml"})
}

func TestKindCluster(t *testing.T) {
	var cluster kind.Cluster
	decoder := yamlv3.NewDecoder(strings.NewReader(readManifest(t, "kind/cluster.yaml")))
	decoder.KnownFields(true)
	if err := decoder.Decode(&cluster); err != nil {
		t.Fatal(err)
	}

	checkKubeadmSettings(t, cluster.KubeadmConfigPatches, map[string]string{"config": nodeDir + "/scheduler.yaml"})
	want := kind.Node{Role: kind.ControlPlaneRole, ExtraMounts: []kind.Mount{
		{HostPath: "manifests/static-pod", ContainerPath: nodeDir, Readonly: true},
		{HostPath: "bin/kind/hooks.pem", ContainerPath: hookCertificate, Readonly: true},
	}}
	if diff := cmp.Diff(want, cluster.Nodes[0]); diff != "" {
		t.Errorf("the control-plane node (-want +got):\n%s", diff)
	}
}

func readManifest(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "manifests", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
