package trace

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

var eights = Cluster{{GPUs: 8}, {GPUs: 8}}

const cleanCSV = `job,submit_s,run_s,pods,gpus_per_pod,gpu_model,queue,user,name,limit_s
a,0,90.5,2,8,A100|H100,vision,zoë,train,
b,1234567,60,1,1,,,,,120
c,5,60,1,0,,,,,
`

func TestSpreadsheetsGiveTheSameJobs(t *testing.T) {
	want := &Trace{Skipped: 1, Jobs: []Job{
		{ID: "a", Run: 90500 * time.Millisecond, Pods: 2, GPUsPerPod: 8, Models: []string{"A100", "H100"}, Queue: "vision", User: "zoë"},
		{ID: "b", Submit: 1234567 * time.Second, Run: time.Minute, Limit: 2 * time.Minute, Pods: 1, GPUsPerPod: 1},
	}}
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanCSV) }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(edit(",", "\t"))
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":                   cleanCSV,
		"byte-order mark, CRLF":   "\ufeff" + edit("\n", "\r\n"),
		"CR":                      edit("\n", "\r"),
		"UTF-16 with tabs":        utf16,
		"decimal commas":          edit(",", ";", "90.5", "90,5", "1234567", "1.234.567"),
		"thousands":               edit("1234567", `"1,234,567"`),
		"thousands with spaces":   edit("1234567", "1\u00a0234\u00a0567"),
		"number formats":          edit("1234567", "1.234567E+06", ",2,8", ",2.0,8.00"),
		"a title and empty rows":  "sep=,\nJobs in March,,\n\n" + edit("\nb", "\n,,,,\n\nb") + ",,,\n",
		"padding and letter case": edit("job,submit_s", `Job, "Submit S"`, "vision", " vision "),
		"ragged rows":             edit("train,\n", "train\n", ",120", ",120,,"),
	} {
		t.Run(name, func(t *testing.T) {
			got, err := Read("t.csv", strings.NewReader(text), eights)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestOtherFormats(t *testing.T) {
	tests := map[string]struct {
		text string
		want Trace
	}{
		"sacct.txt": {
			text: `JobID|Submit|Start|Elapsed|Timelimit|AllocTRES|ReqTRES|Account|User|JobName
7|2026-03-01T10:00:30|2026-03-01T11:00:00|1-02:03:04|2-00:00:00|cpu=8,gres/gpu:a100=8,gres/gpu=8,node=2|gres/gpu:a100=8,node=2|ml|amy|say "hi"
7.batch|2026-03-01T11:00:00|2026-03-01T11:00:00|1-02:03:04||cpu=4,gres/gpu=4,node=1||ml||batch
8_1|2026-03-01T10:00:00|2026-03-01T10:00:00|00:10:20|10:00|gres/gpu:t4=1,gres/gpumem=9G,node=1|gres/gpu=1|etl|bob|past its limit
9|2026-03-01T10:01:00|2026-03-01T10:01:00|05:00|UNLIMITED|gres/gpu=9,node=2||etl|bob|uneven
10|2026-03-01T10:02:00|None|00:00:00|10:00||gres/gpu=1|etl|bob|cancelled
11|2026-03-01T10:02:00|2026-03-01T10:02:00|00:01:00|10:00|cpu=1,node=1|cpu=1|etl|bob|no GPUs
`,
			want: Trace{Skipped: 2, Jobs: []Job{
				{ID: "7", Submit: 30 * time.Second, Run: 26*time.Hour + 184*time.Second, Limit: 48 * time.Hour, Pods: 2, GPUsPerPod: 4, Models: []string{"a100"}, Queue: "ml", User: "amy"},
				{ID: "8_1", Run: 10 * time.Minute, Limit: 10 * time.Minute, Pods: 1, GPUsPerPod: 1, Queue: "etl", User: "bob"},
				{ID: "9", Submit: time.Minute, Run: 5 * time.Minute, Pods: 3, GPUsPerPod: 3, Queue: "etl", User: "bob"},
			}},
		},
		"raw-sacct.csv": {
			text: "JobIDRaw|Submit|Eligible|Start|End|TimelimitRaw|AllocTRES|\n1|1000|1000|1100|1160|5|gres/gpu=2|\n2|1000|1500|1500|1510|Partition_Limit|gres/gpu=1|\n",
			want: Trace{Jobs: []Job{
				{ID: "1", Run: time.Minute, Limit: 5 * time.Minute, Pods: 1, GPUsPerPod: 2},
				{ID: "2", Submit: 500 * time.Second, Run: 10 * time.Second, Pods: 1, GPUsPerPod: 1},
			}},
		},
		"log.SWF": {
			text: `; Version: 2.2

 1  0 5  60 12 -1 -1 12 600 -1 1  3  4 -1 1 -1 -1 -1
 1  0 5  20 12 -1 -1 12 600 -1 2  3  4 -1 1 -1 -1 -1
 2 10 0  30 -1 -1 -1 16  -1 -1 0 -1 -1 -1 1 -1 -1 -1
 3 20 0  -1 -1 -1 -1 16  -1 -1 5  3  4 -1 1 -1 -1 -1
`,
			want: Trace{Skipped: 1, Jobs: []Job{
				{ID: "1", Run: time.Minute, Limit: 10 * time.Minute, Pods: 2, GPUsPerPod: 6, Queue: "g4", User: "u3"},
				{ID: "2", Submit: 10 * time.Second, Run: 30 * time.Second, Pods: 2, GPUsPerPod: 8},
			}},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			got, err := Read(name, strings.NewReader(test.text), eights)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(&test.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	const header, sacct = "title\njob,submit_s,run_s,pods,gpus_per_pod\n\n", "JobID|Submit|Elapsed|AllocTRES\n"
	for _, test := range []struct{ name, text, want string }{
		{"t.csv", "", "no header was found: it needs the columns job,submit_s"},
		{"t.csv", "  JobID   Submit\n------- -------\n", "or the output of sacct --allocations --parsable2"},
		{"t.csv", "job,submit_s,run_s,pods\n", "line 1: the header has no column gpus_per_pod"},
		{"t.csv", "job,submit_s,run_s,run_s\n", `line 1: the header names the column "run_s" twice`},
		{"t.csv", header, "it has no job that ran on GPUs"},
		{"t.csv", header + "\"a\nb\",0,1,1,1\nc,0,soon,1,1", `line 6: run_s: "soon" is not a number`},
		{"t.csv", header + "a,0,NaN,1,1", `line 4: run_s: "NaN" is not a number`},
		{"t.csv", header + "a,-1,1,1,1", `line 4: submit_s: "-1" is not a number of seconds`},
		{"t.csv", header + "a,0,1e9,1,1", "line 4: the job runs for longer than the limit"},
		{"t.csv", header + "a,0,1,1,0.5", `line 4: gpus_per_pod: "0.5" is not a whole number`},
		{"t.csv", header + "a,0,1,10001,1", "is not a whole number from 0 to 10000"},
		{"t.csv", header + "a,0,1,1", "line 4: gpus_per_pod is empty"},
		{"t.csv", header + "a,0,1,234,1,1", "line 4: it has 6 fields, and the header has 5"},
		{"t.csv", header + "\"a,0,1,1,1\n", "line 4: extraneous or missing"},
		{"t.csv", header + "zo\xeb,0,1,1,1", "is not UTF-8; save the file as CSV UTF-8"},
		{"t.csv", "job;submit_s;run_s;pods;gpus_per_pod\na;0;1.234;1;1", `line 2: run_s: "1.234" could be thousands or a fraction`},
		{"t.txt", "JobID|Submit|Elapsed\n", "line 1: a column is missing"},
		{"t.txt", sacct + "1|03/01/26|01:00|gres/gpu=1", `line 2: submit: "03/01/26" is not a time`},
		{"t.txt", sacct + "1|0|1h|gres/gpu=1", `line 2: elapsed: "1h" is not a duration`},
		{"t.txt", sacct + "1|0|01:00|gres/gpu=+", `line 2: alloctres: "gres/gpu=+" has no count`},
		{"t.swf", "; header\n1 2 3\n", "line 2: it has 3 fields, and the Standard Workload Format has 18"},
		{"t.swf", "1 0 0 9 10007" + strings.Repeat(" -1", 13), "line 1: the job has 10007 pods"},
	} {
		if _, err := Read(test.name, strings.NewReader(test.text), eights); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q: got %v, want %s", test.text, err, test.want)
		}
	}
}

func TestReadCluster(t *testing.T) {
	got, err := ReadCluster(strings.NewReader("Count;GPUs;GPU model\r\n2;8;A100\r\n0;8;\r\n1;2;\r\n"))
	if diff := cmp.Diff(Cluster{{8, "A100"}, {8, "A100"}, {2, ""}}, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	for text, want := range map[string]string{
		"nodes\n":                        "no header was found: it needs the columns count,gpus",
		"count,gpus\n3,0\n":              "it lists no node with GPUs",
		"count,gpus\n20000,8\n20000,8\n": "line 3: the cluster has more than the limit of 20000 nodes",
	} {
		if _, err := ReadCluster(strings.NewReader(text)); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("t.csv", cleanCSV)
	f.Add("t.txt", "JobID|Submit|Elapsed|AllocTRES\n1|0|01:00|gres/gpu=3,node=2")
	f.Add("t.swf", "1 0 0 9 12"+strings.Repeat(" -1", 13))
	f.Fuzz(func(t *testing.T, name, text string) {
		got, err := Read(name, strings.NewReader(text), eights)
		if err != nil {
			return
		}
		for _, job := range got.Jobs {
			if job.Pods < 1 || job.GPUsPerPod < 1 || job.Submit < 0 || job.Run < 0 {
				t.Errorf("read the impossible job %+v", job)
			}
		}
	})
}

func TestPackedFilesSayHowToReadThem(t *testing.T) {
	for start, want := range map[string]string{
		"\x1f\x8b\x08":     "unpack it with gunzip",
		"BZh91AY&SY":       "unpack it with bunzip2",
		"\xfd7zXZ\x00":     "unpack it with unxz",
		"\x28\xb5\x2f\xfd": "unpack it with unzstd",
		"PK\x03\x04":       "save it as CSV",
	} {
		_, traceErr := Read("t.swf.gz", strings.NewReader(start), eights)
		_, clusterErr := ReadCluster(strings.NewReader(start))
		for _, err := range []error{traceErr, clusterErr} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want %s", start, err, want)
			}
		}
	}
}
