package sandbox

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// Tool returns the path of a program that the Go module in dir pins. It builds
// the program first, unless it has done so for the same go.mod.
func Tool(t T, dir, name, mainPackage string) string {
	t.Helper()
	pins, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	Must(t, "reading the versions of "+name, err)
	cache, err := os.UserCacheDir()
	Must(t, "finding the cache", err)
	prefix := filepath.Join(cache, "berth", "programs", fmt.Sprintf("%s-%.6x", name, sha256.Sum256(pins)))
	path := filepath.Join(prefix, name)
	Must(t, "building "+name, installOnce(prefix, func() error {
		fmt.Fprintf(os.Stderr, "Building %s into %s. This happens once.\n", name, prefix)
		build := guarded("go", "build", "-ldflags=-s -w", "-o", path, mainPackage)
		build.Dir = dir
		_, err := output(build)
		return err
	}))
	return path
}

// Source returns the directory of a module that the Go module in dir depends on.
func Source(t T, dir, module string) string {
	t.Helper()
	download := guarded("go", "mod", "download", "-json", module)
	download.Dir = dir
	stdout, err := output(download)
	Must(t, "fetching "+module, err)
	var found struct{ Dir string }
	Must(t, "finding "+module, json.Unmarshal([]byte(stdout), &found))
	return found.Dir
}

// CondaPackage returns the directory into which a package from conda-forge has
// been installed, which it does first if need be.
func CondaPackage(t T, name, version string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	Must(t, "finding the cache", err)
	prefix := filepath.Join(cache, "berth", "programs", name+"-"+version)
	Must(t, "installing "+name, installOnce(prefix, func() error {
		_, err := output(guarded("micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", name+"="+version))
		return err
	}))
	return prefix
}
