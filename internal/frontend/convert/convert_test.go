package convert_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

func TestAMessageExpressionBecomesATemplate(t *testing.T) {
	for text, want := range map[string]string{
		`"a " + object.x + ' b' + "c"`: `a ${object.x} bc`,
		`"${x} costs $" + object.x`:    `$${x} costs ${"$" + object.x}`,
		`object.x + object.y`:          `${object.x + object.y}`,
		`object.x ? "a" : "}"`:         `${object.x ? "a" : "}"}`,
	} {
		tree, err := expr.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := convert.Message(nil, tree); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}

func FuzzTextInAMessageStaysText(f *testing.F) {
	for _, seed := range []string{"${object}", "$${", "$", "a$$", "}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parts, err := policy.SplitMessage(convert.EscapeMessage(text))
		var got string
		for _, part := range parts {
			if got += part.Text; part.CEL {
				t.Errorf("%q has become CEL", part.Text)
			}
		}
		if err != nil || got != text {
			t.Errorf("got %q and %v", got, err)
		}
	})
}

func TestADraftKeepsWhatItsSoundRulesNeedAndKnowsWhereItCameFrom(t *testing.T) {
	at := convert.At(frontendtest.Objects(t, `{apiVersion: v1, kind: Policy, metadata: {name: p},
variables: [unused,
  first,
  second],
validations: [broken,
  sound]}`)[0])
	const laidOut = "variables.second // why\n  > 1"
	body := convert.NewLowerer(0).Lower(convert.Program{
		VariablesAt: at.Key("variables"), ValidationsAt: at.Key("validations"),
		Variables: []admissionv1.Variable{
			{Name: "unused", Expression: "0"}, {Name: "first", Expression: "1"}, {Name: "second", Expression: "variables.first"},
		},
		Validations: []admissionv1.Validation{{Expression: "variables.unused =="}, {Expression: laidOut, Message: "m"}},
	})
	var result convert.Result
	d := convert.NewDraft(convert.Input{}, at, "renamed")
	d.Fill(body)
	result.Keep(d)
	result.Account(at, body)

	bylaw := result.Bylaws[0]
	if diff := cmp.Diff([]v1alpha1.Rule{{Name: "validation-2", Require: laidOut, Message: "m"}}, bylaw.Spec.Rules); diff != "" {
		t.Error(diff)
	}
	if len(bylaw.Spec.Variables) != 2 || bylaw.Annotations[v1alpha1.AnnotationReportAs] != "p" {
		t.Errorf("got the variables %v and the annotations %v", bylaw.Spec.Variables, bylaw.Annotations)
	}
	for text, want := range map[string]int{"spec.rules[0].require": 6, "spec.variables[1].expression": 4, "spec.action": 1} {
		if path, _ := fieldpath.Parse(text); bylaw.Locate(path).Line != want {
			t.Errorf("%s is at %s, want line %d", text, bylaw.Locate(path), want)
		}
	}
	if first, second := result.Outcomes[0], result.Outcomes[1]; first.Status != convert.Invalid || first.Line != 5 || second.Status != convert.Exact {
		t.Errorf("the outcomes are %v", result.Outcomes)
	}
}

func TestARewriteThatOutgrowsTheLimitOnAnExpressionIsAFault(t *testing.T) {
	body := convert.NewLowerer(0).Lower(convert.Program{
		ValidationsAt: convert.At(frontendtest.Objects(t, `{apiVersion: v1, kind: Policy, metadata: {name: p}}`)[0]),
		Validations:   []admissionv1.Validation{{Expression: "true"}},
		Trees:         &expr.Trees{},
		Rewrite:       func(expr.Expr) expr.Expr { return expr.OneOf(expr.String(strings.Repeat("a", expr.MaxSize)), "b") },
	})
	if faults := body.Rules[0].Faults; len(faults) != 1 || !strings.Contains(faults[0].Message, "exceeds limit") {
		t.Errorf("got %v", faults)
	}
}

func TestNamesAreUniqueAndValid(t *testing.T) {
	names, long := convert.Names{}, strings.Repeat("a", 300)
	got := []string{names.Take("a", "b"), names.Take("a", "b"), names.Take("a", "b"), names.Take(long), names.Take(long)}
	if diff := cmp.Diff([]string{"a", "b", "b-2", long[:247] + "-2", long[:247] + "-3"}, got); diff != "" {
		t.Error(diff)
	}
}
