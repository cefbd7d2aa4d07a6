package eval

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/internal/expr"
)

// program is a compiled expression, or the reason why there is none.
type program struct {
	cel.Program
	output *cel.Type
	text   string
	err    error
}

// programs compiles expressions. Those that are equal, as a rule's are for each kind of pod
// controller, share one program.
type programs struct {
	version expr.Version
	// idle holds the checkers that are not in use, which are costly to make.
	idle chan *expr.Checker
	// compiled maps an expression and the types of its variables to a func() *program.
	compiled sync.Map
}

// maxIdleCheckers is more than can be busy at once on most machines.
const maxIdleCheckers = 32

func newPrograms(version expr.Version) *programs {
	return &programs{version: version, idle: make(chan *expr.Checker, maxIdleCheckers)}
}

// variable is a named expression of a policy.
type variable struct {
	name    string
	program func() *program
}

// expression is a text, and its tree if that is at hand.
type expression struct {
	text string
	tree expr.Expr
}

// lazily returns a function that compiles an expression on its first call, in the sight of some variables.
func (p *programs) lazily(source func() expression, visible []variable) func() *program {
	return sync.OnceValue(func() *program {
		e := source()
		// Any word may be a variable's name. That finds a few too many, and needs no parsing.
		words := sets.New(slices.Collect(expr.Words(e.text))...)
		key, declared := e.text, map[string]*cel.Type{}
		for _, v := range visible {
			if words.Has(v.name) {
				declared[v.name] = v.program().output
				key += fmt.Sprintf("\x00%s %s", v.name, declared[v.name])
			}
		}
		shared, _ := p.compiled.LoadOrStore(key, sync.OnceValue(func() *program { return p.compile(e, declared) }))
		return shared.(func() *program)()
	})
}

func (p *programs) compile(e expression, variables map[string]*cel.Type) *program {
	checker := p.borrow()
	defer p.giveBack(checker)
	for name, t := range variables {
		checker.Declare(name, t)
	}
	checked, err := checker.CheckTree(p.asServerReads(e, variables))
	if err != nil {
		return &program{output: cel.DynType, err: err}
	}
	planned, err := checker.Env().Program(checked)
	return &program{Program: planned, output: checked.OutputType(), text: e.text, err: err}
}

// asServerReads makes up for the one known difference between an older server's cel-go and ours.
// It concerns native policies, since the compiler's output has no such call.
func (p *programs) asServerReads(e expression, variables map[string]*cel.Type) (string, expr.Expr) {
	if e.tree != nil || p.version.Has(expr.StrictOrValue) || !strings.Contains(e.text, "orValue") {
		return e.text, e.tree
	}
	tree, err := expr.Parse(e.text)
	if err != nil {
		return e.text, nil
	}
	optionals := expr.Optionals{}
	for name, t := range variables {
		optionals["variables."+name] = strings.Contains(t.String(), "optional")
	}
	if lenient := optionals.DropIdleOrValue(tree); lenient != tree {
		return expr.Print(lenient), lenient
	}
	return e.text, tree
}

// reads reports whether the expression has a name free.
func (p *program) reads(name string) bool {
	tree, err := expr.Parse(p.text)
	return err == nil && expr.Reads(tree, name)
}

func (p *programs) borrow() *expr.Checker {
	select {
	case checker := <-p.idle:
		return checker
	default:
		return expr.NewChecker(p.version)
	}
}

func (p *programs) giveBack(checker *expr.Checker) {
	checker.Reset()
	select {
	case p.idle <- checker:
	default:
	}
}
