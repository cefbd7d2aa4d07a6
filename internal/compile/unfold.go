package compile

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/parse"
	"github.com/bylaw-dev/bylaw/internal/compile/partial"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Unfolded is a bylaw whose expressions stand alone, for a target that has no variables and no
// parameters. An expression still reads `params` if they come by reference, and `variables` if it
// would be too long without.
type Unfolded struct {
	Targets    []policy.Target
	Operations []admissionv1.OperationType
	// Conditions is the conjunction of those in spec.match.
	Conditions expr.Expr
	// Rules has an entry for each of the bylaw's.
	Rules []UnfoldedRule
}

// UnfoldedRule is a rule of an Unfolded bylaw. An expression that was not given is true, or for the message "".
type UnfoldedRule struct {
	// Title is "policy/rule".
	Title                  string
	Field                  fieldpath.Path
	When, Require, Message expr.Expr
}

// Unfold parses a bylaw in which Compile finds no error.
func Unfold(b Bylaw, options Options) Unfolded {
	f, checker := &diag.Collector{}, parse.NewChecker(options.Version)
	p := parse.Parse(inputOf(b, options, f), checker, f)
	unfold := partial.New(p, checker).Inline
	unfolded := Unfolded{Targets: p.Match.AllTargets(), Operations: p.Operations, Conditions: unfold(expr.And(p.Match.Tests...))}
	for _, r := range p.Rules {
		unfolded.Rules = append(unfolded.Rules, UnfoldedRule{
			Title: p.Title(r), Field: r.Path, When: unfold(r.CEL.When), Require: unfold(r.CEL.Require), Message: unfold(r.CEL.Message),
		})
	}
	return unfolded
}
