package main

import (
	"bytes"
	"io"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// imageUser is numeric, since the kubelet cannot tell whether a name is root.
const imageUser = "65532:65532"

// imageArchive returns an OCI image layout, as a tar file, with one image for several platforms.
func imageArchive(release string, binaries []binary) (file, error) {
	var platforms v1.ImageIndex = empty.Index
	for _, b := range binaries {
		image, err := imageOf(release, b)
		if err != nil {
			return file{}, err
		}
		platforms = mutate.AppendManifests(platforms, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: b.os, Architecture: b.arch}},
		})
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

// imageOf returns an image that holds the binary and nothing else. The controller talks only to
// its API server, whose certificate authority is mounted into every Pod.
func imageOf(release string, b binary) (v1.Image, error) {
	content, err := tarGzip([]file{b.file})
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil },
		tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: b.os, Architecture: b.arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User:       imageUser,
			Entrypoint: []string{"/" + b.name},
			Labels: map[string]string{
				"org.opencontainers.image.title":   "bylaw",
				"org.opencontainers.image.version": release,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}
