package rollout

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
)

// smallPool makes a pool of ten tenants, which lasts while it has two.
const smallPool = 8

func tenant(i int) string { return fmt.Sprint("tenant-", i) }

// tenantsWith returns the goal of tenants that have one rule each, or none where the text is empty.
func tenantsWith(rules []string) *Goal {
	wanted := NewGoal()
	for i, rule := range rules {
		if rule == "" {
			continue
		}
		pods := resources("", "pods")
		pods.APIVersions = []string{"*"}
		p := &policy{
			ObjectMeta: metav1.ObjectMeta{Name: "tenant-rule-" + rule, Annotations: map[string]string{v1alpha1.AnnotationSources: "*/limit"}},
			Spec: admissionv1.ValidatingAdmissionPolicySpec{
				MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{pods}},
				Validations:      []admissionv1.Validation{{Expression: rule}},
			},
		}
		wanted.Add(Units([]admission.Object{p, &binding{
			ObjectMeta: metav1.ObjectMeta{
				Name: tenant(i), Labels: map[string]string{admission.LabelOwner: tenant(i)},
				Annotations: map[string]string{v1alpha1.AnnotationSources: tenant(i) + "/limit"},
			},
			Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: p.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
		}}, v1alpha1.PartBylaws))
	}
	return wanted
}

// governs reports whether some binding puts a rule on a tenant, whichever versions the API server has.
func (w *world) governs(owner string) bool {
	mayLapse := func(b client.Object) bool {
		if b == nil || w.versions[policyOf(b)] == nil {
			return true
		}
		return slices.ContainsFunc(w.versions[policyOf(b)], func(p client.Object) bool {
			return p == nil || ownerOf(b) != owner && !slices.ContainsFunc(p.(*policy).Spec.Variables, func(v admissionv1.Variable) bool {
				return strings.Contains(v.Expression, "'"+owner+"'")
			})
		})
	}
	for at, versions := range w.versions {
		if at.isBinding && !slices.ContainsFunc(versions, mayLapse) {
			return true
		}
	}
	return false
}

func TestNoTenantGoesUngovernedWhilePoolsFormAndDissolve(t *testing.T) {
	pools := 0
	for seed := range uint64(100) {
		random, rules := rand.New(rand.NewPCG(seed, 0)), slices.Repeat([]string{"a"}, 14)
		w := newWorld(t, tenantsWith(rules))
		for step := range 40 {
			switch random.IntN(8) {
			case 0, 1:
				rule := string(rune('a' + random.IntN(3)))
				for _, i := range random.Perm(len(rules))[:1+random.IntN(len(rules))] {
					rules[i] = rule
				}
			case 2:
				w.ledger, w.shown = newLedger(), nil
			case 3, 4:
				w.round()
			case 5, 6:
				w.conclude()
				w.begin()
			}
			w.pass(tenantsWith(rules), func() bool { return random.IntN(4) > 0 })
			for i := range rules {
				if !w.governs(tenant(i)) {
					t.Fatalf("seed %d, step %d: %s may be without a rule", seed, step, tenant(i))
				}
			}
		}
		w.settle(t, tenantsWith(rules))
		pools += len(w.live().members)
	}
	if pools == 0 {
		t.Error("no run ended with a pool")
	}
}

func TestNoMemberOfAPoolHoldsUpAnother(t *testing.T) {
	rules := slices.Repeat([]string{"a"}, 12)
	w := newWorld(t, tenantsWith(rules))
	// The first no longer compiles, the second edits without a pause, and the third has deleted its Bylaw.
	rules[0], rules[2] = "", ""
	for edit := range 3 {
		rules[1] = fmt.Sprint("edit", edit)
		wanted := tenantsWith(rules)
		wanted.Held.Insert(Source{v1alpha1.PartBylaws, tenant(0) + "/limit"})
		w.pass(wanted, func() bool { return true })
		w.round()
	}
	if len(w.live().members) != 1 || !w.governs(tenant(0)) || !w.governs(tenant(1)) || w.governs(tenant(2)) {
		t.Errorf("want one pool that only the third has left; got %v", w.live().members)
	}
}

func TestAPolicyThatCouldFailOutsidersIsNotPooled(t *testing.T) {
	for name, change := range map[string]func(*admissionv1.ValidatingAdmissionPolicySpec){
		"a parameter": func(s *admissionv1.ValidatingAdmissionPolicySpec) {
			s.ParamKind = &admissionv1.ParamKind{Kind: "ConfigMap"}
		},
		"one version": func(s *admissionv1.ValidatingAdmissionPolicySpec) {
			s.MatchConstraints.ResourceRules[0].APIVersions[0] = "v1"
		},
		"a variable of the pool's": func(s *admissionv1.ValidatingAdmissionPolicySpec) {
			s.Variables = []admissionv1.Variable{{Name: "pool_skips", Expression: "false"}}
		},
	} {
		wanted := tenantsWith(slices.Repeat([]string{"a"}, 12))
		for _, p := range wanted.policies {
			change(&p.(*policy).Spec)
		}
		if pools := newWorld(t, wanted).live().members; len(pools) > 0 {
			t.Errorf("with %s: got %v", name, pools)
		}
	}
}
