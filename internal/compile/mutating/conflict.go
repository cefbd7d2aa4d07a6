package mutating

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/google/cel-go/common/operators"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/patch"
	"github.com/bylaw-dev/bylaw/internal/compile/fuse"
	"github.com/bylaw-dev/bylaw/internal/compile/lower"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Conflict is a fault that only shows between two rules. It is held against the later one.
type Conflict struct {
	Unit                *lower.Unit
	Severity            diag.Severity
	ID, Message, Remedy string
}

// Conflicts finds the rules that undo others, and those whose order matters but cannot be kept.
func Conflicts(groups []fuse.Group) (found []Conflict) {
	for i, g := range groups {
		for j, other := range groups[:i+1] {
			if !slices.ContainsFunc(g.Targets, func(t policy.Target) bool { return meets(t, other.Targets) }) {
				continue
			}
			for k, u := range g.Units {
				earlier := other.Units
				if i == j {
					earlier = g.Units[:k]
				}
				found = append(found, between(earlier, u, i == j)...)
			}
		}
	}
	return found
}

func meets(t policy.Target, others []policy.Target) bool {
	return slices.ContainsFunc(others, func(other policy.Target) bool { return t.Covers(other) || other.Covers(t) })
}

func between(earlier []*lower.Unit, u *lower.Unit, ordered bool) (found []Conflict) {
	for _, other := range earlier {
		name := other.Source.Policy + "/" + other.Source.Rule
		if field, undoes := overwrites(u, other); undoes {
			found = append(found, Conflict{u, diag.Error, "conflicting-changes",
				fmt.Sprintf("this rule and %s set %s to different values for the same requests", name, field),
				"narrow the match of the one that applies later, or keep one"})
		} else if !ordered && other.Source.Bylaw != u.Source.Bylaw && (other.Mutation.Affects(u.Mutation) || u.Mutation.Affects(other.Mutation)) {
			found = append(found, Conflict{u, diag.Warning, "unordered-changes",
				fmt.Sprintf("this rule and %s may touch the same fields, and the API server runs their policies in no fixed order", name),
				"give both the same kinds, onError and source of parameters, so that they share a policy"})
		}
	}
	return found
}

// overwrites reports whether a unit sets a field to a constant wherever an earlier one sets it to another.
func overwrites(later, earlier *lower.Unit) (field string, found bool) {
	for _, mine := range later.Mutation.Operations {
		for _, theirs := range earlier.Mutation.Operations {
			if mine.Verb != patch.Set || theirs.Verb != patch.Set || !slices.Equal(mine.Path(), theirs.Path()) || !slices.Equal(mine.Spelt(), mine.Path()) {
				continue
			}
			a, isConstant := patch.Constant(mine.Value)
			b, isConstantToo := patch.Constant(theirs.Value)
			if isConstant && isConstantToo && !reflect.DeepEqual(a, b) && demands(earlier, theirs).IsSuperset(demands(later, mine)) &&
				len(policy.Intersect(earlier.Operations, later.Operations)) == len(earlier.Operations) {
				return mine.Path().String(), true
			}
		}
	}
	return "", false
}

// demands returns the tests that must all hold for an operation to be made.
func demands(u *lower.Unit, o patch.Operation) sets.Set[string] {
	tests := sets.New[string]()
	var add func(expr.Expr)
	add = func(test expr.Expr) {
		for _, term := range expr.Terms(operators.LogicalAnd, test) {
			if read, ok := expr.AsVariable(term); ok {
				add(u.Variables[read.Key].Tree)
			} else if !expr.IsBool(term, true) {
				tests.Insert(expr.Print(term))
			}
		}
	}
	add(expr.And(u.Applies, u.Mutation.Once, o.Test()))
	return tests
}
