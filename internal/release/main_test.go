package main

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

var (
	repository = fstest.MapFS{"README.md": {Data: []byte("read me")}, "charts/bylaw/Chart.yaml": {Data: []byte("version: 0.0.0\n")}}
	built      = fstest.MapFS{
		"linux_amd64/bylaw": {Data: []byte("a")}, "linux_arm64/bylaw": {Data: []byte("b")},
		"darwin_arm64/bylaw": {Data: []byte("c")}, "windows_amd64/bylaw.exe": {Data: []byte("d")},
	}
)

func packed(t *testing.T) map[string][]byte {
	t.Helper()
	dir := t.TempDir()
	if err := pack("v1.2.3", repository, built, dir); err != nil {
		t.Fatal(err)
	}
	files, err := readTree(os.DirFS(dir))
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string][]byte{}
	for _, f := range files {
		byName[f.name] = f.data
	}
	return byName
}

func TestEachPlatformGetsItsArchiveAndEqualInputGivesEqualBytes(t *testing.T) {
	artifacts := packed(t)
	if !cmp.Equal(artifacts, packed(t)) {
		t.Error("a second release differs from the first")
	}
	for _, name := range []string{
		"bylaw_v1.2.3_linux_amd64.tar.gz", "bylaw_v1.2.3_linux_arm64.tar.gz", "bylaw_v1.2.3_darwin_arm64.tar.gz",
		"bylaw_v1.2.3_windows_amd64.zip", "bylaw_v1.2.3_image.tar", "bylaw-1.2.3.tgz",
	} {
		if artifacts[name] == nil || !bytes.Contains(artifacts["checksums.txt"], []byte("  "+name+"\n")) {
			t.Errorf("%s is missing, or has no checksum", name)
		}
	}
	for text, want := range map[string]bool{`"architecture":"amd64"`: true, `"architecture":"arm64"`: true, "darwin": false, "windows": false} {
		if bytes.Contains(artifacts["bylaw_v1.2.3_image.tar"], []byte(text)) != want {
			t.Errorf("whether the image mentions %s should be %t", text, want)
		}
	}

	data := artifacts["bylaw_v1.2.3_windows_amd64.zip"]
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	if program, err := fs.ReadFile(archive, "bylaw.exe"); err != nil || string(program) != "d" {
		t.Errorf("the zip file holds %q: %v", program, err)
	}
}

func TestBadInputIsRefused(t *testing.T) {
	for _, c := range []struct {
		version string
		built   fs.FS
		want    string
	}{
		{"1.2.3", built, "such as v1.2.3"},
		{"v1.2.3+build", built, "such as v1.2.3"},
		{"v1.2.3", fstest.MapFS{}, "no binaries"},
		{"v1.2.3", fstest.MapFS{"linux/bylaw": {}}, "linux/bylaw is not OS_ARCH/bylaw"},
	} {
		if err := pack(c.version, repository, c.built, t.TempDir()); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
