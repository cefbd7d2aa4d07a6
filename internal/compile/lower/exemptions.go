package lower

import (
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/pool"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/kube/controlplane"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Exemptions returns the variables that tell the requests which no rule of the bylaw may refuse or change.
func (b *ObjectBuilder) Exemptions() []string {
	if b.exemptions != nil {
		return b.exemptions
	}
	b.exemptions = []string{}
	add := func(hint string, test expr.Expr) {
		if !expr.IsBool(test, false) {
			b.exemptions = append(b.exemptions, b.pool.Put(pool.NewVariable(hint, test).Infallible(pool.ATest)))
		}
	}
	detour := b.view.Detour
	if b.Spec.FinalizerRemoval != v1alpha1.FinalizerRemovalJudge && slices.Contains(b.view.Operations, admissionv1.Update) && b.view.CarriesObject() {
		b.exemptions = append(b.exemptions, b.pool.Put(onlyRemovesFinalizers()))
	}
	if detour != nil && b.view.CarriesObject() {
		add("changesNothingGoverned", keeps(detour.Changes))
	}
	cluster := controlPlane{b.Policy, b.view}
	add("isControlPlane", cluster.writes())
	add("isCleanup", cluster.cleansUp())
	if b.Tenant {
		// The garbage collector and the namespace controller also update what they are about to leave or delete.
		keepers := controlplane.Users(func(identity controlplane.Identity) bool { return identity.Deletes == controlplane.Dependents })
		keepers[slices.Index(keepers, controlplane.ControllerManager)] = v1alpha1.ControllerUser
		add("isHousekeeping", expr.OneOf(requestUser(), keepers...))
	}
	return b.exemptions
}

// IsExemptedBy reports whether the unit never applies where one of the Exemptions, of any unit, is true.
func (u *Unit) IsExemptedBy(id string) bool {
	return slices.Contains(u.Exemptions, id) || id == onlyRemovesFinalizers().ID && !slices.Contains(u.Operations, admissionv1.Update)
}

// keeps tests whether an update leaves some fields as they are.
func keeps(fields []view.Keys) expr.Expr {
	test := expr.True
	for _, keys := range fields {
		test = expr.And(test, expr.Equal(expr.Optional(policy.Object, keys...), expr.Optional(policy.OldObject, keys...)))
	}
	return test
}

// onlyRemovesFinalizers allows for the null that a server-side apply leaves of a custom resource's last finalizer.
var onlyRemovesFinalizers = sync.OnceValue(func() *pool.Variable {
	return pool.NewVariable("onlyRemovesFinalizers", expr.Template(`request.operation == "UPDATE" && oldObject.?metadata.?finalizers.orValue(null) != null &&
	(object.metadata.?finalizers.orValue(null) == null || size(_0) < size(_1) && _0.all(finalizer, finalizer in _1)) && _2 && _3`,
		expr.Select(policy.Object, "metadata", "finalizers"), expr.Select(policy.OldObject, "metadata", "finalizers"),
		sameBut(policy.Object, policy.OldObject, "metadata"),
		sameBut(expr.Select(policy.Object, "metadata"), expr.Select(policy.OldObject, "metadata"), "finalizers", "managedFields", "resourceVersion", "generation"))).Infallible(pool.ATest)
})
