package policy_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bylaw-dev/bylaw/internal/policy"
)

func TestSplitMessage(t *testing.T) {
	type parts = []policy.MessagePart
	for template, want := range map[string]parts{
		"$5 {a}":              {{Text: "$5 {a}"}},
		"a ${b} c":            {{Text: "a "}, {Text: "b", CEL: true}, {Text: " c"}},
		"$${a}":               {{Text: "${"}, {Text: "a}"}},
		`${{"a": "}"}.a}`:     {{Text: `{"a": "}"}.a`, CEL: true}},
		`${'\'}' + r"\"}`:     {{Text: `'\'}' + r"\"`, CEL: true}},
		`${"""a"}"""}`:        {{Text: `"""a"}"""`, CEL: true}},
		"${a // it's }\n+ b}": {{Text: "a // it's }\n+ b", CEL: true}},
	} {
		got, err := policy.SplitMessage(template)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: %v (-want +got):\n%s", template, err, diff)
		}
	}
}

// FuzzSplitMessage holds that the parts of a template are all of it, in order.
func FuzzSplitMessage(f *testing.F) {
	for _, seed := range []string{"a ${b} $${c}", `${{"a": '}'}.a // }` + "\n}", `$$${r"\"}${'''}`, "${\"\\"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, template string) {
		parts, err := policy.SplitMessage(template)
		var joined string
		for _, part := range parts {
			if part.CEL {
				joined += "${" + part.Text + "}"
			} else {
				joined += strings.ReplaceAll(part.Text, "${", "$${")
			}
		}
		if err == nil && joined != template {
			t.Errorf("%q became %+v", template, parts)
		}
	})
}
