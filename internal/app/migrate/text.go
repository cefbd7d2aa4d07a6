package migrate

import (
	"fmt"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/app/report"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
)

// mostShown keeps each list of the text to a screen. The JSON has them whole.
const mostShown = 20

// Text returns the plan for people to read. It ends in the answer.
func (p *Plan) Text(folder string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Wrote %d files to %s. Compared %d verdicts on live objects with the old engine's own.\n", len(p.Files), report.Printable(folder), p.Compared)
	var departures []Note
	for _, o := range p.Rules {
		if o.Status == convert.Differs {
			departures = append(departures, Note{o.Kind, strings.TrimSuffix(o.Policy+"/"+o.Rule, "/"), strings.Join(o.Notes, "; ")})
		}
	}
	section(&text, "Converted, with a change of behaviour", departures)
	section(&text, "Not compared", p.Unchecked)
	section(&text, "Stale results, older than their object or policy", p.Stale)
	section(&text, "Verdicts that differ", p.Differences)
	section(&text, "Reports that are missing", p.Unreported)
	section(&text, "The old engine must keep", p.Keep)
	steps(&text, "To switch over", p.Steps)
	steps(&text, "To go back", p.WayBack)
	text.WriteString("\n" + p.answer() + "\n")
	return text.String()
}

func (p *Plan) answer() string {
	if p.Safe {
		return "Safe to switch off: every policy moves, and no verdict differs."
	}
	var reasons []string
	for _, r := range []struct {
		holds bool
		text  string
	}{
		{len(p.Differences) > 0, "verdicts differ"},
		{len(p.Keep) > 0, "some policies must stay"},
		{len(p.Unreported) > 0, "reports are missing"},
		{p.Compared == 0, "nothing could be compared"},
		{p.Diagnostics.Has(diag.Error), "there are errors"},
	} {
		if r.holds {
			reasons = append(reasons, r.text)
		}
	}
	return "Not safe to switch off: " + strings.Join(reasons, "; ") + "."
}

func (n Note) String() string { return n.Kind + " " + n.Policy + ": " + n.Reason }

func (d Difference) String() string {
	text := fmt.Sprintf("%s on %s: the old engine says %s, bylaw says %s", strings.TrimSuffix(d.Policy+"/"+d.Rule, "/"), d.Object, d.Old, d.New)
	if d.Message != "" {
		text += " (" + d.Message + ")"
	}
	return text
}

func section[T fmt.Stringer](text *strings.Builder, title string, items []T) {
	if len(items) == 0 {
		return
	}
	fmt.Fprintf(text, "\n%s:\n", title)
	for _, item := range items[:min(len(items), mostShown)] {
		fmt.Fprintf(text, "  %s\n", report.Printable(item.String()))
	}
	if len(items) > mostShown {
		fmt.Fprintf(text, "  and %d more, which -o json lists\n", len(items)-mostShown)
	}
}

func steps(text *strings.Builder, title string, all []Step) {
	if len(all) > 0 {
		fmt.Fprintf(text, "\n%s:\n", title)
	}
	for i, step := range all {
		fmt.Fprintf(text, "  %d. %s\n", i+1, report.Printable(step.Text))
		for _, command := range step.Commands {
			fmt.Fprintf(text, "       %s\n", report.Printable(command))
		}
	}
}
