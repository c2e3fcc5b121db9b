package compat

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/scanner"
	"go/token"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/cli"
	"github.com/berth/berth/internal/status"
	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/internal/status/statustest"
	"github.com/berth/berth/test/sandbox"
)

const checkout = "../.."

var record = flag.String("record", "", "file in which to write this checkout's surface, when it is released")

// Only a name that has gone fails, so an addition needs no edit of the lists.
func TestEveryReleasedNameRemains(t *testing.T) {
	today := sets.New(slices.Concat(commandLine(t, "berth"), jsonFields(), metrics(t), objectKeys(t), helmValues(t))...)
	if *record != "" {
		sandbox.Must(t, "recording", os.WriteFile(*record, []byte(strings.Join(sets.List(today), "\n")+"\n"), 0o644))
	}
	for _, name := range releasedLines(t, "surface.txt") {
		if !today.Has(name) {
			t.Errorf("this was released, and has gone: %s", name)
		}
	}
}

// releasedLines returns the lines of a file of every release.
func releasedLines(t *testing.T, name string) (lines []string) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join("testdata", "*", name))
	if err != nil || len(files) == 0 {
		t.Fatalf("no release has %s: %v", name, err)
	}
	for _, file := range files {
		lines = append(lines, strings.Split(strings.TrimSpace(read(t, file)), "\n")...)
	}
	return lines
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	sandbox.Must(t, "reading "+file, err)
	return string(text)
}

var (
	flagInHelp    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)`)
	commandInHelp = regexp.MustCompile(`(?m)^  ([a-z][\w-]*) `)
)

// commandLine reads the help of a command and of those below it.
func commandLine(t *testing.T, command string) []string {
	t.Helper()
	help, err := exec.Command(sandbox.Binary(t, "berth"), append(strings.Fields(command)[1:], "--help")...).Output()
	sandbox.Must(t, "asking for the help of "+command, err)
	names := []string{"command " + command}
	above, flags, _ := strings.Cut(string(help), "\nFlags:")
	for _, match := range flagInHelp.FindAllStringSubmatch(flags, -1) {
		for spelling := range strings.FieldsSeq(match[1] + " " + match[2]) {
			names = append(names, "flag "+command+" "+spelling)
		}
	}
	_, below, _ := strings.Cut(above, "\nAvailable Commands:")
	for _, match := range commandInHelp.FindAllStringSubmatch(below, -1) {
		if match[1] != "help" {
			names = append(names, commandLine(t, command+" "+match[1])...)
		}
	}
	return names
}

func jsonFields() []string {
	return slices.Concat(
		fieldsOf("json "+api.ReplicaPath+" ", reflect.TypeFor[api.Replica]()),
		fieldsOf("json "+api.QueuesPath+" ", reflect.TypeFor[api.List[api.Queue]]()),
		fieldsOf("json "+api.GangsPath+" ", reflect.TypeFor[api.List[api.Gang]]()),
		fieldsOf("json "+api.NodesPath+" ", reflect.TypeFor[api.List[api.Node]]()),
		fieldsOf("json "+api.WhyPath+" ", reflect.TypeFor[api.Explanation]()),
		fieldsOf("json failure ", reflect.TypeFor[api.Failure]()),
		fieldsOf("json berth doctor ", reflect.TypeFor[cli.Diagnosis]()),
	)
}

// fieldsOf gives the path and the type of each value in a type's JSON.
func fieldsOf(path string, of reflect.Type) (names []string) {
	switch {
	case of == reflect.TypeFor[time.Time]():
		return []string{path + " time"}
	case of.Kind() == reflect.Pointer:
		return fieldsOf(path, of.Elem())
	case of.Kind() == reflect.Slice:
		return fieldsOf(path+"[]", of.Elem())
	case of.Kind() == reflect.Map:
		return fieldsOf(path+".*", of.Elem())
	case of.Kind() != reflect.Struct:
		return []string{path + " " + strings.TrimRight(of.Kind().String(), "0123456789")}
	}
	for _, field := range reflect.VisibleFields(of) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, fieldsOf(path+"."+name, field.Type)...)
		}
	}
	return names
}

// metrics gives the type and the labels of each series that a small cluster has.
func metrics(t *testing.T) (names []string) {
	t.Helper()
	scrape := httptest.NewRecorder()
	status.NewMetrics(&statustest.Berth{Shows: statustest.SmallCluster()}).Handler().ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(scrape.Body)
	sandbox.Must(t, "reading the metrics", err)
	chosenByUsers := sets.New("queue", "resource")
	for name, family := range families {
		if !strings.HasPrefix(name, "berth_") {
			continue
		}
		names = append(names, fmt.Sprintf("metric %s %s", name, strings.ToLower(family.GetType().String())))
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				line := fmt.Sprintf("metric %s label %s", name, label.GetName())
				if !chosenByUsers.Has(label.GetName()) {
					line += "=" + label.GetValue()
				}
				names = append(names, line)
			}
		}
	}
	return names
}

// keyLiteral matches the key of a label, an annotation or a gate. Three have no domain.
var keyLiteral = regexp.MustCompile(`^"((berth\.dev|[\w.-]*(apache\.org|kubernetes\.io|volcano\.sh|karpenter\.sh)|scheduling\.(x-)?k8s\.io)/[\w.-]+|applicationId|spark-app-selector|queue)"$`)

// objectKeys gives the keys that the product's code spells out. What each one does is tested beside that code.
func objectKeys(t *testing.T) (names []string) {
	t.Helper()
	source := os.DirFS(checkout)
	sandbox.Must(t, "reading the source", fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		if slices.Contains([]string{".git", "test", "tools"}, path) && entry.IsDir() {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			names = append(names, keysIn(read(t, filepath.Join(checkout, path)))...)
		}
		return err
	}))
	return names
}

func keysIn(code string) (names []string) {
	var tokens scanner.Scanner
	tokens.Init(token.NewFileSet().AddFile("", -1, len(code)), []byte(code), nil, 0)
	for _, kind, text := tokens.Scan(); kind != token.EOF; _, kind, text = tokens.Scan() {
		if match := keyLiteral.FindStringSubmatch(text); match != nil {
			names = append(names, "key "+match[1])
		}
	}
	return names
}

// schema is the part of JSON Schema that names the chart's values. The chart refuses any other.
type schema struct {
	Ref                     string `json:"$ref"`
	Properties, Definitions map[string]schema
}

func helmValues(t *testing.T) []string {
	t.Helper()
	var root schema
	sandbox.Must(t, "reading the chart's schema", json.Unmarshal([]byte(read(t, checkout+"/manifests/chart/values.schema.json")), &root))
	return root.valuesBelow("value ", root.Definitions)
}

func (s schema) valuesBelow(path string, definitions map[string]schema) (names []string) {
	if name, ok := strings.CutPrefix(s.Ref, "#/definitions/"); ok {
		s = definitions[name]
	}
	for name, property := range s.Properties {
		names = append(append(names, path+"."+name), property.valuesBelow(path+"."+name, definitions)...)
	}
	return names
}
