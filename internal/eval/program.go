package eval

import (
	"errors"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/meter"
)

// program is a compiled expression, or the reason why there is none.
type program struct {
	// metered is nil if the expression has no bound on its cost.
	metered *meter.Program
	// tracked returns the API server's own program, which is slower and tells the exact cost.
	tracked func() (cel.Program, error)
	output  *cel.Type
	tree    expr.Expr
	err     error
}

// programs compiles expressions.
type programs struct {
	version expr.Version
	// idle holds the compilers that are not in use, which are costly to make.
	idle sync.Pool
}

// compiler is what one goroutine needs to compile.
type compiler struct {
	*expr.Checker
	planner *meter.Planner
}

// borrow returns a compiler that knows some variables. It goes back to idle afterwards.
func (p *programs) borrow(variables map[string]*cel.Type) *compiler {
	c, found := p.idle.Get().(*compiler)
	if !found {
		checker := expr.NewChecker(p.version)
		c = &compiler{checker, meter.NewPlanner(checker.Env())}
	}
	c.Reset()
	for name, t := range variables {
		c.Declare(name, t)
	}
	return c
}

// lazily returns a function that compiles an expression on its first call. The compiler's own have
// a tree, and then need no text. The expression sees the variables for which typeOf gives a type.
func (p *programs) lazily(text string, tree expr.Expr, typeOf func(name string) *cel.Type) func() *program {
	return sync.OnceValue(func() *program {
		if tree == nil {
			return p.compileText(text, typeOf)
		}
		return p.compile(expr.Print(tree), tree, variablesIn(tree, typeOf))
	})
}

func variablesIn(tree expr.Expr, typeOf func(name string) *cel.Type) map[string]*cel.Type {
	variables := map[string]*cel.Type{}
	for node := range expr.Nodes(tree) {
		if access, ok := expr.AsVariable(node); ok && typeOf(access.Key) != nil {
			variables[access.Key] = typeOf(access.Key)
		}
	}
	return variables
}

func (p *programs) compileText(text string, typeOf func(name string) *cel.Type) *program {
	tree, err := expr.Parse(text)
	if err != nil {
		return &program{output: cel.DynType, err: err}
	}
	variables := variablesIn(tree, typeOf)
	if !p.version.Has(expr.StrictOrValue) {
		// This is the one known difference between an older server's cel-go and ours.
		optionals := expr.Optionals{}
		for name, t := range variables {
			optionals[plugincel.VariableVarName+"."+name] = strings.Contains(t.String(), "optional")
		}
		if lenient := optionals.DropIdleOrValue(tree); lenient != tree {
			text, tree = expr.Print(lenient), lenient
		}
	}
	return p.compile(text, tree, variables)
}

func (p *programs) compile(text string, tree expr.Expr, variables map[string]*cel.Type) *program {
	c := p.borrow(variables)
	defer p.idle.Put(c)
	checked, err := c.CheckTree(text, tree)
	if err != nil {
		return &program{output: cel.DynType, err: err}
	}
	compiled := &program{output: checked.OutputType(), tree: tree, tracked: sync.OnceValues(func() (cel.Program, error) {
		c := p.borrow(variables)
		defer p.idle.Put(c)
		checked, err := c.CheckTree(text, tree)
		if err != nil {
			return nil, err
		}
		return c.Env().Program(checked)
	})}
	if compiled.metered, compiled.err = c.planner.Plan(checked.NativeRep()); errors.Is(compiled.err, meter.ErrUnpriced) {
		_, compiled.err = compiled.tracked()
	}
	return compiled
}

// reads reports whether the expression has a name free.
func (p *program) reads(name string) bool { return p.tree != nil && expr.Reads(p.tree, name) }
