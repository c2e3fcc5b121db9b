package main

import (
	"bytes"
	"errors"
	"io"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/berth/berth/internal/infer"
)

func addWorkloadKindFlag(flags *pflag.FlagSet, kinds *infer.Kinds) {
	flags.Func("workload-kind", "`description` of a further kind of workload, in JSON or YAML; repeat for more", func(text string) error {
		kind, err := infer.ParseKind(text)
		if err == nil {
			*kinds = append(*kinds, kind)
		}
		return err
	})
}

// readManifests returns the Kubernetes objects in a file, as far as it is well formed.
func readManifests(text []byte) (objects []*unstructured.Unstructured, err error) {
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text))
	for {
		var document runtime.RawExtension
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return objects, err
		}
		object := &unstructured.Unstructured{}
		if object.UnmarshalJSON(document.Raw) != nil {
			continue // It has no kind.
		}
		if !object.IsList() {
			objects = append(objects, object)
			continue
		}
		list, err := object.ToList()
		if err != nil {
			return objects, err
		}
		for i := range list.Items {
			objects = append(objects, &list.Items[i])
		}
	}
}
