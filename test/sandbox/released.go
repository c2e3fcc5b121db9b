package sandbox

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
)

// ReleasedCommit is the release that every later one stays compatible with.
const ReleasedCommit = "d021519"

// ReleasedSource returns a directory with the files of [ReleasedCommit], from git's history.
func ReleasedSource(t T) string {
	t.Helper()
	dir, err := releasedSource()
	Must(t, "reading commit "+ReleasedCommit+"; a shallow clone needs git fetch --unshallow", err)
	return dir
}

// ReleasedBinary returns the path of berth as [ReleasedCommit] builds it.
func ReleasedBinary(t T) string {
	t.Helper()
	dir := ReleasedSource(t)
	path := filepath.Join(dir, "berth")
	// With this test's own race setting, the libraries are already compiled.
	build := guarded("go", "build", fmt.Sprintf("-race=%t", raceDetector), "-buildvcs=false", "-ldflags=-w", "-o", path, "./cmd/berth")
	build.Dir = dir
	_, err := output(build)
	Must(t, "building commit "+ReleasedCommit, err)
	return path
}

var releasedSource = sync.OnceValues(func() (string, error) {
	dir, err := tempDir()
	if err != nil {
		return "", err
	}
	checkout, err := output(guarded("git", "rev-parse", "--show-toplevel"))
	if err != nil {
		return "", err
	}
	archive := filepath.Join(dir, "source.tar")
	if _, err := output(guarded("git", "-C", strings.TrimSpace(checkout), "archive", "--output", archive, ReleasedCommit)); err != nil {
		return "", err
	}
	_, err = output(guarded("tar", "-xf", archive, "-C", dir))
	return dir, err
})
