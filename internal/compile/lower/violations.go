package lower

import (
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/ast"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// listing is a way to gather violations. The API server gets lines of text and the offline
// evaluator gets data, from the same walk.
type listing struct {
	none expr.Expr
	one  func(path, message expr.Expr) expr.Expr
	// merge makes one listing of a list of them.
	merge func(list expr.Expr) expr.Expr
}

// asLines lists each violation as "title: path: message", the help, and a line break.
func asLines(title, help string) listing {
	return listing{
		none: expr.String(""),
		one: func(path, message expr.Expr) expr.Expr {
			if read, _ := expr.AsVariable(path); read.Key == view.TemplateVariable {
				path = expr.Variable(view.TitleVariable)
			} else if text, constant := expr.AsString(path); !constant || text != "" {
				path = expr.Concat(path, expr.String(": "))
			}
			if text, constant := expr.AsString(message); constant {
				message = expr.String(policy.OneLine(text))
			} else {
				message = expr.Template(`_0.replace("\n", " ")`, message)
			}
			return expr.Concat(expr.String(title+": "), path, message, expr.String(help+"\n"))
		},
		merge: func(list expr.Expr) expr.Expr { return expr.Method(list, "join") },
	}
}

// asData lists violations as Clause.Violations describes.
var asData = listing{
	none:  expr.Map(),
	one:   func(path, message expr.Expr) expr.Expr { return expr.Template(`{_0: _1}`, path, message) },
	merge: func(list expr.Expr) expr.Expr { return list },
}

// violations lists the values that do not pass, each with its concrete path. It is asked only once the
// walk's test has failed, so a single value is not tested again.
func (w walk) violations(passes expr.Expr, title, help string) (lines, data expr.Expr) {
	if len(w.Loops) == 0 {
		passes = expr.False
	}
	path, message := w.concretePath(), w.complaint()
	return w.list(asLines(title, help), passes, path, message), w.list(asData, passes, path, message)
}

// complaint returns what to say of the value at the cursor.
func (w walk) complaint() expr.Expr {
	switch {
	case w.Missing == nil:
		return w.at(w.Message)
	case w.Missing == w.Message, expr.IsBool(w.Holds, true):
		return w.at(w.Missing)
	}
	return expr.If(w.present(), w.at(w.Message), w.at(w.Missing))
}

func (w walk) list(as listing, passes, path, message expr.Expr) expr.Expr {
	found := as.one(path, message)
	if w.Several {
		several, name := expr.Template(`_0.split("\n")`, message), expr.Fresh("message", path)
		found = as.merge(expr.Loop(several, "map", name, as.one(path, expr.Ident(name))))
		if as.none.Kind() == ast.MapKind {
			found = expr.Dyn(found) // It is a list, and the other branch a map.
		}
	}
	list := expr.If(passes, as.none, found)
	for depth, l := range slices.Backward(w.Loops) {
		if l.Of.Shape() == schema.List && w.Version.Has(expr.TwoVariableLoops) {
			list = expr.Method(w.listed(depth), "transformList", indexVariable(depth), expr.Ident(w.names[depth]), list)
		} else {
			list = expr.Loop(w.listed(depth), "map", w.names[depth], list)
		}
		list = as.merge(list)
		if l.Containers {
			list = as.merge(expr.Loop(expr.Strings(w.view.ContainerLists()...), "map", sectionVariable, list))
		}
	}
	return list
}

// sectionVariable names one of a pod's lists of containers.
const sectionVariable = "section"

func indexVariable(depth int) expr.Expr { return expr.Ident("i" + strconv.Itoa(depth+1)) }

// listed is the collection of a loop, except that containers come one list at a time.
func (w walk) listed(depth int) expr.Expr {
	if w.Loops[depth].Containers {
		return expr.Template("_0.?spec[?_1].orValue([])", w.Subject(), expr.Ident(sectionVariable))
	}
	return w.collections[depth]
}

// concretePath returns the text of the path to the cursor, with indexes and keys in place of [*].
func (w walk) concretePath() expr.Expr {
	var parts []expr.Expr
	steps := func(path fieldpath.Path) {
		if len(parts) == 0 {
			parts = append(parts, w.view.Locate(path))
		} else {
			parts = append(parts, expr.String(strings.TrimPrefix(slices.Concat(policy.SpecPath, path).String(), "spec")))
		}
	}
	for depth, l := range w.Loops {
		if l.Containers {
			steps(policy.SpecPath)
			parts = append(parts, expr.String("."), expr.Ident(sectionVariable))
		} else {
			steps(l.Steps)
		}
		variable := expr.Ident(w.names[depth])
		index := indexVariable(depth)
		if l.Of.Shape() != schema.List || !w.Version.Has(expr.TwoVariableLoops) {
			index = expr.Method(w.listed(depth), "indexOf", variable) // Equal items all get the index of the first.
		}
		key := expr.Template(`_0.matches(_1) ? "." + _0 : "[" + strings.quote(_0) + "]"`, variable, expr.String("^"+fieldpath.PlainKey+"$"))
		parts = append(parts, l.Either(w.collections[depth], key, expr.Template(`"[" + string(_0) + "]"`, index)))
	}
	steps(slices.Concat(w.Tail, w.Below))
	return expr.Concat(parts...)
}
