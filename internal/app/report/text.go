package report

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
)

// text is for people. It groups findings by object, and keeps each on one line, in the words of
// the API server's refusal, after a position that editors can follow.
type text struct {
	out *bufio.Writer
	Options
	// inList is set after an object without findings, whose line no blank one follows.
	inList bool
	// changed counts the objects that mutation changes.
	changed int
}

func newText(out *bufio.Writer, options Options) format { return &text{out: out, Options: options} }

func (t *text) add(object check.Object) {
	plain := len(object.Findings) == 0 && len(object.Patch) == 0
	if plain && !t.Verbose {
		return
	}
	if !plain {
		t.endList()
	}
	look := verdicts.of(object.Verdict)
	if len(object.Patch) > 0 {
		look.word = "changed and " + look.word
		t.changed++
	}
	heading := fmt.Sprintf("%s %s  %s  %s", t.Style.paint(look.ink, look.mark), t.Style.paint(bold, object.Title()),
		t.Style.paint(look.ink, look.word), t.Style.paint(faint, origin(object)))
	fmt.Fprintln(t.out, strings.TrimRight(heading, " "))
	if t.inList = plain; !t.inList {
		t.Style.diff(t.out, "    ", object)
		t.Style.findings(t.out, "    ", object)
		fmt.Fprintln(t.out)
	}
}

func (t *text) endList() {
	if t.inList {
		fmt.Fprintln(t.out)
	}
}

// findings prints an object's findings in columns.
func (s Style) findings(out io.Writer, indent string, object check.Object) {
	positions := make([]string, len(object.Findings))
	labelWidth, positionWidth := 0, 0
	for i, f := range object.Findings {
		positions[i] = object.PositionOf(f).String()
		labelWidth, positionWidth = max(labelWidth, len(label(f))), max(positionWidth, len(positions[i]))
	}
	for i, f := range object.Findings {
		ink := verdicts.of(f.Verdict()).ink
		if f.Verdict() == eval.Allow {
			ink = faint
		}
		line := indent + s.paint(ink, label(f)) + strings.Repeat(" ", labelWidth-len(label(f))+2)
		if positionWidth > 0 {
			line += s.paint(faint, positions[i]) + strings.Repeat(" ", positionWidth-len(positions[i])+2)
		}
		line += s.paint(bold, f.ID()) + ": "
		if f.Path != "" {
			line += s.paint(cyan, f.Path) + ": "
		}
		fmt.Fprintln(out, line+Printable(f.Message)+s.paint(faint, guidance(f.Guidance)))
	}
}

// origin says where an object starts, and through which kustomization it came.
func origin(object check.Object) string {
	if object.Kustomization == "" || object.Kustomization == filepath.Dir(object.File) {
		return object.Position().String()
	}
	return fmt.Sprintf("%s, built in %s", object.Position(), object.Kustomization)
}

// guidance returns what follows a message: " [high, Images] (see URL)", or as much of it as there is.
func guidance(g v1alpha1.Guidance) (text string) {
	if tags := slices.DeleteFunc([]string{string(g.Severity), g.Category}, func(tag string) bool { return tag == "" }); len(tags) > 0 {
		text = " [" + strings.Join(tags, ", ") + "]"
	}
	if g.HelpURL != "" {
		text += " (see " + g.HelpURL + ")"
	}
	return text
}

func (t *text) finish(tally Tally, diagnostics diag.List) error {
	if tally.Total() == 0 && len(diagnostics) > 0 {
		return nil
	}
	t.endList()
	counts := verdicts.counts(t.Style, tally)
	if t.changed > 0 {
		counts += fmt.Sprintf("; %d changed", t.changed)
	}
	_, err := fmt.Fprintln(t.out, strings.TrimSuffix(t.summary(tally)+": "+counts, ": "))
	return err
}

// summary says how much work a run did.
func (o Options) summary(tally Tally) string {
	if o.FromReports && tally.Total() == 0 {
		return "The reports list no violation"
	} else if o.FromReports {
		return "Violations in " + count(tally.Total(), "object", "objects")
	}
	summary := "Checked " + count(tally.Total(), "object", "objects")
	if o.Policies.Count > 0 {
		summary += " against " + count(o.Policies.Count, "policy", "policies")
	}
	return summary
}
