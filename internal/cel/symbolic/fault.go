package symbolic

import (
	"fmt"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Fault is why a translation was given up.
//
// Values are worked out lazily, deep inside the closures of whatever reads them, so a fault
// unwinds the stack as far as Catch, as a parser's bail-out does.
type Fault struct {
	ID       string
	Severity diag.Severity
	Message  string
	// Path is the innermost place that At was told of.
	Path fieldpath.Path
}

// Error returns the message.
func (f *Fault) Error() string { return f.Message }

// Refuse gives up on something sound that the API server cannot do.
func Refuse(id, format string, args ...any) { RefuseAt(nil, id, format, args...) }

// Reject gives up on something that is wrong.
func Reject(id, format string, args ...any) { RejectAt(nil, id, format, args...) }

// Catch runs a translation, and returns the fault that ended it, if any.
func Catch(translate func()) (fault *Fault) {
	defer func() {
		if cause := recover(); cause != nil {
			var ours bool
			if fault, ours = cause.(*Fault); !ours {
				panic(cause)
			}
		}
	}()
	translate()
	return nil
}

// At runs the translation of what was written at a path, which a fault then names.
func At[T any](path fieldpath.Path, translate func() T) (result T) {
	if fault := Catch(func() { result = translate() }); fault != nil {
		if fault.Path == nil {
			fault.Path = path
		}
		panic(fault)
	}
	return result
}

// maxNodes is about as many as fit in the API server's limit on one expression.
const maxNodes = 25_000

// Bounded returns a tree, unless it has grown too large. Trees share nodes, so that a few steps
// can make one that would take for ever to print.
func Bounded(e expr.Expr) expr.Expr {
	if e.Size() > maxNodes {
		TooLarge()
	}
	return e
}

// TooLarge gives up on a translation that has outgrown its limits.
func TooLarge() {
	Refuse("too-complex", "the translation would not fit in the API server's limit of %d characters for an expression", expr.MaxSize)
}

// RejectAt is Reject for what was written at a path.
func RejectAt(path fieldpath.Path, id, format string, args ...any) {
	panic(&Fault{ID: id, Severity: diag.Error, Message: fmt.Sprintf(format, args...), Path: path})
}

// RefuseAt is Refuse for what was written at a path.
func RefuseAt(path fieldpath.Path, id, format string, args ...any) {
	panic(&Fault{ID: id, Severity: diag.Unsupported, Message: fmt.Sprintf(format, args...), Path: path})
}
