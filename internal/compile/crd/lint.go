package crd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// The IDs of the findings of Lint.
const (
	// InvalidCRD is a reason for which the API server refuses the CRD.
	InvalidCRD = "invalid-crd"
	// MissingBound is a CEL rule that is over the cost budget.
	MissingBound = "missing-bound"
	// WrongSide is a rule in the CRD that the strategy leaves to admission.
	WrongSide = "wrong-side"
	// NotPlaced is a rule of a bylaw that the strategy puts in the CRD, and that is not there.
	NotPlaced = "not-placed"
	// PreferKeyword is CEL that an OpenAPI keyword would express.
	PreferKeyword = "prefer-keyword"
	// UnguardedUnion is a discriminated union with no rule.
	UnguardedUnion = "unguarded-union"
	// Tightened is a change that refuses or drops what an earlier CRD accepted.
	Tightened = "tightened"
)

// LintIDs lists the IDs of all findings.
var LintIDs = []string{InvalidCRD, MissingBound, WrongSide, NotPlaced, PreferKeyword, UnguardedUnion, Tightened}

// LintInput is what to lint.
type LintInput struct {
	CRDs     []*manifest.Object
	Strategy Strategy
	// Old holds earlier forms of the CRDs, if any. They are paired by name.
	Old []*manifest.Object
	// Bylaws holds the project's rules, if it has any, and Options says how they compile.
	Bylaws  []compile.Bylaw
	Options compile.Options
}

// Lint checks CRDs against a strategy. The policy of a finding is the name of its CRD.
// The diagnostics are about the input, and if one is an error there are no findings.
func Lint(input LintInput) (findings, diagnostics diag.List) {
	definitions, diagnostics := readDefinitions(input.CRDs)
	earlier, faults := readDefinitions(input.Old)
	diagnostics = append(diagnostics, faults...)
	placed, _ := readDefinitions(input.CRDs)
	input.Options.Catalog = withDefinitions(input.Options.Catalog, definitions)
	bylaws, faults := divide(placed, input.Bylaws, input.Strategy, input.Options)
	if diagnostics = append(diagnostics, faults...); diagnostics.Has(diag.Error) {
		return nil, diagnostics
	}
	for _, d := range definitions {
		findings = append(findings, d.faults()...)
		for _, v := range d.versions {
			l := &linter{version: v, strategy: input.Strategy, bylaws: bylaws}
			for n := range v.root.all() {
				l.checkKeywords(n)
				l.checkCEL(n)
				l.checkUnion(n)
			}
			findings = append(findings, l.findings...)
		}
		if i := slices.IndexFunc(earlier, func(old *definition) bool { return old.typed.Name == d.typed.Name }); i >= 0 {
			findings = append(findings, tightenings(earlier[i], d)...)
		}
	}
	return append(findings, notPlaced(bylaws, input.Strategy)...), diagnostics
}

// linter collects the findings in one version.
type linter struct {
	*version
	strategy Strategy
	bylaws   []*bylaw
	findings diag.List
}

// report adds a finding about a node, at the line of one of its keywords.
func (l *linter) report(id string, n *node, keyword fieldpath.Path, message, remedy string) {
	l.findings = append(l.findings, diag.Diagnostic{
		ID: id, Severity: diag.Error, Position: l.locate(n, keyword), Policy: l.crd.typed.Name,
		Path: strings.TrimSpace(l.Name + " " + n.path.String()), Message: message, Remedy: remedy,
	})
}

// valueKeywords lists the keywords that constrain a value beyond its type.
var valueKeywords = []string{
	"minimum", "maximum", "multipleOf", "minLength", "maxLength", "pattern",
	"minItems", "maxItems", "minProperties", "maxProperties", "allOf", "anyOf", "oneOf", "not",
}

const moveToAdmission = "write it as a rule of a bylaw, and take it out of the CRD"

func (l *linter) checkKeywords(n *node) {
	var found, combining []string
	for _, keyword := range valueKeywords {
		// These spell out the type of a quantity or an IntOrString.
		isType := n.is("x-kubernetes-int-or-string") && slices.Contains([]string{"anyOf", "allOf", "pattern"}, keyword)
		if n.keywords[keyword] == nil || isType {
			continue
		}
		if found = append(found, keyword); len(fieldsIn(n.keywords[keyword])) > 1 {
			combining = append(combining, keyword)
		}
	}
	kind := singleField
	if l.strategy.holds(singleField) {
		found, kind = combining, severalFields
	}
	if len(found) > 0 && !l.strategy.holds(kind) {
		l.report(WrongSide, n, fieldpath.Of(found[0]), l.leaves(strings.Join(found, ", "), kind), moveToAdmission)
	}
}

func (l *linter) leaves(what string, c class) string {
	return fmt.Sprintf("%s: %s, which the strategy %s leaves to admission", what, c.text, l.strategy)
}

// fieldsIn returns the fields that the schemas under a keyword such as oneOf name.
func fieldsIn(value any) (names []any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			names = with(names, fieldsIn(item)...)
		}
	case map[string]any:
		inner := &node{keywords: value}
		names = with(fieldsIn([]any{value["allOf"], value["anyOf"], value["oneOf"], value["not"]}), inner.list("required")...)
		for name := range inner.properties() {
			names = with(names, name)
		}
	}
	return names
}

func (l *linter) checkCEL(n *node) {
	for i, text := range n.rules() {
		rule, err := expr.Parse(text)
		if err != nil {
			continue // It is among the CRD's faults.
		}
		at, kind := fieldpath.Of(celRules).Index(i).Key("rule"), singleField
		if expr.Reads(rule, policy.NameOldSelf) {
			kind = transition
		} else if len(fieldsRead(rule, n)) > 1 {
			kind = severalFields
		}
		keywords, keywordKind := equivalentKeywords(rule, n)
		switch {
		case keywords != nil && l.strategy.holds(keywordKind):
			l.report(PreferKeyword, n, at, quote(text)+" needs no CEL", "take it out, and see that the schema has "+strings.Join(keywords, " and "))
		case !l.strategy.holds(kind):
			l.report(WrongSide, n, at, l.leaves(quote(text), kind), moveToAdmission)
		}
	}
}

// fieldsRead returns the fields that a schema's own rule reads.
func fieldsRead(rule expr.Expr, at *node) []fieldpath.Path {
	reader := &crdRewriter{escaped: true}
	reader.rewrite(rule, at)
	return reader.fields()
}

// quote shortens a rule to what identifies it.
func quote(rule string) string {
	const longest = 70
	text := []rune(strings.Join(strings.Fields(rule), " "))
	if len(text) > longest {
		text = append(text[:longest], '…')
	}
	return "`" + string(text) + "`"
}

func notPlaced(bylaws []*bylaw, strategy Strategy) (findings diag.List) {
	for _, b := range bylaws {
		for _, p := range b.parts {
			for _, placement := range p.placements() {
				if placement.Added {
					findings = append(findings, diag.Diagnostic{
						ID: NotPlaced, Severity: diag.Error, Position: placement.Position, Policy: placement.Rule, Path: placement.Demand,
						Message: fmt.Sprintf("the strategy %s puts this in the schema of %s %s at %s, and it is not there",
							strategy, placement.Kind, strings.Join(placement.Versions, ", "), cmp.Or(placement.At.String(), "the root")),
						Remedy: "run bylaw crd place",
					})
				}
			}
		}
	}
	return findings
}
