package explain

import (
	"fmt"
	"strings"

	"github.com/xlab/treeprint"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/report"
)

// Text returns the report as a tree, which starts with what fails. Unless verbose, an admission policy that passes gets one line.
func (r Report) Text(verbose bool) string {
	root := treeprint.NewWithRoot(report.Printable(r.Object.titled()))
	if len(r.ClosedBy) > 0 {
		add(root, "CLOSED: every request fails until %s is in force", strings.Join(r.ClosedBy, " and "))
	}
	for _, violation := range r.Reported {
		add(root, "violates, as its report says: %s", violation)
	}
	printAll(root, r.Policies, verbose)
	if len(r.Unread) > 0 {
		add(root, "cannot know what else affects it: you may not list the kinds %s", strings.Join(r.Unread, ", "))
	} else if len(r.Policies) == 0 && r.Affects == nil {
		add(root, "no policy affects it")
	}
	if len(r.NotApplying) > 0 {
		branch := root.AddBranch("does not apply")
		for _, relation := range r.NotApplying {
			add(branch, "%s: %s", relation.titled(), relation.Message)
		}
	}
	if r.Affects != nil {
		branch := root.AddBranch(fmt.Sprintf("affects (%d)", len(r.Affects)))
		printAll(branch, r.Affects, verbose)
	}
	// The library indents with no-break spaces, which defeat a search of the text.
	return strings.ReplaceAll(root.String(), "\u00a0", " ")
}

// printAll prints the relations that fail, then the others, and then those that are folded.
func printAll(parent treeprint.Tree, relations []Relation, verbose bool) {
	var others, folded []Relation
	for _, r := range relations {
		switch {
		case len(r.Violations) > 0 || r.Enforced == metav1.ConditionFalse:
			r.print(parent)
		case !verbose && r.Action != "" && r.Offers == "" && len(r.Changes) == 0:
			folded = append(folded, r)
		default:
			others = append(others, r)
		}
	}
	for _, r := range others {
		r.print(parent)
	}
	if len(folded) > 0 {
		branch := parent.AddBranch(fmt.Sprintf("passes (%d)", len(folded)))
		for _, r := range folded {
			add(branch, "%s: %s, on %s", r.titled(), r.Action, strings.Join(r.Operations, ", "))
		}
	}
}

func add(parent treeprint.Tree, format string, args ...any) {
	parent.AddNode(report.Printable(fmt.Sprintf(format, args...)))
}

func (n Name) titled() string {
	if n.File == "" {
		return n.String()
	}
	return fmt.Sprintf("%s (%s)", n, n.Position)
}

var enforcedWords = map[metav1.ConditionStatus]string{
	metav1.ConditionTrue: "yes", metav1.ConditionUnknown: "unknown",
}

func (r Relation) print(parent treeprint.Tree) {
	branch := parent.AddBranch(report.Printable(r.titled()))
	line := func(label, text string) {
		if text != "" {
			add(branch, "%-10s%s", label+":", text)
		}
	}
	for _, violation := range r.Violations {
		line("violates", violation)
	}
	line("through", r.Through)
	line("offers", r.Offers)
	for _, party := range r.Consent {
		line("consent", party)
	}
	if r.Action != "" {
		line("action", fmt.Sprintf("%s, on %s", r.Action, strings.Join(r.Operations, ", ")))
	}
	line("rules", strings.Join(r.Rules, ", "))
	if r.Critical {
		line("critical", "yes")
	} else if r.Offers != "" || r.claim != nil {
		line("critical", "no")
	}
	state := "enforced"
	if r.Action == v1alpha1.Warn || r.Action == v1alpha1.Audit {
		state = "active"
	}
	if r.Enforced == metav1.ConditionFalse {
		line(state, fmt.Sprintf("NO (%s): %s", r.Reason, r.Message))
	} else {
		line(state, enforcedWords[r.Enforced]+": "+r.Message)
	}
	if c := r.Conflict; c != nil && c.Wins {
		line("conflict", "wins: "+c.Why)
	} else if c != nil {
		line("conflict", "loses to "+c.Winner+": "+c.Why)
	}
	for _, change := range r.Changes {
		line("changes", change)
	}
}
