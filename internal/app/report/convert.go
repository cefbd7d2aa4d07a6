package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
)

// conversionLooks says how each status is shown, from the best down.
var conversionLooks = looks[convert.Status]{
	{convert.Exact, "", "exact", green},
	{convert.Differs, "", "differs", yellow},
	{convert.Inactive, "", "inactive", faint},
	{convert.Unsupported, "", "unsupported", magenta},
	{convert.Invalid, "", "invalid", red},
}

// Conversion prints what became of each rule, then the diagnostics that this has not told, and
// last whether the old engine is still needed.
func Conversion(w io.Writer, style Style, outcomes []convert.Outcome, diagnostics diag.List) {
	var policies []string
	rules, tally, told := map[string][]convert.Outcome{}, map[convert.Status]int{}, map[string]bool{}
	for _, o := range outcomes {
		policy := o.Kind + " " + o.Policy
		if rules[policy] == nil {
			policies = append(policies, policy)
		}
		rules[policy] = append(rules[policy], o)
		tally[o.Status]++
		for _, note := range o.Notes {
			told[o.String()+note] = true
		}
	}
	for _, policy := range policies {
		fmt.Fprintln(w, style.paint(bold, policy))
		style.outcomes(w, rules[policy])
	}
	Diagnostics(w, style, slices.DeleteFunc(slices.Clone(diagnostics), func(d diag.Diagnostic) bool {
		return told[d.Position.String()+convert.Note(d)]
	}))
	if len(outcomes) > 0 {
		fmt.Fprintf(w, "\n%s: %s.\n%s\n", count(len(outcomes), "rule", "rules"), conversionLooks.counts(style, tally), conversionAdvice(tally, diagnostics))
	}
}

// outcomes prints the rules of one policy. Notes that the next rule has too are left to that one.
func (s Style) outcomes(w io.Writer, outcomes []convert.Outcome) {
	const width = len(convert.Unsupported)
	for i, o := range outcomes {
		status := s.paint(conversionLooks.of(o.Status).ink, fmt.Sprintf("%-*s", width, o.Status))
		fmt.Fprintf(w, "  %s  %s\n", status, strings.TrimSpace(Printable(o.Rule)+"  "+s.paint(faint, o.String())))
		if i+1 < len(outcomes) && slices.Equal(o.Notes, outcomes[i+1].Notes) {
			continue
		}
		for _, note := range o.Notes {
			fmt.Fprintf(w, "  %*s  %s\n", width, "", Printable(note))
		}
	}
}

func conversionAdvice(tally map[convert.Status]int, diagnostics diag.List) string {
	switch {
	case diagnostics.Has(diag.Error):
		return "Keep the old engine: the input has errors."
	case diagnostics.Has(diag.Unsupported):
		return "Keep the old engine for what is unsupported."
	case tally[convert.Exact]+tally[convert.Differs] == 0:
		return "Nothing here has any effect, so there is nothing to enforce."
	case tally[convert.Differs] > 0:
		return "If the differences are acceptable, the old engine can be switched off once these bylaws are enforced."
	}
	return "The old engine can be switched off once these bylaws are enforced."
}
