package manifest_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestWriteKeepsTheOrderOfFieldsAndFoldsNoLine(t *testing.T) {
	long := strings.Repeat("a < b && ", 20) + "c"
	var text strings.Builder
	testcluster.Must(t, manifest.Write[any](&text,
		&corev1.Service{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: metav1.ObjectMeta{Name: "on"},
			Spec: corev1.ServiceSpec{ExternalIPs: []string{long, "two\nlines\n"}, ClusterIP: "None"},
		},
		map[string]any{"status": map[string]any{"replicas": 0}, "big": int64(1) << 60, "none": nil, "empty": []any{}},
	))
	want := `apiVersion: v1
kind: Service
metadata:
  name: "on"
spec:
  clusterIP: None
  externalIPs:
  - ` + long + `
  - |
    two
    lines
---
big: 1152921504606846976
empty: []
none: null
status:
  replicas: 0
`
	if diff := cmp.Diff(want, text.String()); diff != "" {
		t.Error(diff)
	}
}

func TestKubectlReadsBackAnyTextThatIsWritten(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"y", "N", "yes", "off", "null", "~", "<<", "=", "1", "0x", "1_0", ":", "1:30", ".", "e", "-", "---", "2026-01-02",
		" ", "\t", "\n", "\r", "\u0085", "\u2028", "\uFEFF", "#", "'", `"`, "é", "😀", "a"})
	rapid.Check(t, func(t *rapid.T) {
		var texts []any
		keys := map[string]any{}
		for _, parts := range rapid.SliceOfN(rapid.SliceOfN(pieces, 0, 4), 50, 50).Draw(t, "texts") {
			text := strings.Join(parts, "")
			texts, keys[text] = append(texts, text), text
		}
		want := map[string]any{"apiVersion": "v1", "kind": "A", "texts": texts, "keys": keys}
		var written bytes.Buffer
		if err := manifest.Write(&written, want); err != nil {
			t.Fatal(err)
		}
		objects, diagnostics := manifest.Parse("written.yaml", written.Bytes())
		if diff := cmp.Diff([]map[string]any{want}, contents(objects)); diff != "" {
			t.Fatalf("%v\n%s", diagnostics, diff)
		}
	})
}
