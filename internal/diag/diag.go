// Package diag describes what is wrong with an input: where, why, and how to mend it.
package diag

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Severity says whether the work could be done in spite of a diagnostic.
type Severity string

// The severities.
const (
	// Error means that the input cannot be used.
	Error Severity = "error"
	// Unsupported means that the input is sound, but asks for what the API server cannot do.
	Unsupported Severity = "unsupported"
	// Warning means that the input was used, on an assumption or with a risk.
	Warning Severity = "warning"
)

// Position is a place in a file. Line counts from 1; 0 means unknown.
type Position struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// String returns "file:line", or as much of it as is known.
func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Locator finds where a field of an object was written, or else its nearest ancestor that was.
// It is nil for an object that came from no file.
type Locator func(fieldpath.Path) Position

// At calls the locator, if there is one.
func (l Locator) At(path fieldpath.Path) Position {
	if l == nil {
		return Position{}
	}
	return l(path)
}

// Diagnostic is one fault in an input.
type Diagnostic struct {
	// ID names the kind of fault, in lower case with hyphens. Scripts may rely on it.
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	Position
	// Policy is the policy at fault, if any: NAME or NAMESPACE/NAME.
	Policy string `json:"policy,omitempty"`
	// Path is the field at fault, if any.
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
}

// String returns the diagnostic in the form "file:line: policy: path: message; remedy".
func (d Diagnostic) String() string {
	parts := slices.DeleteFunc([]string{d.Position.String(), d.Policy, d.Path, d.Message},
		func(part string) bool { return part == "" })
	text := strings.Join(parts, ": ")
	if d.Remedy != "" {
		text += "; " + d.Remedy
	}
	return text
}

// List is diagnostics in the order in which they were found.
type List []Diagnostic

// Has reports whether any diagnostic has the given severity.
func (l List) Has(severity Severity) bool {
	return slices.ContainsFunc(l, func(d Diagnostic) bool { return d.Severity == severity })
}
