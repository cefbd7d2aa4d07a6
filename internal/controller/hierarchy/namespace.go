package hierarchy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/controller/replicate"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// lookAgain is how often a name is passed over while it waits for a CRD, which no event here reports.
const lookAgain = 10 * time.Second

// errHalted stops the pass over a namespace, and leaves it as it is.
var errHalted = errors.New("halted")

// reconcileName is one pass over a name.
func (c *Controller) reconcileName(ctx context.Context, name string) (reconcile.Result, error) {
	var result reconcile.Result
	namespace, placing := c.place(ctx, name)
	if errors.Is(placing, errHalted) {
		result.RequeueAfter, placing = lookAgain, nil
	}
	held, claiming := c.reconcileAnchors(ctx, name)
	if held {
		result.RequeueAfter = lookAgain
	}
	if namespace == nil {
		return result, errors.Join(placing, claiming, c.keepGrants(ctx, name, nil), c.bindCascade(ctx, name))
	}
	return result, errors.Join(placing, claiming, c.populate(ctx, namespace), c.bindCascade(ctx, name))
}

// populate writes the grants, copies and hierarchy object of a namespace. Its anchor turns Ok only once
// they are there, or the hierarchy object says which are not.
func (c *Controller) populate(ctx context.Context, namespace *corev1.Namespace) error {
	granting := c.keepGrants(ctx, namespace.Name, namespace)
	lacks, copying := c.propagate(ctx, namespace)
	if failed(granting) {
		c.events.Event(namespace, corev1.EventTypeWarning, "CannotGrantAccess", note(granting.Error()))
		lacks.Unwritten = append(lacks.Unwritten, "the roles for its Namespace object")
	}
	recording := c.keepHierarchy(ctx, namespace.Name, lacks)
	if recording != nil && len(lacks.Unwritten) > 0 {
		return errors.Join(granting, copying, recording)
	}
	return errors.Join(granting, copying, recording, c.markReady(ctx, namespace))
}

// place gives a namespace its labels and marks, and its anchor the same mark. It returns the
// namespace as it then is, or nil if there is none or the pass must not go on.
func (c *Controller) place(ctx context.Context, name string) (*corev1.Namespace, error) {
	// A cascade is held before the marks let it start.
	if err := c.holdCascade(ctx, name); err != nil {
		return nil, err
	}
	lock := c.birthLock(name)
	lock.Lock()
	defer lock.Unlock()

	var actual, wanted *corev1.Namespace
	var rootless bool
	c.read(func(f *tree.Forest) {
		if actual = f.Namespace(name); actual != nil {
			wanted, rootless = f.Place(name), f.Hierarchy(f.Lineage(name).Root()) == nil
		}
	})
	if actual == nil {
		return nil, nil
	}
	if rootless && !slices.Equal(tree.Ancestors(actual.Labels), tree.Ancestors(wanted.Labels)) {
		// Hierarchy objects that go with their CRD were not deleted to take their trees apart.
		switch crd, err := c.definition(ctx, hnc.ResourceHierarchies); {
		case err != nil:
			return nil, err
		case crd == nil:
			return nil, errHalted
		}
	}
	placed, err := c.label(ctx, actual, wanted)
	if placed == nil {
		return nil, err
	}
	return placed, errors.Join(err, c.markAnchor(ctx, name, false))
}

// label returns the namespace as it is afterwards, or nil if its tree labels are not known to be right.
func (c *Controller) label(ctx context.Context, actual, wanted *corev1.Namespace) (*corev1.Namespace, error) {
	if maps.Equal(actual.Labels, wanted.Labels) && maps.Equal(actual.Annotations, wanted.Annotations) {
		return actual, nil
	}
	err := c.client.Patch(ctx, wanted, since(actual))
	if err == nil {
		return wanted, nil
	} else if replicate.IsStale(err) {
		return nil, err
	}
	c.events.Event(actual, corev1.EventTypeWarning, "CannotUpdateNamespace", note(err.Error()))

	// What a tenant declares can be too large, or break a policy. That must not hold up what says which
	// rules govern the namespace, and least of all the tree labels.
	err = fmt.Errorf("label the namespace: %w", err)
	var again error
	for _, needed := range []func(string) bool{tree.Confines, tree.IsTreeLabel} {
		bare := actual.DeepCopy()
		bare.Labels, bare.Annotations = overlay(actual.Labels, wanted.Labels, needed), overlay(actual.Annotations, wanted.Annotations, needed)
		if maps.Equal(bare.Labels, actual.Labels) && maps.Equal(bare.Annotations, actual.Annotations) {
			return bare, err
		}
		if again = c.client.Patch(ctx, bare, since(actual)); again == nil {
			return bare, err
		}
	}
	return nil, again
}

