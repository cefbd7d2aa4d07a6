package jmespath

import (
	"math"
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

var numberFunctions = map[string]function{
	"abs":       {takes: takes(symbolic.Number), translate: onDouble("_0 < 0.0 ? -_0 : _0")},
	"floor":     {takes: takes(symbolic.Number), translate: onDouble("double(int(_0)) > _0 ? double(int(_0) - 1) : double(int(_0))")},
	"ceil":      {takes: takes(symbolic.Number), translate: onDouble("double(int(_0)) < _0 ? double(int(_0) + 1) : double(int(_0))")},
	"round":     {takes: takes(symbolic.Number, symbolic.Number), translate: round},
	"avg":       {takes: takes(symbolic.List), translate: average},
	"sum":       {takes: takes(symbolic.List), translate: withOperandsOnce(sum)},
	"to_number": {takes: takes(symbolic.AnyKind), translate: toNumber},
	"add":       {takes: takes(strOrNumber, strOrNumber), translate: arithmetic(addition(operators.Add, "add"))},
	"subtract":  {takes: takes(strOrNumber, strOrNumber), translate: arithmetic(addition(operators.Subtract, "sub"))},
	"multiply":  {takes: takes(strOrNumber, strOrNumber), translate: arithmetic(multiplication)},
	"divide":    {takes: takes(strOrNumber, strOrNumber), translate: arithmetic(division)},
	"modulo":    {takes: takes(strOrNumber, strOrNumber), translate: arithmetic(remainder)},
}

func double(e expr.Expr) symbolic.Value { return symbolic.Of(e, symbolic.Type{Kinds: symbolic.Double}) }

func onDouble(template string) func(*call) symbolic.Value {
	return func(c *call) symbolic.Value { return double(expr.Template(template, c.args[0].Double())) }
}

func round(c *call) symbolic.Value {
	const mostPlaces = 12
	places, _ := c.args[1].Constant()
	n, ok := places.(int64)
	if !ok || n < 0 || n > mostPlaces {
		c.refuse("can be translated only if its number of places is a constant from 0 to 12")
	}
	return double(expr.Template("double(int(_0 * _1 + (_0 < 0.0 ? -0.5 : 0.5))) / _1", c.args[0].Double(), expr.Double(math.Pow10(int(n)))))
}

// average fails on an empty list, for which the interpreter gives a NaN that JSON cannot hold.
func average(c *call) symbolic.Value {
	items := c.args[0].Items()
	c.needs(expr.And(items.Any(), allAre(items, symbolic.Number)))
	return double(expr.Template("_0 / double(_1)", reduce(items, "sum", asDouble), items.Count()))
}

func toNumber(c *call) symbolic.Value {
	return c.args[0].Case(symbolic.String, func(text symbolic.Value) symbolic.Value {
		return symbolic.Choose(text.IsNumber(), text.Number(), symbolic.Nil)
	},
		func(other symbolic.Value) symbolic.Value { return other.Map(symbolic.Number, symbolic.Identity) })
}

// A unit is what an operand of arithmetic is taken for. A string that is both, such as 5m, is a quantity.
type unit int

const (
	scalar unit = iota
	quantity
	duration
)

func (u unit) kind() symbolic.Kind {
	if u == scalar {
		return symbolic.Number
	}
	return symbolic.String
}

// is tests whether an operand has the unit.
func (u unit) is(v symbolic.Value) expr.Expr {
	return v.When(u.kind(), func(leaf symbolic.Value) expr.Expr {
		switch u {
		case quantity:
			return leaf.IsQuantity()
		case duration:
			return expr.And(simplify.Not(leaf.IsQuantity()), leaf.IsDuration())
		}
		return expr.True
	})
}

// amount returns an operand of the unit as a CEL double. A duration is in seconds.
func (u unit) amount(v symbolic.Value) expr.Expr {
	switch {
	case v.Kinds()&u.kind() == 0:
		return expr.Double(0)
	case u == quantity:
		return v.Only(symbolic.String).Leaf().Amount().Double()
	case u == duration && !expr.IsBool(u.is(v), false):
		return expr.Template("double(int(_0)) / 1e9", v.Only(symbolic.String).Leaf().Duration())
	}
	return asDouble(v)
}

// of makes a value of the unit from a CEL double. It has the amount that Kyverno gives, and not its spelling.
func (u unit) of(amount expr.Expr) symbolic.Value {
	// Whole nanos keep the rounding errors of doubles out of the text.
	const spelt = `[_0].map(amount, amount > -1e9 && amount < 1e9 ? string(int(amount * 1e9 + (amount < 0.0 ? -0.5 : 0.5))) + _1 : string(int(amount)) + _2)[0]`
	switch u {
	case quantity:
		return symbolic.Text(expr.Template(spelt, amount, expr.String("n"), expr.String("")), symbolic.Quantity)
	case duration:
		return symbolic.Text(expr.Template(spelt, amount, expr.String("ns"), expr.String("s")), symbolic.Duration)
	}
	return double(amount)
}

// operation is the arithmetic of one pair of units. It also returns a test that the operands must pass.
type operation struct {
	left, right unit
	apply       func(a, b symbolic.Value) (symbolic.Value, expr.Expr)
}

// withOperandsOnce computes each list or long operand once, unless its unit is known. Otherwise the
// case for each unit would repeat it, and whatever reads the result would repeat each of those.
func withOperandsOnce(translate func(*call) symbolic.Value) func(*call) symbolic.Value {
	isOpen := func(v symbolic.Value) bool {
		return v.Kinds()&symbolic.String != 0 && (v.Kinds()&symbolic.Number != 0 || v.Format() < symbolic.Quantity)
	}
	return func(c *call) symbolic.Value {
		inner := &call{name: c.name, args: slices.Clone(c.args), fails: expr.False}
		var bindings []symbolic.Binding
		for i, arg := range c.args {
			if _, constant := arg.Constant(); isOpen(arg) && arg.IsLong() || !constant && slices.ContainsFunc(arg.Items().Samples(), isOpen) {
				b := arg.Bind("operand")
				inner.args[i], bindings = b.Name, append(bindings, b)
			}
		}
		result := translate(inner)
		for _, b := range bindings {
			result, inner.fails = b.Give(result), b.Test(inner.fails)
		}
		c.fails = expr.Or(c.fails, inner.fails)
		return result
	}
}

func arithmetic(operations []operation) func(*call) symbolic.Value {
	return withOperandsOnce(func(c *call) symbolic.Value {
		result, valid := symbolic.Nil, expr.False
		for _, o := range operations {
			applies := expr.And(o.left.is(c.args[0]), o.right.is(c.args[1]))
			if expr.IsBool(applies, false) {
				continue
			}
			value, sound := o.apply(c.args[0].Only(o.left.kind()), c.args[1].Only(o.right.kind()))
			if result.Kinds() != symbolic.Null {
				value = symbolic.Choose(applies, value, result)
			}
			result, valid = value, expr.Or(valid, expr.And(applies, sound))
		}
		c.needs(valid)
		return result
	})
}

// onAmounts is an operation on doubles, as a template.
func onAmounts(left, right, result unit, template string, divides bool) operation {
	return operation{left, right, func(a, b symbolic.Value) (symbolic.Value, expr.Expr) {
		x, y := left.amount(a), right.amount(b)
		return result.of(expr.Template(template, x, y)), expr.Or(expr.Bool(!divides), simplify.Compare(operators.NotEquals, y, expr.Double(0)))
	}}
}

func addition(operator, method string) []operation {
	return []operation{
		{scalar, scalar, func(a, b symbolic.Value) (symbolic.Value, expr.Expr) {
			if a.Kinds() == symbolic.Int && b.Kinds() == symbolic.Int {
				return integer(expr.Call(operator, a.Expr(), b.Expr())), expr.True
			}
			return double(expr.Call(operator, a.Double(), b.Double())), expr.True
		}},
		{quantity, quantity, func(a, b symbolic.Value) (symbolic.Value, expr.Expr) {
			return symbolic.FromQuantity(expr.Method(a.Quantity(), method, b.Quantity())), expr.True
		}},
		{duration, duration, func(a, b symbolic.Value) (symbolic.Value, expr.Expr) {
			return symbolic.Text(expr.Call("string", expr.Call(operator, a.Duration(), b.Duration())), symbolic.Duration), expr.True
		}},
	}
}

var multiplication = []operation{
	onAmounts(scalar, scalar, scalar, "_0 * _1", false),
	onAmounts(quantity, scalar, quantity, "_0 * _1", false),
	onAmounts(scalar, quantity, quantity, "_0 * _1", false),
	onAmounts(duration, scalar, duration, "_0 * _1", false),
	onAmounts(scalar, duration, duration, "_0 * _1", false),
}

var division = []operation{
	onAmounts(scalar, scalar, scalar, "_0 / _1", true),
	onAmounts(quantity, quantity, scalar, "_0 / _1", true),
	// Kyverno rounds down to as many places as the operands have: none for 3Gi, and three for 1500m.
	onAmounts(quantity, scalar, quantity, `[double(int(_0)) != _0 ? 1e3 : double(int(_1)) == _1 ? 1.0 : double(int(_1 * 10.0)) == _1 * 10.0 ? 10.0 : 100.0]
		.map(scale, double(int(_0 * scale / _1 + (_0 / _1 < 0.0 ? -1e-6 : 1e-6))) / scale)[0]`, true),
	onAmounts(duration, duration, scalar, "_0 / _1", true),
	onAmounts(duration, scalar, duration, "_0 / _1", true),
}

var remainder = []operation{wholeRemainder(scalar), wholeRemainder(quantity), {duration, duration, func(a, b symbolic.Value) (symbolic.Value, expr.Expr) {
	return symbolic.Text(expr.Template(`string(int(_0) % int(_1)) + "ns"`, a.Duration(), b.Duration()), symbolic.Duration),
		expr.Template("int(_0) != 0", b.Duration())
}}}

func wholeRemainder(u unit) operation {
	return operation{u, u, func(a, b symbolic.Value) (symbolic.Value, expr.Expr) {
		if u == quantity {
			a, b = a.Amount(), b.Amount()
		}
		result := integer(expr.Call(operators.Modulo, a.Int(), b.Int()))
		if u == quantity {
			result = symbolic.Text(result.String().Expr(), symbolic.Quantity)
		}
		return result, expr.And(isWhole(a), isWhole(b), simplify.Compare(operators.NotEquals, b.Int(), expr.Int(0)))
	}}
}

// sum is Kyverno's, which also adds quantities and durations, and takes no empty list.
func sum(c *call) symbolic.Value {
	items := c.args[0].Items()
	single := simplify.Compare(operators.Equals, items.Count(), expr.Int(1))
	result, valid, covered := symbolic.Nil, expr.False, false
	for _, u := range []unit{duration, quantity, scalar} {
		all := items.All(u.is)
		if covered = covered || expr.IsBool(all, true); expr.IsBool(items.Exists(u.is), false) {
			continue
		}
		total := u.of(reduce(items, "sum", u.amount))
		if result.Kinds() != symbolic.Null {
			total = symbolic.Choose(all, total, result)
		}
		result, valid = total, expr.Or(valid, all)
	}
	c.needs(expr.And(items.Any(), expr.Or(valid, single)))
	if covered {
		return result
	}
	return symbolic.Choose(single, c.args[0].Index(0), result)
}
