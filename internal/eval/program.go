package eval

import (
	"errors"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"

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
	text    string
	err     error
	// variable stands instead of a program for a bare variables.NAME, which is what the compiler makes of each validation.
	variable string
}

// programs compiles expressions. Those that are equal, as a rule's are for each kind of pod
// controller, share one program.
type programs struct {
	version expr.Version
	// idle holds the checkers that are not in use, which are costly to make.
	idle chan *compiler
	// compiled maps an expression and the types of its variables to a func() *program.
	compiled sync.Map
}

// compiler is what one goroutine needs to compile.
type compiler struct {
	*expr.Checker
	planner *meter.Planner
}

// maxIdleCheckers is more than can be busy at once on most machines.
const maxIdleCheckers = 32

func newPrograms(version expr.Version) *programs {
	return &programs{version: version, idle: make(chan *compiler, maxIdleCheckers)}
}

// variable is a named expression of a policy.
type variable struct {
	program func() *program
	// output saves compiling a variable that is never evaluated, where its form shows its type.
	output func() *cel.Type
}

// expression is a text. If the compiler made it, its tree is at hand.
type expression struct {
	text string
	tree expr.Expr
}

func (e expression) bareVariable() (name string, ok bool) {
	if e.tree == nil {
		return "", false
	}
	access, ok := expr.AsVariable(e.tree)
	return access.Key, ok && !access.Optional
}

// lazily returns a function that compiles an expression on its first call. It sees the variables
// for which typeOf gives a type.
func (p *programs) lazily(source func() expression, typeOf func(name string) *cel.Type) func() *program {
	return sync.OnceValue(func() *program {
		e := source()
		if name, ok := e.bareVariable(); ok && typeOf(name) != nil {
			return &program{variable: name, output: typeOf(name), text: e.text}
		}
		key, declared := e.text, map[string]*cel.Type{}
		// Any word may be a variable's name. That finds a few too many, and needs no parsing.
		for word := range expr.Words(e.text) {
			if t := typeOf(word); t != nil && declared[word] == nil {
				declared[word] = t
				key += "\x00" + word + " " + t.String()
			}
		}
		shared, _ := p.compiled.LoadOrStore(key, sync.OnceValue(func() *program { return p.compile(e, declared) }))
		return shared.(func() *program)()
	})
}

func (p *programs) compile(e expression, variables map[string]*cel.Type) *program {
	c := p.borrow()
	defer p.giveBack(c)
	typed, err := p.check(c, e, variables)
	if err != nil {
		return &program{output: cel.DynType, err: err}
	}
	compiled := &program{output: typed.GetType(typed.Expr().ID()), text: e.text}
	compiled.tracked = sync.OnceValues(func() (cel.Program, error) {
		c := p.borrow()
		defer p.giveBack(c)
		typed, err := p.check(c, e, variables)
		if err != nil {
			return nil, err
		}
		return c.Env().PlanProgram(typed)
	})
	if compiled.metered, compiled.err = c.planner.Plan(typed); errors.Is(compiled.err, meter.ErrUnpriced) {
		_, compiled.err = compiled.tracked()
	}
	return compiled
}

// check returns a checked expression that is the caller's own.
func (p *programs) check(c *compiler, e expression, variables map[string]*cel.Type) (*ast.AST, error) {
	for name, t := range variables {
		c.Declare(name, t)
	}
	if e.tree != nil {
		return c.Infer(e.tree)
	}
	checked, err := c.CheckTree(p.asServerReads(e.text, variables))
	if err != nil {
		return nil, err
	}
	return ast.Copy(checked.NativeRep()), nil
}

// asServerReads makes up for the one known difference between an older server's cel-go and ours.
// It concerns native policies, since the compiler's output has no such call.
func (p *programs) asServerReads(text string, variables map[string]*cel.Type) (string, expr.Expr) {
	if p.version.Has(expr.StrictOrValue) || !strings.Contains(text, "orValue") {
		return text, nil
	}
	tree, err := expr.Parse(text)
	if err != nil {
		return text, nil
	}
	optionals := expr.Optionals{}
	for name, t := range variables {
		optionals["variables."+name] = strings.Contains(t.String(), "optional")
	}
	if lenient := optionals.DropIdleOrValue(tree); lenient != tree {
		return expr.Print(lenient), lenient
	}
	return text, tree
}

// reads reports whether the expression has a name free.
func (p *program) reads(name string) bool {
	tree, err := expr.Parse(p.text)
	return err == nil && expr.Reads(tree, name)
}

func (p *programs) borrow() *compiler {
	select {
	case c := <-p.idle:
		return c
	default:
		checker := expr.NewChecker(p.version)
		return &compiler{checker, meter.NewPlanner(checker.Env())}
	}
}

func (p *programs) giveBack(c *compiler) {
	c.Reset()
	select {
	case p.idle <- c:
	default:
	}
}
