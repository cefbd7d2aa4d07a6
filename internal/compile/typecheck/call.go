package typecheck

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/decls"
	"github.com/google/cel-go/common/operators"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// call checks a function or an operator, and returns what it can give.
func (c *checker) call(e expr.Expr, operands []value) value {
	switch function := e.AsCall().FunctionName(); {
	case function == "dyn":
		return value{}
	case function == operators.Has:
		return boolean
	case function == operators.LogicalAnd, function == operators.LogicalOr, function == operators.LogicalNot:
		for _, operand := range operands {
			c.test(operand)
		}
		return boolean
	case function == operators.Conditional:
		c.test(operands[0])
		return union(operands[1:]...)
	case function == operators.Equals, function == operators.NotEquals:
		c.equal(operands[0], operands[1], expr.Children(e)...)
		return boolean
	case function == operators.In:
		c.in(operands[0], operands[1], expr.Children(e))
		return boolean
	case function == "bool" && len(operands) == 1:
		c.asTest(operands[0])
		return boolean
	case expr.IsOrValue(e):
		return union(value{choices: operands[0].choices, path: operands[0].path}, operands[1])
	case function == "value" && len(operands) == 1:
		return value{choices: operands[0].choices, path: operands[0].path}
	case function == operators.Index, function == operators.OptIndex:
		return c.index(operands[0], function == operators.OptIndex)
	case c.misusesQuantity(function, operands):
		return value{}
	}
	for i, operand := range operands {
		if operand.every && len(operand.choices) > 1 && !c.asksTypes {
			for _, each := range operand.choices {
				c.overload(e, slices.Replace(slices.Clone(operands), i, i+1, value{choices: []choice{each}}))
			}
		}
	}
	return c.overload(e, operands)
}

// asTest checks bool(x), which the parser also puts around a test of unknown type. A label can hold "true".
func (c *checker) asTest(v value) {
	if !slices.ContainsFunc(v.choices, func(each choice) bool { return each.is(cel.StringType) && (each.entry || each.field == nil) }) {
		c.test(v)
	}
}

func (c *checker) index(of value, optional bool) value {
	inner := value{choices: of.choices, path: of.path}
	if !inner.canBe(listType) && !inner.canBe(mapType) {
		c.Errorf("wrong-type", c.at, "%s has no items", inner)
		return value{}
	}
	item := inner.items()
	if optional = optional || of.optional; optional && item.optional {
		return value{}
	}
	item.optional = item.optional || optional
	return item
}

// equal checks a comparison. The trees are those of its operands, or of the items that it compares with.
func (c *checker) equal(a, b value, trees ...expr.Expr) {
	if !a.canEqual(b) {
		c.Errorf("wrong-type", c.at, "%s never equals %s", a, b).Remedy = "write strings in quotes, and numbers and booleans without"
		return
	}
	for _, v := range []value{a, b} {
		if v.hasQuantity() && slices.ContainsFunc(trees, isRespelt) {
			c.quantityAsText(v, "the API server may spell it otherwise")
		}
	}
}

// isRespelt reports whether a literal is an amount that the API server stores as another text, as it stores 0.5 as "500m".
func isRespelt(e expr.Expr) bool {
	switch literal, _ := expr.AsLiteral(e); literal := literal.(type) {
	case int64, float64:
		return true
	case string:
		amount, err := resource.ParseQuantity(literal)
		return err == nil && amount.String() != literal
	}
	return false
}

func (c *checker) in(item, of value, trees []expr.Expr) {
	switch isList, isMap := of.canBe(listType), of.canBe(mapType); {
	case !isList && !isMap:
		c.Errorf("wrong-type", c.at, "`in` needs a list or a map, not %s", of).Remedy = "to look for text in a string, use contains()"
	case !isMap && trees[1].Kind() == ast.ListKind:
		c.equal(item, of.items(), expr.Children(trees[1])...)
	case !isMap:
		c.equal(item, of.items())
	case !isList:
		if key, constant := expr.AsString(trees[0]); constant {
			c.field(of, key)
		}
	}
}

// misusesQuantity reports a quantity that is ordered or calculated with as it is. In an object it is a string.
func (c *checker) misusesQuantity(function string, operands []value) bool {
	switch function {
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals,
		operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo:
	case operators.Add:
		// Joined to a string, it is meant as text.
		if slices.ContainsFunc(operands, func(v value) bool { return !v.hasQuantity() && v.canBe(cel.StringType) }) {
			return false
		}
	case "min", "max", "sum", "sort", "isSorted":
		if len(operands) != 1 {
			return false
		}
		operands = []value{operands[0].items()}
	default:
		return false
	}
	i := slices.IndexFunc(operands, value.hasQuantity)
	if i >= 0 {
		c.quantityAsText(operands[i], `"100Gi" sorts before "2Gi"`)
	}
	return i >= 0
}

func (c *checker) quantityAsText(v value, why string) {
	c.Errorf("quantity-as-text", c.at, "%s is a quantity, which CEL sees as text: %s", cmp.Or(v.path.String(), "the value"), why).Remedy =
		`use the keyword minimum or maximum, as in maximum: 2Gi, or compare amounts, as in quantity(self).compareTo(quantity("2Gi")) <= 0`
}

// overload looks for a declaration of the function that takes the operands.
func (c *checker) overload(e expr.Expr, operands []value) value {
	call := e.AsCall()
	name, isMethod := call.FunctionName(), call.IsMemberFunction()
	if isMethod && c.functions[call.Target().AsIdent()+"."+name] != nil {
		name, isMethod, operands = call.Target().AsIdent()+"."+name, false, operands[1:]
	}
	var results []value
	declared := false
	for _, o := range c.functions[name].OverloadDecls() {
		if o.IsMemberFunction() == isMethod && len(o.ArgTypes()) == len(operands) {
			if declared = true; takes(o, operands) {
				results = append(results, computed(o.ResultType()))
			}
		}
	}
	switch {
	case declared && len(results) == 0:
		kinds := make([]string, len(operands))
		for i, operand := range operands {
			kinds[i] = operand.String()
		}
		symbol, isOperator := operators.FindReverse(name)
		if !isOperator {
			symbol = name + "()"
		}
		c.Errorf("wrong-type", c.at, "%s does not work on %s", symbol, strings.Join(kinds, " and ")).Remedy =
			"convert with string(), int() or timestamp(), or ask for another field"
	case name == operators.Add && len(results) == 1 && results[0].canBe(listType):
		return collection(listType, itemsOfAll(operands)...)
	}
	return union(results...)
}

func takes(o *decls.OverloadDecl, operands []value) bool {
	for i, t := range o.ArgTypes() {
		if !operands[i].canBe(t) {
			return false
		}
	}
	return true
}

// itemsOfAll returns the items of the lists that have any.
func itemsOfAll(lists []value) (items []value) {
	for _, list := range lists {
		if len(list.choices) != 1 || list.choices[0] != (choice{computed: listType}) {
			items = append(items, list.items())
		}
	}
	return items
}
