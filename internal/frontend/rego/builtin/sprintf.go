package builtin

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
)

// hole stands for an operand of sprintf that is not known yet. Go's fmt reads the format, and a
// hole marks where it is printed, and with which verb.
type hole int

// Format writes the mark.
func (h hole) Format(state fmt.State, verb rune) {
	_, _ = fmt.Fprintf(state, "\xff%d\xff%s\xff", int(h), fmt.FormatString(state, verb))
}

func sprintf(c Call) values {
	format, constantFormat := c.Args[0].ConstantText()
	operands, fixed := c.Args[1].Items().Fixed()
	if !constantFormat || !fixed {
		return computed(c.unknown("can be compiled only where its format is a constant or a parameter, and its values are listed"), text)
	}
	given := make([]any, len(operands))
	for i, operand := range operands {
		if given[i] = hole(i); term.IsConstant(operand) {
			given[i] = native(operand)
		}
	}
	var parts []expr.Expr
	// No valid text can hold a mark. Before an operand for which there is no verb, fmt puts its type.
	pieces := strings.Split(fmt.Sprintf(strings.ToValidUTF8(format, "\uFFFD"), given...), "\xff")
	for ; len(pieces) > 3; pieces = pieces[3:] {
		i, _ := strconv.Atoi(pieces[1])
		plain, spare := strings.CutSuffix(pieces[0], fmt.Sprintf("%T=", hole(0)))
		if parts = append(parts, expr.String(plain)); spare {
			parts = append(parts, goType(operands[i]), expr.String("="))
		}
		parts = append(parts, c.withVerb(pieces[2], operands[i]))
	}
	return computed(expr.Concat(append(parts, expr.String(pieces[0]))...), text)
}

// native returns a constant as OPA gives it to fmt.
func native(v value) any {
	known, _ := term.Constant(v)
	switch known := known.(type) {
	case ast.String:
		return string(known)
	case ast.Number:
		if whole, ok := known.Int(); ok {
			return whole
		}
		if large, ok := new(big.Int).SetString(string(known), 10); ok {
			return large
		}
		fraction, _ := known.Float64()
		return fraction
	}
	return known.String()
}

func goType(v value) expr.Expr {
	return byGoType(v, func(name string, _ value) expr.Expr { return expr.String(name) })
}

// byGoType returns the CEL string that a function makes of a value, by the Go type that OPA gives to fmt.
func byGoType(v value, f func(name string, leaf value) expr.Expr) expr.Expr {
	return term.ByKind(v, number, func(n value) expr.Expr {
		if n.Kinds() == symbolic.Int {
			return f("int", n)
		}
		whole, fraction := f("int", term.Of(expr.Call("int", n.Expr()), symbolic.Int)), f("float64", n)
		return expr.If(term.IsWhole(double(n)), whole, fraction)
	}, func(other value) expr.Expr { return f("string", other) })
}

var fixedPoint = regexp.MustCompile(`^%(\.[0-9]+)?f$`)

func (c Call) withVerb(verb string, v value) expr.Expr {
	if verb == "%v" || verb == "%+v" && v.Kinds()&number == 0 {
		return term.Text(v)
	}
	return byGoType(v, func(name string, leaf value) expr.Expr {
		switch {
		case name == "string" && verb == "%s", name == "int" && verb == "%d", verb == "%+v":
			return term.Text(leaf)
		case name == "string" && verb == "%q":
			return expr.Template("strings.quote(_0)", term.Text(leaf))
		case name == "int" && verb == "%q":
			return expr.Concat(expr.String("'"), term.Text(leaf), expr.String("'"))
		case name == "float64" && fixedPoint.MatchString(verb):
			return expr.Template(`_0.format([_1]).replace(",", "")`, expr.String(verb), double(leaf))
		case name != "float64" && (verb == "%x" || verb == "%X"):
			return expr.Method(expr.String(verb), "format", expr.List(map[bool]expr.Expr{true: leaf.Expr(), false: term.Text(leaf)}[name == "int"]))
		case slices.Contains([]string{"%s", "%d", "%q", "%t", "%f"}, verb), fixedPoint.MatchString(verb) && name == "int":
			return expr.Concat(expr.String("%!"+verb[len(verb)-1:]+"("+name+"="), term.Text(leaf), expr.String(")"))
		}
		return c.unknown("cannot be compiled with the verb " + verb)
	})
}

// templateString joins the parts of $"…". The parser has put each expression in a set, which is empty if it is undefined.
func templateString(c Call) values {
	operands, _ := c.Args[0].Items().Fixed()
	parts := make([]expr.Expr, len(operands))
	for i, operand := range operands {
		if operand.Kinds() != set {
			parts[i] = term.Text(operand)
			continue
		}
		found := term.Otherwise(term.Single(operand.Members()), func() values { return constant("<undefined>") })
		parts[i] = term.Join(symbolic.Map(found, term.Text), expr.String(""))
	}
	return computed(expr.Concat(parts...), text)
}
