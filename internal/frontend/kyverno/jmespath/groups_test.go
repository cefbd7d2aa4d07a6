package jmespath

import (
	"regexp"
	"testing"

	"pgregory.net/rapid"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic/symbolictest"
)

// replacing translates a replacement in the string object.a.
func replacing(t *testing.T, pattern, template string) (*symbolictest.Program, *symbolic.Fault) {
	t.Helper()
	var result Result
	if fault := symbolic.Catch(func() {
		result = Context{Root: symbolictest.Object}.Query("regex_replace_all('" + pattern + "', a, '" + template + "')")
	}); fault != nil {
		return nil, fault
	}
	return symbolictest.Compile(t, simplify.Simplify(result.Expr()), expr.DefaultVersion, nil), nil
}

func replacesAsGoDoes(t *testing.T, program *symbolictest.Program, pattern, template string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		want := regexp.MustCompile(pattern).ReplaceAllString(text, template)
		if got, err := program.Eval(map[string]any{"a": text}); err != nil || got != want {
			t.Fatalf("%s by %s in %q gives %q, %v, want %q\n%s", pattern, template, text, got, err, want, program.Text)
		}
	}
}

func TestAReplacementMayNameGroups(t *testing.T) {
	for pattern, template := range map[string]string{
		`^([^/]+)/(.*)$`:                     "$2 of $1",
		`^(.*):(.*)$`:                        "${1}_$2",
		`^(.*?):(.+)`:                        "$1",
		`([0-9])([0-9])`:                     "${1}1",
		`^(?:https?://)?(?P<host>[^/:]+).*$`: "$host",
		`:v?(\d+)\.(\d+)(\.\d+)?$`:           "<$1|$2|$3|$0>",
		`(?i)(A|ap|É)(p*)`:                   "$$$2$1x$9$",
		`^([a-z]+)\.((?:[a-z]+\.)*[a-z]+)/`:  "$1",
	} {
		program, fault := replacing(t, pattern, template)
		if fault != nil {
			t.Fatalf("%s: %v", pattern, fault)
		}
		replacesAsGoDoes(t, program, pattern, template, "", "nginx", "r.io:5000/app:v1.25.3", "https://é.io:80/a\nb", "a.b.io/app:1.2")
	}
}

func TestGroupsThatCannotBeRetracedAreRefused(t *testing.T) {
	for _, pattern := range []string{`^(a)+b`, `^(?:a+\.)+(b)`, `^(a)\b`, `(a*)`, `(?P<n>a)|(?P<n>b)`} {
		if _, fault := replacing(t, pattern, "$1"); fault == nil || fault.ID != "unsupported-function" {
			t.Errorf("%s: got %v, want a refusal", pattern, fault)
		}
	}
}

func TestRandomGroupsAgreeWithGo(t *testing.T) {
	const (
		atom = `(a|b|ab|\.|\[ab\]|\[\^a\]|\(\?:ab\)|\(\?:a\|ab\|\))(\*|\+|\?|\*\?|\+\?|\?\?|\{1,2\}|)`
		part = `(` + atom + `|\((` + atom + `){1,2}(\|` + atom + `)?\)\??)`
	)
	patterns, texts := rapid.StringMatching(`\^?`+part+`{2,3}\$?`), rapid.SliceOfN(rapid.StringMatching(`[abé]{0,6}`), 30, 30)
	const tries, template = 150, "<$1|$2|$3>"
	translated := 0
	for seed := range tries {
		pattern := patterns.Example(seed)
		if program, fault := replacing(t, pattern, template); fault == nil {
			translated++
			replacesAsGoDoes(t, program, pattern, template, texts.Example(seed)...)
		}
	}
	if translated < tries/2 {
		t.Errorf("only %d of %d expressions were translated", translated, tries)
	}
}
