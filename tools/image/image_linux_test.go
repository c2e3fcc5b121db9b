package main

import (
	"bytes"
	"debug/elf"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Another architecture means compiling every library again, which takes minutes.
var architectures = flag.String("architectures", runtime.GOARCH, "architectures to build; only this machine's is run")

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func TestPushedImageRuns(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	o := options{
		checkout: "../..", version: "v1.2.3", name: server.Listener.Addr().String() + "/berth:test",
		architectures: *architectures, outputDir: t.TempDir(), push: true,
	}
	if err := o.run(t.Context(), authn.NewMultiKeychain()); err != nil {
		t.Fatal(err)
	}
	tag := must(name.NewTag(o.name))(t)
	for architecture := range strings.FieldsSeq(*architectures) {
		t.Run(architecture, func(t *testing.T) {
			image := must(remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture})))(t)
			archived := must(tarball.ImageFromPath(filepath.Join(o.outputDir, "image-"+architecture+".tar"), &tag))(t)
			if must(archived.ConfigName())(t) != must(image.ConfigName())(t) {
				t.Error("the archive and the registry hold different images")
			}
			root, config := unpack(t, image), must(image.ConfigFile())(t)
			binary := must(os.ReadFile(filepath.Join(root, config.Config.Entrypoint[0])))(t)
			if machine := must(elf.NewFile(bytes.NewReader(binary)))(t).Machine; machine != machines[architecture] || config.Architecture != architecture {
				t.Fatalf("the image is for %s, and its binary for %s", config.Architecture, machine)
			}
			if architecture != runtime.GOARCH {
				return
			}
			for command, want := range map[string]string{
				"version":                   "berth v1.2.3 ",
				"scheduler-config":          "bindVerb: bind",
				"serve":                     "no cluster is configured",
				"hook-certificate /LICENSE": "not a certificate",
			} {
				if got := runInside(t, root, config.Config, command); !strings.Contains(got, want) {
					t.Errorf("berth %s: got %q, want %q in it", command, got, want)
				}
			}
		})
	}
}

func unpack(t *testing.T, image v1.Image) (root string) {
	t.Helper()
	root = t.TempDir()
	files := mutate.Extract(image)
	defer files.Close()
	tar := exec.Command("tar", "-x", "-C", root)
	tar.Stdin = files
	must(tar.Output())(t)
	return root
}

// runInside runs the entry point as the image's user, with nothing but the
// image's files. It returns the output and how the program ended.
func runInside(t *testing.T, root string, config v1.Config, command string) string {
	t.Helper()
	var user, group int
	must(fmt.Sscanf(config.User, "%d:%d", &user, &group))(t)
	if user == 0 {
		t.Error("the image runs as root")
	}
	cmd := exec.Command(config.Entrypoint[0], strings.Fields(command)...)
	cmd.Dir, cmd.Env = "/", []string{}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Chroot:      root,
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: group, HostID: os.Getgid(), Size: 1}},
	}
	output, err := cmd.CombinedOutput()
	return fmt.Sprintf("%s(%v)", output, err)
}
