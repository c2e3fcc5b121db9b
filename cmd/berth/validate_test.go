package main

import (
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/queuefile"
)

func TestValidate(t *testing.T) {
	const valid = `partitions:
- queues:
  - name: root
    submitacl: "*"
    queues:
    - {name: web, resources: {guaranteed: {vcore: 500m}, max: {memory: 1.5Gi, nvidia.com/gpu: 0}}}
    - {name: old, properties: {berth.dev/state: draining, colour: red}}
`
	file := filepath.Join(t.TempDir(), "queues.yaml")
	if err := os.WriteFile(file, []byte(valid), 0o600); err != nil {
		t.Fatal(err)
	}
	packed, err := queuefile.Gzip([]byte(valid))
	if err = errors.Join(err, os.WriteFile(file+".gz", packed, 0o600)); err != nil {
		t.Fatal(err)
	}
	const gzipConfigMap = "kind: ConfigMap\nbinaryData:\n  queues.yaml.gz: "
	type result struct{ Stdout, Stderr, Err string }
	tree := result{
		Stdout: `QUEUE        TYPE     STATE      GUARANTEED   MAX
root         parent   active     -            -
  root.old   leaf     draining   -            -
  root.web   leaf     active     cpu=500m     memory=1536Mi,nvidia.com/gpu=0
`,
		Stderr: "warning: line 7: root.old: properties.colour: has no effect: it is not a property that Berth knows\n",
	}
	for _, test := range []struct {
		name, arg, stdin string
		want             result
	}{
		{name: "a file", arg: file, want: tree},
		{name: "standard input", arg: "-", stdin: valid, want: tree},
		{name: "gzipped standard input", arg: "-", stdin: string(packed), want: tree},
		{name: "a gzipped file", arg: file + ".gz", want: tree},
		{
			name: "a ConfigMap with a gzipped file, which wins", arg: "-",
			stdin: gzipConfigMap + base64.StdEncoding.EncodeToString(packed) + "\ndata: {queues.yaml: stale}",
			want:  result{Stdout: tree.Stdout, Stderr: "warning: line 4: data.queues.yaml: has no effect: only queues.yaml.gz is read\n" + tree.Stderr},
		},
		{
			name: "a ConfigMap with a false gzipped file", arg: "-", stdin: gzipConfigMap + base64.StdEncoding.EncodeToString([]byte(valid)),
			want: result{Err: "standard input is not valid:\nline 3: binaryData.queues.yaml.gz: it is not a gzip file: gzip: invalid header"},
		},
		{name: "a missing file", arg: file + "x", want: result{Err: "open " + file + "x: no such file or directory"}},
		{
			name: "too large", arg: "-", stdin: valid + strings.Repeat("#", 5<<20),
			want: result{Err: "standard input is not valid:\nthe file is larger than the limit of 4 MiB"},
		},
		{
			name: "two faults", arg: "-", stdin: strings.NewReplacer("500m", "-1", "draining", "off").Replace(valid),
			want: result{Err: `standard input is not valid:
line 6: root.web: resources.guaranteed.vcore: "-1" is not a quantity of 0 or more, such as 10, 500m or 1.5Gi
line 7: root.old: properties.berth.dev/state: "off" is not one of active, draining`},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			var stdout, stderr strings.Builder
			cmd := newRootCommand("berth")
			cmd.SetArgs([]string{"validate", test.arg})
			cmd.SetIn(strings.NewReader(test.stdin))
			cmd.SetOut(&stdout)
			cmd.SetErr(&stderr)
			var got result
			if err := cmd.Execute(); err != nil {
				got.Err = err.Error()
			}
			got.Stdout, got.Stderr = stdout.String(), stderr.String()
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
