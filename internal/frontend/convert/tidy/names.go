package tidy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// nameFor makes a name of the fields that a part reads: oldMinAvailable for a value, allContainersRunAsUser
// for a loop that tests, hostPathCheck for another test, and schedulePattern for a constant.
func nameFor(part, parent expr.Expr) string {
	if _, constant := expr.AsLiteral(part); constant {
		suffix := "values"
		if part.Kind() != ast.ListKind {
			suffix = map[bool]string{true: "pattern", false: "text"}[expr.IsCall(parent, "matches")]
		}
		return camel(strings.TrimPrefix(subject(parent), "old"), suffix)
	}
	if expr.IsCall(part, operators.LogicalNot) && expr.IsCall(expr.Children(part)[0], operators.Exists) {
		return loopName("no", expr.Children(part)[0])
	}
	switch age := map[bool]string{true: "old"}[expr.Reads(part, policy.NameOldObject) && !expr.Reads(part, policy.NameObject)]; {
	case expr.IsCall(part, operators.All):
		return loopName("all", part)
	case expr.IsCall(part, operators.Exists):
		return loopName("any", part)
	case joinsContainers(part):
		return camel(age, "containers")
	case part.Kind() == ast.CallKind && slices.Contains([]string{"registry", "repository", "tag", "digest"}, part.AsCall().FunctionName()):
		return camel(age, part.AsCall().FunctionName())
	case isTest(part):
		return camel(age, subject(part), "check")
	default:
		return camel(age, cmp.Or(subject(part), "value"))
	}
}

func joinsContainers(e expr.Expr) bool {
	return expr.IsCall(e, "allContainers") || expr.IsCall(e, operators.Add) && strings.HasSuffix(subject(e), "Containers")
}

func loopName(quantifier string, loop expr.Expr) string {
	operands := expr.Children(loop)
	list, tested := subject(operands[0]), subject(operands[len(operands)-1])
	if joinsContainers(operands[0]) {
		list = "containers"
	}
	if tested == list {
		tested = ""
	}
	return camel(quantifier, list, cmp.Or(tested, "check"))
}

// subject returns the field that a tree is most about: the last of the deepest that it reads.
func subject(e expr.Expr) string {
	key, depth := "", 0
	for node := range expr.Nodes(e) {
		chain := expr.AsChain(node)
		if n := len(chain.Steps); n > 0 && !slices.Contains([]string{"spec", "metadata"}, chain.Steps[n-1].Key) {
			// The variable of a loop, or an item of a list, stands for a path of its own.
			if !slices.Contains([]string{policy.NameObject, policy.NameOldObject, policy.NameVariables}, chain.Root.AsIdent()) {
				n += 2
			}
			if n >= depth {
				key, depth = chain.Steps[len(chain.Steps)-1].Key, n
			}
		}
	}
	return numbered.ReplaceAllString(key[strings.LastIndex(key, "/")+1:], "")
}

var (
	// numbered is the end of a name that was made here, which another made of it does not repeat.
	numbered = regexp.MustCompile(`(Check|Pattern|Values)?_[0-9]+$`)
	word     = regexp.MustCompile(`[A-Za-z][A-Za-z0-9]*`)
)

// camel joins the words of some texts into a name that CEL takes.
func camel(texts ...string) string {
	words := word.FindAllString(strings.Join(texts, " "), -1)
	for i, w := range words {
		if words[i] = strings.ToUpper(w[:1]) + w[1:]; i == 0 {
			words[i] = strings.ToLower(w[:1]) + w[1:]
		}
	}
	const longestName = 40
	name := strings.Join(words, "")
	if name = name[:min(len(name), longestName)]; !expr.IsField(name) || name == "namespace" {
		return name + "Value"
	}
	return name
}
