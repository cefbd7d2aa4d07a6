package compile

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// The names that expressions read.
const (
	nameObject     = "object"
	nameOldObject  = "oldObject"
	nameSelf       = "self"
	nameOldSelf    = "oldSelf"
	nameParams     = "params"
	nameVariables  = "variables"
	nameRequest    = "request"
	nameNamespace  = "namespaceObject"
	nameAuthorizer = "authorizer"
)

var (
	object    = expr.Ident(nameObject)
	oldObject = expr.Ident(nameOldObject)
	self      = expr.Ident(nameSelf)
	specPath  = fieldpath.Of("spec")
)

// model is a bylaw with its texts parsed and checked.
type model struct {
	*job
	*faults
	checker *expr.Checker

	match      match
	operations []admissionv1.OperationType
	excludes   []match
	overrides  []match
	exceptions []match
	variables  map[string]*definition
	optionals  expr.Optionals
	rules      []*rule
}

// parse checks all of a bylaw that does not depend on the kinds that it matches.
func parse(j *job, checker *expr.Checker, f *faults) *model {
	checker.Reset()
	m := &model{job: j, faults: f, checker: checker, variables: map[string]*definition{}, optionals: expr.Optionals{}}
	m.checkSettings()
	m.parseVariables()
	m.match = m.parseMatch(specPath.Key("match"), j.Spec.Match, false)
	m.operations = operations(j.Spec.Match.Operations, admissionv1.Create, admissionv1.Update)
	if len(m.match.targets()) == 0 && len(j.Spec.Match.Kinds)+len(j.Spec.Match.Resources) == 0 {
		f.errorf("missing-field", specPath.Key("match"), "the match needs kinds or resources").remedy = `to match every kind, write kinds: ["*"]`
	}
	for i, exclude := range j.Spec.Exclude {
		m.excludes = append(m.excludes, m.parseMatch(specPath.Key("exclude").Index(i), exclude, true))
	}
	m.parseOverrides()

	if len(j.Spec.Rules) == 0 {
		f.errorf("missing-field", specPath.Key("rules"), "a bylaw needs at least one rule")
	}
	ruleNames := map[string]bool{}
	for i, r := range j.Spec.Rules {
		at := specPath.Key("rules").Index(i)
		f.uniqueName(at, r.Name, ruleNames)
		m.rules = append(m.rules, m.parseRule(at, r))
	}
	m.parseExceptions(ruleNames)
	return m
}

var actions = []v1alpha1.Action{v1alpha1.Enforce, v1alpha1.Warn, v1alpha1.Audit}

func (m *model) checkSettings() {
	m.checkAction(specPath, m.Spec.Action)
	oneOf(m.faults, specPath.Key("onError"), m.Spec.OnError, v1alpha1.OnErrorDeny, v1alpha1.OnErrorAllow)
	oneOf(m.faults, specPath.Key("existing"), m.Spec.Existing, v1alpha1.ExistingAllow, v1alpha1.ExistingAllowRule, v1alpha1.ExistingDeny)
	oneOf(m.faults, specPath.Key("finalizerRemoval"), m.Spec.FinalizerRemoval, v1alpha1.FinalizerRemovalAllow, v1alpha1.FinalizerRemovalJudge)
	oneOf(m.faults, specPath.Key("podControllers"), m.Spec.PodControllers,
		v1alpha1.PodControllersAuto, v1alpha1.PodControllersNone, v1alpha1.PodControllersDiscover)
}

func (m *model) checkAction(parent fieldpath.Path, action v1alpha1.Action) {
	if action == "" {
		m.errorf("missing-field", parent.Key("action"), "an action is required").remedy = "choose Enforce, Warn or Audit"
	}
	oneOf(m.faults, parent.Key("action"), action, actions...)
}

func (m *model) parseVariables() {
	seen := map[string]bool{}
	for i, v := range m.Spec.Variables {
		at := specPath.Key("variables").Index(i)
		m.uniqueName(at, v.Name, seen)
		if v.Name != "" && !expr.IsField(v.Name) {
			m.errorf("invalid-value", at.Key("name"), "%q is not a CEL identifier", v.Name)
		}
		tree, t := m.parseCEL(at.Key("expression"), v.Expression, false)
		if _, known := m.variables[v.Name]; !known {
			m.variables[v.Name] = &definition{written: tree, t: t}
			m.checker.Declare(v.Name, t)
			m.optionals.Declare(v.Name, tree)
		}
	}
}

