package term

import (
	"fmt"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

// Refusal is something that CEL cannot do. It stands in a tree like a value, and so stops a
// translation only if a verdict turns out to depend on it.
type Refusal struct {
	// ID is the id of the diagnostic.
	ID, Reason string
	// File and Row are the place in the Rego. They are empty if it is not known.
	File string
	Row  int
}

// IDUnsupported is the id of the diagnostic for Rego that CEL cannot express.
const IDUnsupported = "unsupported-rego"

const refusalMark = "@refusal"

// Refuse returns a tree that stands for a refusal. The place may be nil.
func Refuse(at *ast.Location, id, format string, args ...any) expr.Expr {
	if at == nil {
		at = &ast.Location{}
	}
	return expr.Call(refusalMark, expr.String(id), expr.String(fmt.Sprintf(format, args...)), expr.String(at.File), expr.Int(int64(at.Row)))
}

// Refused returns values that cannot be known, nor even whether there are any.
func Refused(refusal expr.Expr) Values {
	return Each(Of(refusal, symbolic.AnyKind)).If(refusal)
}

// FindRefusal returns the first refusal in a tree, or nil.
func FindRefusal(e expr.Expr) *Refusal {
	for node := range expr.Nodes(e) {
		if !expr.IsCall(node, refusalMark) {
			continue
		}
		var r Refusal
		args := expr.Children(node)
		r.ID, _ = expr.AsString(args[0])
		r.Reason, _ = expr.AsString(args[1])
		r.File, _ = expr.AsString(args[2])
		row, _ := args[3].AsLiteral().Value().(int64)
		r.Row = int(row)
		return &r
	}
	return nil
}
