package jmespath

import (
	"maps"
	"slices"

	jp "github.com/kyverno/go-jmespath"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/diag"
)

// function is how to translate one function.
type function struct {
	// takes holds the kinds of each argument. Any other kind is an error.
	takes []symbolic.Kind
	// variadic lets the last argument repeat.
	variadic  bool
	translate func(c *call) symbolic.Value
}

// reference is the kind of an argument written as &expression.
const reference symbolic.Kind = 0

func takes(kinds ...symbolic.Kind) []symbolic.Kind { return kinds }

// functions holds those of the specification and of Kyverno.
var functions = []map[string]function{collectionFunctions, textFunctions, numberFunctions, timeFunctions, encodingFunctions}

// refusal is why a function cannot be translated.
type refusal struct{ id, why string }

var refusals = map[string]refusal{
	"is_external_url": {"unsupported-lookup", "looks up a host name, which the API server's CEL cannot"},
	"random":          {"unsupported-function", "has no counterpart in the API server's CEL"},
	"x509_decode":     {"unsupported-function", "has no counterpart in the API server's CEL"},
}

// call is one use of a function.
type call struct {
	name, defaultRegistry string
	// args have the kinds that the function takes. A scalar is a leaf.
	args []symbolic.Value
	// apply evaluates the argument that is a reference.
	apply func(symbolic.Value) outcome
	// asSet is that of the context if the call gives the result of the whole query, and is nil otherwise.
	asSet func(difference string)
	fails expr.Expr
}

// needs makes the call an error unless the test is true.
func (c *call) needs(test expr.Expr) { c.fails = expr.Or(c.fails, simplify.Not(test)) }

// constant returns an argument that must be a string and be known already.
func (c *call) constant(i int, what string) string {
	text, ok := c.args[i].ConstantText()
	if !ok {
		c.refuse("can be translated only if its " + what + " is a constant")
	}
	return text
}

func (c *call) refuse(why string) { symbolic.Refuse("unsupported-function", "%s() %s", c.name, why) }

// template is expr.Template with the arguments of the call.
func (c *call) template(text string) expr.Expr {
	args := make([]expr.Expr, len(c.args))
	for i, arg := range c.args {
		args[i] = arg.Expr()
	}
	return symbolic.Bounded(expr.Template(text, args...))
}

func lookUp(name string) function {
	var names []string
	for _, group := range functions {
		if f, ok := group[name]; ok {
			return f
		}
		names = slices.AppendSeq(names, maps.Keys(group))
	}
	if r, ok := refusals[name]; ok {
		symbolic.Refuse(r.id, "%s() %s", name, r.why)
	}
	slices.Sort(names)
	if suggestion := diag.Suggest(name, names); suggestion != "" {
		symbolic.Reject("invalid-jmespath", "there is no function %s(); %s", name, suggestion)
	}
	symbolic.Reject("invalid-jmespath", "there is no function %s()", name)
	return function{}
}

func (t *translator) function(node jp.ASTNode, current symbolic.Value) outcome {
	name, _ := node.Value.(string)
	f, replaced := controllerFunctions[name]
	if !replaced || !t.InController {
		f = lookUp(name)
	}
	if n := len(node.Children); n < len(f.takes) || n > len(f.takes) && !f.variadic {
		symbolic.Reject("invalid-jmespath", "%s() takes %d arguments, and has %d", name, len(f.takes), n)
	}
	c := &call{name: name, defaultRegistry: t.DefaultRegistry, fails: expr.False}
	// Nodes are values, so one is known by where its arguments are.
	if len(t.last.Children) > 0 && len(node.Children) > 0 && &node.Children[0] == &t.last.Children[0] {
		c.asSet = t.asSet
	}
	for i, child := range node.Children {
		kinds := f.takes[min(i, len(f.takes)-1)]
		if kinds == reference {
			if child.NodeType != jp.ASTExpRef {
				symbolic.Reject("invalid-jmespath", "argument %d of %s() must start with &", i+1, name)
			}
			c.apply = func(item symbolic.Value) outcome { return t.eval(child.Children[0], item) }
			continue
		}
		arg := t.eval(child, current)
		c.fails = expr.Or(c.fails, arg.fails)
		c.needs(arg.OnceForAllKinds("argument", func(v symbolic.Value) expr.Expr { return v.Is(kinds) }))
		if arg.Value = arg.Only(kinds); kinds&^symbolic.Scalar == 0 {
			arg.Value = arg.Leaf()
		}
		c.args = append(c.args, arg.Value)
	}
	value := symbolic.Nil
	if !expr.IsBool(c.fails, true) {
		value = f.translate(c)
	}
	if expr.IsBool(c.fails, true) {
		value = symbolic.Nil
	}
	return outcome{value, expr.False, simplify.Simplify(symbolic.Bounded(c.fails))}
}
