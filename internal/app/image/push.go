package image

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Push makes an image of the binaries in some files, and pushes it with the credentials of `docker login`.
// The version is its tag, unless the repository has one. It returns a reference that names the digest.
func Push(ctx context.Context, repository, version string, files []string) (string, error) {
	tag, err := name.NewTag(repository, name.WithDefaultRegistry(""), name.WithDefaultTag(notInTag.ReplaceAllString(strings.Trim(version, "()"), "-")))
	if err != nil || tag.RegistryStr() == "" {
		return "", fmt.Errorf("%q is not a repository with its registry, such as registry.example.com/platform/bylaw", repository)
	}
	binaries := make([]Binary, len(files))
	for i, file := range files {
		if binaries[i], err = readBinary(file); err != nil {
			return "", err
		}
	}
	index, err := Index(version, binaries)
	if err != nil {
		return "", err
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return "", fmt.Errorf("push to %s: %w", tag.Name(), err)
	}
	digest, err := index.Digest()
	return tag.Digest(digest.String()).Name(), err
}

var notInTag = regexp.MustCompile(`[^\w.-]`)

var architectures = map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}

func readBinary(file string) (Binary, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return Binary{}, err
	}
	parsed, err := elf.NewFile(bytes.NewReader(content))
	if err != nil || architectures[parsed.Machine] == "" {
		return Binary{}, fmt.Errorf("%s is not a program for Linux on amd64 or arm64; name that of a release with --binary", file)
	}
	b := Binary{Arch: architectures[parsed.Machine], Program: content}
	if b.Libraries, err = librariesOf(parsed); err != nil {
		return Binary{}, fmt.Errorf("%s is linked dynamically: %w; use a release, or build with CGO_ENABLED=0", file, err)
	}
	return b, nil
}

const libraryFolder = "lib"

// librariesOf returns this machine's loader and C library for a program that needs them, as one from
// `go install` does. A release needs none.
func librariesOf(program *elf.File) (map[string][]byte, error) {
	section := program.Section(".interp")
	if section == nil {
		return nil, nil
	}
	text, err := section.Data()
	if err != nil {
		return nil, err
	}
	loader := string(bytes.TrimRight(text, "\x00"))
	installed, err := filepath.EvalSymlinks(loader)
	if err != nil {
		return nil, err
	}
	names, err := program.ImportedLibraries()
	if err != nil {
		return nil, err
	}
	sources := map[string]string{strings.TrimPrefix(loader, "/"): installed}
	for _, library := range names {
		sources[path.Join(libraryFolder, library)] = filepath.Join(filepath.Dir(installed), library)
	}
	libraries := map[string][]byte{}
	for target, source := range sources {
		if libraries[target], err = os.ReadFile(source); err != nil {
			return nil, err
		}
	}
	return libraries, nil
}
