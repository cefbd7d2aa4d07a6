// Package image makes the controller's container image from bylaw's own binary, with no base image and no daemon.
package image

import (
	"archive/tar"
	"bytes"
	"io"
	"maps"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	program = "bylaw"
	// user is numeric, since the kubelet cannot tell whether a name is root.
	user = "65532:65532"
)

// Binary is bylaw for Linux on one architecture.
type Binary struct {
	Arch    string
	Program []byte
	// Libraries holds what a dynamically linked program needs, by its path in the image.
	Libraries map[string][]byte
}

// Index returns one image for the platforms of all the binaries. Equal input gives an equal digest.
func Index(version string, binaries []Binary) (v1.ImageIndex, error) {
	var platforms v1.ImageIndex = empty.Index
	for _, b := range binaries {
		image, err := b.image(version)
		if err != nil {
			return nil, err
		}
		platforms = mutate.AppendManifests(platforms, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: b.Arch}},
		})
	}
	return platforms, nil
}

// image holds the binary and nothing else. The controller talks only to its API server, whose
// certificate authority is mounted into every Pod.
func (b Binary) image(version string) (v1.Image, error) {
	content, err := b.archive()
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	config := v1.Config{
		User: user, Entrypoint: []string{"/" + program},
		Labels: map[string]string{"org.opencontainers.image.title": program, "org.opencontainers.image.version": version},
	}
	if len(b.Libraries) > 0 {
		config.Env = []string{"LD_LIBRARY_PATH=/" + libraryFolder}
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{OS: "linux", Architecture: b.Arch, RootFS: v1.RootFS{Type: "layers"}, Config: config})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

func (b Binary) archive() ([]byte, error) {
	files := map[string][]byte{program: b.Program}
	maps.Copy(files, b.Libraries)
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name])), Mode: 0o755, ModTime: time.Unix(0, 0)}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(files[name]); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return content.Bytes(), err
}
