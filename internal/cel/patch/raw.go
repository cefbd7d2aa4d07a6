package patch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/common"
	"k8s.io/apiserver/pkg/cel/mutation"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

const patchType = mutation.JSONPatchTypeName

// Program compiles a mutation, which has the type JSONPatch as well as all that the checker knows.
func Program(checker *expr.Checker, text string) (cel.Program, error) {
	env, err := checker.Env().Extend(common.ResolverEnvOption(&mutation.DynamicTypeResolver{}))
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(text)
	if issues.Err() != nil {
		return nil, errors.New(issues.Errors()[0].Message)
	}
	if want := cel.ListType(cel.ObjectType(patchType)); !checked.OutputType().IsExactType(want) {
		return nil, fmt.Errorf("the expression gives %s, not %s", checked.OutputType(), want)
	}
	return env.Program(checked)
}

// Plain rewrites an expression of a MutatingAdmissionPolicy so that it is ordinary CEL: each
// JSONPatch{…} and Object{…} becomes a map. That also avoids a panic of the API server on a list of
// Object in the value of a patch.
func Plain(e expr.Expr) expr.Expr {
	e = expr.MapChildren(e, Plain)
	operands := expr.Children(e)
	if expr.IsCall(e, "escapeKey") && len(operands) == 2 && expr.IsIdent(operands[0], "jsonpatch") {
		return escapeKey(operands[1])
	}
	if root, _, _ := strings.Cut(e.TypeName(), "."); root != patchType && root != mutation.ObjectTypeName {
		return e
	}
	entries := expr.Entries(e)
	for i, field := range entries {
		written, _ := expr.AsString(field.Key)
		name, _ := apiservercel.Unescape(written)
		entries[i].Key = expr.String(cmp.Or(name, written))
	}
	return expr.Dyn(Object(entries...))
}

// Raw is a JSON patch that a user wrote as CEL.
type Raw struct {
	// Operations gives the patch in the form that Plain leaves.
	Operations expr.Expr
	Root       Root
	// Applies tests whether to make it.
	Applies expr.Expr
}

// Write returns the list of JSONPatch.
func (r Raw) Write() expr.Expr {
	op, prefix := expr.Ident("op"), pointer(start(r.Root).steps)
	fields := []expr.Entry{
		{Key: expr.String("op"), Value: expr.Template("string(_0.op)", op)},
		{Key: expr.String("path"), Value: expr.Concat(prefix, expr.Template("string(_0.path)", op))},
		{Key: expr.String("value"), Value: expr.Optional(op, "value"), Optional: true},
	}
	if expr.Contains(r.Operations, func(e expr.Expr) bool { _, found := entry(e, "from"); return found }) {
		from := expr.Template("_0.?from.optMap(path, _1 + string(path))", op, prefix)
		fields = slices.Insert(fields, 2, expr.Entry{Key: expr.String("from"), Value: from, Optional: true})
	}
	return r.collect(expr.True, expr.Struct(patchType, fields...))
}

// Each is Operation.Each, with JSON pointers for paths. It cannot tell an operation that changes nothing from one that does.
func (r Raw) Each(item func(path expr.Expr) expr.Expr) expr.Expr {
	op := expr.Ident("op")
	return r.collect(expr.Template(`_0.op != "test"`, op), item(expr.Concat(pointer(start(r.Root).steps), expr.Template("string(_0.path)", op))))
}

func (r Raw) collect(test, e expr.Expr) expr.Expr {
	body := []expr.Expr{test, e}
	if expr.IsBool(test, true) {
		body = body[1:]
	}
	return expr.If(r.Applies, expr.Loop(expr.Dyn(r.Operations), "map", "op", body...), expr.List())
}
