// Package expr builds, inspects and rewrites CEL syntax trees.
//
// A tree is never changed once it is made, so trees share nodes freely. Macros stay as the
// calls that were written: has(x.y) and x.all(v, p) are plain calls here, which keeps printed
// output as readable as its source and free of cel.bind, which the API server lacks.
package expr

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/parser"
)

// MaxSize is the API server's limit on one expression, in code points.
const MaxSize = 100_000

var (
	treeParser = must(parser.NewParser(parser.EnableOptionalSyntax(true), parser.ExpressionSizeCodePointLimit(MaxSize)))
	templates  sync.Map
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
	result, faults := treeParser.Parse(common.NewTextSource(text))
	if len(faults.GetErrors()) > 0 {
		return nil, describe(faults.GetErrors())
	}
	return fromCEL(result.Expr()), nil
}

// fromCEL returns the tree for one that cel-go has parsed without macros.
func fromCEL(e ast.Expr) Expr {
	all := func(list []ast.Expr) []Expr {
		trees := make([]Expr, len(list))
		for i, item := range list {
			trees[i] = fromCEL(item)
		}
		return trees
	}
	var entries []Entry
	switch call := e.AsCall(); e.Kind() {
	case ast.IdentKind:
		return Ident(strings.TrimPrefix(e.AsIdent(), ".")) // CEL reads .object as object.
	case ast.LiteralKind:
		return newLiteral(e.AsLiteral())
	case ast.SelectKind:
		return newNode(ast.SelectKind, e.AsSelect().FieldName(), []Expr{fromCEL(e.AsSelect().Operand())})
	case ast.CallKind:
		if call.IsMemberFunction() {
			return Method(fromCEL(call.Target()), call.FunctionName(), all(call.Args())...)
		}
		return Call(call.FunctionName(), all(call.Args())...)
	case ast.ListKind:
		return marked(List(all(e.AsList().Elements())...), e.AsList().OptionalIndices(), nil)
	case ast.MapKind:
		for _, each := range e.AsMap().Entries() {
			entries = append(entries, Entry{fromCEL(each.AsMapEntry().Key()), fromCEL(each.AsMapEntry().Value()), each.AsMapEntry().IsOptional()})
		}
		return Map(entries...)
	}
	for _, each := range e.AsStruct().Fields() {
		entries = append(entries, Entry{String(each.AsStructField().Name()), fromCEL(each.AsStructField().Value()), each.AsStructField().IsOptional()})
	}
	return Struct(e.AsStruct().TypeName(), entries...)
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
	return Fill(tree.(Expr), args...)
}

// Fill is Template for a template that is a tree already.
func Fill(template Expr, args ...Expr) Expr {
	bindings := make(map[string]Expr, len(args))
	for i, arg := range args {
		bindings["_"+strconv.Itoa(i)] = arg
	}
	return Substitute(template, bindings)
}