func (m *model) parseOverrides() {
	for i, override := range m.Spec.ActionOverrides {
		at := specPath.Key("actionOverrides").Index(i)
		m.checkAction(at, override.Action)
		stricter := func(other v1alpha1.Action) bool {
			return slices.Index(actions, other) < slices.Index(actions, override.Action)
		}
		relaxes := stricter(m.Spec.Action) ||
			slices.ContainsFunc(m.Spec.ActionOverrides[i+1:], func(later v1alpha1.ActionOverride) bool { return stricter(later.Action) })
		m.overrides = append(m.overrides, m.parseMatch(at.Key("match"), override.Match, relaxes))
	}
}

func (m *model) parseExceptions(ruleNames map[string]bool) {
	seen := map[string]bool{}
	for i, exception := range m.Spec.Exceptions {
		at := specPath.Key("exceptions").Index(i)
		m.uniqueName(at, exception.Name, seen)
		for j, name := range exception.Rules {
			if !ruleNames[name] {
				m.errorf("unknown-rule", at.Key("rules").Index(j), "the bylaw has no rule %q", name).remedy =
					diag.Suggest(name, slices.Sorted(maps.Keys(ruleNames)))
			}
		}
		m.exceptions = append(m.exceptions, m.parseMatch(at.Key("match"), exception.Match, true))
	}
}

// parseCEL returns the tree and type of a user's expression. After a fault it returns a stand-in,
// so that the rest of the bylaw can still be checked.
func (m *model) parseCEL(at fieldpath.Path, text string, inRule bool) (expr.Expr, *cel.Type) {
	standIn := expr.Dyn(expr.True)
	if strings.TrimSpace(text) == "" {
		m.errorf("invalid-cel", at, "the expression is empty")
		return standIn, cel.DynType
	}
	tree, err := expr.Parse(text)
	if err == nil && m.Tenant && operationsIn(tree) > tenantOperations {
		m.errorf("tenant-limit", at, "an expression of a Bylaw may hold at most %d operators and calls", tenantOperations).remedy =
			"split it into variables, or move its data into params"
		return standIn, cel.DynType
	}
	var checked *cel.Ast
	if err == nil {
		checked, err = m.checker.CheckTree(text, tree)
	}
	if err != nil {
		m.errorf("invalid-cel", at, "bad CEL for Kubernetes %s: %v", m.version, err)
		return standIn, cel.DynType
	}
	tree = expr.Reserve(tree, nameObject, nameOldObject, nameParams, nameVariables, nameRequest, nameNamespace)
	switch {
	case !inRule && expr.Reads(tree, nameSelf, nameOldSelf):
		m.errorf("invalid-cel", at, "self and oldSelf exist only in a rule").remedy = "use object and oldObject"
	case slices.ContainsFunc(expr.Chains(tree, nameVariables), func(c expr.Chain) bool { return len(c.Steps) == 0 }):
		m.errorf("invalid-cel", at, "variables can only be read one by one, as variables.NAME")
	case m.Tenant && expr.Reads(tree, nameAuthorizer):
		m.errorf("tenant-limit", at, "a Bylaw cannot use the authorizer").remedy = "use a ClusterBylaw"
	default:
		m.checkParamKeys(at, tree)
		return m.optionals.DropIdleOrValue(tree), checked.OutputType()
	}
	return standIn, cel.DynType
}

// parseTest is parseCEL for an expression that must be true or false.
func (m *model) parseTest(at fieldpath.Path, text string, inRule bool) expr.Expr {
	tree, t := m.parseCEL(at, text, inRule)
	switch t.Kind() {
	case cel.BoolKind:
	case cel.DynKind, cel.AnyKind:
		return expr.Call("bool", tree) // The API server wants exactly bool.
	default:
		m.errorf("invalid-cel", at, "the expression gives %s, and must give true or false", t)
	}
	return tree
}

// reads reports whether an expression reads any of the names, itself or through a variable.
func (m *model) reads(e expr.Expr, names ...string) bool {
	seen := map[string]bool{}
	var walk func(expr.Expr) bool
	walk = func(e expr.Expr) bool {
		return expr.Reads(e, names...) || slices.ContainsFunc(expr.Chains(e, nameVariables), func(c expr.Chain) bool {
			name := c.Steps[0].Key
			d, known := m.variables[name]
			first := !seen[name]
			seen[name] = true
			return known && first && walk(d.written)
		})
	}
	return walk(e)
}
