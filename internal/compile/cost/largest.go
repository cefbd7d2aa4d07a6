package cost

import (
	"github.com/google/cel-go/common/ast"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// MaxWorst is the most that the rules of one policy may cost on the Largest object. The API server
// refuses a request that exhausts a binding's budget, and pays for each rule again in its message.
const MaxWorst = celconfig.RuntimeCELCostBudget/2 - celconfig.PerCallLimit/10

// What the largest object that etcd stores can hold.
const (
	mostBytes           = 3 << 19
	mostAnnotationBytes = 256 << 10
	mostItems           = 100_000
)

// Largest estimates costs on the largest object that an API server stores, so that rules which
// admit it one by one also admit it when they share a budget.
type Largest struct {
	// Variable returns the tree of a variable.
	Variable func(id string) expr.Expr
	// PodKeys is nil unless the object is or holds a pod. It then holds the keys that the rule reads.
	// A pod's lists are weighed on LargePod instead: nearly every rule goes over them, so to allow
	// for 100,000 containers would be to fuse no more than four rules.
	PodKeys map[string]bool
	// TextsOnly leaves out the turns of all loops. Those over labels are always left out.
	TextsOnly bool
}

// Cost returns the cost of one expression, which the API server stops at its limit.
func (l Largest) Cost(e expr.Expr) int {
	children, total := expr.Children(e), 0
	for _, child := range children[min(1, len(children)):] {
		total += l.Cost(child)
	}
	switch {
	case len(children) == 0:
		return 0
	case expr.IsLoop(e):
		total = l.loop(e, total)
	case e.Kind() == ast.CallKind:
		// To go through a text costs a tenth of its length.
		if n := passes(e); n > 0 {
			total += n * l.bytes(children[0]) / 10
		}
	}
	return min(total+l.Cost(children[0]), celconfig.PerCallLimit)
}

// loop returns the cost of a loop whose body costs so much for the texts that it goes through.
func (l Largest) loop(e expr.Expr, body int) int {
	children := expr.Children(e)
	switch over := l.source(children[0]); {
	case over.Kind() == ast.ListKind:
		return body * len(expr.Children(over))
	case l.TextsOnly, l.PodKeys != nil, expr.Keys(over)["labels"], over.Kind() == ast.MapKind, isAboutRequest(over), expr.IsCall(e, "optMap"), expr.IsCall(e, "optFlatMap"):
		return body // The texts of all items together are no longer than the object.
	}
	const turn = 3
	return body + mostItems*(turn+LargePod.Weigh(children[len(children)-1], 1))
}

// source returns the collection from which another takes its items.
func (l Largest) source(e expr.Expr) expr.Expr {
	if access, ok := expr.AsVariable(e); ok {
		return l.source(l.Variable(access.Key))
	}
	if expr.IsLoop(e) || expr.IsCall(e, "dyn") {
		return l.source(expr.Children(e)[0])
	}
	return e
}

// passes returns how many times a call goes through the text that is its first operand.
func passes(e expr.Expr) int {
	switch e.AsCall().FunctionName() {
	case "matches", "find", "findAll":
		if pattern, constant := expr.AsString(expr.Children(e)[1]); constant {
			return len(pattern)/4 + 1
		}
		return LargePod.regexpCost
	case "contains":
		part, _ := expr.AsString(expr.Children(e)[1])
		return len(part)/10 + 1
	case "replace", "split", "join":
		return 2
	case "lowerAscii", "upperAscii", "trim", "substring", "indexOf", "lastIndexOf", "startsWith", "endsWith":
		return 1
	}
	return 0
}

// bytes returns how long a text can be.
func (l Largest) bytes(text expr.Expr) int {
	keys := l.PodKeys
	if keys == nil {
		keys = expr.Keys(text)
	}
	switch {
	case text.Kind() == ast.LiteralKind, isAboutRequest(text):
		return 0
	case l.PodKeys != nil && (keys["value"] || keys["args"] || keys["command"]):
		return mostBytes
	case keys["annotations"]:
		return mostAnnotationBytes
	case l.PodKeys != nil, keys["metadata"]:
		return 0
	}
	return mostBytes
}

// isAboutRequest reports whether an expression reads the request or its namespace, and nothing else.
func isAboutRequest(e expr.Expr) bool {
	names := expr.FreeNames(e)
	return len(names) == 1 && (names[plugincel.RequestVarName] || names[plugincel.NamespaceVarName])
}
