package crd_test

import (
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/compile/crd"
	"github.com/bylaw-dev/bylaw/internal/diag"
)

func lint(t *testing.T, strategy crd.Strategy, definition, old, rules string) diag.List {
	t.Helper()
	bylaws, options := load(t, rules)
	findings, diagnostics := crd.Lint(crd.LintInput{CRDs: crdsIn(t, definition), Old: crdsIn(t, old), Strategy: strategy, Bylaws: bylaws, Options: options})
	if diagnostics.Has(diag.Error) {
		t.Fatal(diagnostics)
	}
	for _, finding := range findings {
		if finding.Remedy == "" || finding.Line == 0 {
			t.Errorf("%s has no remedy or no line", finding)
		}
	}
	return findings
}

// expect checks that there is no finding if want is empty, and else one whose ID and text hold the parts of want between |.
func expect(t *testing.T, name string, findings diag.List, want string) {
	t.Helper()
	if len(findings) != min(len(want), 1) {
		t.Errorf("%s: got %v, want %q", name, findings, want)
		return
	}
	for part := range strings.SplitSeq(want, "|") {
		if part != "" && !strings.Contains(findings[0].ID+" "+findings[0].String(), part) {
			t.Errorf("%s: got %s %s, want %q", name, findings[0].ID, findings[0], want)
		}
	}
}

const pair = "type: object, properties: {a: {type: integer}, b: {type: integer}}"

func withRule(node, rule string) string {
	return "{" + node + `, x-kubernetes-validations: [{rule: "` + rule + `"}]}`
}

func TestLintFindsRulesOnTheWrongSide(t *testing.T) {
	// Each schema is fine under the named strategy, and not under the one before.
	for spec, least := range map[string]crd.Strategy{
		"{type: object, required: [a], properties: {a: {type: string, enum: [x], format: uuid}}}":             crd.Admission,
		`{x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}], pattern: "^[0-9]+Ki$"}`: crd.Admission,
		"{type: string, maxLength: 3}":                              crd.Fields,
		withRule(pair, "self.a % 2 == 0"):                           crd.Fields,
		withRule(pair, "self.a < self.b"):                           crd.Schema,
		withRule("type: string", "self == oldSelf"):                 crd.Schema,
		"{" + pair + ", oneOf: [{required: [a]}, {required: [b]}]}": crd.Schema,
	} {
		want := "wrong-side|v1 spec: |leaves to admission"
		for _, strategy := range crd.Strategies {
			if strategy == least {
				want = ""
			}
			expect(t, string(strategy)+" "+spec, lint(t, strategy, crdOf(spec), "", ""), want)
		}
	}
}

func TestLintFindsCELThatAKeywordWouldSay(t *testing.T) {
	for spec, want := range map[string]string{
		withRule("type: integer", "self > 0 && 10 >= self"):                  "prefer-keyword|minimum: 1 and maximum: 10",
		withRule("type: number", "self < 1.0"):                               "maximum: 1 and exclusiveMaximum: true",
		withRule("type: string", "self.size() <= 5"):                         "maxLength: 5",
		withRule("type: string", "self.matches('^a')"):                       `pattern: "^a"`,
		withRule("type: string", "self == 'a' || self in ['b']"):             `enum: ["a", "b"]`,
		withRule("type: array, items: {type: string}", "size(self) > 0"):     "minItems: 1",
		withRule(pair, "has(self.a)"):                                        "required: [a]",
		withRule(pair, "!has(self.a) || self.a >= 2"):                        "minimum: 2 on spec.a",
		withRule(pair, "self.a >= 2"):                                        "", // It also refuses an absent a.
		withRule(pair, "has(self.a) || has(self.b)"):                         "",
		withRule("type: integer", "self > 0 && self % 2 == 0"):               "",
		withRule("type: integer", "self != 0"):                               "",
		withRule("type: string, pattern: b", "self.matches('^a')"):           "",
		withRule("type: string, format: byte", "size(self) <= 5"):            "",
		withRule("type: string, format: duration", "self >= duration('1s')"): "",
	} {
		expect(t, spec, lint(t, crd.Schema, crdOf(spec), "", ""), want)
	}
}

