package meter

import (
	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// price is what a function costs at most, beyond callCost, for each byte or item of some values.
type price struct {
	first, second, result float64
	// pattern is paid for each byte of the second operand, times the cost of reading the first.
	pattern float64
	// smaller is paid for the smaller one of two operands, so either gives a bound.
	smaller float64
}

const (
	// callCost covers a call and the rounding up of its price, or an index and the selections that lead to it.
	callCost = 3
	// selectCost covers a selection, and what it takes to select from a computed value.
	selectCost = 2
	// scan is the cost of reading a byte of a text.
	scan = common.StringTraversalCostFactor
)

// prices holds the functions that policies use most, after cel-go's and the API server's estimators.
var prices = map[string]price{
	operators.LogicalAnd: {}, operators.LogicalOr: {}, operators.LogicalNot: {}, operators.Conditional: {}, operators.NotStrictlyFalse: {},
	operators.Subtract: {}, operators.Multiply: {}, operators.Divide: {}, operators.Modulo: {}, operators.Negate: {},
	operators.Index: {}, operators.OptIndex: {}, operators.OptSelect: {}, "hasValue": {}, "value": {}, "orValue": {},
	"size": {}, "type": {}, "dyn": {}, "bool": {}, "int": {}, "double": {},
	"asApproximateFloat": {}, "compareTo": {}, "isGreaterThan": {}, "isLessThan": {},

	operators.Equals: {smaller: scan}, operators.NotEquals: {smaller: scan},
	operators.Less: {smaller: scan}, operators.LessEquals: {smaller: scan},
	operators.Greater: {smaller: scan}, operators.GreaterEquals: {smaller: scan},
	operators.In: {second: 1}, operators.Add: {first: scan, second: scan},

	"string": {first: scan}, "bytes": {first: scan}, "format": {first: scan}, "strings.quote": {first: scan},
	"lowerAscii": {first: scan}, "upperAscii": {first: scan}, "substring": {first: scan}, "trim": {first: scan},
	"quantity": {first: scan}, "isQuantity": {first: scan},
	"startsWith": {second: scan}, "endsWith": {second: scan},
	"replace": {first: 2 * scan}, "split": {first: 2 * scan}, "join": {result: 2 * scan},

	"contains": {pattern: scan},
	"matches":  {pattern: common.RegexStringLengthCostFactor},
	"find":     {pattern: common.RegexStringLengthCostFactor},
	"findAll":  {pattern: common.RegexStringLengthCostFactor},
}

// rate is what is paid for a size, and for its square.
type rate struct{ linear, square float64 }

func (r rate) of(size float64) float64 { return (r.linear + r.square*size) * size }

// bounder splits the cost of an expression into a fixed part, and rates to pay on the sizes of values.
type bounder struct {
	typed *ast.AST
	// rates holds the rate of each call of chargeFunction, by its ID.
	rates map[int64]rate
	// unpriced is set if the expression does something that has no price.
	unpriced bool
}

// chargeFunction is the call that is put around a value whose size has to be paid for.
const chargeFunction = "@charge"

var factory = ast.NewExprFactory()

// bound returns the fixed part of an expression's cost, and puts charges into it for the rest.
func (b *bounder) bound(e ast.Expr) (fixed float64) {
	switch e.Kind() {
	case ast.LiteralKind:
	case ast.IdentKind:
		return common.SelectAndIdentCost
	case ast.SelectKind:
		return selectCost + b.bound(e.AsSelect().Operand())
	case ast.CallKind:
		return b.call(e)
	case ast.ListKind:
		for _, item := range e.AsList().Elements() {
			fixed = max(fixed, common.ListCreateBaseCost) + b.bound(item)
		}
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			fixed = max(fixed, common.MapCreateBaseCost) + b.bound(entry.AsMapEntry().Key()) + b.bound(entry.AsMapEntry().Value())
		}
	case ast.ComprehensionKind:
		loop := e.AsComprehension()
		condition := b.bound(loop.LoopCondition())
		fixed = b.bound(loop.IterRange()) + b.bound(loop.AccuInit()) + condition + b.bound(loop.Result())
		return fixed + b.charge(loop.IterRange(), rate{linear: condition + b.bound(loop.LoopStep())})
	default:
		b.unpriced = true
	}
	return fixed
}

func (b *bounder) call(e ast.Expr) float64 {
	call := e.AsCall()
	operands := call.Args()
	if call.IsMemberFunction() {
		operands = append([]ast.Expr{call.Target()}, operands...)
	}
	p, priced := prices[call.FunctionName()]
	if !priced {
		b.unpriced = true
		return 0
	}
	fixed := float64(callCost)
	for _, operand := range operands {
		fixed += b.bound(operand)
	}
	first, second := operands[0], operands[min(1, len(operands)-1)]
	length, isWritten := writtenSize(second)
	switch {
	case p.pattern > 0 && isWritten:
		perScan := length*p.pattern + 1
		return fixed + 2*perScan + b.charge(first, rate{linear: scan * perScan})
	case p.pattern > 0:
		// The product of two sizes is at most the mean of their squares.
		square := scan * p.pattern / 2
		return fixed + b.charge(first, rate{scan, square}) + b.charge(second, rate{2 * p.pattern, square})
	case p.smaller > 0 && isWritten:
		return fixed + length*p.smaller
	case call.FunctionName() == operators.Add && b.typed.GetType(e.ID()).Kind() == types.ListKind:
		return fixed
	}
	return fixed + b.charge(first, rate{linear: p.first + p.smaller}) + b.charge(second, rate{linear: p.second}) + b.charge(e, rate{linear: p.result})
}

// charge has the size of a value paid for. It returns the cost if the text shows the size, and else puts a charge around the value.
func (b *bounder) charge(e ast.Expr, r rate) float64 {
	if size, isWritten := writtenSize(e); isWritten || r.linear == 0 {
		return r.of(size)
	}
	id := e.ID()
	if _, charged := b.rates[id]; !charged {
		inner := factory.NewUnspecifiedExpr(-id)
		inner.SetKindCase(e)
		b.typed.SetType(-id, b.typed.GetType(id))
		if reference, ok := b.typed.ReferenceMap()[id]; ok {
			b.typed.SetReference(-id, reference)
			delete(b.typed.ReferenceMap(), id)
		}
		e.SetKindCase(factory.NewCall(id, chargeFunction, inner))
	}
	b.rates[id] = rate{b.rates[id].linear + r.linear, b.rates[id].square + r.square}
	return 0
}

// writtenSize returns the size of a literal, a list or a map. Those stay as they are, since cel-go optimizes constants.
func writtenSize(e ast.Expr) (size float64, ok bool) {
	switch e.Kind() {
	case ast.LiteralKind:
		return sizeOf(e.AsLiteral()), true
	case ast.ListKind:
		return float64(max(1, e.AsList().Size())), true
	case ast.MapKind:
		return float64(max(1, e.AsMap().Size())), true
	case ast.CallKind:
		if e.AsCall().FunctionName() == "dyn" {
			return writtenSize(e.AsCall().Args()[0])
		}
	}
	return 0, false
}
