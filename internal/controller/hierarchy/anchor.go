package hierarchy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/controller/replicate"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// reconcileAnchors acts on each anchor of a name, and reports whether one is being deleted and has to wait.
func (c *Controller) reconcileAnchors(ctx context.Context, name string) (held bool, err error) {
	var claims []*hnc.SubnamespaceAnchor
	c.read(func(f *tree.Forest) { claims = f.Claims(name) })
	for _, anchor := range claims {
		var plan tree.AnchorPlan
		var namespace *corev1.Namespace
		c.read(func(f *tree.Forest) { plan, namespace = f.PlanAnchor(anchor), f.Namespace(name) })
		if anchor.DeletionTimestamp == nil {
			err = errors.Join(err, c.reconcileAnchor(ctx, anchor, plan))
			continue
		}
		held = held || plan.Finalizer
		err = errors.Join(err, c.finalize(ctx, anchor, namespace, plan))
	}
	return held, err
}

// reconcileAnchor acts on an anchor that is not being deleted.
func (c *Controller) reconcileAnchor(ctx context.Context, anchor *hnc.SubnamespaceAnchor, plan tree.AnchorPlan) error {
	if plan.Step == tree.DeleteAnchor {
		return c.deleteAnchor(ctx, anchor)
	}
	// The change starts the next pass.
	if changed, err := c.setFinalizer(ctx, anchor, hnc.FinalizerAnchor, plan.Finalizer); changed {
		return err
	}
	switch {
	case plan.Step == tree.CreateNamespace:
		return c.explain(ctx, anchor, plan.Status, c.createNamespace(ctx, anchor))
	case plan.Status.State == hnc.AnchorOk:
		return nil
	default:
		return c.setStatus(ctx, anchor, plan.Status)
	}
}

// markAnchor writes the status of the anchor of a subnamespace, if it is Ok or is to become so.
// The caller holds the subnamespace's birth lock.
func (c *Controller) markAnchor(ctx context.Context, name string, becomeOk bool) error {
	var anchor *hnc.SubnamespaceAnchor
	var plan tree.AnchorPlan
	c.read(func(f *tree.Forest) {
		if anchor = f.Anchor(name); anchor != nil {
			plan = f.PlanAnchor(anchor)
		}
	})
	if plan.Status.State != hnc.AnchorOk || anchor.DeletionTimestamp != nil {
		return nil
	}
	if anchor.Status.State == hnc.AnchorOk || becomeOk && slices.Contains(anchor.Finalizers, hnc.FinalizerAnchor) {
		return c.setStatus(ctx, anchor, plan.Status)
	}
	return nil
}

// createNamespace makes a subnamespace, once the API server has shown that its parent will not go without it.
func (c *Controller) createNamespace(ctx context.Context, anchor *hnc.SubnamespaceAnchor) error {
	lock := c.birthLock(anchor.Namespace)
	lock.RLock()
	defer lock.RUnlock()

	var newborn, parent *corev1.Namespace
	var parentsAnchor *hnc.SubnamespaceAnchor
	var cascade, early bool
	c.read(func(f *tree.Forest) {
		if f.PlanAnchor(anchor).Step == tree.CreateNamespace {
			newborn, parent = f.Newborn(anchor), f.Namespace(anchor.Namespace)
			parentsAnchor, cascade = f.Anchor(parent.Name), f.CascadeAllowed(parent.Name)
			early = parentsAnchor != nil && !parentsAnchor.Status.AwaitsCascade && f.NeedsOnlyCascade(parent.Name)
		}
	})
	if newborn == nil || early && time.Since(anchor.CreationTimestamp.Time).Abs() < cascadePatience {
		return replicate.ErrStale
	}
	current := []client.Object{anchor, parent}
	if parentsAnchor != nil {
		current = append(current, parentsAnchor)
	}
	if err := c.confirm(ctx, current...); err != nil {
		return err
	}
	if !cascade {
		switch err := c.client.Delete(ctx, parent.DeepCopy(), client.DryRunAll); {
		case err == nil:
			return errors.New("the guard that keeps the parent from being deleted is not in force; see `bylaw status`")
		case !apierrors.IsInvalid(err) && !apierrors.IsForbidden(err):
			return err
		}
	}
	if err := c.client.Create(ctx, newborn); err != nil {
		return err
	}
	log.FromContext(ctx).Info("created a subnamespace", "parent", parent.Name)
	return nil
}

