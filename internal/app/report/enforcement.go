package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// ClusterStatus is how the bylaws of a cluster stand.
type ClusterStatus struct {
	// Leader is the controller that holds the lease. It is empty if none does, or that cannot be read.
	Leader string        `json:"leader,omitempty"`
	Bylaws []BylawStatus `json:"bylaws"`
}

// BylawStatus is how the current generation of one bylaw stands.
type BylawStatus struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Action    string `json:"action"`
	Accepted  bool   `json:"accepted"`
	Enforced  bool   `json:"enforced"`
	Reason    string `json:"reason"`
	Message   string `json:"message"`
	// Violations counts the objects that break it. It is nil unless reports have counted them.
	Violations *int32 `json:"violations,omitempty"`
	// Faults says why it is not accepted.
	Faults []string `json:"faults,omitempty"`
}

// Enforcement prints a line for each bylaw, with its faults below it, and a summary.
func Enforcement(w io.Writer, style Style, status ClusterStatus) error {
	if len(status.Bylaws) == 0 {
		_, err := fmt.Fprintln(w, "There are no bylaws.")
		return err
	}
	name := func(b BylawStatus) string { return strings.TrimPrefix(b.Namespace+"/"+b.Name, "/") }
	nameWidth, reasonWidth, enforced := len("BYLAW"), len("STATE"), 0
	for _, b := range status.Bylaws {
		nameWidth, reasonWidth = max(nameWidth, len(name(b))), max(reasonWidth, len(b.state()))
	}
	counted := slices.ContainsFunc(status.Bylaws, func(b BylawStatus) bool { return b.Violations != nil })
	var text strings.Builder
	line := func(colour ink, name, action, state, violations, detail string) {
		if counted {
			detail = fmt.Sprintf("%-10s  %s", violations, detail)
		}
		fmt.Fprintf(&text, "%-*s  %-7s  %s  %s\n", nameWidth, name, Printable(action), style.paint(colour, fmt.Sprintf("%-*s", reasonWidth, state)), Printable(detail))
	}
	line(plain, "BYLAW", "ACTION", "STATE", "VIOLATIONS", "DETAIL")
	for _, b := range status.Bylaws {
		colour := red
		if b.Enforced {
			colour, enforced = green, enforced+1
		} else if b.Reason == "Pending" {
			colour = yellow
		}
		violations := "-"
		if b.Violations != nil {
			violations = fmt.Sprint(*b.Violations)
		}
		line(colour, name(b), b.Action, b.state(), violations, b.Message)
		for _, fault := range b.Faults {
			fmt.Fprintf(&text, "  %s\n", style.paint(red, fault))
		}
	}
	word := "enforced"
	if slices.ContainsFunc(status.Bylaws, BylawStatus.admits) {
		word = "active"
	}
	fmt.Fprintf(&text, "\n%s\n", style.paint(bold, fmt.Sprintf("%d of %d %s", enforced, len(status.Bylaws), word)))
	_, err := io.WriteString(w, text.String())
	return err
}

// admits reports whether a bylaw lets violators in, so that "enforced" would mislead.
func (b BylawStatus) admits() bool { return b.Action != string(v1alpha1.Enforce) }

func (b BylawStatus) state() string {
	if b.Enforced && b.admits() {
		return "Active"
	} else if b.Enforced {
		return "Enforced"
	}
	return cmp.Or(b.Reason, "Unknown")
}
