package compile_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// TestStages runs testdata/stages/STAGE.txtar. In each, a file NAME.yaml holds specs by the keys of
// their bylaws, and the file after it holds what the stage prints for them.
func TestStages(t *testing.T) {
	files, err := filepath.Glob("testdata/stages/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatalf("no files: %v", err)
	}
	for _, file := range files {
		stage := strings.TrimSuffix(filepath.Base(file), ".txtar")
		archive, err := txtar.ParseFile(file)
		must(t, err)
		for pair := range slices.Chunk(archive.Files, 2) {
			var specs map[string]runtime.RawExtension
			must(t, yaml.UnmarshalStrict(pair[0].Data, &specs))
			var bylaws []compile.Bylaw
			for _, key := range slices.Sorted(maps.Keys(specs)) {
				bylaws = append(bylaws, bylaw(t, key, string(specs[key].Raw)))
			}
			got, _, err := compile.Show(stage, bylaws, compile.Options{Catalog: schema.BuiltIn()})
			must(t, err)
			if *update {
				pair[1].Data = []byte(got)
			} else if diff := cmp.Diff(string(pair[1].Data), got); diff != "" {
				t.Errorf("%s, %s: run with -update if this is meant (-want +got):\n%s", file, pair[0].Name, diff)
			}
		}
		if *update {
			must(t, os.WriteFile(file, txtar.Format(archive), 0o644))
		}
	}
}
