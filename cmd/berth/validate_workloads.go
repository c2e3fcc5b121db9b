package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/berth/berth/internal/infer"
	"github.com/berth/berth/internal/queuefile"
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

// isAboutQueues reports whether a file has nothing but ConfigMaps, or has queues.yaml in one.
func isAboutQueues(objects []*unstructured.Unstructured) bool {
	onlyConfigMaps := true
	for _, object := range objects {
		if _, found, _ := unstructured.NestedFieldNoCopy(object.Object, "data", queuefile.Key); found {
			return true
		}
		onlyConfigMaps = onlyConfigMaps && object.GetKind() == "ConfigMap"
	}
	return onlyConfigMaps
}

// validateWorkloads prints the gangs that the objects would make.
func validateWorkloads(cmd *cobra.Command, objects []*unstructured.Unstructured, kinds infer.Kinds) error {
	var faults []error
	var shown int
	for _, object := range objects {
		switch preview, err := kinds.WithBuiltIn().Preview(object, objects); {
		case err != nil:
			faults = append(faults, err)
		case preview != nil:
			if shown++; shown > 1 {
				fmt.Fprintln(cmd.OutOrStdout())
			}
			faults = append(faults, printPreview(cmd.OutOrStdout(), object.GetKind()+" "+object.GetName(), preview))
		}
	}
	if len(faults) == 0 {
		return fmt.Errorf("it has no workload of a kind that Berth knows; describe %s with --workload-kind", objects[0].GroupVersionKind().GroupKind())
	}
	return errors.Join(faults...)
}

func printPreview(w io.Writer, title string, p *infer.Preview) error {
	fmt.Fprintf(w, "%s: %s\n", title, summary(p))
	if p.DeclaredByHand {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for i, stage := range p.Stages {
		if i == 0 {
			fmt.Fprintln(table, "STAGE\tROLE\tPODS\tMINIMUM\tEACH REQUESTS")
		}
		for j, group := range stage.Whole.Groups {
			requests := group.Shape.Request.List()
			delete(requests, v1.ResourcePods)
			fmt.Fprintf(table, "%d\t%s\t%d\t%d\t%s\n", i+1, cmp.Or(group.Name, "-"), group.Min, stage.Minimum.Groups[j].Min, formatBounds(requests))
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, remark := range remarks(p) {
		fmt.Fprintln(w, remark)
	}
	return nil
}

func summary(p *infer.Preview) string {
	switch {
	case p.DeclaredByHand:
		return "its pods declare their gang by hand, so none is inferred"
	case p.MakesPodGroup:
		return "its gang is the PodGroup that its controller makes, so none is inferred"
	case len(p.Stages) == 0:
		return "no gang; its pods are scheduled one by one"
	case len(p.Stages) > 1:
		return fmt.Sprintf("a gang for each of %d stages", len(p.Stages))
	}
	switch members := infer.Members(p.Stages[0].Minimum); {
	case members < 2:
		return "no gang; its pods are scheduled one by one"
	case p.SplitBy != "":
		return fmt.Sprintf("a gang of %d for each value of the label %s", members, p.SplitBy)
	default:
		return fmt.Sprintf("a gang of %d", members)
	}
}

func remarks(p *infer.Preview) (lines []string) {
	if p.InOrder {
		lines = append(lines, "Its pods start in order. Room is held for the later ones.")
	}
	if p.Queue != "" {
		lines = append(lines, fmt.Sprintf("It asks for queue %q.", p.Queue))
	}
	if p.Suspended {
		lines = append(lines, "It is suspended, and holds nothing until it is resumed.")
	}
	switch {
	case len(p.Stages) == 0:
	case p.Setting == "":
		lines = append(lines, "This needs the label "+infer.Key+"=true on it, its pods or its namespace, unless that is the cluster's default.")
	case strings.EqualFold(p.Setting, "false"):
		lines = append(lines, "None of this applies while it has the label "+infer.Key+"=false.")
	}
	return lines
}
