// Package typecheck checks a policy's CEL against the schemas of the kinds that it matches.
//
// An API server evaluates CEL on untyped objects, so a misspelt field compiles, and under has() gives
// a rule that never refuses anything. The server's own type checking only warns, and warns of much
// that works, such as joining containers with ephemeral containers or orValue({}). This package
// follows each value through an expression instead, and holds each call against the overloads that
// the server declares. It reports only what fails or is false on every matched kind. Nothing is
// known of dyn(x), which is the way to read what a schema lacks.
package typecheck

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/decls"
	"github.com/google/cel-go/common/operators"
	corev1 "k8s.io/api/core/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/pod"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

type checker struct {
	*policy.Policy
	*diag.Collector
	functions map[string]*decls.FunctionDecl
	variables scope
	// at is where the expression was written.
	at fieldpath.Path
	// asksTypes is true once an expression has called type(), and may so tell values of mixed types apart.
	asksTypes bool
}

// scope holds the value of each name.
type scope map[string]value

// Run checks every expression of a policy. The environment gives the functions of the API server.
func Run(p *policy.Policy, views []*view.View, environment *expr.Checker, f *diag.Collector) {
	c := &checker{Policy: p, Collector: f, functions: environment.Env().Functions(), variables: scope{}}
	object := valueAt(views, fieldpath.Path{})
	for _, r := range p.Rules {
		if last := len(r.Path) - 1; last > 0 {
			c.at = r.At.Key("field")
			c.resourceName(valueAt(views, r.Path[:last]), r.Path[last].Key)
		}
	}
	for _, e := range p.Expressions() {
		names := scope{policy.NameObject: object, policy.NameOldObject: object, policy.NameNow: computed(cel.TimestampType)}
		if e.Change != nil {
			for name, path := range e.Change.Fields() {
				names[name] = valueAt(views, path)
			}
		} else if e.Rule != nil && expr.Reads(*e.Tree, policy.NameSelf, policy.NameOldSelf) {
			self := valueAt(views, e.Rule.Path)
			names[policy.NameSelf], names[policy.NameOldSelf] = self, self
		}
		c.at = e.At
		c.asksTypes = c.asksTypes || expr.Contains(*e.Tree, func(node expr.Expr) bool { return expr.IsCall(node, "type") })
		if result := c.check(*e.Tree, names); e.Variable != nil {
			c.variables[e.Variable.Name] = result
		}
	}
}

// valueAt returns what a rule's field holds in the views that have it.
func valueAt(views []*view.View, path fieldpath.Path) value {
	var found []value
	for _, v := range views {
		paths := []fieldpath.Path{path}
		if v.SeesPod() && path.HasPrefix(view.AllContainers) {
			paths = nil
			for _, list := range pod.ContainerLists {
				paths = append(paths, slices.Concat(policy.SpecPath.Key(list), path[1:]))
			}
		}
		for _, each := range paths {
			if access, missed := v.Access(each); missed == nil {
				found = append(found, ofField(access.Leaf, access.IsEntry()))
			}
		}
	}
	all := union(found...)
	all.path = append(fieldpath.Path{}, path...)
	return all
}

// check returns what an expression can give.
func (c *checker) check(e expr.Expr, names scope) value {
	if operand, access, ok := expr.AsAccess(e); ok {
		return c.access(operand, access, names)
	}
	switch {
	case e.Kind() == ast.IdentKind:
		return names[e.AsIdent()]
	case e.Kind() == ast.LiteralKind:
		t, _ := e.AsLiteral().Type().(*cel.Type)
		return computed(t)
	case expr.IsLoop(e):
		return c.loop(e, names)
	}
	var operands []value
	for _, child := range expr.Children(e) {
		operands = append(operands, c.check(child, names))
	}
	switch {
	case e.Kind() == ast.CallKind:
		return c.call(e, operands)
	case expr.IsPlainList(e):
		return collection(listType, operands...)
	case e.Kind() == ast.MapKind && len(operands) == 0:
		return collection(mapType)
	case e.Kind() == ast.MapKind:
		return collection(mapType, value{})
	}
	return value{}
}

