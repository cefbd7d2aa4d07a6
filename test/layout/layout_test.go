// Package layout tests the shape of the source tree: the direction of imports, and the size of packages.
package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/bylaw-dev/bylaw/"

// layers lists the folders from the top down. A package may import those of its own layer and of
// the layers below. It belongs to the longest folder that holds it, so a new package needs no entry.
var layers = [][]string{
	{"cmd", "bylawtest", "internal/cli", "internal/release"},
	{"internal/app", "internal/controller"},
	{"internal/guard", "internal/tenancy"},
	{"internal/frontend"},
	{"internal/eval"},
	{"internal/compile"},
	{"internal/policy", "internal/admission", "internal/index"},
	{"internal/cel"},
	{"internal/kube"},
	{"internal/diag"},
	// A folder that is not listed lies here too.
	{"internal", "internal/kube/fieldpath"},
	{"api"},
}

// clients are what only the layers down to the controllers may hold.
var clients = []string{"sigs.k8s.io/controller-runtime/pkg/client", "k8s.io/client-go/rest", "k8s.io/client-go/dynamic", "k8s.io/client-go/kubernetes"}

const lowestWithClients = 1

// mostLines bounds the lines of a package that are not blank, tests aside.
const mostLines = 2500

func layerOf(folder string) int {
	for ; folder != "."; folder = path.Dir(folder) {
		if i := slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, folder) }); i >= 0 {
			return i
		}
	}
	return 0
}

// sources returns the text of each Go file of the product, by its path. Packages that help tests are left out.
func sources(t *testing.T) map[string]string {
	t.Helper()
	root, files := os.DirFS("../.."), map[string]string{}
	for _, top := range []string{"api", "bylawtest", "cmd", "internal"} {
		err := fs.WalkDir(root, top, func(name string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if base := entry.Name(); entry.IsDir() && name != top && (strings.HasPrefix(base, "test") || strings.HasSuffix(base, "test")) {
				return fs.SkipDir
			}
			if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
				text, err := fs.ReadFile(root, name)
				files[name] = string(text)
				return err
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func TestImportsRunDown(t *testing.T) {
	for name, text := range sources(t) {
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		layer := layerOf(path.Dir(name))
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			if own, ok := strings.CutPrefix(imported, module); ok && layerOf(own) < layer {
				t.Errorf("%s imports %s, which lies above it", name, own)
			}
			if layer > lowestWithClients && slices.Contains(clients, imported) {
				t.Errorf("%s imports %s, and nothing below the controllers holds a client", name, imported)
			}
		}
	}
}

func TestPackagesStaySmall(t *testing.T) {
	lines := map[string]int{}
	for name, text := range sources(t) {
		lines[path.Dir(name)] += len(strings.FieldsFunc(text, func(r rune) bool { return r == '\n' }))
	}
	for folder, count := range lines {
		if count > mostLines && !strings.HasPrefix(folder, "api/") {
			t.Errorf("%s has %d lines, and may have %d; split it", folder, count, mostLines)
		}
	}
}
