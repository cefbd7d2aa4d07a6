package term

import (
	"fmt"
	"sync/atomic"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// IDUnsupported is the id of the diagnostic for Rego that CEL cannot express.
const IDUnsupported = "unsupported-rego"

// Refuse gives up on a translation, at a place in the Rego, which may be nil. It does not return.
func Refuse(at *ast.Location, id, format string, args ...any) {
	symbolic.RefuseAt(pathOf(at), id, format, args...)
}

// pathOf returns a place as the path of a fault: the file, and then the row.
func pathOf(at *ast.Location) fieldpath.Path {
	if at == nil {
		return nil
	}
	return fieldpath.Of(at.File).Index(at.Row)
}

// PlaceOf returns the file and row that a fault was given. They are empty if it was given none.
func PlaceOf(fault *symbolic.Fault) (file string, row int) {
	if len(fault.Path) != 2 {
		return "", 0
	}
	return fault.Path[0].Key, fault.Path[1].Index
}

const unknownMark = "@unknown"

// serial keeps unknown values apart, so that none is taken to equal another. It never shows in a result.
var serial atomic.Int64

// Unknown returns a tree that stands for a value that CEL cannot compute. It stops a translation
// only if a verdict turns out to depend on it. Its kind must be known all the same.
func Unknown(at *ast.Location, format string, args ...any) expr.Expr {
	if at == nil {
		at = &ast.Location{}
	}
	return expr.Call(unknownMark, expr.String(fmt.Sprintf(format, args...)), expr.String(at.File), expr.Int(int64(at.Row)), expr.Int(serial.Add(1)))
}

// FindUnknown returns the fault for the first unknown value in a tree, or nil.
func FindUnknown(e expr.Expr) *symbolic.Fault {
	for node := range expr.Nodes(e) {
		if expr.IsCall(node, unknownMark) {
			args := expr.Children(node)
			reason, _ := expr.AsString(args[0])
			file, _ := expr.AsString(args[1])
			row, _ := args[2].AsLiteral().Value().(int64)
			return &symbolic.Fault{ID: IDUnsupported, Severity: diag.Unsupported, Message: reason, Path: pathOf(&ast.Location{File: file, Row: int(row)})}
		}
	}
	return nil
}
