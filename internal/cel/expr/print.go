package expr

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

// Print returns the text of a tree, on one line.
func Print(e Expr) string { return Wrap(AsPrinted(e), math.MaxInt) }

// Wrap returns the text of a tree as it is, with a line break after each && or || that ends past a width.
func Wrap(e Expr, width int) string {
	p := printer{width: width}
	p.Grow(8 * min(e.Size(), MaxSize))
	p.node(e)
	return p.String()
}

// AsPrinted returns the tree of the text that Print gives, which is the one to evaluate. It spells
// has(x.?a.b) as x.?a.?b.hasValue() where it is a whole branch of ?:, since there cel-go, and so
// the API server, gives an optional in place of a boolean.
func AsPrinted(e Expr) Expr {
	if e.calls&conditionalBit == 0 {
		return e
	}
	if e = MapChildren(e, AsPrinted); !IsCall(e, operators.Conditional) {
		return e
	}
	isCondition := true
	return MapChildren(e, func(operand Expr) Expr {
		if tested, ok := underHas(operand); ok && !isCondition && hasOptionalStep(tested) {
			operand = Method(Optional(tested.children[0], tested.name), "hasValue")
		}
		isCondition = false
		return operand
	})
}

var conditionalBit = bitsOf(operators.Conditional)

func hasOptionalStep(e Expr) bool {
	return IsCall(e, operators.OptSelect) || IsCall(e, operators.OptIndex) ||
		(e.Kind() == ast.SelectKind || IsCall(e, operators.Index)) && hasOptionalStep(e.children[0])
}

// printer writes what cel-go's parser.Unparse does.
type printer struct {
	strings.Builder
	width, lineStart int
}

// How loosely each operator holds its operands.
const (
	primary = iota
	unary
	product
	sum
	relation
	conjunction
	disjunction
	choice
)

func looseness(e Expr) int {
	switch e.AsCall().name {
	case operators.LogicalNot, operators.Negate:
		return unary
	case operators.Multiply, operators.Divide, operators.Modulo:
		return product
	case operators.Add, operators.Subtract:
		return sum
	case operators.Equals, operators.NotEquals, operators.In, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		return relation
	case operators.LogicalAnd:
		return conjunction
	case operators.LogicalOr:
		return disjunction
	case operators.Conditional:
		return choice
	}
	return primary
}

func (p *printer) text(parts ...string) {
	for _, part := range parts {
		p.WriteString(part)
	}
}

func (p *printer) node(e Expr) {
	switch e.Kind() {
	case ast.IdentKind:
		p.text(e.name)
	case ast.LiteralKind:
		p.literal(e.literal)
	case ast.SelectKind:
		p.operand(e.children[0], primary)
		p.text(".", quoteField(e.name))
	case ast.CallKind:
		p.call(e)
	case ast.ListKind:
		p.items(e, "[", len(e.children), "]", func(i int) { p.node(e.children[i]) })
	case ast.MapKind:
		p.items(e, "{", len(e.children)/2, "}", func(i int) {
			p.node(e.children[2*i])
			p.text(": ")
			p.node(e.children[2*i+1])
		})
	default:
		p.items(e, e.name+"{", len(e.children), "}", func(i int) {
			p.text(quoteField(e.marks.fields[i]), ": ")
			p.node(e.children[i])
		})
	}
}

func (p *printer) items(e Expr, open string, count int, end string, item func(int)) {
	p.text(open)
	for i := range count {
		if i > 0 {
			p.text(", ")
		}
		if e.isOptional(i) {
			p.text("?")
		}
		item(i)
	}
	p.text(end)
}

// operand writes a node, in parentheses if it is looser than its place allows.
func (p *printer) operand(e Expr, loosest int) { p.enclosed(e, looseness(e) > loosest) }

// part writes an operand of ?: or of a unary operator, which has parentheses wherever it has two arguments.
func (p *printer) part(e Expr) { p.enclosed(e, len(e.AsCall().Args()) > 1) }

func (p *printer) enclosed(e Expr, parentheses bool) {
	if !parentheses {
		p.node(e)
		return
	}
	p.text("(")
	p.node(e)
	p.text(")")
}

func (p *printer) call(e Expr) {
	operands := e.children
	switch level := looseness(e); {
	case level == choice:
		p.part(operands[0])
		p.text(" ? ")
		p.part(operands[1])
		p.text(" : ")
		p.part(operands[2])
	case level == unary:
		p.text(e.name[:1])
		p.enclosed(operands[0], len(operands[0].AsCall().Args()) > 1 || looseness(operands[0]) == unary && operands[0].name != e.name)
	case level >= conjunction:
		p.operand(operands[0], level)
		p.junction(e.name)
		p.operand(operands[1], level)
	case level > primary:
		p.operand(operands[0], level)
		p.text(" ", strings.Trim(e.name, "_@"), " ")
		p.operand(operands[1], level-1)
	case e.name == operators.OptSelect:
		p.operand(operands[0], primary)
		p.text(".?", quoteField(string(operands[1].literal.(types.String))))
	case e.name == operators.Index, e.name == operators.OptIndex:
		p.operand(operands[0], primary)
		p.text(e.name[1 : len(e.name)-2])
		p.node(operands[1])
		p.text("]")
	default:
		if e.method {
			p.operand(operands[0], primary)
			p.text(".")
		}
		p.text(e.name)
		args := e.AsCall().Args()
		p.items(e, "(", len(args), ")", func(i int) { p.node(args[i]) })
	}
}

func (p *printer) junction(operator string) {
	after := " "
	if p.Len()-p.lineStart+len(operator) >= p.width {
		p.lineStart, after = p.Len(), "\n"
	}
	p.text(" ", operator[1:3], after)
}

func (p *printer) literal(value ref.Val) {
	switch value := value.(type) {
	case types.String:
		p.text(strconv.Quote(string(value)))
	case types.Null:
		p.text("null")
	case types.Double:
		number := strconv.FormatFloat(float64(value), 'g', -1, 64)
		if p.text(number); !strings.ContainsAny(number, ".eE") {
			p.text(".0")
		}
	case types.Uint:
		p.text(strconv.FormatUint(uint64(value), 10), "u")
	case types.Bytes:
		p.text(`b"`)
		for _, octet := range value {
			p.text(fmt.Sprintf(`\%03o`, octet))
		}
		p.text(`"`)
	default:
		p.text(fmt.Sprint(value.Value()))
	}
}

func quoteField(name string) string {
	if !isWord(name) || name == "in" {
		return "`" + name + "`"
	}
	return name
}
