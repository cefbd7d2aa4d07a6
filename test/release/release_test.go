// Package release_test gets bylaw in each of the ways that a user can, and runs it outside the checkout.
package release_test

import (
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

const (
	root    = "../.."
	version = "v0.0.1-rc.1"
)

// try runs a program in a folder, and returns its standard output. An error holds its standard error.
func try(dir string, env []string, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.Output()
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, exit.Stderr)
	}
	return string(out), err
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	out, err := try(dir, nil, program, args...)
	testcluster.Must(t, err)
	return out
}

func unpack(t *testing.T, archive string) string {
	t.Helper()
	dir := t.TempDir()
	run(t, dir, "tar", "-xf", archive)
	return dir
}

// checkRuns has a copy of bylaw do its main job, in a folder of its own.
func checkRuns(t *testing.T, bylaw string) {
	t.Helper()
	dir := t.TempDir()
	testcluster.Must(t, os.CopyFS(dir, os.DirFS(root+"/examples")))
	out, err := try(dir, nil, bylaw, "check", "-p", "library/image-tags", "manifests")
	if exit := (*exec.ExitError)(nil); !errors.As(err, &exit) || exit.ExitCode() != 1 || !strings.Contains(out, "redis:latest can change") {
		t.Errorf("got %v\n%s", err, out)
	}
}

func TestARelease(t *testing.T) {
	t.Parallel()
	if testing.Short() || runtime.GOOS != "linux" {
		t.Skip("builds bylaw, and runs the binary of its image, which needs Linux and no -short")
	}
	dist := t.TempDir()
	args := []string{"release", "VERSION=" + version, "DIST=" + dist, "PLATFORMS=linux_" + runtime.GOARCH}
	if !testcluster.Full() {
		// A release's own flags would compile every library again.
		args = append(args, "RELEASE_BUILD=go build")
	}
	run(t, root, "make", args...)

	t.Run("has a right checksum for each file", func(t *testing.T) {
		t.Parallel()
		sums, err := os.ReadFile(filepath.Join(dist, "checksums.txt"))
		testcluster.Must(t, err)
		artifacts, err := filepath.Glob(filepath.Join(dist, "bylaw*"))
		if err != nil || len(artifacts) != 3 {
			t.Fatalf("the artifacts are %q: %v", artifacts, err)
		}
		for _, path := range artifacts {
			data, err := os.ReadFile(path)
			testcluster.Must(t, err)
			if line := fmt.Sprintf("%x  %s\n", sha256.Sum256(data), filepath.Base(path)); !strings.Contains(string(sums), line) {
				t.Errorf("checksums.txt lacks %s", line)
			}
		}
	})
	t.Run("has an archive whose binary knows its version", func(t *testing.T) {
		t.Parallel()
		dir := unpack(t, filepath.Join(dist, "bylaw_"+version+"_linux_"+runtime.GOARCH+".tar.gz"))
		bylaw := filepath.Join(dir, "bylaw")
		checkRuns(t, bylaw)
		if out := run(t, dir, bylaw, "version"); !strings.HasPrefix(out, "bylaw "+version+" ") {
			t.Errorf("the version is %s", out)
		}
	})
	t.Run("has a chart and an image that work together", func(t *testing.T) {
		t.Parallel()
		testChartOnACluster(t, filepath.Join(dist, "bylaw-"+version[1:]+".tgz"), entrypoint(t, filepath.Join(dist, "bylaw_"+version+"_image.tar")))
	})
}

// entrypoint unpacks an image as a container runtime would, and returns the program that it starts.
func entrypoint(t *testing.T, archive string) string {
	t.Helper()
	index, err := layout.ImageIndexFromPath(unpack(t, archive))
	testcluster.Must(t, err)
	testcluster.Must(t, validate.Index(index))
	first := func(index v1.ImageIndex) v1.Hash {
		manifest, err := index.IndexManifest()
		testcluster.Must(t, err)
		return manifest.Manifests[0].Digest
	}
	platforms, err := index.ImageIndex(first(index))
	testcluster.Must(t, err)
	image, err := platforms.Image(first(platforms))
	testcluster.Must(t, err)
	config, err := image.ConfigFile()
	testcluster.Must(t, err)
	if config.Config.User != "65532:65532" || config.OS != "linux" || config.Architecture != runtime.GOARCH {
		t.Errorf("the image's configuration is %+v", config)
	}

	dir := t.TempDir()
	extract := exec.Command("tar", "-xC", dir)
	extract.Stdin = mutate.Extract(image)
	testcluster.Must(t, extract.Run())
	program := filepath.Join(dir, config.Config.Entrypoint[0])
	if testcluster.Full() {
		binary, err := elf.Open(program)
		testcluster.Must(t, err)
		defer binary.Close()
		if binary.Section(".interp") != nil {
			t.Error("the binary needs a dynamic loader, which the image lacks")
		}
	}
	return program
}

func TestGoInstallFromAGitURL(t *testing.T) {
	if !testcluster.Full() {
		t.Skip("adds the last commit to the module cache, so it needs BYLAW_FULL")
	}
	const module = "github.com/bylaw-dev/bylaw"
	dir := t.TempDir()
	clone := filepath.Join(dir, "bylaw.git")
	run(t, root, "git", "clone", "--quiet", "--bare", ".", clone)
	commit := strings.TrimSpace(run(t, root, "git", "rev-parse", "HEAD"))
	_, err := try(dir, []string{
		"GOBIN=" + dir, "GOPRIVATE=" + module, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + clone + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", module+"/cmd/bylaw@"+commit)
	testcluster.Must(t, err)

	bylaw := filepath.Join(dir, "bylaw")
	checkRuns(t, bylaw)
	if out := run(t, dir, bylaw, "version"); !strings.Contains(out, commit[:12]) {
		t.Errorf("the version is %s", out)
	}
}
