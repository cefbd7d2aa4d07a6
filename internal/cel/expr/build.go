package expr

import (
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Ident returns a reference to a name.
func Ident(name string) Expr { return newNode(ast.IdentKind, name, nil) }

// Call returns function(args...). Operators go by their names in cel-go's operators package.
func Call(function string, args ...Expr) Expr { return newNode(ast.CallKind, function, args) }

// Method returns target.function(args...).
func Method(target Expr, function string, args ...Expr) Expr {
	e := Call(function, append(append(make([]Expr, 0, 1+len(args)), target), args...)...)
	e.method = true
	return e
}

// Loop returns over.macro(name, body...), where the macro is all, exists, map or the like.
// It binds the name in the body.
func Loop(over Expr, macro, name string, body ...Expr) Expr {
	return Method(over, macro, append([]Expr{Ident(name)}, body...)...)
}

// Let evaluates value once, and eagerly, and binds it to the name in body.
func Let(name string, value, body Expr) Expr {
	return Call(operators.Index, Loop(List(value), "map", name, body), Int(0))
}

// IsField reports whether a key can be written after a dot.
func IsField(key string) bool {
	return isWord(key) && key != "in" && key != "true" && key != "false" && key != "null"
}

// isWord reports whether a text has the form of an identifier.
func isWord(text string) bool {
	for i := range len(text) {
		if c := text[i]; c != '_' && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return text != ""
}

// Select returns e.a.b, in which an absent key is an error. Any key will do.
func Select(e Expr, keys ...string) Expr {
	for _, key := range keys {
		if IsField(key) {
			e = newNode(ast.SelectKind, key, []Expr{e})
		} else {
			e = Call(operators.Index, e, String(key))
		}
	}
	return e
}

// Optional returns e.?a.?b, which is optional.none() if a key is absent.
func Optional(e Expr, keys ...string) Expr {
	for _, key := range keys {
		if IsField(key) {
			e = Call(operators.OptSelect, e, String(key))
		} else {
			e = Call(operators.OptIndex, e, String(key))
		}
	}
	return e
}

// OrValue returns the value of an optional, or else the fallback.
func OrValue(optional, fallback Expr) Expr { return Method(optional, "orValue", fallback) }

// Has tests whether every key on the way is present.
func Has(e Expr, keys ...string) Expr {
	if len(keys) == 0 {
		return True
	}
	last := len(keys) - 1
	if !IsField(keys[last]) {
		return Method(Optional(e, keys...), "hasValue")
	}
	return Call(operators.Has, Select(Optional(e, keys[:last]...), keys[last]))
}

// Dyn hides the type of an expression from the type checker.
func Dyn(e Expr) Expr {
	if IsCall(e, "dyn") {
		return e
	}
	return Call("dyn", e)
}

// Bare returns an expression without the dyn() around it.
func Bare(e Expr) Expr {
	for IsCall(e, "dyn") && len(e.children) == 1 {
		e = e.children[0]
	}
	return e
}

// And returns the conjunction of its operands, without those that are the constant true.
func And(operands ...Expr) Expr { return junction(operators.LogicalAnd, true, operands) }

// Or returns the disjunction of its operands, without those that are the constant false.
func Or(operands ...Expr) Expr { return junction(operators.LogicalOr, false, operands) }

func junction(operator string, neutral bool, operands []Expr) Expr {
	result := Bool(neutral)
	for _, operand := range operands {
		switch {
		case IsBool(operand, !neutral):
			return operand
		case IsBool(operand, neutral):
		case IsBool(result, neutral):
			result = operand
		default:
			// A constant within an operand stays: without it, `x && true` would lose the type bool.
			result = extend(operator, result, operand)
		}
	}
	return result
}

// extend adds the terms of one chain to another.
func extend(operator string, chain, more Expr) Expr {
	if !IsCall(more, operator) {
		return Call(operator, chain, more)
	}
	return extend(operator, extend(operator, chain, more.children[0]), more.children[1])
}

// Terms returns the operands of a chain of one operator, such as a, b and c of a && b && c.
func Terms(operator string, e Expr) []Expr {
	return appendTerms(make([]Expr, 0, 4), operator, e)
}

func appendTerms(terms []Expr, operator string, e Expr) []Expr {
	if !IsCall(e, operator) {
		return append(terms, e)
	}
	args := e.AsCall().Args()
	return appendTerms(appendTerms(terms, operator, args[0]), operator, args[1])
}

// Not returns the negation of a boolean.
func Not(e Expr) Expr {
	switch {
	case IsBool(e, true):
		return False
	case IsBool(e, false):
		return True
	case IsCall(e, operators.LogicalNot):
		return e.AsCall().Args()[0]
	case IsCall(e, operators.Equals):
		return Call(operators.NotEquals, e.AsCall().Args()...)
	case IsCall(e, operators.NotEquals):
		return Call(operators.Equals, e.AsCall().Args()...)
	}
	return Call(operators.LogicalNot, e)
}

// If returns condition ? then : otherwise, or one branch if the condition is a constant.
// Unlike And and Or, it fails whenever the condition does.
func If(condition, then, otherwise Expr) Expr {
	switch {
	case IsBool(condition, true):
		return then
	case IsBool(condition, false):
		return otherwise
	}
	return Call(operators.Conditional, condition, then, otherwise)
}

// Equal returns a == b.
func Equal(a, b Expr) Expr { return Call(operators.Equals, a, b) }

// OneOf tests whether a string is among the given ones.
func OneOf(e Expr, values ...string) Expr {
	switch len(values) {
	case 0:
		return False
	case 1:
		return Equal(e, String(values[0]))
	}
	return Call(operators.In, e, Strings(values...))
}

// Concat joins strings with +, and adjacent constants into one.
func Concat(parts ...Expr) Expr {
	var flat, merged []Expr
	for _, part := range parts {
		flat = append(flat, Terms(operators.Add, part)...)
	}
	for _, part := range flat {
		text, constant := AsString(part)
		if constant && text == "" {
			continue
		}
		if last := len(merged) - 1; constant && last >= 0 {
			if before, ok := AsString(merged[last]); ok {
				merged[last] = String(before + text)
				continue
			}
		}
		merged = append(merged, part)
	}
	if len(merged) == 0 {
		return String("")
	}
	return Sum(merged...)
}

// Sum joins one operand or more with +. A long chain is split in halves, because the parser
// counts each + as a level of nesting and allows 250.
func Sum(operands ...Expr) Expr {
	const longestChain = 16
	if half := len(operands) / 2; len(operands) > longestChain {
		return Call(operators.Add, Sum(operands[:half]...), Sum(operands[half:]...))
	}
	sum := operands[0]
	for _, operand := range operands[1:] {
		sum = Call(operators.Add, sum, operand)
	}
	return sum
}

// IsCall reports whether e calls the function, operator or macro.
func IsCall(e Expr, function string) bool {
	return e.Kind() == ast.CallKind && e.name == function
}

// IsIdent reports whether e is the name.
func IsIdent(e Expr, name string) bool { return e.Kind() == ast.IdentKind && e.name == name }

var booleanFunctions = sets.New(
	operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.Equals, operators.NotEquals, operators.In,
	operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals,
	operators.Has, operators.All, operators.Exists, operators.ExistsOne,
	"existsOne", "hasValue", "startsWith", "endsWith", "contains", "matches", "bool",
)

// IsBoolean reports whether the form of e shows that it has the type bool, and gives true, false or an error.
func IsBoolean(e Expr) bool {
	switch {
	case e.Kind() != ast.CallKind:
		return IsBool(e, true) || IsBool(e, false)
	case IsCall(e, operators.Conditional):
		return IsBoolean(e.AsCall().Args()[1]) && IsBoolean(e.AsCall().Args()[2])
	}
	return booleanFunctions.Has(e.AsCall().FunctionName())
}
