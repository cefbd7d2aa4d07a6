// Package condition translates the conditions of Kyverno's preconditions and deny rules into CEL.
package condition

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/jmespath"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Result is what some conditions come to.
type Result struct {
	// Holds may be read only where Fails is false.
	Holds expr.Expr
	// Fails tests whether a variable that Kyverno gets as far as is an error.
	Fails expr.Expr
	// Messages holds the messages that the conditions have for when they hold.
	Messages []Message
}

// Message is the message of one condition, and when it is shown.
type Message struct {
	When expr.Expr
	Text string
}

// operatorsByName lists every operator. Each takes the key and the value.
var operatorsByName = map[string]func(key, value symbolic.Value) expr.Expr{
	"Equals": equals, "Equal": equals, "NotEquals": notEquals, "NotEqual": notEquals,

	"AnyIn": membership{anyKey: true}.test, "AnyNotIn": membership{anyKey: true, negated: true}.test,
	"AllIn": membership{}.test, "AllNotIn": membership{negated: true}.test,
	"In": membership{legacy: true}.test, "NotIn": membership{legacy: true, anyKey: true, negated: true}.test,

	"GreaterThan": ordering(operators.Greater), "GreaterThanOrEquals": ordering(operators.GreaterEquals),
	"LessThan": ordering(operators.Less), "LessThanOrEquals": ordering(operators.LessEquals),

	"DurationGreaterThan": durationOrdering(operators.Greater), "DurationGreaterThanOrEquals": durationOrdering(operators.GreaterEquals),
	"DurationLessThan": durationOrdering(operators.Less), "DurationLessThanOrEquals": durationOrdering(operators.LessEquals),
}

// Translate reads the conditions that were written at a path: nothing, which holds; a map with
// `any` and `all`; or a list, all of which must hold. It gives up with a symbolic.Fault.
func Translate(context jmespath.Context, at fieldpath.Path, written any) Result {
	if _, isList := written.([]any); isList || written == nil {
		return sequence(context, at, written, false)
	}
	block := fields(at, written, "any", "all")
	all := sequence(context, at.Key("all"), block["all"], false)
	if block["any"] == nil {
		return all
	}
	some := sequence(context, at.Key("any"), block["any"], true)
	return Result{expr.And(some.Holds, all.Holds), expr.Or(some.Fails, all.Fails), slices.Concat(some.Messages, all.Messages)}
}

// sequence goes through a list of conditions until one has the deciding value.
func sequence(context jmespath.Context, at fieldpath.Path, written any, deciding bool) Result {
	list, ok := written.([]any)
	if !ok && written != nil {
		symbolic.RejectAt(at, "wrong-type", "conditions must be a list")
	}
	result, reached := Result{Fails: expr.False}, expr.True
	var failures []expr.Expr
	var undecided []expr.Expr
	for i, item := range list {
		c := symbolic.At(at.Index(i), func() Result { return one(context, at.Index(i), item) })
		goesOn := c.Holds
		if deciding {
			goesOn = simplify.Not(c.Holds)
		}
		for _, message := range c.Messages {
			message.When = simplify.If(expr.Bool(deciding), expr.And(reached, c.Holds), expr.True)
			result.Messages = append(result.Messages, message)
		}
		failures, undecided = append(failures, c.Fails), append(undecided, goesOn)
		reached = symbolic.Bounded(expr.And(reached, goesOn))
	}
	for i := range slices.Backward(list) {
		result.Fails = symbolic.Bounded(expr.Or(failures[i], expr.And(undecided[i], result.Fails)))
	}
	if result.Holds = reached; deciding {
		result.Holds = simplify.Not(reached)
	}
	return result
}

func one(context jmespath.Context, at fieldpath.Path, written any) Result {
	c := fields(at, written, "key", "operator", "value", "message")
	name, _ := c["operator"].(string)
	names := slices.Sorted(maps.Keys(operatorsByName))
	i := slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(known, name) })
	if i < 0 {
		symbolic.RejectAt(at.Key("operator"), "invalid-value", "%s", suggest("there is no operator", name, names))
	}
	key := symbolic.At(at.Key("key"), func() jmespath.Result { return context.Substitute(c["key"]) })
	if strings.HasSuffix(names[i], "In") {
		context = context.ForSet()
	}
	value := symbolic.At(at.Key("value"), func() jmespath.Result { return context.Substitute(c["value"]) })
	result := Result{Holds: expr.False, Fails: simplify.Simplify(expr.Or(key.Fails, value.Fails))}
	if !expr.IsBool(result.Fails, true) {
		holds := key.OnceForAllKinds("left", func(key symbolic.Value) expr.Expr {
			return value.OnceForAllKinds("right", func(value symbolic.Value) expr.Expr { return operatorsByName[names[i]](key, value) })
		})
		result.Holds = simplify.Simplify(symbolic.Bounded(holds), simplify.Not(result.Fails))
	}
	if message, _ := c["message"].(string); message != "" {
		result.Messages = []Message{{Text: message}}
	}
	return result
}

// fields returns a map that has no other keys than the known ones.
func fields(at fieldpath.Path, written any, known ...string) map[string]any {
	found, ok := written.(map[string]any)
	if !ok {
		symbolic.RejectAt(at, "wrong-type", "expected a map with the keys %s", strings.Join(known, ", "))
	}
	for _, key := range slices.Sorted(maps.Keys(found)) {
		if !slices.Contains(known, key) {
			symbolic.RejectAt(at.Key(key), "unknown-field", "%s", suggest("there is no field", key, known))
		}
	}
	return found
}

func suggest(fault, name string, known []string) string {
	return strings.TrimSuffix(fault+` "`+name+`"; `+diag.Suggest(name, known), "; ")
}
