// Package install puts Berth into a sandbox from the files in manifests/, so
// that tests run what users run.
package install

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/berth/berth/test/sandbox"
)

// manifests are the objects of one YAML stream.
type manifests []*unstructured.Unstructured

// render runs helm template on the chart, with an image and the given arguments.
func render(t testing.TB, args ...string) manifests {
	t.Helper()
	text, err := helmTemplate(append([]string{"--set=image=berth:test"}, args...)...)
	sandbox.Must(t, "rendering the chart", err)
	return decode(t, text)
}

func helmTemplate(args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	args = append([]string{"template", "berth", path("chart"), "--namespace=berth-system", "--kube-version=1.34.3"}, args...)
	helm := exec.Command("helm", args...)
	helm.Stderr = &stderr
	text, err := helm.Output()
	if err != nil {
		return nil, fmt.Errorf("helm template: %w: %s", err, &stderr)
	}
	return text, nil
}

func path(name string) string {
	_, self, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(self), "..", "..", "manifests", name)
}

func readFile(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(path(name))
	sandbox.Must(t, "reading a manifest", err)
	return string(text)
}

func decode(t testing.TB, text []byte) manifests {
	t.Helper()
	var objects manifests
	for decoder := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		var object *unstructured.Unstructured
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF):
			return objects
		case err != nil:
			t.Fatal(err)
		case object != nil:
			objects = append(objects, object)
		}
	}
}

// find returns the object of a kind and name, and fails on a field that T lacks.
func find[T any](t testing.TB, objects manifests, kind, name string) *T {
	t.Helper()
	for _, object := range objects {
		if object.GetKind() != kind || object.GetName() != name {
			continue
		}
		typed := new(T)
		sandbox.Must(t, "reading "+kind+" "+name, apiruntime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, true))
		return typed
	}
	t.Fatalf("the manifests have no %s %s", kind, name)
	return nil
}

// parse reads one document, and fails on a field that T lacks.
func parse[T any](t testing.TB, text string) *T {
	t.Helper()
	typed := new(T)
	sandbox.Must(t, fmt.Sprintf("reading a %T", typed), yaml.UnmarshalStrict([]byte(text), typed))
	return typed
}

func container(t testing.TB, pod v1.PodSpec, name string) v1.Container {
	t.Helper()
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		if container.Name == name {
			return container
		}
	}
	t.Fatalf("the pod has no container %s", name)
	return v1.Container{}
}

func (m manifests) podTemplate(t testing.TB) v1.PodTemplateSpec {
	t.Helper()
	return find[appsv1.Deployment](t, m, "Deployment", "berth").Spec.Template
}
