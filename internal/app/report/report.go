// Package report prints verdicts, test results and diagnostics, for people and for programs.
package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
)

// Options is what a report needs beside the verdicts.
type Options struct {
	Style    Style
	Policies check.Policies
	// Verbose lists the objects without findings in text too.
	Verbose bool
	// Version is that of bylaw.
	Version string
	// SkipUnsupported tells that the run went on without what cannot be translated.
	SkipUnsupported bool
	// FromReports tells that the objects are the violators in a cluster's reports, and not all that were judged.
	FromReports bool
}

// stops reports whether a diagnostic kept the work from being done.
func (o Options) stops(d diag.Diagnostic) bool {
	return d.Severity == diag.Error || d.Severity == diag.Unsupported && !o.SkipUnsupported
}

// Report prints the verdicts of one run as they come. Text and JSON keep none in memory.
type Report struct {
	out    *bufio.Writer
	format format
	tally  Tally
}

// format writes to a bufio.Writer, which keeps the first error for the end.
type format interface {
	add(check.Object)
	finish(Tally, diag.List) error
}

var formats = []struct {
	name  string
	start func(*bufio.Writer, Options) format
}{
	{"text", newText},
	{"json", newJSON},
	{"sarif", newSARIF},
	{"junit", newJUnit},
	{"html", newHTML},
}

// Formats returns the names of the formats, the default first.
func Formats() []string {
	names := make([]string, len(formats))
	for i, f := range formats {
		names[i] = f.name
	}
	return names
}

// New starts a report in one of Formats.
func New(w io.Writer, name string, options Options) (*Report, error) {
	i := slices.Index(Formats(), name)
	if i < 0 {
		return nil, fmt.Errorf("%q is not one of the formats %s", name, strings.Join(Formats(), ", "))
	}
	out := bufio.NewWriterSize(w, 64<<10)
	return &Report{out: out, format: formats[i].start(out, options), tally: Tally{}}, nil
}

// Add reports an object.
func (r *Report) Add(object check.Object) {
	r.tally[object.Verdict]++
	r.format.add(object)
}

// Flush prints what was added so far, so that nothing on stderr lands in the middle of it.
func (r *Report) Flush() error { return r.out.Flush() }

// Finish ends the report. The diagnostics go into every format but text, whose reader sees stderr.
func (r *Report) Finish(diagnostics diag.List) (Tally, error) {
	if err := r.format.finish(r.tally, diagnostics); err != nil {
		return r.tally, err
	}
	return r.tally, r.out.Flush()
}

// Tally counts objects by verdict.
type Tally map[eval.Verdict]int

// Total returns the number of objects.
func (t Tally) Total() int { return t[eval.Allow] + t[eval.Warn] + t[eval.Unknown] + t[eval.Deny] }

// verdicts says how each verdict is shown, from the gravest down.
var verdicts = looks[eval.Verdict]{
	{eval.Deny, "✗", "denied", red},
	{eval.Unknown, "?", "unknown", magenta},
	{eval.Warn, "!", "warned", yellow},
	{eval.Allow, "✓", "allowed", green},
}

// label says in one word what a finding does.
func label(f check.Finding) string {
	switch {
	case f.Verdict() == eval.Allow:
		return "ignored"
	case f.Result != eval.Fail:
		return string(f.Result)
	case f.Verdict() == eval.Deny:
		return "deny"
	}
	return strings.ToLower(string(f.Action))
}

// count returns "1 policy" or "2 policies".
func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
