// Package meter runs CEL with an upper bound on its cost in place of the exact figure.
//
// cel-go tracks cost by observing every step, which takes longer than the steps do. But the cost
// matters only near a limit. So a Program pays in advance for all branches of an expression, and
// for each loop and each call on a text by the size of what it goes over. Only if that bound passes
// the Limit must the caller run the expression again, with tracking.
package meter

import (
	"errors"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/library"
)

// Limit is the lowest of the API server's limits on cost. A value is void once the bound is above it.
const Limit = celconfig.PerCallLimit

// Spent is the name under which an activation gives the *uint64 that a Program adds its bound to.
const Spent = "@spent"

// ErrUnpriced means that no bound is known for some function of an expression.
var ErrUnpriced = errors.New("the expression has no bound on its cost")

var errOverLimit = types.NewErr("the bound on the cost is over the limit")

// Planner makes the programs of one environment.
type Planner struct{ interpreter interpreter.Interpreter }

// NewPlanner returns a planner for an environment of the API server.
func NewPlanner(env *cel.Env) *Planner {
	dispatcher := interpreter.NewDispatcher()
	for name, function := range env.Functions() {
		if _, priced := prices[name]; priced {
			bindings, err := function.Bindings()
			utilruntime.Must(errors.Join(err, dispatcher.Add(bindings...)))
		}
	}
	adapter, provider := env.CELTypeAdapter(), env.CELTypeProvider()
	attributes := interpreter.NewAttributeFactory(env.Container, adapter, provider)
	return &Planner{interpreter.NewInterpreter(dispatcher, env.Container, provider, adapter, attributes)}
}

// Program is an expression that is ready to run. It is safe for concurrent use.
type Program struct {
	root  interpreter.InterpretableV2
	fixed float64
}

// Plan returns the program of a checked expression, which it changes.
func (p *Planner) Plan(typed *ast.AST) (*Program, error) {
	b := bounder{typed: typed, rates: map[int64]rate{}}
	fixed := b.bound(typed.Expr())
	if b.unpriced {
		return nil, ErrUnpriced
	}
	// The optimizations are the API server's, and some of them change which errors are met.
	root, err := p.interpreter.NewInterpretable(typed, interpreter.CustomDecoratorV2(b.decorate), interpreter.Optimize(),
		interpreter.CompileRegexConstants(library.FindRegexOptimization, library.FindAllRegexOptimization, interpreter.MatchesRegexOptimization))
	if err != nil {
		return nil, err
	}
	return &Program{root, fixed}, nil
}

// Eval returns the value of the expression, which may be an error or unknown.
func (p *Program) Eval(names interpreter.Activation) (value ref.Val) {
	defer func() {
		// Some of cel-go's functions panic on bad operands. The run with tracking says so in the API server's words.
		if recover() != nil {
			pay(names, Limit)
			value = errOverLimit
		}
	}()
	if !pay(names, p.fixed) {
		return errOverLimit
	}
	return p.root.Eval(names)
}

// pay adds to the bound, and reports whether it is still within the Limit.
func pay(names interpreter.Activation, cost float64) bool {
	found, _ := names.ResolveName(Spent)
	spent := found.(*uint64)
	*spent += uint64(min(cost, Limit)) + 1
	return *spent <= Limit
}

// sizeOf is at least the size that CEL's costs go by, and never zero.
func sizeOf(value ref.Val) float64 {
	switch value := value.(type) {
	case types.String:
		return float64(max(1, len(value)))
	case traits.Sizer:
		return float64(max(1, value.Size().(types.Int)))
	case *types.Optional:
		if value.HasValue() {
			return sizeOf(value.GetValue())
		}
	}
	return 1
}

func (b *bounder) decorate(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	switch call, _ := step.(interpreter.InterpretableCall); {
	case call == nil:
	case call.Function() == chargeFunction:
		return &charged{call.Args()[0], call.ID(), b.rates[call.ID()]}, nil
	case call.Function() == "orValue":
		return &orValue{call.Args()[0], call.Args()[1], call.ID()}, nil
	}
	return step, nil
}

// charged is a value whose size is paid for before it is used.
type charged struct {
	value interpreter.InterpretableV2
	id    int64
	rate  rate
}

func (c *charged) ID() int64 { return c.id }
func (c *charged) Eval(names interpreter.Activation) ref.Val {
	return c.Exec(interpreter.AsFrame(names))
}

func (c *charged) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	if value := c.value.Exec(frame); pay(frame, c.rate.of(sizeOf(value))) {
		return value
	}
	return errOverLimit
}

// orValue evaluates its second operand only when it needs it. cel-go gives its own only to a cel.Program.
type orValue struct {
	optional, otherwise interpreter.InterpretableV2
	id                  int64
}

func (o *orValue) ID() int64 { return o.id }
func (o *orValue) Eval(names interpreter.Activation) ref.Val {
	return o.Exec(interpreter.AsFrame(names))
}

func (o *orValue) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	switch value := o.optional.Exec(frame).(type) {
	case *types.Err, *types.Unknown:
		return value
	case *types.Optional:
		if value.HasValue() {
			return value.GetValue()
		}
		return o.otherwise.Exec(frame)
	}
	return types.NoSuchOverloadErr()
}
