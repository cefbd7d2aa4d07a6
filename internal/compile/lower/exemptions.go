package lower

import (
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/pool"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// housekeepers are the users whom no Bylaw may obstruct.
var housekeepers = []string{
	v1alpha1.ControllerUser,
	"system:serviceaccount:kube-system:generic-garbage-collector",
	"system:serviceaccount:kube-system:namespace-controller",
	// Their name where the controller manager runs without --use-service-account-credentials.
	"system:kube-controller-manager",
}

// isHousekeeping also covers the end of a deletion that is under way, such as the kubelet's of a Pod.
var isHousekeeping = sync.OnceValue(func() *pool.Variable {
	return pool.NewVariable("isHousekeeping", expr.Template(`request.userInfo.?username.orValue("") in _0 &&
	(request.userInfo.username != "system:kube-controller-manager" || request.operation == "DELETE") ||
	request.operation == "DELETE" && has(oldObject.?metadata.deletionTimestamp)`, expr.Strings(housekeepers...))).Infallible(pool.ATest)
})

// Exemptions returns the variables that tell the requests which no rule of the bylaw may refuse.
func (b *ObjectBuilder) Exemptions() []string {
	var ids []string
	if b.Spec.FinalizerRemoval != v1alpha1.FinalizerRemovalJudge && slices.Contains(b.view.Operations, admissionv1.Update) {
		ids = append(ids, b.pool.Put(onlyRemovesFinalizers()))
	}
	if b.Tenant {
		ids = append(ids, b.pool.Put(isHousekeeping()))
	}
	return ids
}

// onlyRemovesFinalizers allows for the null that a server-side apply leaves of a custom resource's last finalizer.
var onlyRemovesFinalizers = sync.OnceValue(func() *pool.Variable {
	return pool.NewVariable("onlyRemovesFinalizers", expr.Template(`request.operation == "UPDATE" && oldObject.?metadata.?finalizers.orValue(null) != null &&
	(object.metadata.?finalizers.orValue(null) == null || size(_0) < size(_1) && _0.all(finalizer, finalizer in _1)) && _2 && _3`,
		expr.Select(policy.Object, "metadata", "finalizers"), expr.Select(policy.OldObject, "metadata", "finalizers"),
		sameBut(policy.Object, policy.OldObject, "metadata"),
		sameBut(expr.Select(policy.Object, "metadata"), expr.Select(policy.OldObject, "metadata"), "finalizers", "managedFields", "resourceVersion", "generation"))).Infallible(pool.ATest)
})
