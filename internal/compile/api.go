package compile

import (
	"cmp"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Bylaw is a policy to compile, whatever it was written as.
type Bylaw struct {
	// Namespace is empty for a ClusterBylaw.
	Namespace string
	Name      string
	// Annotations are those of the bylaw's metadata.
	Annotations map[string]string
	Spec        v1alpha1.BylawSpec
	// AttachedBy, on a Bylaw, is a label key. The Bylaw then governs the objects with that label in
	// any namespace, instead of its subtree.
	AttachedBy string
	// Locate finds a field of the bylaw, such as spec.rules[0].require, in its source.
	Locate diag.Locator
}

// Key returns NAME for a ClusterBylaw and NAMESPACE/NAME for a Bylaw. Diagnostics name a policy by it.
func (b Bylaw) Key() string {
	if b.Namespace == "" {
		return b.Name
	}
	return b.Namespace + "/" + b.Name
}

// ReportedName returns the name that the bylaw's violations show.
func (b Bylaw) ReportedName() string {
	return cmp.Or(b.Annotations[v1alpha1.AnnotationReportAs], b.Name)
}

// Options says what to compile for.
type Options struct {
	// Catalog holds the known kinds. It is required.
	Catalog *schema.Catalog
	Version expr.Version
	// Now decides which exceptions have expired. Without it, an exception that expires is an error.
	Now time.Time
	// ConfigMaps holds the parameters that bylaws may name.
	ConfigMaps []corev1.ConfigMap
	// Separate gives each bylaw policies of its own.
	Separate bool
	// Prefix starts the name of each generated object. The default is "bylaw".
	Prefix string
	// NameBySources makes each name depend on the bylaws that the policy holds, so that the outputs
	// for different bylaws can stand side by side. Otherwise it depends on owner, action and resource alone.
	NameBySources bool
	// InTree holds the namespaces that are known to carry their own tree label. A Bylaw in one
	// needs one binding instead of two, and every binding adds to every request for its resources.
	InTree sets.Set[string]
	// Cache, if there is one, saves work from one call to the next.
	Cache *Cache
	// Offline leaves out what only an API server needs and no verdict depends on: the gate that
	// speeds passing requests, and the second compilation of the output.
	Offline bool
}

// Output is what an API server needs to enforce some bylaws.
type Output struct {
	Policies []Policy
	// NextExpiry is when the first live exception ends, and the output with it. It is zero if none does.
	NextExpiry time.Time
}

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
}

// Labels and names of generated objects.
const (
	// LabelOwner on a binding holds the namespace whose Bylaws it binds.
	LabelOwner = "bylaw.dev/owner"
	// LabelKeeper on a keeper holds the kind of parameters that it keeps fresh.
	LabelKeeper = "bylaw.dev/keeper"
	// GateName names the match condition that skips a policy when all its validations would pass.
	GateName = "some-rule-is-broken"
)
