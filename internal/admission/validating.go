package admission

import (
	"fmt"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// Policy is a ValidatingAdmissionPolicy with its bindings.
type Policy struct {
	VAP      *admissionv1.ValidatingAdmissionPolicy
	Bindings []*admissionv1.ValidatingAdmissionPolicyBinding
	// Sources is the source map: it has an entry for each validation. It is nil for a native policy.
	Sources []Source
	// Trees holds the trees of expressions in the policy by their texts, to save an evaluator parsing them.
	Trees map[string]expr.Expr
}

// Source says which rule a validation stands for.
type Source struct {
	// Bylaw is the name of the bylaw. Tenants with equal bylaws share a policy, so the namespace
	// of a Bylaw is on each binding, in the label LabelOwner.
	Bylaw string
	// Policy and Rule are the names that a violation gives.
	Policy, Rule string
	// Message is what to say of a violation if its clauses cannot be evaluated.
	Message string
	// Clauses tell what is wrong once the validation is false.
	Clauses []Clause
}

// Clause is a part of a rule. Its expressions read the policy's variables.
type Clause struct {
	// Holds is true if the clause has nothing to report. It may be false although that is so.
	Holds expr.Expr
	// Violations gives a map from paths to messages, or lists of such maps, nested to any depth.
	Violations expr.Expr
	// Unordered is true if those come from a loop over a map, and so in no fixed order.
	Unordered bool
}

// Labels and names of generated objects.
const (
	// LabelOwner on a binding holds the namespace whose Bylaws it binds.
	LabelOwner = "bylaw.dev/owner"
	// LabelKeeper on a keeper holds the kind of parameters that it keeps fresh.
	LabelKeeper = "bylaw.dev/keeper"
	// FastPathName names the match condition that skips a policy when all its validations would pass.
	FastPathName = "some-rule-is-broken"
)

// Objects returns the policy, and then its bindings.
func (p Policy) Objects() []Object {
	objects := []Object{p.VAP}
	for _, binding := range p.Bindings {
		objects = append(objects, binding)
	}
	return objects
}

// String prints the policy's expressions, one on a line.
func (p Policy) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "policy %s\n", p.VAP.Name)
	for _, binding := range p.Bindings {
		fmt.Fprintf(&text, "  binding %s: %v\n", binding.Name, binding.Spec.ValidationActions)
	}
	for _, condition := range p.VAP.Spec.MatchConditions {
		fmt.Fprintf(&text, "  condition %s: %s\n", condition.Name, condition.Expression)
	}
	for _, v := range p.VAP.Spec.Variables {
		fmt.Fprintf(&text, "  variable %s: %s\n", v.Name, v.Expression)
	}
	for i, validation := range p.VAP.Spec.Validations {
		name := strconv.Itoa(i)
		if p.Sources != nil {
			name = p.Sources[i].Policy + "/" + p.Sources[i].Rule
		}
		fmt.Fprintf(&text, "  validation %s: %s\n", name, validation.Expression)
	}
	return text.String()
}
