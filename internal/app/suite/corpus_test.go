package suite

import (
	"slices"
	"testing"
	"time"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// TestTheCorpus takes every family through the loader, the compiler and the evaluator. A Kyverno policy
// may ask for what no API server can do, but no case of any family may get a wrong verdict.
func TestTheCorpus(t *testing.T) {
	for family, whole := range map[string]bool{"vap": true, "crd": true, "gatekeeper": true, "kyverno-cel": false, "kyverno-classic": false} {
		t.Run(family, func(t *testing.T) {
			suites, faults := Find([]string{testcluster.Corpus(t, family)})
			if len(faults) > 0 {
				t.Fatal(faults)
			}
			tally := map[Status]int{}
			for _, result := range RunAll(suites, Options{Now: time.Now(), SkipUnsupported: !whole}) {
				if result.Status == Broken {
					t.Errorf("%s: %v", result.Name, slices.DeleteFunc(result.Diagnostics, func(d diag.Diagnostic) bool { return d.Severity == diag.Warning }))
				}
				for _, c := range result.Cases {
					if tally[c.Status]++; c.Status != Passed && c.Status != Skipped {
						t.Errorf("%s: %s: %s: %v", c.Position, c.Name, c.Reason, c.Object.Findings)
					}
				}
			}
			t.Logf("%d suites: %v", len(suites), tally)
			if tally[Passed] <= tally[Skipped] {
				t.Errorf("too few cases were run: %v", tally)
			}
		})
	}
}
