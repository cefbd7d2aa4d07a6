package corpus

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/policy"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// longestExpression returns the length of the longest CEL that a rule has, or reads through a variable.
func longestExpression(t *testing.T, spec v1alpha1.BylawSpec, rule v1alpha1.Rule) (longest int) {
	t.Helper()
	texts := []string{rule.When, rule.Require}
	parts, err := policy.SplitMessage(rule.Message)
	testcluster.Must(t, err)
	for _, part := range parts {
		if part.CEL {
			texts = append(texts, part.Text)
		}
	}
	for _, v := range slices.Backward(spec.Variables) {
		if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, "variables."+v.Name) }) {
			texts = append(texts, v.Expression)
		}
	}
	for _, text := range texts {
		longest = max(longest, len(text))
	}
	return longest
}

func TestConvertedRulesAreShortEnoughToRead(t *testing.T) {
	const short, tooLong = 300, 2000
	var conversion struct{ Objects []v1alpha1.Bylaw }
	args := []string{"convert", "-o", "json", "--skip-unsupported", testcluster.Corpus(t, "kyverno-classic")}
	testcluster.Must(t, json.Unmarshal(bylaw(t, fine, args...), &conversion))
	// A rule that has become several counts once, by the longest of them.
	lengths := map[string]int{}
	for _, b := range conversion.Objects {
		for _, rule := range b.Spec.Rules {
			name := cmp.Or(b.Annotations[v1alpha1.AnnotationReportAs], b.Name) + "/" + rule.Name
			lengths[name] = max(lengths[name], longestExpression(t, b.Spec, rule))
		}
	}
	var long []string
	for name, length := range lengths {
		if length > short {
			long = append(long, name)
		}
		if length > tooLong {
			t.Errorf("%s has an expression of %d characters", name, length)
		}
	}
	t.Logf("%d of %d rules have an expression of over %d characters: %v", len(long), len(lengths), short, long)
	if len(lengths) == 0 || len(long)*10 > len(lengths) {
		t.Error("that is more than a tenth")
	}
}