func (c *checker) access(operand expr.Expr, access expr.Access, names scope) (result value) {
	switch {
	case expr.IsIdent(operand, policy.NameVariables):
		result = c.variables[access.Key]
	case expr.IsIdent(operand, policy.NameParams):
		result = ofParam(c.Values[access.Key])
	case expr.IsIdent(operand, policy.NameLookups):
		result = c.lookup(access.Key)
	default:
		parent := c.check(operand, names)
		result = c.field(parent, access.Key)
		access.Optional = access.Optional || parent.optional
	}
	if access.Optional && result.optional {
		return value{}
	}
	result.optional = result.optional || access.Optional
	return result
}

// lookup returns the list of the objects that a lookup finds.
func (c *checker) lookup(name string) value {
	var objects []value
	for _, l := range c.Lookups {
		if l.Name == name {
			for _, kind := range l.Target.Known(c.Catalog) {
				objects = append(objects, ofField(c.Catalog.Type(kind), false))
			}
		}
	}
	list := collection(listType, union(objects...))
	list.path = fieldpath.Of(policy.NameLookups, name)
	return list
}

func (c *checker) field(parent value, key string) value {
	field, found := parent.field(key)
	if found {
		c.resourceName(parent, key)
		return field
	}
	t := parent.choices[slices.IndexFunc(parent.choices, func(each choice) bool { return each.field != nil })].field
	name := cmp.Or(parent.path.String(), "the object")
	switch t.Shape() {
	case schema.Object:
		c.Errorf("unknown-field", c.at, "%s has no field %q", name, key).Remedy =
			cmp.Or(t.Meant(key), "to read a field that the schema lacks, put what holds it in dyn()")
	case schema.List:
		c.Errorf("unknown-field", c.at, "%s is a list, and has no field %q", name, key).Remedy = "go over its items with all() or exists()"
	default:
		c.Errorf("unknown-field", c.at, "%s is %s, and has no field %q", name, t.Shape(), key).Remedy = `write a key that holds a dot as ["a.b/c"]`
	}
	return value{}
}

// resourceName checks a key in a map of requests or limits, where the schema takes any.
func (c *checker) resourceName(parent value, key string) {
	if !slices.ContainsFunc(parent.choices, func(each choice) bool { return each.field == schema.TypeOf(corev1.ResourceList{}) }) {
		return
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceStorage, corev1.ResourceEphemeralStorage} {
		if diag.IsSlip(key, string(name)) {
			c.Errorf("unknown-field", c.at, "%s has no resource %q", parent.path, key).Remedy = fmt.Sprintf("did you mean %q?", name)
		}
	}
}

// loop checks a macro that binds names.
func (c *checker) loop(e expr.Expr, outer scope) value {
	children, bound, macro := expr.Children(e), expr.LoopVariables(e), e.AsCall().FunctionName()
	over := c.check(children[0], outer)
	var each value
	switch isList, isMap := over.canBe(listType), over.canBe(mapType); {
	case macro == "optMap" || macro == "optFlatMap":
		each = value{choices: over.choices, path: over.path}
	case !isList && !isMap:
		c.Errorf("wrong-type", c.at, "%s() needs a list or a map, not %s", macro, over)
	case len(bound) == 2 || !isMap:
		each = over.items()
	case !isList && over.path != nil:
		each = computed(cel.StringType)
	}
	names := maps.Clone(outer)
	names[bound[0]] = value{}
	names[bound[len(bound)-1]] = each
	var last value
	for _, child := range children[1+len(bound):] {
		last = c.check(child, names)
	}
	switch macro {
	case operators.All, operators.Exists, operators.ExistsOne, "existsOne":
		c.test(last)
		return boolean
	case operators.Filter:
		c.test(last)
		return collection(listType, each)
	case operators.Map, "transformList":
		return collection(listType, last)
	}
	return value{}
}

// test checks a value that must be true or false.
func (c *checker) test(v value) {
	if !v.canBe(cel.BoolType) {
		c.Errorf("wrong-type", c.at, "%s is neither true nor false", v).Remedy = "compare it with something, or ask for it with has()"
	}
}
