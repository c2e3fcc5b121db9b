package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth/berth/internal/infer"
	"github.com/berth/berth/internal/queuefile"
)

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

// previewed is a workload in a file.
type previewed struct {
	*infer.Preview
	title, namespace string
}

// validateWorkloads prints the gangs that the objects would make.
func validateWorkloads(cmd *cobra.Command, objects []*unstructured.Unstructured, kinds infer.Kinds) error {
	var faults []error
	var shown []previewed
	for _, object := range objects {
		switch preview, err := kinds.WithBuiltIn().Preview(object, objects); {
		case err != nil:
			faults = append(faults, err)
		case preview != nil:
			p := previewed{preview, object.GetKind() + " " + object.GetName(), object.GetNamespace()}
			if shown = append(shown, p); len(shown) > 1 {
				fmt.Fprintln(cmd.OutOrStdout())
			}
			faults = append(faults, printPreview(cmd.OutOrStdout(), p))
		}
	}
	if len(faults) == 0 {
		return fmt.Errorf("it has no workload of a kind that Berth knows; describe %s with --workload-kind", objects[0].GroupVersionKind().GroupKind())
	}
	for _, warning := range slices.Concat(missedRoles(shown), shortGangs(shown)) {
		cmd.PrintErrln("warning:", warning)
	}
	return errors.Join(faults...)
}

func printPreview(w io.Writer, p previewed) error {
	fmt.Fprintf(w, "%s: %s\n", p.title, summary(p.Preview))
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
	for _, remark := range remarks(p.Preview) {
		fmt.Fprintln(w, remark)
	}
	return nil
}

const noGang = "no gang; its pods are scheduled one by one"

func summary(p *infer.Preview) string {
	switch {
	case p.MakesPodGroup:
		return "its gang is the PodGroup that its controller makes, so none is inferred"
	case len(p.Stages) == 0:
		return summaryByHand(p.Roles)
	case len(p.Stages) > 1:
		return fmt.Sprintf("a gang for each of %d stages", len(p.Stages))
	}
	switch members := infer.Members(p.Stages[0].Minimum); {
	case members < 2:
		return noGang
	case p.SplitBy != "":
		return fmt.Sprintf("a gang of %d for each value of the label %s", members, p.SplitBy)
	default:
		return fmt.Sprintf("a gang of %d", members)
	}
}

func summaryByHand(roles []infer.PreviewRole) string {
	var gangs []string
	otherwise := noGang
	for _, r := range roles {
		var text string
		switch {
		case r.Declaration != nil:
			text = fmt.Sprintf("a gang of %d, declared by hand", infer.Members(r.Declaration))
		case r.PodGroup.Name != "":
			text = fmt.Sprintf("its gang is the %s PodGroup %s", r.PodGroup.Dialect, r.PodGroup.Name)
		case r.ByHand:
			otherwise = "its pods name their gang or task group, so none is inferred; another pod must declare the minimum"
		}
		if text != "" && !slices.Contains(gangs, text) {
			gangs = append(gangs, text)
		}
	}
	return cmp.Or(strings.Join(gangs, "; "), otherwise)
}

func remarks(p *infer.Preview) (lines []string) {
	if p.InOrder {
		lines = append(lines, "Its pods start in order. Room is held for the later ones.")
	}
	for _, term := range []func(infer.PreviewRole) string{queueTerm, topologyTerm, preferenceTerm, sliceTerm, offTerm} {
		lines = append(lines, ofRoles(p.Roles, term)...)
	}
	if p.Suspended {
		lines = append(lines, "It is suspended, and holds nothing until it is resumed.")
	}
	const label = " the label " + infer.Key + "=true on it, its pods or its namespace, unless that is the cluster's default."
	switch {
	case !slices.ContainsFunc(p.Roles, func(r infer.PreviewRole) bool { return r.NeedsSetting }):
	case len(p.Stages) > 0:
		lines = append(lines, "This needs"+label)
	default:
		lines = append(lines, "The keys on the workload itself need"+label)
	}
	return lines
}

// ofRoles says a term once if all the roles share it, and otherwise of each that has it.
func ofRoles(roles []infer.PreviewRole, term func(infer.PreviewRole) string) (lines []string) {
	for _, r := range roles {
		switch text := term(r); {
		case text == "":
		case slices.ContainsFunc(roles, func(other infer.PreviewRole) bool { return term(other) != text }):
			lines = append(lines, fmt.Sprintf("Role %q %s.", r.Name, text))
		default:
			return []string{"It " + text + "."}
		}
	}
	return lines
}

// termOf is empty if the value is.
func termOf(format, value string) string {
	if value == "" {
		return ""
	}
	return fmt.Sprintf(format, value)
}

func queueTerm(r infer.PreviewRole) string { return termOf("asks for queue %q", r.Queue) }

func topologyTerm(r infer.PreviewRole) string {
	return termOf("stays within one value of %s", r.Policy.Topology)
}

func preferenceTerm(r infer.PreviewRole) string {
	return termOf("prefers one value of %s", strings.Join(r.Policy.PreferTopology, ", or else of "))
}

func sliceTerm(r infer.PreviewRole) string {
	slice := "each slice"
	if seats := r.Slicing.Seats(); seats < math.MaxInt {
		slice = fmt.Sprintf("each slice of %d", seats)
	}
	return termOf("keeps "+slice+" within one value of %s", r.Slicing.Topology)
}

func offTerm(r infer.PreviewRole) string {
	return termOf("has inference off, as "+infer.Key+" is false on %s", r.OffOn)
}
