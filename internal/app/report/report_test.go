package report

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// awkward is text that means something in each of the formats.
const awkward = `</script><img src=x onerror="document.title='markup'"> ]]> & [a](b) "q"` + "\n\x1b[2J"

func finding(policy string, action v1alpha1.Action, result eval.Outcome, message string) check.Finding {
	return check.Finding{Line: 7, Finding: eval.Finding{Policy: policy, Rule: "rule", Action: action, Result: result, Path: "spec.x", Message: message}}
}

var objects = []check.Object{
	{Kind: "Pod", Namespace: "shop", Name: "web", File: "my apps/web.yaml", Line: 1, Verdict: eval.Deny, Findings: []check.Finding{
		finding("images", v1alpha1.Enforce, eval.Fail, awkward), finding("labels", v1alpha1.Warn, eval.Fail, "no owner"),
	}},
	{Kind: "Pod", Namespace: "billing", Name: "job", File: "my apps/web.yaml", Line: 20, Verdict: eval.Warn, Findings: []check.Finding{
		finding("labels", v1alpha1.Audit, eval.Fail, "no team"),
	}},
	{Kind: "ClusterRole", Name: "admin", File: manifest.StdinName, Line: 1, Verdict: eval.Unknown, Findings: []check.Finding{
		finding("rbac", v1alpha1.Enforce, eval.Undecided, "asks the authorizer"),
	}},
	{Kind: "ConfigMap", Namespace: "shop", Name: "settings", Verdict: eval.Allow, Findings: []check.Finding{}},
}

var broken = diag.List{{ID: "syntax", Severity: diag.Error, Position: diag.Position{File: "broken.yaml", Line: 3}, Message: awkward}}

