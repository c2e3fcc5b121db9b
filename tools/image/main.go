// Command image builds Berth's container image with no container engine. It
// writes an archive for each architecture, or pushes one image for them all.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

type options struct {
	checkout, version, name, architectures string
	outputDir                              string
	push                                   bool
}

func main() {
	var o options
	flag.StringVar(&o.checkout, "checkout", "..", "root of Berth's repository")
	flag.StringVar(&o.version, "version", "", "what berth version prints")
	flag.StringVar(&o.name, "name", "berth:dev", "name and tag of the image")
	flag.StringVar(&o.architectures, "architectures", "amd64 arm64", "values of GOARCH, separated by spaces")
	flag.StringVar(&o.outputDir, "output", "", "directory in which to write image-ARCH.tar")
	flag.BoolVar(&o.push, "push", false, "push the image, with the credentials of docker login or podman login")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := o.run(ctx, authn.DefaultKeychain)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func (o options) run(ctx context.Context, credentials authn.Keychain) error {
	tag, err := name.NewTag(o.name)
	architectures := strings.Fields(o.architectures)
	switch {
	case err != nil:
		return fmt.Errorf("-name: %w", err)
	case len(architectures) == 0:
		return errors.New("-architectures is empty")
	case o.outputDir == "" && !o.push:
		return errors.New("pass -output or -push")
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, architecture := range architectures {
		platform := v1.Platform{OS: "linux", Architecture: architecture}
		image, err := build(ctx, o.checkout, o.version, platform)
		if err != nil {
			return fmt.Errorf("building for %s: %w", platform, err)
		}
		if o.outputDir != "" {
			if err := writeArchive(filepath.Join(o.outputDir, "image-"+architecture+".tar"), tag, image); err != nil {
				return err
			}
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	if !o.push {
		return nil
	}
	return remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(credentials))
}

// writeArchive writes what docker load and kind load image-archive read.
func writeArchive(path string, tag name.Tag, image v1.Image) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return tarball.WriteToFile(path, tag, image)
}
