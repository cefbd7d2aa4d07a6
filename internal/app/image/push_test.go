package image_test

import (
	"io"
	"log"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/bylaw-dev/bylaw/internal/app/image"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestAPushedImageIsPinnedAndHoldsWhatItsProgramNeeds(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("takes a program of this machine for the image, which needs Linux")
	}
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repository := server.Listener.Addr().String() + "/platform/bylaw"
	// It stands in for a bylaw from `go install`, which is linked dynamically too.
	program, err := exec.LookPath("echo")
	testcluster.Must(t, err)

	pinned, err := image.Push(t.Context(), repository, "v1.2.3+dirty", []string{program})
	testcluster.Must(t, err)
	tag, err := name.NewTag(repository + ":v1.2.3-dirty")
	testcluster.Must(t, err)
	pushed, err := remote.Get(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	testcluster.Must(t, err)
	if want := repository + "@" + pushed.Digest.String(); pinned != want {
		t.Errorf("the image is %s, want %s", pinned, want)
	}
	if again, err := image.Push(t.Context(), repository+":other", "v1.2.3+dirty", []string{program}); again != pinned {
		t.Errorf("a second push gave %s: %v", again, err)
	}

	pulled, err := pushed.Image()
	testcluster.Must(t, err)
	root := t.TempDir()
	extract := exec.Command("tar", "-xC", root)
	extract.Stdin = mutate.Extract(pulled)
	testcluster.Must(t, extract.Run())
	loaders, _ := filepath.Glob(filepath.Join(root, "lib*", "ld-*"))
	if len(loaders) == 0 {
		t.Fatal("the image has no loader")
	}
	loaded, err := exec.Command(loaders[0], "--library-path", filepath.Join(root, "lib"), "--list", filepath.Join(root, "bylaw")).Output()
	testcluster.Must(t, err)
	for line := range strings.Lines(string(loaded)) {
		if strings.Contains(line, "=>") && !strings.Contains(line, "=> "+root) {
			t.Errorf("the image lacks %s", line)
		}
	}
}

func TestWhatCannotBePushedIsRefusedBeforeAnyRequest(t *testing.T) {
	for repository, want := range map[string]string{
		"platform/bylaw":    "is not a repository with its registry",
		"127.0.0.1:1/Bylaw": "is not a repository with its registry",
		"127.0.0.1:1/bylaw": "push_test.go is not a program for Linux",
	} {
		_, err := image.Push(t.Context(), repository, "v1", []string{"push_test.go"})
		testcluster.Must(t, testcluster.Refusal(err, want))
	}
}