func render(t *testing.T, format string, objects []check.Object, diagnostics diag.List) []byte {
	t.Helper()
	var out bytes.Buffer
	r, err := New(&out, format, Options{Policies: check.Policies{Count: 3, Rules: map[string]check.Rule{"images/rule": {Description: "Known images"}}}})
	if err != nil {
		t.Fatal(err)
	}
	for _, object := range objects {
		r.Add(object)
	}
	if _, err := r.Finish(diagnostics); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestJSONReadsBackAsItWasGiven(t *testing.T) {
	for _, given := range [][]check.Object{objects, {}} {
		var got struct {
			Objects     []check.Object
			Diagnostics diag.List
		}
		if err := json.Unmarshal(render(t, "json", given, broken), &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(given, got.Objects) + cmp.Diff(broken, got.Diagnostics); diff != "" {
			t.Error(diff)
		}
	}
}

type sarifLog struct {
	Version string
	Runs    []struct {
		Results     []sarifResult
		Tool        struct{ Driver sarifDriver }
		Invocations []sarifInvocation
	}
}

func readSARIF(t *testing.T, objects []check.Object, diagnostics diag.List) (log sarifLog) {
	t.Helper()
	if err := json.Unmarshal(render(t, "sarif", objects, diagnostics), &log); err != nil || log.Version != "2.1.0" || len(log.Runs) != 1 {
		t.Fatalf("%v: %+v", err, log)
	}
	return log
}

func TestSARIFHasAResultForEachFinding(t *testing.T) {
	run := readSARIF(t, objects, nil).Runs[0]
	var got []string
	for _, result := range run.Results {
		rule := run.Tool.Driver.Rules[result.RuleIndex]
		got = append(got, strings.Join([]string{result.Level, result.RuleID, rule.ShortDescription.Text, result.Locations[0].Physical.Artifact.URI}, "|"))
	}
	want := []string{
		"error|images/rule|Known images|my%20apps/web.yaml", "warning|labels/rule|labels/rule|my%20apps/web.yaml",
		"note|labels/rule|labels/rule|my%20apps/web.yaml", "warning|rbac/rule|rbac/rule|stdin",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if first := run.Results[0]; first.Locations[0].Physical.Region.StartLine != 7 || !strings.Contains(first.Message.Text, `\[a\](b)`) {
		t.Errorf("the first result has the wrong line, or a link: %+v", first)
	}
	if !run.Invocations[0].Successful {
		t.Error("violations made the run unsuccessful")
	}
}

func TestSARIFTellsARunThatFailed(t *testing.T) {
	run := readSARIF(t, nil, broken).Runs[0]
	if invocation := run.Invocations[0]; run.Results == nil || invocation.Successful || len(invocation.Notifications) != 1 {
		t.Errorf("got %+v", run)
	}
}

func TestAFingerprintSurvivesEditsAboveIt(t *testing.T) {
	moved := objects[1]
	moved.Findings = []check.Finding{{Finding: moved.Findings[0].Finding, Line: 99}}
	fingerprints := func(objects ...check.Object) (all []string) {
		for _, result := range readSARIF(t, objects, nil).Runs[0].Results {
			all = append(all, result.PartialFingerprints["primaryLocationLineHash"])
		}
		return all
	}
	before, after := fingerprints(objects[0], objects[1]), fingerprints(objects[0], moved, moved)
	if !cmp.Equal(before, after[:3]) || len(slices.Compact(slices.Sorted(slices.Values(after)))) != 4 {
		t.Errorf("the fingerprints were %q, and are %q", before, after)
	}
}

func TestSARIFLocatesALiveObject(t *testing.T) {
	live := objects[1]
	live.File, live.Findings = "", []check.Finding{{Finding: live.Findings[0].Finding}}
	got := readSARIF(t, []check.Object{live}, nil).Runs[0].Results[0].Locations[0].Physical
	if got.Artifact.URI != "cluster/billing/Pod/job" || got.Region.StartLine != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestSARIFKeepsTheGravestResultsThatGitHubAccepts(t *testing.T) {
	run := readSARIF(t, append(slices.Repeat(objects[1:2], maxSARIFResults+1), objects[0]), nil).Runs[0]
	if len(run.Results) != maxSARIFResults || run.Results[maxSARIFResults-2].Level != "error" || run.Results[maxSARIFResults-1].Level != "warning" {
		t.Errorf("got %d results, which end in %+v", len(run.Results), run.Results[len(run.Results)-2:])
	}
	if notes := run.Invocations[0].Notifications; len(notes) != 1 || !strings.Contains(notes[0].Message.Text, "there are 25003 findings") {
		t.Errorf("got the notifications %+v", notes)
	}
}

func TestJUnitHasACaseForEachObjectAndEachError(t *testing.T) {
	var got junitSuites
	if err := xml.Unmarshal(render(t, "junit", objects, broken), &got); err != nil {
		t.Fatal(err)
	}
	if want := (junitCounts{Tests: 5, Failures: 1, Errors: 2}); got.junitCounts != want || len(got.Suites) != 4 {
		t.Fatalf("got %+v in %d suites, want %+v", got.junitCounts, len(got.Suites), want)
	}
	cases := got.Suites[0].Cases
	if !strings.Contains(cases[0].Failure.Text, Printable(awkward)) || !strings.Contains(cases[1].Output, "no team") {
		t.Errorf("got %+v and %+v", cases[0].Failure, cases[1])
	}
}

func TestTextKeepsEachFindingOnOneLine(t *testing.T) {
	want := `✗ Pod shop/web  denied  my apps/web.yaml:1
    deny  my apps/web.yaml:7  images/rule: spec.x: </script><img src=x onerror="document.title='markup'"> ]]> & [a](b) "q"\n\x1b[2J
    warn  my apps/web.yaml:7  labels/rule: spec.x: no owner

Checked 2 objects against 3 policies: 1 denied, 1 allowed
`
	if diff := cmp.Diff(want, string(render(t, "text", []check.Object{objects[0], objects[3]}, nil))); diff != "" {
		t.Error(diff)
	}
}

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"plain é 日本 \\": "plain é 日本 \\", "a\r\n\tb": `a\r\n\tb`, "\u009b31m": `\u009b31m`, "a\u202eb\u2028": `a\u202eb\u2028`, "\x9b31m": "\ufffd31m",
	} {
		if got := Printable(text); got != want {
			t.Errorf("Printable(%q) = %q, want %q", text, got, want)
		}
	}
}

type fullDisk struct{}

var errFull = errors.New("no space left")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestAReportThatCannotBeWrittenIsAnError(t *testing.T) {
	for _, format := range Formats() {
		r, err := New(fullDisk{}, format, Options{})
		if err == nil {
			r.Add(objects[0])
			_, err = r.Finish(nil)
		}
		if !errors.Is(err, errFull) {
			t.Errorf("%s: got %v", format, err)
		}
	}
}
