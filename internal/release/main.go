// Release packs the binaries that `make release` built: an archive for each, an OCI image of
// those for Linux, the Helm chart, and the checksums of them all. Equal input gives equal bytes.
//
//	go run ./internal/release VERSION BINARIES OUTPUT
//
// BINARIES holds a folder OS_ARCH for each platform. It runs in the root of the repository.
package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

func main() {
	err := errors.New("the arguments are VERSION BINARIES OUTPUT")
	if args := os.Args[1:]; len(args) == 3 {
		err = pack(args[0], os.DirFS("."), os.DirFS(args[1]), args[2])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

// binary is bylaw for one platform.
type binary struct {
	file
	os, arch string
}

func pack(release string, repository, built fs.FS, output string) error {
	if _, err := version.ParseSemantic(release); err != nil || !strings.HasPrefix(release, "v") || strings.Contains(release, "+") {
		return fmt.Errorf("the version is %q; write one such as v1.2.3 or v1.2.3-rc.1", release)
	}
	binaries, err := readBinaries(built)
	if err != nil {
		return err
	}
	artifacts, err := archives(release, repository, binaries)
	if err != nil {
		return err
	}
	chart, err := chartArchive(release, repository)
	if err != nil {
		return err
	}
	artifacts = append(artifacts, chart)
	if linux := slices.DeleteFunc(binaries, func(b binary) bool { return b.os != "linux" }); len(linux) > 0 {
		image, err := imageArchive(release, linux)
		if err != nil {
			return err
		}
		artifacts = append(artifacts, image)
	}
	for _, artifact := range append(artifacts, checksums(artifacts)) {
		if err := os.WriteFile(filepath.Join(output, artifact.name), artifact.data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func readBinaries(built fs.FS) ([]binary, error) {
	files, err := readTree(built)
	if err != nil {
		return nil, err
	}
	var binaries []binary
	for _, f := range files {
		platform, name, _ := strings.Cut(f.name, "/")
		system, arch, ok := strings.Cut(platform, "_")
		if !ok || strings.TrimSuffix(name, ".exe") != "bylaw" {
			return nil, fmt.Errorf("%s is not OS_ARCH/bylaw", f.name)
		}
		binaries = append(binaries, binary{file{name: name, data: f.data, executable: true}, system, arch})
	}
	if len(binaries) == 0 {
		return nil, errors.New("there are no binaries")
	}
	return binaries, nil
}

// archives returns what a user of each platform downloads.
func archives(release string, repository fs.FS, binaries []binary) ([]file, error) {
	var documents []file
	for _, name := range []string{"LICENSE", "README.md"} {
		switch data, err := fs.ReadFile(repository, name); {
		case err == nil:
			documents = append(documents, file{name: name, data: data})
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	var all []file
	for _, b := range binaries {
		write, extension := tarGzip, ".tar.gz"
		if b.os == "windows" {
			write, extension = zipped, ".zip"
		}
		data, err := write(append([]file{b.file}, documents...))
		if err != nil {
			return nil, err
		}
		all = append(all, file{name: fmt.Sprintf("bylaw_%s_%s_%s%s", release, b.os, b.arch, extension), data: data})
	}
	return all, nil
}

// checksums returns the file that `sha256sum --check` reads.
func checksums(artifacts []file) file {
	sums := file{name: "checksums.txt"}
	for _, artifact := range artifacts {
		sums.data = fmt.Appendf(sums.data, "%x  %s\n", sha256.Sum256(artifact.data), artifact.name)
	}
	return sums
}
