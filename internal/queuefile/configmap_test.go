package queuefile

import (
	"bytes"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
)

func TestConfigMapIsReadAndWrittenUnderOneKey(t *testing.T) {
	gzipped := func(text string) []byte {
		packed, err := Gzip([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return packed
	}
	plain, largest := map[string]string{Key: "plain"}, strings.Repeat("#", MaxSize)
	for name, test := range map[string]struct {
		data            map[string]string
		binary          map[string][]byte
		want, wantFault string
	}{
		"text":          {data: plain, want: "plain"},
		"binary":        {binary: map[string][]byte{Key: []byte("binary")}, want: "binary"},
		"gzip wins":     {data: plain, binary: map[string][]byte{GzipKey: gzipped("packed")}, want: "packed"},
		"at the limit":  {binary: map[string][]byte{GzipKey: gzipped(largest)}, want: largest},
		"past it":       {binary: map[string][]byte{GzipKey: bytes.Repeat(gzipped(largest), 200)}, wantFault: "queues.yaml.gz: unpacked, it is larger than the limit of 4 MiB"},
		"not gzip":      {data: plain, binary: map[string][]byte{GzipKey: []byte("partitions: []")}, wantFault: "queues.yaml.gz: it is not a gzip file"},
		"cut short":     {binary: map[string][]byte{GzipKey: gzipped("packed")[:15]}, wantFault: "cannot be unpacked"},
		"gzip, as text": {data: map[string]string{GzipKey: "H4sI"}, wantFault: "under binaryData"},
	} {
		t.Run(name, func(t *testing.T) {
			configMap := &v1.ConfigMap{Data: test.data, BinaryData: test.binary}
			got, err := FromConfigMap(configMap)
			if test.wantFault != "" {
				if err == nil || !strings.Contains(err.Error(), test.wantFault) {
					t.Fatalf("got %v, want a fault with %q", err, test.wantFault)
				}
				return
			}
			if err != nil || string(got) != test.want {
				t.Fatalf("got %.20q, %v; want %.20q", got, err, test.want)
			}
			edited := configMap.DeepCopy()
			if err := Replace(edited, []byte("edited")); err != nil {
				t.Fatal(err)
			}
			if got, err = FromConfigMap(edited); string(got) != "edited" || len(edited.Data) != len(test.data) || len(edited.BinaryData) != len(test.binary) {
				t.Errorf("after an edit: %.20q, %v, in %v", got, err, edited)
			}
		})
	}
}
