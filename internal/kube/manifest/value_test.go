package manifest_test

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// asKubectl reads a file with the libraries that kubectl uses.
func asKubectl(t testing.TB, data []byte) (all []map[string]any) {
	t.Helper()
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data)))
	for {
		text, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return all
		}
		testcluster.Must(t, err)
		text, err = utilyaml.ToJSON(text)
		testcluster.Must(t, err)
		var fields map[string]any
		testcluster.Must(t, utiljson.Unmarshal(text, &fields))
		if fields != nil {
			all = append(all, fields)
		}
	}
}

const oddValues = `apiVersion: v1
kind: A
booleans: [yes, No, on, OFF, y, n, true, "yes"]
numbers: [0644, 0o17, 0x1F, 1_000, 1e3, 1.0, 1.5, -0.0, 9007199254740993, 18446744073709551615, 1e30, "12", 1:30]
times: [2026-01-02, 2026-01-02T03:04:05Z]
nothing: [~, null, ""]
keys: {1: a, 1.5: b, no: c, .inf: d}
binary: !!binary aGk=
base: &base {a: 1, b: [1.0]}
merged: {<<: *base, a: 2}
mergedLast: {a: 2, <<: *base}
folded: >-
  one
  two
`

func TestValuesAreKubectls(t *testing.T) {
	compare := func(t *testing.T, name string, data []byte) {
		objects, _ := manifest.Parse(name, data)
		if want, got := asKubectl(t, data), contents(objects); !reflect.DeepEqual(want, got) {
			t.Errorf("%s: -kubectl +Parse:\n%s", name, cmp.Diff(want, got))
		}
	}
	compare(t, "odd.yaml", []byte(oddValues))
	t.Run("corpus", func(t *testing.T) {
		files, err := filepath.Glob(testcluster.Corpus(t, "*", "*", "[acdp]*[wty].yaml"))
		if err != nil || len(files) == 0 {
			t.Fatal("the corpus has no suites", err)
		}
		for _, file := range files {
			data, err := os.ReadFile(file)
			testcluster.Must(t, err)
			compare(t, file, data)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(clean))
	f.Add([]byte(oddValues))
	f.Add([]byte("apiVersion: v1\nkind: List\nitems: [&a {apiVersion: v1, kind: A, <<: [{spec: [1]}]}, *a]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		objects, _ := manifest.Parse("fuzz.yaml", data)
		for _, object := range objects {
			// DeepCopy panics on a value that is not JSON.
			if object.DeepCopy().GetKind() == "" || object.Locate(fieldpath.Of("spec").Index(0)).Line < 1 {
				t.Errorf("%v has no kind or no line", object)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	data, err := os.ReadFile(testcluster.Corpus(b, "workloads", "kube-prometheus", "grafana-deployment.yaml"))
	testcluster.Must(b, err)
	b.Run("bylaw", func(b *testing.B) {
		for b.Loop() {
			manifest.Parse("deployment.yaml", data)
		}
	})
	b.Run("kubectl", func(b *testing.B) {
		for b.Loop() {
			asKubectl(b, data)
		}
	})
}
