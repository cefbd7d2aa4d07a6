package suite

import (
	"testing"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/eval"
)

func TestExpectations(t *testing.T) {
	var (
		refusal  = eval.Finding{Policy: "p", Rule: "a", Action: v1alpha1.Enforce, Result: eval.Fail, Path: "spec.x", Message: "is too large"}
		warning  = eval.Finding{Policy: "p", Rule: "b", Action: v1alpha1.Warn, Result: eval.Fail}
		unknown  = eval.Finding{Policy: "p", Rule: "c", Action: v1alpha1.Enforce, Result: eval.Undecided}
		ignored  = eval.Finding{Policy: "p", Rule: "d", Action: v1alpha1.Enforce, Result: eval.Error, Ignored: true}
		misspelt = eval.Finding{Policy: check.SchemaPolicy, Action: v1alpha1.Enforce, Result: eval.Fail}
		allow    = expectation{}
		deny     = expectation{violates: true}
	)
	exactly := func(findings ...expectedFinding) expectation { return expectation{violates: true, Findings: findings} }
	for name, test := range map[string]struct {
		expectation
		findings []eval.Finding
		want     Status
	}{
		"a warning is not allowed":                   {allow, []eval.Finding{warning}, Failed},
		"an ignored error is":                        {allow, []eval.Finding{ignored}, Passed},
		"and is no violation":                        {deny, []eval.Finding{ignored}, Failed},
		"an unknown rule might refuse":               {allow, []eval.Finding{unknown}, Undecided},
		"or might not":                               {deny, []eval.Finding{unknown}, Undecided},
		"but takes no other violation away":          {deny, []eval.Finding{unknown, warning}, Passed},
		"a warning is not the verdict deny":          {expectation{violates: true, Verdict: eval.Deny}, []eval.Finding{warning}, Failed},
		"a slip in the case is no violation":         {deny, []eval.Finding{misspelt}, Failed},
		"unless it is expected":                      {exactly(expectedFinding{Policy: check.SchemaPolicy}), []eval.Finding{misspelt}, Passed},
		"a part of a message matches":                {exactly(expectedFinding{Rule: "a", Path: "spec.x", Message: "large"}), []eval.Finding{refusal}, Passed},
		"a part of a path does not":                  {exactly(expectedFinding{Path: "spec"}), []eval.Finding{refusal}, Failed},
		"every finding must be expected":             {exactly(expectedFinding{Rule: "a"}), []eval.Finding{refusal, warning}, Failed},
		"and every expected finding must be present": {exactly(expectedFinding{Rule: "a"}, expectedFinding{Rule: "b"}), []eval.Finding{refusal}, Failed},
	} {
		object := check.Object{APIVersion: "v1", Kind: "Pod", Verdict: eval.Decide(test.findings)}
		for _, f := range test.findings {
			object.Findings = append(object.Findings, check.Finding{Finding: f})
		}
		if got, reason := test.compare(object); got != test.want {
			t.Errorf("%s: got %s (%s), want %s", name, got, reason, test.want)
		}
	}
}
