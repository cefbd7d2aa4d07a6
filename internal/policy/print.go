package policy

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// String prints the policy for people to read: what it matches, and each expression by its place.
func (p *Policy) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s %v on %v\n", p.Name, p.Spec.Action, p.Operations, p.Match.AllTargets())
	for _, r := range p.Rules {
		fmt.Fprintf(&text, "  %s: %s on %s\n", r.At, r.Name, cmp.Or(r.Path.String(), "the object"))
	}
	for _, e := range p.Expressions() {
		if message, constant := expr.AsString(*e.Tree); e.Rule != nil && (expr.IsBool(*e.Tree, true) || constant && message == "") {
			continue // It was not given.
		}
		fmt.Fprintf(&text, "  %s: %s\n", e.At, expr.Print(*e.Tree))
	}
	return text.String()
}
