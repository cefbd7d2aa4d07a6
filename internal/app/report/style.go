package report

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bylaw-dev/bylaw/internal/diag"
)

// Style is how text for people is shown.
type Style struct {
	Colour bool
}

// ink is the parameter of an ANSI escape sequence.
type ink string

const (
	plain   ink = "0"
	bold    ink = "1"
	faint   ink = "2"
	red     ink = "31"
	green   ink = "32"
	yellow  ink = "33"
	magenta ink = "35"
	cyan    ink = "36"
)

// paint returns text in a colour, made printable.
func (s Style) paint(colour ink, text string) string {
	if !s.Colour || text == "" {
		return Printable(text)
	}
	return "\x1b[" + string(colour) + "m" + Printable(text) + "\x1b[0m"
}

// look says how an outcome is shown: a verdict, or the status of a test or of a converted rule.
type look[T comparable] struct {
	outcome    T
	mark, word string
	ink        ink
}

// looks holds the looks of all outcomes of one sort, in the order in which they are counted.
type looks[T comparable] []look[T]

func (all looks[T]) of(outcome T) look[T] {
	return all[slices.IndexFunc(all, func(l look[T]) bool { return l.outcome == outcome })]
}

// counts returns a text like "1 failed, 7 passed".
func (all looks[T]) counts(style Style, tally map[T]int) string {
	var parts []string
	for _, l := range all {
		if n := tally[l.outcome]; n > 0 {
			parts = append(parts, style.paint(l.ink, fmt.Sprintf("%d %s", n, l.word)))
		}
	}
	return strings.Join(parts, ", ")
}

// Printable spells out line breaks and control characters, so that text from a file cannot
// steer a terminal or forge a line of a log.
func Printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unprintable) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if unprintable(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func unprintable(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

var severityInks = map[diag.Severity]ink{diag.Error: red, diag.Unsupported: magenta, diag.Warning: yellow}

// Diagnostics prints each diagnostic on a line of its own.
func Diagnostics(w io.Writer, style Style, diagnostics diag.List) {
	for _, d := range diagnostics {
		fmt.Fprintf(w, "%s %s %s\n",
			style.paint(severityInks[d.Severity], string(d.Severity)+":"), Printable(d.String()), style.paint(faint, "["+d.ID+"]"))
	}
}

// Error prints why the work could not be done.
func Error(w io.Writer, style Style, err error) {
	lines := strings.Split(strings.TrimSpace(err.Error()), "\n")
	for i, line := range lines {
		lines[i] = Printable(strings.ReplaceAll(line, "\t", "  "))
	}
	fmt.Fprintln(w, style.paint(red, "error:"), strings.Join(lines, "\n"))
}
