// Package dialect rewrites the CEL of other engines into CEL that an API server accepts.
//
// Kyverno and Gatekeeper link their own copy of cel-go, with libraries that an API server has
// only from some version on, or never. What can be spelt without such a library is; the rest is
// refused by name.
package dialect

import (
	"errors"
	"fmt"
	"slices"

	"github.com/google/cel-go/common/ast"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// Unsupported is the error for sound CEL that no rewrite can make an API server run.
type Unsupported struct {
	// ID is the id of the diagnostic.
	ID      string
	Message string
	Remedy  string
}

// Error returns the message.
func (u *Unsupported) Error() string { return u.Message }

// A Function says how to do without a function, method or macro.
type Function struct {
	// Since is the first version that has it. Zero means that none does.
	Since expr.Feature
	// Rewrite gets the operands, of which a method's target is the first. Its result is lowered in turn.
	// It returns nil for operands that it does not know, which leaves the call to the type checker.
	Rewrite func(operands []expr.Expr) (expr.Expr, error)
}

// Library holds functions by name: "image" for a function, ".tag" for a method or macro, and
// "math.abs" for a function in a namespace. "math." stands for all else in that namespace.
type Library map[string]Function

// As returns a function of so many operands that is replaced by an expr.Template.
func As(operands int, template string) Function {
	return Function{Rewrite: func(given []expr.Expr) (expr.Expr, error) {
		if len(given) != operands {
			return nil, nil
		}
		return expr.Template(template, given...), nil
	}}
}

// Refuse returns a function that is always an error.
func Refuse(id, why, remedy string) Function {
	return Function{Rewrite: func([]expr.Expr) (expr.Expr, error) {
		return nil, &Unsupported{ID: id, Message: why, Remedy: remedy}
	}}
}

// Missing is a function that the API server has no way to compute.
var Missing = Refuse("unsupported-function", "has no counterpart in the API server's CEL", "")

func (f Function) since(feature expr.Feature) Function {
	f.Since = feature
	return f
}

// standard holds the extension libraries of cel-go.
var standard = []Library{lists, loops, arithmetic, extensions}

// Lower rewrites what a server of the version lacks, of cel-go's extensions and of the further
// libraries. It returns e itself if nothing has to change. An error is an *Unsupported.
func Lower(e expr.Expr, version expr.Version, further ...Library) (expr.Expr, error) {
	// Bindings go first, so that every name that is left is a loop's or is free.
	e = (&lowering{libraries: []Library{bindings}}).lower(e, nil)
	l := lowering{version: version, libraries: slices.Concat(further, standard)}
	if lowered := l.lower(e, nil); lowered == e || l.err != nil {
		return e, l.err
	}
	// The rewrites name these types, which a loop variable would hide.
	return l.lower(expr.Reserve(e, "list", "map", "double", "string"), nil), nil
}

type lowering struct {
	version   expr.Version
	libraries []Library
	err       error
}

// scope is the loop variables around a node, innermost first.
type scope struct {
	name  string
	outer *scope
}

func (s *scope) has(name string) bool { return s != nil && (s.name == name || s.outer.has(name)) }

func (l *lowering) lower(e expr.Expr, bound *scope) expr.Expr {
	inner := bound
	for _, name := range expr.LoopVariables(e) {
		inner = &scope{name, inner}
	}
	first := true
	e = expr.MapChildren(e, func(child expr.Expr) expr.Expr {
		if first {
			first = false
			return l.lower(child, bound)
		}
		return l.lower(child, inner)
	})
	name, function, operands := l.find(e, bound)
	if l.err != nil || function.Rewrite == nil || function.Since != 0 && l.version.Has(function.Since) {
		return e
	}
	rewritten, err := function.Rewrite(operands)
	if refusal, ok := errors.AsType[*Unsupported](err); ok {
		l.err = &Unsupported{ID: refusal.ID, Message: fmt.Sprintf("%s() %s", name, refusal.Message), Remedy: refusal.Remedy}
	}
	if rewritten == nil {
		return e
	}
	return l.lower(rewritten, bound)
}

// find looks up what a node calls, and returns its name as it was written.
func (l *lowering) find(e expr.Expr, bound *scope) (string, Function, []expr.Expr) {
	if e.Kind() != ast.CallKind {
		return "", Function{}, nil
	}
	call := e.AsCall()
	name := call.FunctionName()
	if !call.IsMemberFunction() {
		return name, l.lookup(name), call.Args()
	}
	if target := call.Target(); target.Kind() == ast.IdentKind && !bound.has(target.AsIdent()) {
		namespace := target.AsIdent() + "."
		if function := l.lookup(namespace+name, namespace); function.Rewrite != nil {
			return namespace + name, function, call.Args()
		}
	}
	return name, l.lookup("." + name), expr.Children(e)
}

func (l *lowering) lookup(keys ...string) Function {
	for _, key := range keys {
		for _, library := range l.libraries {
			if function, ok := library[key]; ok {
				return function
			}
		}
	}
	return Function{}
}
