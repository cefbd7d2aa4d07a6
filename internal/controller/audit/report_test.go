package audit

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
	"unique"

	openreports "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/eval/ownership"
)

func treeOf(name string, findings ...eval.Finding) ownership.Tree {
	tree := ownership.Tree{Top: &ownership.Object{Kind: &ownership.Kind{}, Namespace: "shop", Name: name, UID: types.UID(name)}}
	for _, f := range findings {
		tree.Violations = append(tree.Violations, ownership.Violation{Finding: unique.Make(f), In: tree.Top})
	}
	return tree
}

func TestAReportIsBoundedAndPutsTheClustersPoliciesFirst(t *testing.T) {
	long := diag.Shorten(strings.Repeat("é", 5000), maxText)
	if len(long) > maxText || !utf8.ValidString(long) {
		t.Fatalf("a text was cut to %q", long)
	}
	var findings []eval.Finding
	for i := range 3000 {
		findings = append(findings, eval.Finding{Owner: "shop", Policy: "a", Rule: fmt.Sprint(i), Result: eval.Fail, Path: long, Message: long})
	}
	report := objectReport(treeOf("web", append(findings, eval.Finding{Policy: "z", Result: eval.Fail})...))
	data, err := json.Marshal(report)
	if err != nil || len(data) > 100<<10 {
		t.Errorf("the report has %d bytes: %v", len(data), err)
	}
	if report.Summary.Fail != 3001 || len(report.Results) != maxResults || report.Results[0].Policy != "z" {
		t.Errorf("got %+v and %d results, the first of %s", report.Summary, len(report.Results), report.Results[0].Policy)
	}
}

func TestTheOverflowCountsEachRule(t *testing.T) {
	trees := []ownership.Tree{treeOf("undecided", eval.Finding{Result: eval.Undecided})}
	for i := range maxReports + 3 {
		trees = append(trees, treeOf(fmt.Sprint(i),
			eval.Finding{Policy: "p", Rule: "a", Result: eval.Fail, Path: "x", Message: fmt.Sprint(i)},
			eval.Finding{Policy: "p", Rule: "a", Result: eval.Fail, Path: "y"},
			eval.Finding{Policy: "p", Rule: "b", Result: eval.Error}))
	}
	reports := reportsFor(eval.BareNamespace("shop"), trees)
	last := reports[len(reports)-1]
	if len(reports) != maxReports+1 || last.Scope.Kind != "Namespace" || last.Summary != (openreports.ReportSummary{Fail: 6, Error: 3}) {
		t.Fatalf("got %d reports, the last being %+v", len(reports), last)
	}
	if len(last.Results) != 2 || last.Results[0].Properties["count"] != "6" || last.Results[1].Properties["count"] != "3" {
		t.Errorf("the results are %+v", last.Results)
	}
}

func TestAResultKeepsTheTimeWhenItWasFirstFound(t *testing.T) {
	kept := eval.Finding{Policy: "p", Rule: "a", Result: eval.Fail, Path: "x", Message: "one"}
	changed := eval.Finding{Policy: "p", Rule: "a", Result: eval.Fail, Path: "y", Message: "two"}
	old := objectReport(treeOf("web", kept, changed))
	stamp(old, &openreports.Report{}, metav1.Timestamp{Seconds: 1})

	changed.Message = "three"
	report := objectReport(treeOf("web", kept, changed))
	added := stamp(report, old, metav1.Timestamp{Seconds: 2})
	if len(added) != 1 || added[0].Description != "y: three" || report.Results[0].Timestamp.Seconds != 1 || report.Results[1].Timestamp.Seconds != 2 {
		t.Errorf("added %+v to %+v", added, report.Results)
	}
}
