package parse

import (
	"encoding/json"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/cost"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// isTooLarge reports a Bylaw that would take too long even to parse.
func (p *parser) isTooLarge() bool {
	if !p.Tenant {
		return false
	}
	spec := p.Spec
	spec.Params = nil
	const remedy = "split it into several, or move its data into params"
	if data, _ := json.Marshal(spec); len(data) > cost.TenantBytes { // Compile reports the error.
		return p.Exceeds(p.Collector, policy.SpecPath, remedy, "a Bylaw may hold at most %d KiB, apart from its parameters", cost.TenantBytes>>10)
	}
	matches := append([]v1alpha1.Match{spec.Match}, spec.Exclude...)
	for _, override := range spec.ActionOverrides {
		matches = append(matches, override.Match)
	}
	for _, exception := range spec.Exceptions {
		matches = append(matches, exception.Match)
	}
	selectors, kinds := 0, len(spec.PodTemplates)
	for _, m := range matches {
		for _, s := range append([]v1alpha1.Selector{m.Selector}, m.AnyOf...) {
			selectors, kinds = selectors+1, kinds+len(s.Kinds)+len(s.Resources)
		}
	}
	return max(len(spec.Rules), len(spec.Variables), selectors, kinds) > cost.TenantEntries &&
		p.Exceeds(p.Collector, policy.SpecPath, remedy, "a Bylaw may hold at most %d each of rules, variables, matches and kinds", cost.TenantEntries)
}

// isTooComplex reports an expression that would take too long to type-check.
func (p *parser) isTooComplex(at fieldpath.Path, text string, tree expr.Expr) bool {
	if p.Tenant && callsIn(tree) > cost.TenantCalls {
		p.Errorf("tenant-limit", at, "an expression of a Bylaw may hold at most %d operators and calls", cost.TenantCalls).Remedy =
			"split it into variables, or move its data into params"
		return true
	}
	// Written CEL is compiled several times over, so it gets a part of the bound.
	if p.Tenant {
		if p.work += cost.Work(tree, len(text)); p.work > cost.TenantWork/10 &&
			p.Exceeds(p.Collector, policy.SpecPath, "split it into several, or move its data into params", "the Bylaw holds too much CEL") {
			return true
		}
	}
	most := cost.DepthFor(p.Tenant).TypeSize
	return cost.TypeSize(tree, p.typeOfVariable) > most &&
		p.Exceeds(p.Collector, at, "put the inner ones in dyn()", "the expression nests lists and maps to a type of more than %d parts", most)
}

func (p *parser) typeOfVariable(name string) *cel.Type {
	if v := p.Variable(name); v != nil {
		return v.Type
	}
	return nil
}

func callsIn(e expr.Expr) (count int) {
	for node := range expr.Nodes(e) {
		if node.Kind() == ast.CallKind {
			count++
		}
	}
	return count
}
