package manifest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCompactYAMLReadsBackTheSame(t *testing.T) {
	long := strings.Repeat("a: #word ", 30) + "end"
	object := map[string]any{"apiVersion": "v1", "kind": "A", "spec": map[string]any{
		"folded": long, "spaced": "two  spaces " + long, "lines": "a |- # fold\nb\n" + long, "accented": "é " + long,
		"words": []any{"a", "*", "b,c", "on", "[d]", "e:", ""}, "sentences": []any{"a b", long},
	}}
	var text strings.Builder
	if err := WriteCompact(&text, object); err != nil {
		t.Fatal(err)
	}
	read, faults := Parse("a.yaml", []byte(text.String()))
	if len(faults) > 0 || !strings.Contains(text.String(), "folded: >-\n") || !strings.Contains(text.String(), "words: [a, ") {
		t.Fatalf("%v in\n%s", faults, &text)
	}
	if diff := cmp.Diff(object, read[0].Object); diff != "" {
		t.Errorf("(-written +read):\n%s", diff)
	}
}
