package compile

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// The forms that callers give and get.
type (
	// Bylaw is the input.
	Bylaw = policy.Bylaw
	// Output is the result.
	Output = admission.Set
	// Policy is a part of the result.
	Policy = admission.Policy
)

// Options says what to compile for.
type Options struct {
	// Catalog holds the known kinds. It is required.
	Catalog *schema.Catalog
	Version expr.Version
	// Now decides which exceptions have expired. Without it, each request has to show that it is in time.
	Now time.Time
	// ConfigMaps holds the parameters that bylaws may name.
	ConfigMaps []corev1.ConfigMap
	// Separate gives each bylaw policies of its own.
	Separate bool
	// Prefix starts the name of each generated object. The default is "bylaw".
	Prefix string
	// NameBySources makes each name depend on the policy's bylaws and on all its resources, so that the outputs
	// for different bylaws can stand side by side. Otherwise it depends on owner, action and first resource alone.
	NameBySources bool
	// InTree holds the namespaces that are known to carry their own tree label. A Bylaw in one
	// needs one binding instead of two, and every binding adds to every request for its resources.
	InTree sets.Set[string]
	// Subnamespaces is for a cluster with trees. A match that selects a namespace by name or label
	// then also selects its subnamespaces.
	Subnamespaces bool
	// Cache, if there is one, saves work from one call to the next.
	Cache *Cache
	// Offline leaves out what only an API server needs and no verdict depends on: the fast path that
	// speeds passing requests, and the second compilation of the output.
	Offline bool
	// Preview makes rules that change objects say what they would change, as under Audit. It is for objects that are already stored.
	Preview bool
	// NoMutation tells that the API server does not serve MutatingAdmissionPolicies. A bylaw that needs one then has an error.
	NoMutation bool
}
