package enforce

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/report"
	"github.com/bylaw-dev/bylaw/internal/controller/rollout"
)

// Survey returns how the ClusterBylaws stand, and the Bylaws of a namespace, or of all if that is empty.
// A user who may not list them all gets those of home. The notes say what limits the answer.
func Survey(ctx context.Context, reader client.Reader, namespace, home string) (status report.ClusterStatus, notes []string, err error) {
	clusterBylaws, err := listKind(ctx, reader, "ClusterBylaw")
	switch {
	case meta.IsNoMatchError(err):
		return status, nil, errors.New("bylaw is not installed in this cluster; run `bylaw install`")
	case apierrors.IsForbidden(err):
		notes = append(notes, "You may not list ClusterBylaws, so they are left out.")
	case err != nil:
		return status, nil, err
	}
	bylaws, err := listKind(ctx, reader, "Bylaw", client.InNamespace(namespace))
	if apierrors.IsForbidden(err) && namespace == "" {
		notes = append(notes, fmt.Sprintf("You may not list the Bylaws of all namespaces, so these are the ones in %s.", home))
		bylaws, err = listKind(ctx, reader, "Bylaw", client.InNamespace(home))
	}
	if err != nil {
		return status, nil, err
	}
	bound, err := rollout.Bound(ctx, reader)
	if err != nil && !apierrors.IsForbidden(err) {
		return status, nil, err
	}
	status.Bylaws = []report.BylawStatus{}
	for _, bylaw := range append(clusterBylaws, bylaws...) {
		status.Bylaws = append(status.Bylaws, describe(&bylaw, bound))
	}

	switch status.Leader, err = leader(ctx, reader); {
	case apierrors.IsForbidden(err):
	case err != nil:
		return status, nil, err
	case status.Leader == "":
		notes = append(notes, "No controller holds the lease. What was loaded stays enforced, but edits wait.")
	}
	return status, notes, nil
}

// describe believes a condition only if it speaks of the current generation. With bound, it also
// notices a proof that was overtaken by a deletion while no controller ran.
func describe(bylaw *unstructured.Unstructured, bound sets.Set[id]) report.BylawStatus {
	action, _, _ := unstructured.NestedString(bylaw.Object, "spec", "action")
	b := report.BylawStatus{
		Kind: bylaw.GetKind(), Namespace: bylaw.GetNamespace(), Name: bylaw.GetName(), Action: action, Violations: StatusOf(bylaw).Violations,
		Reason: rollout.Pending, Message: fmt.Sprintf("no controller has looked at generation %d yet", bylaw.GetGeneration()),
	}
	for _, condition := range StatusOf(bylaw).Conditions {
		switch holds := condition.Status == metav1.ConditionTrue; {
		case condition.ObservedGeneration != bylaw.GetGeneration():
		case condition.Type == v1alpha1.ConditionEnforced:
			b.Enforced, b.Reason, b.Message = holds, condition.Reason, condition.Message
		case condition.Type == v1alpha1.ConditionAccepted:
			if b.Accepted = holds; !holds {
				b.Faults = strings.Split(condition.Message, "\n")
			}
		}
	}
	if c := decode(bylaw); b.Enforced && bound != nil && validates(c.Spec) && !bound.Has(c.id()) {
		b.Enforced, b.Reason, b.Message = false, "Drifted", "it was proven, but its admission policies or their bindings are gone"
	}
	return b
}

// validates reports whether a bylaw must have a validating policy, and so is not one that only mutates or generates.
func validates(spec v1alpha1.BylawSpec) bool {
	return slices.ContainsFunc(spec.Rules, func(r v1alpha1.Rule) bool { return !r.Mutates() })
}

// leader returns the holder of the controller's lease, unless that has run out.
func leader(ctx context.Context, reader client.Reader) (string, error) {
	var lease coordinationv1.Lease
	if err := reader.Get(ctx, client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: v1alpha1.ControllerName}, &lease); err != nil {
		return "", client.IgnoreNotFound(err)
	}
	if lease.Spec.RenewTime == nil || time.Since(lease.Spec.RenewTime.Time) > time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second {
		return "", nil
	}
	return ptr.Deref(lease.Spec.HolderIdentity, ""), nil
}