// deleteAnchor deletes an anchor whose subnamespace is going or gone.
func (c *Controller) deleteAnchor(ctx context.Context, anchor *hnc.SubnamespaceAnchor) error {
	var namespace corev1.Namespace
	err := c.live.Get(ctx, client.ObjectKey{Name: anchor.Name}, &namespace)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if err == nil && namespace.DeletionTimestamp == nil {
		return replicate.ErrStale
	}
	return client.IgnoreNotFound(c.client.Delete(ctx, anchor.DeepCopy(), unchanged(anchor)))
}

// finalize acts on an anchor that is being deleted. The namespace is the cached one of its name, or nil.
func (c *Controller) finalize(ctx context.Context, anchor *hnc.SubnamespaceAnchor, namespace *corev1.Namespace, plan tree.AnchorPlan) error {
	if !slices.Contains(anchor.Finalizers, hnc.FinalizerAnchor) {
		return nil
	}
	if namespace == nil {
		// It may have been made a moment ago, and must not be left behind.
		switch err := c.live.Get(ctx, client.ObjectKey{Name: anchor.Name}, &corev1.Namespace{}); {
		case err == nil:
			return replicate.ErrStale
		case !apierrors.IsNotFound(err):
			return err
		}
	}
	if plan.Finalizer {
		// An anchor that went because its CRD did says nothing about its namespace.
		crd, err := c.definition(ctx, hnc.ResourceAnchors)
		if err != nil {
			return err
		}
		plan.Finalizer = crd != nil && !anchor.DeletionTimestamp.Before(&crd.CreationTimestamp)
	}
	switch {
	case !plan.Finalizer:
		_, err := c.setFinalizer(ctx, anchor, hnc.FinalizerAnchor, false)
		return err
	case plan.Step == tree.DeleteNamespace:
		return c.explain(ctx, anchor, plan.Status, c.deleteNamespace(ctx, anchor, namespace))
	default:
		return c.setStatus(ctx, anchor, plan.Status)
	}
}

// deleteNamespace deletes a subnamespace, if a fresh read of the cluster calls for that too.
func (c *Controller) deleteNamespace(ctx context.Context, anchor *hnc.SubnamespaceAnchor, namespace *corev1.Namespace) error {
	forest, err := c.fresh.since(ctx, c.live, c.scope, anchor)
	if err != nil {
		return err
	}
	if current := forest.Anchor(anchor.Name); current == nil || current.UID != anchor.UID || forest.PlanAnchor(current).Step != tree.DeleteNamespace {
		return replicate.ErrStale
	}
	if err := c.client.Delete(ctx, namespace.DeepCopy(), unchanged(namespace)); err != nil {
		return err
	}
	log.FromContext(ctx).Info("deleted a subnamespace, whose anchor was deleted", "parent", anchor.Namespace)
	return nil
}

// explain puts a failure, if there was one, where the anchor's owner can read it.
func (c *Controller) explain(ctx context.Context, anchor *hnc.SubnamespaceAnchor, status hnc.SubnamespaceAnchorStatus, failure error) error {
	if !failed(failure) {
		return failure
	}
	status.Message = note(failure.Error())
	return errors.Join(failure, c.setStatus(ctx, anchor, status))
}

func (c *Controller) setStatus(ctx context.Context, anchor *hnc.SubnamespaceAnchor, status hnc.SubnamespaceAnchorStatus) error {
	if anchor.Status == status {
		return nil
	}
	wanted := anchor.DeepCopy()
	wanted.Status = status
	if err := c.client.Status().Patch(ctx, wanted, since(anchor)); err != nil {
		return fmt.Errorf("write the status of the anchor in %s: %w", anchor.Namespace, err)
	}
	return nil
}

// unchanged confines a deletion to the version that it was decided on.
func unchanged(object metav1.Object) client.Preconditions {
	return client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
}
