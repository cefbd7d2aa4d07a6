package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/delta"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// diffLine is a value that mutation takes out of an object or puts into it.
type diffLine struct {
	// Sign is - or +.
	Sign  string `json:"sign"`
	Path  string `json:"path"`
	Value string `json:"value"`
	// Rules names those that changed the field.
	Rules string `json:"rules"`
}

func diffOf(object check.Object) (lines []diffLine) {
	for _, o := range object.Patch {
		line := func(sign string, value any) {
			const longest = 400
			text, err := compactJSON(value)
			if object.Kind == "Secret" && o.Path[0].Key != "metadata" || err != nil {
				text = "(not shown)"
			}
			lines = append(lines, diffLine{sign, o.Path.String(), diag.Shorten(text, longest), rulesAt(object, o.Path)})
		}
		if o.Op != delta.Add {
			line("-", o.Old)
		}
		if o.Op != delta.Remove {
			line("+", o.Value)
		}
	}
	return lines
}

// rulesAt names the rules that changed a field, or something in or around it. Items move, so an
// index counts only where the field has no rule without it.
func rulesAt(object check.Object, path fieldpath.Path) string {
	var rules []string
	for ; len(rules) == 0 && len(path) > 0; path = path[:len(path)-1] {
		for _, c := range object.Changes {
			changed, err := fieldpath.Parse(c.Path)
			related := err == nil && (path.HasPrefix(changed) || changed.HasPrefix(path)) ||
				err != nil && (strings.HasPrefix(c.Path+"/", delta.Pointer(path)+"/") || strings.HasPrefix(delta.Pointer(path), c.Path+"/"))
			if related && !slices.Contains(rules, c.ID()) {
				rules = append(rules, c.ID())
			}
		}
	}
	return strings.Join(rules, ", ")
}

// diff prints what mutation changes in an object.
func (s Style) diff(out io.Writer, indent string, object check.Object) {
	for _, line := range diffOf(object) {
		ink := green
		if line.Sign == "-" {
			ink = red
		}
		fmt.Fprintln(out, indent+s.paint(ink, line.Sign+" "+line.Path+": "+line.Value)+"  "+s.paint(faint, line.Rules))
	}
}
