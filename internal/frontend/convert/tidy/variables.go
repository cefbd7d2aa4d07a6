package tidy

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// mostAdded bounds the variables that one bylaw gains, and with them the work.
const mostAdded = 64

// parts calls a function for each node of a tree that a variable can stand for: one that reads neither
// `self` nor the variable of a loop around it. It also gives the node's parent.
func parts(root expr.Expr, visit func(part, parent expr.Expr)) {
	var walk func(e, parent expr.Expr, bound []string)
	walk = func(e, parent expr.Expr, bound []string) {
		_, _, inPath := expr.AsAccess(parent)
		if isWorthAName(e) && (!inPath || !expr.IsCall(e, operators.Index)) && !expr.Reads(e, bound...) {
			visit(e, parent)
		}
		inner := slices.Concat(bound, expr.LoopVariables(e))
		for i, child := range expr.Children(e) {
			if i == 0 {
				walk(child, e, bound)
			} else {
				walk(child, e, inner)
			}
		}
	}
	walk(root, expr.Null, unnamed)
}

// unnamed holds what no new variable may read.
var unnamed = []string{policy.NameSelf, policy.NameOldSelf}

// operandName matches the names under which a translator computes a long operand once, by a loop over a list of it alone.
var operandName = regexp.MustCompile(`^(left|right|argument)[0-9]*$`)

// unbind writes out each such operand that reads none of the bound names, so that it becomes a variable instead.
func unbind(e expr.Expr, bound []string) expr.Expr {
	names, operands := expr.LoopVariables(e), expr.Children(e)
	if (expr.IsCall(e, operators.All) || expr.IsCall(e, operators.Exists)) && len(names) == 1 && operandName.MatchString(names[0]) && operands[0].Kind() == ast.ListKind {
		if items := expr.Children(operands[0]); len(items) == 1 && isWorthAName(items[0]) && !expr.Reads(items[0], bound...) {
			return unbind(expr.Substitute(operands[2], map[string]expr.Expr{names[0]: items[0]}), bound)
		}
	}
	return expr.MapChildren(e, func(child expr.Expr) expr.Expr { return unbind(child, slices.Concat(bound, names)) })
}

// valueFunctions give a value that loses nothing in a variable, as an optional or a quantity would lose its type.
var valueFunctions = []string{
	operators.Add, operators.Filter, operators.Map, "orValue", "string", "size", "split", "join", "find", "findAll", "replace", "lowerAscii", "upperAscii",
	"asList", "registry", "repository", "tag", "digest",
}

func isTest(e expr.Expr) bool {
	return e.Kind() == ast.CallKind && (expr.IsBoolean(e) || slices.Contains([]string{"like", "anyLike", "isScalar", "isEmpty", "isNumeric", "isDuration"}, e.AsCall().FunctionName()))
}

func isOptional(e expr.Expr) bool {
	return expr.IsCall(e, operators.OptSelect) || expr.IsCall(e, operators.OptIndex)
}

func isWorthAName(e expr.Expr) bool {
	_, isText := expr.AsString(e)
	_, _, isFixedKey := expr.AsAccess(e)
	isEntry := expr.IsCall(e, operators.Index) && !isFixedKey && !expr.Contains(e, isOptional)
	return isText || isEntry || isTest(e) || e.Kind() == ast.ListKind || expr.IsCall(e, operators.Conditional) ||
		e.Kind() == ast.CallKind && slices.Contains(valueFunctions, e.AsCall().FunctionName())
}

// nameRepeats gives a variable to each part that is written out several times, the longest first.
func (b *bylaw) nameRepeats() {
	const shortestValue, shortestTest = 30, 60
	for len(b.added) < mostAdded {
		var best, bestParent expr.Expr
		counts, bestLength := map[string]int{}, 0
		for _, p := range b.places {
			parts(p.tree, func(part, parent expr.Expr) {
				text, shortest := expr.Print(part), shortestValue
				if isTest(part) {
					shortest = shortestTest
				}
				if counts[text]++; len(text) >= shortest && (counts[text]-1)*len(text) >= shortest*3/2 && len(text) > bestLength {
					best, bestParent, bestLength = part, parent, len(text)
				}
			})
		}
		if best == nil {
			return
		}
		b.name(best, bestParent)
	}
}

