package lint

import (
	"maps"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// fields warns of each field that CEL reads and no matched kind has. To CEL an object has no
// type, so a misspelt name compiles, and under has() it gives a rule that never refuses anything.
func (l *linter) fields(views []*view.View) {
	t := tracer{linter: l, views: views, variables: places{}}
	roots := places{policy.NameObject: {known: true}, policy.NameOldObject: {known: true}}
	for _, e := range l.Expressions() {
		if e.Rule != nil {
			roots[policy.NameSelf], roots[policy.NameOldSelf] = place{e.Rule.Path, true}, place{e.Rule.Path, true}
		}
		t.at = e.At
		if value := t.trace(*e.Tree, roots); e.Variable != nil {
			t.variables[e.Variable.Name] = value
		}
	}
}

// place is where in the object a value comes from, if that is known.
type place struct {
	path  fieldpath.Path
	known bool
}

// places holds the place of the value of each name.
type places map[string]place

// tracer follows the values of an expression back to the object.
type tracer struct {
	*linter
	views     []*view.View
	variables places
	// at is where the expression was written.
	at fieldpath.Path
}

// trace checks the fields that an expression reads, and returns the place of its value.
func (t *tracer) trace(e expr.Expr, names places) place {
	if access, ok := expr.AsVariable(e); ok {
		return t.variables[access.Key]
	}
	if operand, access, ok := expr.AsAccess(e); ok {
		if expr.IsIdent(operand, policy.NameObject) && slices.Equal(t.Operations, []admissionv1.OperationType{admissionv1.Delete}) {
			t.Warnf("unknown-field", t.at, "a deletion has no object").Remedy = "read oldObject"
		}
		return t.field(t.trace(operand, names), access.Key)
	}
	if e.Kind() == ast.IdentKind {
		return names[e.AsIdent()]
	}
	children := expr.Children(e)
	operands := make([]place, len(children))
	for i, child := range children {
		operands[i] = t.trace(child, names)
		if bound := expr.LoopVariables(e); i == 0 && len(bound) > 0 {
			names = maps.Clone(names)
			delete(names, bound[0])
			if expr.IsCall(e, "optMap") || expr.IsCall(e, "optFlatMap") {
				names[bound[0]] = operands[0]
			} else {
				names[bound[len(bound)-1]] = t.item(operands[0])
			}
		}
	}
	return t.result(e, operands)
}

// result knows the calls that give their first operand, part of it, or more of its kind.
func (t *tracer) result(e expr.Expr, operands []place) place {
	if e.Kind() != ast.CallKind || len(operands) == 0 {
		return place{}
	}
	switch e.AsCall().FunctionName() {
	case "dyn", "orValue", "value", "filter", operators.Add:
		return operands[0]
	case operators.Index, operators.OptIndex:
		return t.item(operands[0])
	case operators.Conditional:
		if expr.IsEmptyList(expr.Children(e)[2]) {
			return operands[1]
		}
	}
	return place{}
}

// step returns the place at the end of a longer path, or why no view has it.
func (t *tracer) step(from place, step fieldpath.Step) (place, *view.Miss) {
	if !from.known {
		return place{}, nil
	}
	path := append(slices.Clip(from.path), step)
	var nearest *view.Miss
	for _, v := range t.views {
		way, missed := v.Access(path)
		if missed == nil {
			// Below a value of any shape there is nothing to check, and a path could grow without bound.
			return place{path, way.Leaf.Shape() != schema.Any}, nil
		}
		nearest = view.Nearer(nearest, missed)
	}
	return place{}, nearest
}

func (t *tracer) field(parent place, key string) place {
	field, missed := t.step(parent, fieldpath.Step{Key: key})
	if missed != nil {
		t.Warnf("unknown-field", t.at, "no matched kind has a field that this reads: %s", missed.Cause).Remedy = missed.Remedy
	}
	return field
}

// item never warns, since CEL can also run over the fields of an object.
func (t *tracer) item(collection place) place {
	item, _ := t.step(collection, fieldpath.Step{Kind: fieldpath.Each})
	return item
}
