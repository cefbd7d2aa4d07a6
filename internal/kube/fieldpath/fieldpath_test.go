package fieldpath

import (
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Path{
		"":                       nil,
		".spec.replicas":         Of("spec", "replicas"),
		"containers[*].env[10]":  Of("containers").Each().Key("env").Index(10),
		`labels["a.b/c\"]"].d-e`: Of("labels", `a.b/c"]`, "d-e"),
		`['*']`:                  Of("*"),
	} {
		if got, err := Parse(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %#v, %v", text, got, err)
		}
	}
	for _, text := range []string{"a.", "a..b", "a/b", "a[*]b", "a[-1]", `a["b]`, `a["\q"]`, "a" + strings.Repeat(".a", MaxSteps)} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%s: got %s, want an error", text, got)
		}
	}
}

func TestAPathIsNotChangedByThoseMadeFromIt(t *testing.T) {
	parent := Of("a", "b", "c")
	left, right := parent.Key("left"), parent.Index(1)
	if left.String() != "a.b.c.left" || right.String() != "a.b.c[1]" {
		t.Errorf("got %s and %s", left, right)
	}
}

func FuzzWhatIsWrittenReadsBack(f *testing.F) {
	f.Add(`spec.containers[*].env[0]["a\nb"]['']`)
	f.Fuzz(func(t *testing.T, text string) {
		path, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(path.String()); err != nil || !slices.Equal(again, path) {
			t.Errorf("%q is written as %s, which reads as %#v, %v", text, path, again, err)
		}
	})
}
