package tidy_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/helper"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert/tidy"
)

// printed returns CEL as a translator writes it.
func printed(text string) string { return expr.Wrap(expr.Template(text), expr.Width) }

func TestSpec(t *testing.T) {
	const label = `object.metadata.?labels[?"example.com/cost-center"].orValue("")`
	loop := func(field string) string {
		return `object.spec.containers.all(container, !has(container.?securityContext.` + field + `) || container.securityContext.` + field + ` > 1000)`
	}
	for name, c := range map[string]struct {
		rule      v1alpha1.Rule
		variables []v1alpha1.Variable
		want      string
	}{
		"a guard becomes a default": {
			rule: v1alpha1.Rule{Require: printed(`has(self.?a.b) && self.a.b == "x" && (!has(self.c) || self.c == true)`)},
			want: `require: self.?a.?b.orValue("") == "x" && self.?c.orValue(true) == true`,
		},
		"but not where the default would decide otherwise": {
			rule: v1alpha1.Rule{Require: printed(`has(self.a) && self.a != "x"`)},
			want: `require: has(self.a) && self.a != "x"`,
		},
		"what a person wrote stays": {
			rule: v1alpha1.Rule{Require: `has(self.a) && self.a == 'x'`},
			want: `require: has(self.a) && self.a == 'x'`,
		},
		"what repeats gets a name that is free": {
			rule:      v1alpha1.Rule{Require: printed(label + ` != ""`), Message: "$${a} ${" + label + "}"},
			variables: []v1alpha1.Variable{{Name: "costCenter", Expression: printed(label + ` + "x"`)}},
			want: "costCenter2: " + label + `
costCenter: variables.costCenter2 + "x"
require: variables.costCenter2 != ""
message: $${a} ${variables.costCenter2}`,
		},
		"what reads self or an item has no name": {
			rule: v1alpha1.Rule{Require: printed(`self.all(c, size(c.resources.limits.memory.split("i")) > 1 || size(c.resources.limits.memory.split("i")) == 0)`)},
			want: `require: self.all(c,
  size(c.resources.limits.memory.split("i")) > 1 || size(c.resources.limits.memory.split("i")) == 0)`,
		},
		"a long test is split": {
			rule: v1alpha1.Rule{Require: printed(loop("runAsUser") + " && " + loop("runAsGroup") + " && " + loop("uid"))},
			want: `allContainersRunAsGroup: object.spec.containers.all(container,
  !has(container.?securityContext.runAsGroup) || container.securityContext.runAsGroup > 1000)
require: object.spec.containers.all(container,
  !has(container.?securityContext.runAsUser) || container.securityContext.runAsUser > 1000) &&
variables.allContainersRunAsGroup &&
object.spec.containers.all(container,
  !has(container.?securityContext.uid) || container.securityContext.uid > 1000)`,
		},
	} {
		spec := tidy.Spec(v1alpha1.BylawSpec{Variables: c.variables, Rules: []v1alpha1.Rule{c.rule}})
		var lines []string
		for _, v := range spec.Variables {
			lines = append(lines, v.Name+": "+v.Expression)
		}
		got := strings.TrimSuffix(strings.Join(append(lines, "require: "+spec.Rules[0].Require, "message: "+spec.Rules[0].Message), "\n"), "\nmessage: ")
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestLayoutKeepsTheTree(t *testing.T) {
	long := "object." + strings.Repeat("field.", 12) + "name"
	for _, shape := range []string{
		`L || L && (L || L) && !(L && L)`, `(L ? L : L) ? (L || L) : L ? L : L`, `(L + L).all(a, L ? !L.exists(b, L || L) : L) == L`, `!(L ? L : L).exists(a, L && L)`,
	} {
		tree := expr.Template(strings.ReplaceAll(shape, "L", long))
		if read, err := expr.Parse(tidy.Layout(tree)); err != nil || expr.Print(read) != expr.Print(tree) {
			t.Errorf("%s is laid out as\n%s\n%v", shape, tidy.Layout(tree), err)
		}
	}
}

func TestAMutatingRuleCallsHelpersAndGainsNoVariable(t *testing.T) {
	tag := expr.Print(helper.Plain(`image(object.spec.containers[0].image).tag()`))
	value, _ := json.Marshal(map[string]string{"a": `"$${b}" ${` + tag + "}"})
	spec := tidy.Spec(v1alpha1.BylawSpec{Rules: []v1alpha1.Rule{{When: printed(`(` + tag + `) != ""`), Edit: v1alpha1.Edit{Set: &apiextensionsv1.JSON{Raw: value}}}}})
	const wantWhen, wantValue = `image(object.spec.containers[0].image).tag() != ""`, `{"a":"\"$${b}\" ${image(object.spec.containers[0].image).tag()}"}`
	if rule := spec.Rules[0]; rule.When != wantWhen || string(rule.Set.Raw) != wantValue || spec.Variables != nil {
		t.Errorf("got when %s, the value %s and the variables %v", rule.When, rule.Set.Raw, spec.Variables)
	}
}