// shorten moves the parts of a long expression into variables until it is short, or has no more.
func (b *bylaw) shorten(p *place) {
	const shortest = 50
	for len(p.text()) > longest && len(b.added) < mostAdded {
		var best, bestParent expr.Expr
		bestScore := 0
		parts(p.tree, func(part, parent expr.Expr) {
			length := len(expr.Print(part))
			if part == p.tree || length < shortest || continues(part, parent) {
				return
			}
			// The best part is the longest that is short itself, and a test says more than a value.
			// Of the parts that are too long, it is the innermost.
			score := length
			if laidOut := len(Layout(part)); laidOut > longest {
				score = -laidOut
			} else if !isTest(part) {
				score /= 2
			}
			if best == nil || score > bestScore {
				best, bestParent, bestScore = part, parent, score
			}
		})
		if best != nil {
			b.name(best, bestParent)
		} else if !b.halve(p) {
			return
		}
	}
}

// continues reports whether a node only groups some terms of its parent.
func continues(part, parent expr.Expr) bool {
	return part.Kind() == ast.CallKind && junctions[part.AsCall().FunctionName()] != nil && expr.IsCall(parent, part.AsCall().FunctionName())
}

// halve names the longest run of short terms that is a part of an expression, and reports whether there is one.
func (b *bylaw) halve(p *place) bool {
	var best expr.Expr
	parts(p.tree, func(part, parent expr.Expr) {
		if continues(part, parent) && (best == nil || len(expr.Print(part)) > len(expr.Print(best))) {
			best = part
		}
	})
	if best != nil {
		b.name(best, expr.Null)
	}
	return best != nil
}

// name makes a variable of a part, and reads it wherever the part stands. Its number is not final.
func (b *bylaw) name(part, parent expr.Expr) {
	name := nameFor(part, parent) + "_" + strconv.Itoa(len(b.added))
	for b.declares(name) {
		name += "0"
	}
	for _, p := range b.places {
		p.tree = replace(p.tree, part, expr.Variable(name))
	}
	variable := &place{tree: part, write: func(string) {}}
	b.places, b.added[name] = append(b.places, variable), variable
}

// declares reports whether the bylaw had a variable before it was tidied.
func (b *bylaw) declares(name string) bool {
	return slices.ContainsFunc(b.spec.Variables, func(v v1alpha1.Variable) bool { return v.Name == name })
}

// numberVariables gives the new variables their final names. Those that share one are numbered in the order of their use.
func (b *bylaw) numberVariables() {
	final, renamed := map[string]*place{}, map[string]string{}
	var rename func(e expr.Expr) expr.Expr
	rename = func(e expr.Expr) expr.Expr {
		read, ok := expr.AsVariable(e)
		variable := b.added[read.Key]
		if !ok || variable == nil {
			return expr.MapChildren(e, rename)
		}
		if renamed[read.Key] == "" {
			variable.tree = rename(variable.tree)
			name := expr.Unused(read.Key[:strings.LastIndex(read.Key, "_")], func(name string) bool { return final[name] != nil || b.declares(name) })
			final[name], renamed[read.Key], b.order = variable, name, append(b.order, name)
		}
		return expr.Variable(renamed[read.Key])
	}
	for _, p := range b.places[:len(b.places)-len(b.added)] {
		p.tree = rename(p.tree)
	}
	b.added = final
}

// replace puts one tree in place of another, but not within a loop that gives one of their names another meaning.
func replace(e, part, with expr.Expr) expr.Expr {
	if expr.Same(e, part) {
		return with
	}
	if bound := expr.LoopVariables(e); len(bound) > 0 && expr.Reads(expr.List(part, with), bound...) {
		return e
	}
	return expr.MapChildren(e, func(child expr.Expr) expr.Expr { return replace(child, part, with) })
}
