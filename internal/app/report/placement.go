package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/bylaw-dev/bylaw/internal/compile/crd"
	"github.com/bylaw-dev/bylaw/internal/diag"
)

// Placements writes a table of where each rule went and why, and then the updates that a schema judges otherwise than admission.
func Placements(w io.Writer, placements []crd.Placement) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RULE\tPART\tWHERE\tAS\tWHY")
	var differences []string
	for _, p := range placements {
		where, as := "admission", "VAP"
		if p.InSchema() {
			where, as = p.Kind+" "+strings.Join(p.Versions, ","), p.Form+" at "+cmp.Or(p.At.String(), "the root")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", Printable(p.Rule), p.Demand, Printable(where), Printable(as), Printable(p.Why))
		for _, difference := range p.Differences {
			if line := Printable(p.Rule + ": " + difference.Text); !slices.Contains(differences, line) {
				differences = append(differences, line)
			}
		}
	}
	table.Flush()
	if len(differences) > 0 {
		fmt.Fprintf(w, "\nCreates get the same verdict either way. On update, unlike admission:\n  %s\n", strings.Join(differences, "\n  "))
	}
}

// Lint writes the findings of a lint as text, or with the diagnostics as JSON.
func Lint(w io.Writer, format string, findings, diagnostics diag.List) error {
	if format == "json" {
		return JSON(w, map[string]diag.List{"findings": append(diag.List{}, findings...), "diagnostics": append(diag.List{}, diagnostics...)})
	}
	for _, finding := range findings {
		if _, err := fmt.Fprintf(w, "%s [%s]\n", Printable(finding.String()), finding.ID); err != nil {
			return err
		}
	}
	return nil
}
