package apidiff

import (
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/tools/go/packages"

	"github.com/berth/berth/test/sandbox"
)

const module = "github.com/berth/berth"

// loadPublic type-checks the packages of a checkout that are meant for other programs.
func loadPublic(t *testing.T, dir string) (public []*types.Package) {
	t.Helper()
	// Compiled as for the image, the libraries are in the cache that make verify filled.
	config := &packages.Config{Dir: dir, Mode: packages.NeedName, Env: append(os.Environ(), "CGO_ENABLED=0"), BuildFlags: []string{"-trimpath"}}
	all, err := packages.Load(config, "./...")
	sandbox.Must(t, "listing packages", err)
	var paths []string
	for _, pkg := range all {
		if pkg.Name != "main" && !IsInternal(pkg.PkgPath) && !strings.HasPrefix(pkg.PkgPath, module+"/test/") {
			paths = append(paths, pkg.PkgPath)
		}
	}
	config.Mode = packages.NeedName | packages.NeedTypes
	loaded, err := packages.Load(config, paths...)
	sandbox.Must(t, "loading packages", err)
	if packages.PrintErrors(loaded) > 0 || len(paths) == 0 {
		t.Fatalf("cannot load the public packages %q of %s", paths, dir)
	}
	for _, pkg := range loaded {
		public = append(public, pkg.Types)
	}
	return public
}

func TestPublicAPI(t *testing.T) {
	today := loadPublic(t, "../..")
	for _, message := range Breaks(module, loadPublic(t, sandbox.ReleasedSource(t)), today) {
		t.Errorf("since %s: %s", sandbox.ReleasedCommit, message)
	}
	for _, name := range Unnameable(module, today) {
		t.Errorf("the public API uses the internal type %s: give it a public alias", name)
	}
}

// sample is a module whose one public package uses one internal package.
func sample(t *testing.T, internalName, internalSource, publicSource string) []*types.Package {
	t.Helper()
	dir := t.TempDir()
	sandbox.Must(t, "writing a module", os.CopyFS(dir, fstest.MapFS{
		"go.mod":                             {Data: []byte("module " + module + "\ngo 1.26")},
		"internal/" + internalName + "/a.go": {Data: []byte("package " + internalName + "\n" + internalSource)},
		"api/a.go":                           {Data: []byte("package api\nimport in \"" + module + "/internal/" + internalName + "\"\n" + publicSource)},
	}))
	return loadPublic(t, dir)
}

func TestOnlyVisibleChangesBreak(t *testing.T) {
	const (
		pod = "type Pod struct{ Name string; age int }\nfunc (*Pod) Size() int { return 0 }\n"
		api = "type Hook interface{ Call(*in.Pod) }\nconst Limit = 1\n"
	)
	edit := func(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }
	before := sample(t, "engine", pod, api)
	if got := Unnameable(module, before); !slices.Equal(got, []string{"engine.Pod"}) {
		t.Errorf("types with no alias: got %q, want engine.Pod", got)
	}
	for name, test := range map[string]struct{ pod, api, want string }{
		"moved and renamed":   {edit(pod, "Pod", "Record", "age", "born"), edit(api, "Pod", "Record"), ""},
		"added to":            {edit(pod, "age", "Age"), api + "type Pod = in.Pod", ""},
		"lost a field":        {edit(pod, "Name", "name"), api, "Name: removed"},
		"lost a method":       {edit(pod, "Size", "size"), api, "Size: removed"},
		"changed a result":    {edit(pod, "() int", "() int64"), api, "Size: changed"},
		"not comparable":      {edit(pod, "age int", "ages []int"), api, "comparable"},
		"a larger interface":  {pod, edit(api, "Call(", "Stop(); Call("), "Stop: added"},
		"lost a public name":  {pod, edit(api, "Limit", "limit"), "Api.Limit: removed"},
		"changed a parameter": {pod, edit(api, "*in.Pod", "in.Pod"), "Call: changed"},
	} {
		got := strings.Join(Breaks(module, before, sample(t, "core", test.pod, test.api)), "\n")
		if !strings.Contains(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
