package main

import (
	"bytes"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/bylaw-dev/bylaw/internal/app/image"
)

// imageArchive returns an OCI image layout, as a tar file, with one image for several platforms.
func imageArchive(release string, binaries []binary) (file, error) {
	var programs []image.Binary
	for _, b := range binaries {
		programs = append(programs, image.Binary{Arch: b.arch, Program: b.data})
	}
	platforms, err := image.Index(release, programs)
	if err != nil {
		return file{}, err
	}
	tagged := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{
		Add: platforms, Descriptor: v1.Descriptor{Annotations: map[string]string{"org.opencontainers.image.ref.name": release}},
	})

	dir, err := os.MkdirTemp("", "bylaw-image")
	if err != nil {
		return file{}, err
	}
	defer os.RemoveAll(dir)
	if _, err := layout.Write(dir, tagged); err != nil {
		return file{}, err
	}
	files, err := readTree(os.DirFS(dir))
	if err != nil {
		return file{}, err
	}
	var out bytes.Buffer
	err = writeTar(&out, files)
	return file{name: "bylaw_" + release + "_image.tar", data: out.Bytes()}, err
}
