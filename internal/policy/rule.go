package policy

import (
	"fmt"
	"strings"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/patch"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Rule is a parsed v1alpha1.Rule.
type Rule struct {
	v1alpha1.Rule
	// At is where the rule was written, and Path is its field.
	At, Path fieldpath.Path
	// CEL holds the rule's expressions. One that was not given is true, or for the message "".
	// Unique is the test of that keyword, which the lookup stage writes.
	CEL struct{ When, Require, Message, Unique expr.Expr }
	// Changes holds what a mutating rule changes, unless it has a Patch: its jsonPatch, as patch.Plain leaves it.
	// Such a rule has no Path, and the part of its `when` that reads a value is in its change.
	Changes []patch.Change
	Patch   expr.Expr
	// Fallback is what to say when the message cannot be evaluated.
	Fallback string
	// Several is set if each line of the message is a violation of its own.
	Several bool
}

// Says returns the rule's own message, or else the given one.
func (r *Rule) Says(otherwise expr.Expr) expr.Expr {
	if strings.TrimSpace(r.Message) != "" {
		return r.CEL.Message
	}
	return otherwise
}

// WhenIsPerValue reports whether `when` is asked of each value at the field, and not once of the request.
func (r *Rule) WhenIsPerValue() bool {
	return r.PodSecurity == nil && expr.Reads(r.CEL.When, NameSelf, NameOldSelf)
}

// OnWholeObject makes self and oldSelf stand for the objects of the request.
func OnWholeObject(e expr.Expr) expr.Expr {
	return expr.Substitute(e, map[string]expr.Expr{NameSelf: Object, NameOldSelf: OldObject})
}

// Title returns "policy/rule", with which every violation starts.
func (p *Policy) Title(r *Rule) string { return OneLine(fmt.Sprintf("%s/%s", p.ReportAs, r.Name)) }

// Help returns " (see URL)", with which a refusal ends each violation, or "" for a rule with no help URL.
func (p *Policy) Help(r *Rule) string {
	if url := r.Or(p.Spec.Guidance).HelpURL; url != "" {
		return " (see " + OneLine(url) + ")"
	}
	return ""
}
