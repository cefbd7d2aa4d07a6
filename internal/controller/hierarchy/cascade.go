package hierarchy

import (
	"context"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// cascadePatience is how long the first child of a subnamespace waits for bindCascade. It may go on
// without: the parent is protected all the while, and only a cascade would count late.
const cascadePatience = 4 * time.Second

// bindCascade keeps the binding by which admission reads a subnamespace's allowCascadingDeletion. Once
// that refuses a dry run, it tells the guard of anchors to leave the decision to it.
func (c *Controller) bindCascade(ctx context.Context, name string) error {
	var existing admissionv1.ValidatingAdmissionPolicyBindingList
	if err := c.client.List(ctx, &existing, client.MatchingFields{tree.LabelAccess: name}); err != nil {
		return err
	}
	var wanted []client.Object
	var unproven *hnc.SubnamespaceAnchor
	c.read(func(f *tree.Forest) {
		if binding := f.CascadeBinding(name, len(existing.Items) > 0); binding != nil {
			wanted = append(wanted, binding)
			if anchor := f.Anchor(name); anchor.Status.DeletionBlocked != "" && !anchor.Status.AwaitsCascade && f.NeedsOnlyCascade(name) {
				unproven = anchor
			}
		}
	})
	if err := c.keepAll(ctx, name, &admissionv1.ValidatingAdmissionPolicyBindingList{}, wanted); err != nil {
		return err
	}
	if unproven == nil || unproven.DeletionTimestamp != nil || len(existing.Items) == 0 {
		return nil // A new binding starts the next pass.
	}
	if err := c.client.Delete(ctx, unproven.DeepCopy(), client.DryRunAll); err == nil || !strings.Contains(err.Error(), tree.CascadeGuard) {
		c.names.AddAfter(name, min(max(time.Since(existing.Items[0].CreationTimestamp.Time)/10, settleTime), lookAgain))
		return nil // Any other answer means only that the binding is not in force yet.
	}
	status := unproven.Status
	status.AwaitsCascade = true
	return c.setStatus(ctx, unproven, status)
}
