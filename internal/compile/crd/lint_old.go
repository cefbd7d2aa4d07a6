package crd

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

const inNewVersion = "make the change in a new version, or try it first as a bylaw with action: Warn"

// tightenings finds what a CRD refuses or drops that its earlier form accepted.
func tightenings(old, crd *definition) (findings diag.List) {
	for _, before := range old.versions {
		i := slices.IndexFunc(crd.versions, func(v *version) bool { return v.Name == before.Name && v.Served })
		switch {
		case !before.Served:
		case i < 0:
			findings = append(findings, diag.Diagnostic{
				ID: Tightened, Severity: diag.Error, Position: crd.source.Locate(fieldpath.Of("spec", "versions")), Policy: crd.typed.Name,
				Path: before.Name, Message: "the version is no longer served", Remedy: "serve it until its clients and stored objects have moved",
			})
		default:
			l := &linter{version: crd.versions[i]}
			l.compare(before.root, l.root)
			findings = append(findings, l.findings...)
		}
	}
	return findings
}

func (l *linter) compare(before, after *node) {
	widened := before.shape() == schema.Integer && after.shape() == schema.Number ||
		after.shape() == schema.IntOrString && (before.shape() == schema.Integer || before.shape() == schema.String)
	if before.shape() != after.shape() && after.shape() != schema.Any && !widened {
		l.report(Tightened, after, fieldpath.Of("type"), fmt.Sprintf("was %s, and is now %s", before.shape(), after.shape()), inNewVersion)
		return
	}
	for _, keyword := range slices.Sorted(maps.Keys(after.keywords)) {
		if change := tightening(keyword, before, after); change != "" {
			l.report(Tightened, after, fieldpath.Of(keyword), change, inNewVersion)
		}
	}
	for _, keyword := range []string{"nullable", "x-kubernetes-preserve-unknown-fields"} {
		if before.is(keyword) && !after.is(keyword) {
			l.report(Tightened, after, nil, "lost "+keyword+", so values that it kept are dropped", inNewVersion)
		}
	}
	for i, text := range after.rules() {
		if refusesMore(text, before, after) {
			l.report(Tightened, after, fieldpath.Of(celRules).Index(i).Key("rule"), quote(text)+" is new, and may refuse what was valid", inNewVersion)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before.properties())) {
		switch was, is := before.property(name), after.property(name); {
		case was != nil && is != nil:
			l.compare(was, is)
		case is == nil && !after.is("x-kubernetes-preserve-unknown-fields"):
			l.report(Tightened, after, fieldpath.Of("properties"), "lost the field "+name+", so its values are dropped", inNewVersion)
		}
	}
	if before.elem() != nil && after.elem() != nil {
		l.compare(before.elem(), after.elem())
	}
}

// tightening says how a keyword allows less than it did, or "".
func tightening(keyword string, before, after *node) string {
	was, is := before.keywords[keyword], after.keywords[keyword]
	isBound := (strings.HasPrefix(keyword, "min") || strings.HasPrefix(keyword, "max")) && slices.Contains(valueKeywords, keyword)
	switch {
	case reflect.DeepEqual(was, is) || is == nil || is == false:
		return ""
	case keyword == "required":
		return listing("newly requires", slices.DeleteFunc(slices.Clone(after.list(keyword)), func(name any) bool {
			field := after.property(fmt.Sprint(name))
			return contains(before.list(keyword), name) || field != nil && field.keywords["default"] != nil
		}))
	case keyword == "enum" && was != nil:
		return listing("no longer allows", slices.DeleteFunc(slices.Clone(before.list(keyword)), func(value any) bool {
			return contains(after.list(keyword), value)
		}))
	case isBound && was != nil && !tighter(keyword, is, was),
		isBound && was == nil && keyword != "minimum" && strings.HasPrefix(keyword, "min") && asFloat(is) == 0,
		keyword == "x-kubernetes-list-type" && is == "atomic",
		keyword == "format" && (is == "int64" || is == "double"),
		keyword == "anyOf" && after.shape() == schema.IntOrString:
		return ""
	case !slices.Contains(valueKeywords, keyword) &&
		!slices.Contains([]string{"enum", "format", "exclusiveMinimum", "exclusiveMaximum", "x-kubernetes-list-type"}, keyword):
		return ""
	case was == nil:
		return fmt.Sprintf("%s: %v is new", keyword, is)
	}
	return fmt.Sprintf("%s went from %v to %v", keyword, was, is)
}

func listing(verb string, values []any) string {
	if len(values) == 0 {
		return ""
	}
	return verb + strings.TrimPrefix(fmt.Sprintf(strings.Repeat(", %v", len(values)), values...), ",")
}

// refusesMore reports whether a rule is new, and does not plainly pass on all that the old schema allowed:
// values with none of the new fields, and none of the new values of an enum.
func refusesMore(text string, before, after *node) bool {
	rule, err := expr.Parse(text)
	if err != nil || slices.ContainsFunc(before.rules(), func(known string) bool {
		parsed, err := expr.Parse(known)
		return err == nil && expr.Print(parsed) == expr.Print(rule)
	}) {
		return false
	}
	return !expr.IsBool(simplify(onOldValues(expr.Reserve(rule, policy.NameSelf, policy.NameOldSelf), before, after)), true)
}

// onOldValues folds the tests of a rule that have one answer for every value of the old schema.
func onOldValues(e expr.Expr, before, after *node) expr.Expr {
	// find returns the old node of a chain, and whether the chain leads to a field that is new.
	find := func(e expr.Expr) (old *node, isNew bool) {
		if expr.IsCall(e, "orValue") {
			e = expr.Children(e)[0]
		}
		chain := expr.AsChain(e)
		if !expr.IsIdent(chain.Root, policy.NameSelf) && !expr.IsIdent(chain.Root, policy.NameOldSelf) {
			return nil, false
		}
		old, current, reader := before, after, &crdRewriter{escaped: true}
		for _, step := range chain.Steps {
			_, old = reader.field(old, step.Key)
			_, current = reader.field(current, step.Key)
		}
		return old, old == nil && current != nil && current.keywords["default"] == nil
	}
	if _, isNew := find(e); isNew && expr.AsChain(e).Test {
		return expr.False
	}
	if operands := expr.Children(e); expr.IsCall(e, operators.Equals) || expr.IsCall(e, operators.NotEquals) {
		old, _ := find(operands[0])
		if choice, constant := expr.AsString(operands[1]); constant && choice != "" && old != nil && old.list("enum") != nil && !contains(old.list("enum"), choice) {
			return expr.Bool(expr.IsCall(e, operators.NotEquals))
		}
	}
	return expr.MapChildren(e, func(operand expr.Expr) expr.Expr { return onOldValues(operand, before, after) })
}
