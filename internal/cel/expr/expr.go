// Package expr builds, inspects and rewrites CEL syntax trees.
//
// A tree is never changed once it is made, so trees share nodes freely. Macros stay as the
// calls that were written: has(x.y) and x.all(v, p) are plain calls here, which keeps printed
// output as readable as its source and free of cel.bind, which the API server lacks.
package expr

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/parser"
	"k8s.io/utils/lru"
)

// Expr is a CEL syntax tree.
type Expr = ast.Expr

// MaxSize is the API server's limit on one expression, in code points.
const MaxSize = 100_000

var (
	factory    = ast.NewExprFactory()
	treeParser = must(parser.NewParser(parser.EnableOptionalSyntax(true), parser.ExpressionSizeCodePointLimit(MaxSize)))
	noSource   = ast.NewSourceInfo(nil)
	templates  sync.Map
	// parsed holds the trees of recent texts. Parsing is slow, and translating, compiling and
	// evaluating a policy each read its expressions.
	parsed = lru.New(remembered)
)

// The bounds on what is remembered of parsing and checking, so that a controller's memory has one.
const (
	remembered        = 1024
	longestRemembered = 4 << 10
)

// must is for errors that only a fault in this program can cause.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Parse reads an expression. It checks syntax alone; a Checker checks names and types.
func Parse(text string) (Expr, error) {
	if tree, ok := parsed.Get(text); ok {
		return tree.(Expr), nil
	}
	result, faults := treeParser.Parse(common.NewTextSource(text))
	if len(faults.GetErrors()) > 0 {
		return nil, describe(faults.GetErrors())
	}
	tree := withoutLeadingDots(result.Expr())
	if len(text) <= longestRemembered {
		parsed.Add(text, tree)
	}
	return tree, nil
}

// withoutLeadingDots gives each global one spelling: CEL reads .object as object.
func withoutLeadingDots(e Expr) Expr {
	if name, dotted := strings.CutPrefix(e.AsIdent(), "."); dotted {
		return Ident(name)
	}
	return MapChildren(e, withoutLeadingDots)
}

// describe keeps the first of CEL's errors, since the others mostly follow from it.
func describe(faults []*common.Error) error {
	first := faults[0]
	message := strings.TrimSuffix(first.Message, " (in container '')")
	switch line, column := first.Location.Line(), first.Location.Column()+1; {
	case line < 1:
		return errors.New(message)
	case line == 1:
		return fmt.Errorf("%s (column %d of the expression)", message, column)
	default:
		return fmt.Errorf("%s (line %d, column %d of the expression)", message, line, column)
	}
}

// Print returns the text of a tree, on one line.
func Print(e Expr) string {
	return must(parser.Unparse(AsPrinted(e), noSource, parser.WrapOnColumn(math.MaxInt)))
}

// AsPrinted returns the tree of the text that Print gives, which is the one to evaluate. It spells
// has(x.?a.b) as x.?a.?b.hasValue() where it is a whole branch of ?:, since there cel-go, and so
// the API server, gives an optional in place of a boolean.
func AsPrinted(e Expr) Expr {
	if e = MapChildren(e, AsPrinted); !IsCall(e, operators.Conditional) {
		return e
	}
	isCondition := true
	return MapChildren(e, func(operand Expr) Expr {
		if tested, ok := underHas(operand); ok && !isCondition && hasOptionalStep(tested) {
			operand = Method(Optional(tested.AsSelect().Operand(), tested.AsSelect().FieldName()), "hasValue")
		}
		isCondition = false
		return operand
	})
}

func hasOptionalStep(e Expr) bool {
	return IsCall(e, operators.OptSelect) || IsCall(e, operators.OptIndex) ||
		(e.Kind() == ast.SelectKind || IsCall(e, operators.Index)) && hasOptionalStep(Children(e)[0])
}

// Template returns the tree of a constant text, with the arguments in place of _0, _1 and so on:
//
//	Template(`_0.all(v, v.startsWith(_1))`, list, String(prefix))
//
// The template's loop variables never capture a name in an argument. To bind a name on purpose,
// use Loop. Template panics on bad syntax, so the text must never come from a user.
func Template(text string, args ...Expr) Expr {
	tree, ok := templates.Load(text)
	if !ok {
		tree, _ = templates.LoadOrStore(text, must(Parse(text)))
	}
	bindings := make(map[string]Expr, len(args))
	for i, arg := range args {
		bindings["_"+strconv.Itoa(i)] = arg
	}
	return Substitute(tree.(Expr), bindings)
}