// overlay returns the actual labels or annotations, with the needed keys as they are wanted.
func overlay(actual, wanted map[string]string, needed func(key string) bool) map[string]string {
	result := map[string]string{}
	maps.Copy(result, actual)
	maps.DeleteFunc(result, func(key, _ string) bool { return needed(key) })
	for key, value := range wanted {
		if needed(key) {
			result[key] = value
		}
	}
	return result
}

// holdCascade adds or removes the finalizer of the hierarchy object.
func (c *Controller) holdCascade(ctx context.Context, name string) error {
	var hierarchy *hnc.HierarchyConfiguration
	var hold bool
	c.read(func(f *tree.Forest) {
		if f.Namespace(name) != nil {
			hierarchy, hold = f.Hierarchy(name), f.HoldsCascade(name)
		}
	})
	if hierarchy == nil {
		return nil
	}
	_, err := c.setFinalizer(ctx, hierarchy, hnc.FinalizerHierarchy, hold)
	return err
}

// keepHierarchy writes the hierarchy object of a namespace.
func (c *Controller) keepHierarchy(ctx context.Context, name string, lacks tree.Shortfall) error {
	var actual *hnc.HierarchyConfiguration
	var plan *tree.HierarchyPlan
	c.read(func(f *tree.Forest) { actual, plan = f.Hierarchy(name), f.PlanHierarchy(name) })
	switch {
	case plan == nil || actual == nil && !plan.Needed:
		return nil
	case actual == nil:
		actual = &hnc.HierarchyConfiguration{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: hnc.HierarchyName}, Spec: plan.Spec}
		if err := c.client.Create(ctx, actual); err != nil {
			return fmt.Errorf("create the hierarchy object: %w", err)
		}
	case !equality.Semantic.DeepEqual(actual.Spec, plan.Spec):
		wanted := actual.DeepCopy()
		wanted.Spec = plan.Spec
		if err := c.client.Patch(ctx, wanted, since(actual)); err != nil {
			return fmt.Errorf("update the hierarchy object: %w", err)
		}
		actual = wanted
	}
	plan.Status.Conditions = append(plan.Status.Conditions, lacks.Conditions()...)
	tree.Stamp(plan.Status.Conditions, actual.Status.Conditions, metav1.Now())
	if equality.Semantic.DeepEqual(actual.Status, plan.Status) {
		return nil
	}
	wanted := actual.DeepCopy()
	wanted.Status = plan.Status
	return c.client.Status().Patch(ctx, wanted, since(actual))
}

// markReady makes the anchor of a populated subnamespace Ok. Once that is seen, the subnamespace may go.
func (c *Controller) markReady(ctx context.Context, namespace *corev1.Namespace) error {
	var newborn bool
	c.read(func(f *tree.Forest) { newborn = f.StillNewborn(namespace.Name) })
	if !newborn {
		_, err := c.setFinalizer(ctx, namespace, tree.FinalizerNewborn, false)
		return err
	}
	lock := c.birthLock(namespace.Name)
	lock.Lock()
	defer lock.Unlock()
	return c.markAnchor(ctx, namespace.Name, true)
}

// setFinalizer makes an object hold a finalizer or not, and reports whether that changed it.
func (c *Controller) setFinalizer(ctx context.Context, actual client.Object, finalizer string, hold bool) (bool, error) {
	if slices.Contains(actual.GetFinalizers(), finalizer) == hold {
		return false, nil
	}
	wanted := actual.DeepCopyObject().(client.Object)
	if hold {
		controllerutil.AddFinalizer(wanted, finalizer)
	} else {
		controllerutil.RemoveFinalizer(wanted, finalizer)
	}
	return true, client.IgnoreNotFound(c.client.Patch(ctx, wanted, since(actual)))
}

// since returns a patch that applies only to the version that a decision was made on.
func since(actual client.Object) client.Patch {
	return client.MergeFromWithOptions(actual, client.MergeFromWithOptimisticLock{})
}

// note shortens a text to what is fit for an event or a status.
func note(text string) string { return diag.Shorten(text, 1000) }
