package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/xlab/treeprint"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// TreeFormats are the formats of Tree.
var TreeFormats = []string{"text", "json", "mermaid"}

// Tree prints namespace trees in one of TreeFormats.
func Tree(w io.Writer, format string, style Style, outline tree.Outline) error {
	var text strings.Builder
	switch format {
	case "json":
		return JSON(w, outline)
	case "mermaid":
		mermaidTrees(&text, outline)
	default:
		for _, policy := range outline.ClusterBylaws {
			fmt.Fprintln(&text, style.paint(cyan, policyLine(policy, "")))
		}
		if len(outline.ClusterBylaws) > 0 {
			text.WriteString("\n")
		}
		for _, top := range outline.Trees {
			drawing := treeprint.NewWithRoot(style.treeHeading(top))
			style.treeBranches(drawing, top)
			// The library indents with spaces that do not break, which would spoil a search or a paste.
			text.WriteString(strings.ReplaceAll(drawing.String(), "\u00a0", " "))
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (s Style) treeHeading(node *tree.Node) string {
	heading := s.paint(bold, node.Name)
	if notes := nodeNotes(node); notes != "" {
		heading += " " + s.paint(faint, "("+notes+")")
	}
	return heading
}

func (s Style) treeBranches(drawing treeprint.Tree, node *tree.Node) {
	for _, problem := range nodeProblems(node) {
		drawing.AddNode(s.paint(red, "! "+problem))
	}
	for _, policy := range node.Bylaws {
		drawing.AddNode(s.paint(cyan, policyLine(policy, node.Name)))
	}
	for _, child := range node.Children {
		s.treeBranches(drawing.AddBranch(s.treeHeading(child)), child)
	}
}

func nodeNotes(node *tree.Node) string {
	var notes []string
	if node.Subnamespace {
		notes = append(notes, "subnamespace")
	}
	if len(node.Ancestors) > 0 {
		notes = append(notes, "below "+strings.Join(node.Ancestors, " < "))
	}
	if node.SelfService {
		notes = append(notes, "open")
	}
	if node.AllowCascadingDeletion {
		notes = append(notes, "allows cascading deletion")
	}
	if node.Deleting {
		notes = append(notes, "being deleted")
	}
	return strings.Join(notes, ", ")
}

func nodeProblems(node *tree.Node) []string {
	var problems []string
	if anchor := node.Anchor; anchor != nil && (anchor.State != hnc.AnchorOk || anchor.Message != "") {
		problems = append(problems, fmt.Sprintf("anchor %s: %s", cmp.Or(anchor.State, hnc.AnchorMissing), cmp.Or(anchor.Message, "waiting for the controller")))
	}
	for _, condition := range node.Conditions {
		problems = append(problems, fmt.Sprintf("%s (%s): %s", condition.Type, condition.Reason, condition.Message))
	}
	return problems
}

// policyLine describes a bylaw as it is seen from a namespace.
func policyLine(policy tree.Policy, namespace string) string {
	line := "bylaw " + policy.Name + ": " + policy.Action
	if policy.Namespace == "" {
		line = "cluster " + line
	} else if policy.Namespace != namespace {
		line += ", from " + policy.Namespace
	}
	if !policy.Enforced {
		line += ", NOT PROVEN"
	}
	return line
}

// mermaidTrees writes a flowchart. An arrow to a subnamespace is solid, and one to an ordinary child dotted.
func mermaidTrees(w io.Writer, outline tree.Outline) {
	fmt.Fprintln(w, "flowchart TD")
	count := 0
	box := func(lines []string, policies []tree.Policy, namespace string) string {
		count++
		for _, policy := range policies {
			lines = append(lines, policyLine(policy, namespace))
		}
		for i, line := range lines {
			lines[i] = mermaidText(line)
		}
		fmt.Fprintf(w, "  n%d[\"%s\"]\n", count, strings.Join(lines, "<br>"))
		return fmt.Sprint("n", count)
	}
	var draw func(parent string, node *tree.Node)
	draw = func(parent string, node *tree.Node) {
		lines := []string{node.Name}
		for _, problem := range nodeProblems(node) {
			brief, _, _ := strings.Cut(problem, ": ")
			lines = append(lines, "! "+brief)
		}
		id, arrow := box(lines, node.Bylaws, node.Name), "-.->"
		if node.Subnamespace {
			arrow = "-->"
		}
		if parent != "" {
			fmt.Fprintf(w, "  %s %s %s\n", parent, arrow, id)
		}
		for _, child := range node.Children {
			draw(id, child)
		}
	}
	cluster := ""
	if len(outline.ClusterBylaws) > 0 {
		cluster = box(nil, outline.ClusterBylaws, "")
	}
	for _, top := range outline.Trees {
		draw(cluster, top)
	}
}

var mermaidEntities = strings.NewReplacer("#", "#35;", `"`, "#34;", "&", "#38;", "<", "#60;", ">", "#62;", "`", "#96;")

func mermaidText(text string) string { return mermaidEntities.Replace(Printable(text)) }
