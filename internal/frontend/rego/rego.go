// Package rego compiles the Rego of a Gatekeeper template, with the parameters of one constraint,
// to the rules of a bylaw.
//
// OPA parses and resolves the source. Package interp runs it on a symbolic request, which gives
// every way to a violation as loops and tests. Each way becomes a rule.
package rego

import (
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/types"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/interp"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// idInvalid is the id of the diagnostic for Rego that Gatekeeper would reject.
const idInvalid = "invalid-rego"

// Source is the Rego of a template.
type Source struct {
	// Modules holds the template's own module, and then its libs.
	Modules []string
	// V1 is set for the syntax of OPA 1.0. Without it, a module may still import rego.v1.
	V1 bool
}

// Fault is why Rego cannot be compiled.
type Fault struct {
	ID       string
	Severity diag.Severity
	Message  string
	// Module is an index into Source.Modules. Line counts from 1 there, and is 0 if it is not known.
	Module, Line int
}

// Template is Rego that has been parsed and checked. It is safe for concurrent use.
type Template struct {
	program *interp.Program
}

var (
	// entry is the package that a template's own module is given, as under Gatekeeper.
	entry      = ast.DefaultRootRef.Append(ast.StringTerm("template"))
	libraries  = ast.DefaultRootRef.Append(ast.StringTerm("lib"))
	violations = entry.Append(ast.StringTerm("violation"))
)

// capabilities returns OPA's own, and the built-in that Gatekeeper adds.
func capabilities(version ast.RegoVersion) *ast.Capabilities {
	all := ast.CapabilitiesForThisVersion(ast.CapabilitiesRegoVersion(version))
	all.Builtins = append(all.Builtins, &ast.Builtin{Name: interp.ExternalData, Decl: types.NewFunction(types.Args(types.A), types.A)})
	return all
}

// Parse reads the Rego of a template.
func Parse(source Source) (*Template, []Fault) {
	options := ast.ParserOptions{RegoVersion: ast.RegoV0}
	if source.V1 {
		options.RegoVersion = ast.RegoV1
	}
	options.Capabilities = capabilities(options.RegoVersion)
	modules := map[string]*ast.Module{}
	for i, text := range source.Modules {
		module, err := ast.ParseModuleWithOpts(strconv.Itoa(i), text, options)
		switch {
		case err != nil:
			return nil, faultsOf(i, err)
		case i == 0:
			module.Package.Path = entry.Copy()
		case !module.Package.Path.HasPrefix(libraries):
			return nil, []Fault{{idInvalid, diag.Error, "the package of a lib must start with lib", i, module.Package.Location.Row}}
		}
		modules[strconv.Itoa(i)] = module
	}
	compiler := ast.NewCompiler().WithCapabilities(options.Capabilities).WithDefaultRegoVersion(options.RegoVersion).
		WithOnlyStagesUpTo(ast.StageCheckDeprecatedBuiltins)
	if compiler.Compile(modules); compiler.Failed() {
		return nil, faultsOf(0, compiler.Errors)
	}
	if len(compiler.GetRulesWithPrefix(violations)) == 0 {
		return nil, []Fault{{ID: idInvalid, Severity: diag.Error, Message: "the Rego has no rule named violation"}}
	}
	return &Template{interp.NewProgram(compiler)}, nil
}

func faultsOf(module int, err error) []Fault {
	all, ok := errors.AsType[ast.Errors](err)
	if !ok {
		return []Fault{{ID: idInvalid, Severity: diag.Error, Message: "bad Rego: " + err.Error(), Module: module}}
	}
	faults := make([]Fault, len(all))
	for i, each := range all {
		faults[i] = Fault{ID: idInvalid, Severity: diag.Error, Message: "bad Rego: " + each.Message, Module: module}
		if each.Location != nil {
			faults[i].Module, _ = strconv.Atoi(each.Location.File) // The name is the index.
			faults[i].Line = each.Location.Row
		}
	}
	return faults
}

// Constraint is what a template is compiled for.
type Constraint struct {
	Parameters map[string]any
	// Kinds are those of the objects to judge. It is empty if they may be of any kind.
	Kinds []schema.Kind
	// Synced holds the kinds that Gatekeeper is told to keep in data.inventory, where that is known.
	Synced []runtimeschema.GroupVersionKind
	// Deletes is set if deletions are judged. The Rego then sees the old object as the object.
	Deletes bool
	// Expands is set if pod templates are judged too, as Pods.
	Expands bool
	// AsWritten is set if no API server has held the objects to their schema, as in a test.
	AsWritten bool
	Catalog   *schema.Catalog
	Version   expr.Version
	// Trees, which may be nil, keeps the CEL of the rules.
	Trees *expr.Trees
}

// Body is Rego in the terms of a bylaw.
type Body struct {
	Lookups   []v1alpha1.Lookup
	Variables []v1alpha1.Variable
	Rules     []v1alpha1.Rule
	// Differences says how the messages depart from Gatekeeper's.
	Differences []string
}

// longestUnrolled is the length up to which a loop over a list of parameters is first tried written out.
const longestUnrolled = 64

// Compile returns the rules that a request breaks exactly where the Rego finds a violation.
func (t *Template) Compile(c Constraint) (Body, *Fault) {
	body, fault := t.compile(c, longestUnrolled)
	longest := longestList(c.Parameters)
	switch {
	case fault == nil:
		return body, nil
	case fault.ID != idTooComplex && longest > longestUnrolled:
		return t.compile(c, longest) // Some built-ins need constants.
	case fault.ID == idTooComplex && c.AsWritten:
		c.AsWritten = false // The schemas spare many tests.
		return t.Compile(c)
	case fault.ID == idTooComplex && longest > 1:
		if body, again := t.compile(c, 1); again == nil {
			return body, nil
		}
	}
	return Body{}, fault
}

const idTooComplex = "too-complex"

// longestList returns the length of the longest list within a value.
func longestList(value any) (longest int) {
	items, _ := value.([]any)
	fields, _ := value.(map[string]any)
	for _, item := range slices.AppendSeq(slices.Clip(items), maps.Values(fields)) {
		longest = max(longest, longestList(item))
	}
	return max(longest, len(items))
}

// longestJoint is the length of a rule from which it is better to have one for each kind.
const longestJoint = 500

// compile tries all the kinds at once. Rego that tells them apart may come out far shorter kind by kind.
func (t *Template) compile(c Constraint, longestUnrolled int) (Body, *Fault) {
	joint, fault := t.compileFor(c, longestUnrolled, [][]schema.Kind{c.Kinds})
	if fault == nil && joint.longest() <= longestJoint || fault != nil && fault.ID != idTooComplex {
		return joint, fault
	}
	var groups [][]schema.Kind
	for _, kind := range c.Kinds {
		if i := slices.IndexFunc(groups, func(group []schema.Kind) bool { return group[0].Kind == kind.Kind }); i >= 0 {
			groups[i] = append(groups[i], kind)
		} else {
			groups = append(groups, []schema.Kind{kind})
		}
	}
	if len(groups) > 1 {
		if apart, again := t.compileFor(c, longestUnrolled, groups); again == nil && (fault != nil || 2*apart.longest() < joint.longest()) {
			return apart, nil
		}
	}
	return joint, fault
}

func (b Body) longest() (longest int) {
	for _, rule := range b.Rules {
		longest = max(longest, len(rule.When)+len(rule.Require))
	}
	return longest
}

func (t *Template) compileFor(c Constraint, longestUnrolled int, groups [][]schema.Kind) (Body, *Fault) {
	stored, w := &inventory{Constraint: c}, &writer{Constraint: c}
	gaveUp := symbolic.Catch(func() {
		var all []violation
		for _, kinds := range groups {
			narrow, applies := c, expr.True
			if narrow.Kinds = kinds; len(groups) > 1 {
				applies = expr.OneOf(expr.Select(c.object(), "kind"), kinds[0].Kind)
			}
			r := newReview(narrow)
			for _, v := range r.violations(t.messages(interp.World{Input: r.input(), Inventory: stored.find, Version: c.Version, LongestUnrolled: longestUnrolled})) {
				v.test = expr.And(applies, v.test)
				all = append(all, v)
			}
		}
		w.write(all)
	})
	if gaveUp != nil {
		file, line := term.PlaceOf(gaveUp)
		module, _ := strconv.Atoi(file) // The name is the index.
		return Body{}, &Fault{gaveUp.ID, gaveUp.Severity, gaveUp.Message, module, line}
	}
	w.body.Lookups, w.body.Variables = stored.readBy(w.trees), c.variablesIn(w.trees)
	return w.body, nil
}

// messages returns the msg of each violation.
func (t *Template) messages(world interp.World) term.Values {
	return symbolic.FlatMap(t.program.Document(world, violations), func(all term.Value) term.Values {
		return symbolic.FlatMap(all.Members(), func(v term.Value) term.Values { return term.Lookup(v, symbolic.Const("msg")) })
	})
}

// RulePrefix starts the name of each rule that is made of Rego.
const RulePrefix = "violation-"
