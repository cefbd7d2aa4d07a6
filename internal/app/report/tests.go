package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/app/suite"
	"github.com/bylaw-dev/bylaw/internal/diag"
)

// TestFormats are the formats of Tests, the default first.
var TestFormats = []string{"text", "json", "junit"}

// Tests prints how suites came out. The diagnostics are those that belong to no suite.
func Tests(w io.Writer, format string, results []suite.Result, diagnostics diag.List, options Options) error {
	switch format {
	case "json":
		return JSON(w, struct {
			Suites      []suite.Result `json:"suites"`
			Diagnostics diag.List      `json:"diagnostics"`
		}{append([]suite.Result{}, results...), append(diag.List{}, diagnostics...)})
	case "junit":
		return testsAsJUnit(results, diagnostics, options).write(w)
	}
	out := bufio.NewWriter(w)
	if len(results) > 0 {
		testsAsText(out, results, options)
	}
	return out.Flush()
}

// statuses says how each status is shown, from the gravest down.
var statuses = looks[suite.Status]{
	{suite.Broken, "✗", "broken", red},
	{suite.Failed, "✗", "failed", red},
	{suite.Undecided, "?", "unknown", magenta},
	{suite.Skipped, "-", "skipped", yellow},
	{suite.Passed, "✓", "passed", green},
}

func (s Style) mark(status suite.Status) string {
	look := statuses.of(status)
	return s.paint(look.ink, look.mark)
}

func (s Style) counts(cases []suite.CaseResult) string {
	tally := map[suite.Status]int{}
	for _, c := range cases {
		tally[c.Status]++
	}
	return cmp.Or(statuses.counts(s, tally), s.paint(faint, "no cases"))
}

func testsAsText(out io.Writer, results []suite.Result, options Options) {
	style, width, broken := options.Style, 0, 0
	for _, result := range results {
		width = max(width, len(result.Name))
	}
	var all []suite.CaseResult
	for _, result := range results {
		counts := style.counts(result.Cases)
		if result.Status == suite.Broken {
			counts, broken = style.paint(red, "cannot be run"), broken+1
		}
		fmt.Fprintf(out, "%s %s  %s\n", style.mark(result.Status), style.paint(bold, fmt.Sprintf("%-*s", width, result.Name)), counts)
		for _, c := range result.Cases {
			if options.Verbose || c.Status == suite.Failed || c.Status == suite.Undecided {
				fmt.Fprintf(out, "    %s %s  %s\n", style.mark(c.Status),
					Printable(strings.TrimSuffix(c.Name+": "+c.Reason, ": ")), style.paint(faint, c.String()))
				style.findings(out, "        ", c.Object)
			}
		}
		all = append(all, result.Cases...)
	}
	summary := fmt.Sprintf("\nRan %s: %s", count(len(results)-broken, "suite", "suites"), style.counts(all))
	if broken > 0 {
		summary += "; " + style.paint(red, count(broken, "suite", "suites")+" cannot be run")
	}
	fmt.Fprintln(out, summary)
}

func testsAsJUnit(results []suite.Result, diagnostics diag.List, options Options) *junitSuites {
	suites := &junitSuites{Name: "bylaw test"}
	suites.appendErrors("input", diagnostics, options)
	for _, result := range results {
		suites.appendErrors(result.Name, result.Diagnostics, options)
		for _, c := range result.Cases {
			test := junitCase{Name: c.Name, Class: result.Name, File: c.File, Line: c.Line}
			problem := &junitProblem{Message: c.Reason, Text: findingLines(c.Object)}
			switch c.Status {
			case suite.Failed:
				test.Failure = problem
			case suite.Undecided:
				test.Error = problem
			case suite.Skipped:
				test.Skipped = problem
			}
			suites.append(test)
		}
	}
	return suites
}