func TestLintFindsUnionsWithNoRule(t *testing.T) {
	const union = "type: object, properties: {type: {type: string, enum: [Git, OCI]}, git: {type: object}, oci: {type: object}}"
	rules := bylawOn("example.com/App", "{name: r, field: spec, union: {discriminator: type, members: {Git: git, OCI: oci}}}")
	_, placed := run(t, crdOf("{"+union+"}"), rules, crd.Schema)
	for name, test := range map[string]struct {
		strategy                crd.Strategy
		definition, rules, want string
	}{
		"no rule":           {crd.Schema, crdOf("{" + union + "}"), "", "unguarded-union|union: {discriminator: type, members: {Git: git, OCI: oci}}"},
		"one member's rule": {crd.Schema, crdOf(withRule(union, "has(self.git) == (self.type == 'Git')")), "", "no rule ties oci to"},
		"placed":            {crd.Schema, placed, rules, ""},
		"in admission":      {crd.Fields, crdOf("{" + union + "}"), rules, ""},
		"not yet placed":    {crd.Schema, crdOf("{" + union + "}"), rules, "not-placed|app/r: union|App v1 at spec"},
		"a lone member":     {crd.Schema, crdOf("{" + strings.Replace(union, "oci:", "other:", 1) + "}"), "", `require: "!has(self.git)`},
		"a chance name":     {crd.Schema, crdOf("{type: object, properties: {action: {type: string, enum: [Drop, Port]}, port: {type: integer}}}"), "", ""},
	} {
		expect(t, name, lint(t, test.strategy, test.definition, "", test.rules), test.want)
	}
}

func TestLintFindsWhatTheServerWouldRefuse(t *testing.T) {
	expect(t, "no type", lint(t, crd.Schema, crdOf("{}"), "", ""), "invalid-crd|properties.spec.type: Required value")
	findings := lint(t, crd.Schema, crdOf("{type: array, items: "+withRule("type: string", "self.lowerAscii() == self")+"}"), "", "")
	if len(findings) != 2 {
		t.Fatalf("want a finding for the schema's budget and one for the rule's, got %v", findings)
	}
	expect(t, "no bounds", findings[1:], "missing-bound|rule cost exceeds budget|add maxItems to spec, maxLength to spec[*]")
}

func TestLintFindsWhatTightensAgainstAnOlderCRD(t *testing.T) {
	const typed = "type: object, properties: {type: {type: string, enum: [A]}}"
	const wider = "type: object, properties: {type: {type: string, enum: [A, B]}, b: {type: object, required: [c], properties: {c: {type: string}}}}"
	for _, test := range []struct{ old, updated, want string }{
		{"{type: integer, maximum: 5}", "{type: integer, maximum: 4}", "tightened|maximum went from 5 to 4"},
		{"{type: integer, maximum: 5, minimum: 1}", "{type: number, maximum: 6, description: new}", ""},
		{"{type: string}", "{type: string, minLength: 0}", ""},
		{"{type: string}", "{type: string, pattern: a}", "pattern: a is new"},
		{"{type: string, enum: [a, b]}", "{type: string, enum: [a, c]}", "no longer allows b"},
		{"{type: string, nullable: true}", "{type: string}", "lost nullable"},
		{"{type: string}", "{type: integer}", "was a string, and is now an integer"},
		{"{type: array, items: {type: string}}", "{type: array, x-kubernetes-list-type: atomic, items: {type: string}}", ""},
		{"{type: array, items: {type: string}}", "{type: array, x-kubernetes-list-type: set, items: {type: string}}", "set is new"},
		{"{" + pair + "}", "{" + pair + ", required: [b]}", "newly requires b"},
		{"{" + pair + "}", "{type: object, required: [a], properties: {a: {type: integer, default: 1}, b: {type: integer}}}", ""},
		{"{" + pair + "}", "{type: object, properties: {a: {type: integer}}}", "lost the field b"},
		{"{" + pair + "}", withRule(pair, "self.a < self.b"), "`self.a < self.b` is new"},
		{withRule(pair, "self.a<self.b"), withRule(pair, "(self.a < self.b)"), ""},
		{"{" + typed + "}", withRule(wider, "has(self.b) == (self.?type.orValue('') == 'B')"), ""},
		{"{" + typed + "}", withRule(wider, "has(self.b) == (self.?type.orValue('') == 'A')"), "is new"},
	} {
		expect(t, test.updated, lint(t, crd.Schema, crdOf(test.updated), crdOf(test.old), ""), test.want)
	}
	expect(t, "a lost version", lint(t, crd.Schema, crdOf("{type: string}"), crdOf("{type: string}", "{type: string}"), ""), "v2: the version is no longer served")
}
