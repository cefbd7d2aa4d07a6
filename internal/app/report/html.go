package report

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"slices"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
)

//go:embed page.html
var pageText string

// html is one page that needs no other file. Its rows are data, which its script filters and shows
// a few hundred at a time, so that the page of a whole cluster opens as quickly as a small one.
type html struct {
	out *bufio.Writer
	page
	byPolicy map[string]Tally
}

// page is what the template shows.
type page struct {
	Options
	Summary     string
	Verdicts    []share
	Bars        []bar
	Namespaces  []string
	Objects     []pageObject
	Diagnostics diag.List
}

// share is a part of a bar.
type share struct {
	Verdict eval.Verdict
	Word    string
	Count   int
	Percent float64
}

// bar counts the objects on which a policy has findings.
type bar struct {
	Policy string
	Count  int
	Shares []share
}

type pageObject struct {
	Title     string        `json:"title"`
	Namespace string        `json:"namespace"`
	Position  string        `json:"position"`
	Verdict   eval.Verdict  `json:"verdict"`
	Word      string        `json:"word"`
	Findings  []pageFinding `json:"findings"`
	Diff      []diffLine    `json:"diff,omitempty"`
}

type pageFinding struct {
	Policy  string       `json:"policy"`
	ID      string       `json:"id"`
	Verdict eval.Verdict `json:"verdict"`
	Label   string       `json:"label"`
	Place   string       `json:"place"`
	Path    string       `json:"path"`
	Message string       `json:"message"`
	v1alpha1.Guidance
}

func newHTML(out *bufio.Writer, options Options) format {
	return &html{out: out, page: page{Options: options, Objects: []pageObject{}}, byPolicy: map[string]Tally{}}
}

func (h *html) add(object check.Object) {
	row := pageObject{
		Title: object.Title(), Namespace: object.Namespace, Position: origin(object),
		Verdict: object.Verdict, Word: verdicts.of(object.Verdict).word, Findings: []pageFinding{}, Diff: diffOf(object),
	}
	byPolicy := map[string][]eval.Finding{}
	for _, f := range object.Findings {
		policy := eval.Finding{Owner: f.Owner, Policy: f.Policy}.ID()
		byPolicy[policy] = append(byPolicy[policy], f.Finding)
		row.Findings = append(row.Findings, pageFinding{policy, f.ID(), f.Verdict(), label(f), place(object, f), f.Path, f.Message, f.Guidance})
	}
	for policy, findings := range byPolicy {
		if h.byPolicy[policy] == nil {
			h.byPolicy[policy] = Tally{}
		}
		h.byPolicy[policy][eval.Decide(findings)]++
	}
	h.Objects, h.Namespaces = append(h.Objects, row), append(h.Namespaces, object.Namespace)
}

// place names a finding's line, and its file if that is not the object's.
func place(object check.Object, f check.Finding) string {
	if f.File == "" && f.Line > 0 {
		return fmt.Sprint("line ", f.Line)
	} else if f.File == "" {
		return ""
	}
	return object.PositionOf(f).String()
}

func (h *html) finish(tally Tally, diagnostics diag.List) error {
	h.Summary, h.Verdicts, h.Diagnostics = h.summary(tally), shares(tally, tally.Total()), diagnostics
	longest := 0
	for _, objects := range h.byPolicy {
		longest = max(longest, objects.Total())
	}
	for policy, objects := range h.byPolicy {
		h.Bars = append(h.Bars, bar{policy, objects.Total(), shares(objects, longest)})
	}
	slices.SortFunc(h.Bars, func(a, b bar) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Policy, b.Policy)) })
	slices.Sort(h.Namespaces)
	h.Namespaces = slices.Compact(h.Namespaces)

	parsed, err := template.New("page").Parse(pageText)
	if err != nil {
		return err
	}
	return parsed.Execute(h.out, h.page)
}

func shares(tally Tally, whole int) []share {
	all := make([]share, len(verdicts))
	for i, look := range verdicts {
		all[i] = share{look.outcome, look.word, tally[look.outcome], 100 * float64(tally[look.outcome]) / float64(max(whole, 1))}
	}
	return all
}
