package check

import (
	"cmp"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Policies describes the policies of a run, for its report.
type Policies struct {
	// Count counts policies as findings name them.
	Count int
	// Rules describes the rules of bylaws, by the ID of a finding.
	Rules map[string]Rule
}

// Rule is what its author says of a rule, and where.
type Rule struct {
	Description string
	v1alpha1.Guidance
	// Locate returns where the rule was written. It may be nil.
	Locate func() diag.Position
}

// Policies describes the policies that the checker judges by.
func (c *Checker) Policies() Policies { return c.described }

// Describe describes bylaws.
func Describe(bylaws []compile.Bylaw) Policies {
	names, rules := map[string]bool{}, map[string]Rule{}
	for _, b := range bylaws {
		names[compile.Bylaw{Namespace: b.Namespace, Name: b.ReportedName()}.Key()] = true
		for i, rule := range b.Spec.Rules {
			rules[eval.Finding{Owner: b.Namespace, Policy: b.ReportedName(), Rule: rule.Name}.ID()] = Rule{
				Description: cmp.Or(rule.Description, b.Spec.Description), Guidance: rule.Or(b.Spec.Guidance),
				Locate: func() diag.Position { return b.Locate.At(fieldpath.Of("spec", "rules").Index(i)) },
			}
		}
	}
	return Policies{Count: len(names), Rules: rules}
}

// Guide gives each finding the severity, category and help URL of its rule, and returns the findings.
func (p Policies) Guide(findings []Finding) []Finding {
	for i, f := range findings {
		findings[i].Guidance = p.Rules[f.ID()].Guidance
	}
	return findings
}
