package hierarchy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// replaceable lists the resources that have immutable fields and lose nothing by being made anew.
var replaceable = []string{"rolebindings.rbac.authorization.k8s.io", "configmaps", "secrets"}

// shortfall is what a namespace lacks after a pass.
type shortfall struct {
	// conflicts is by resource.
	conflicts map[string][]tree.Change
	// unwritten names what the API server did not take.
	unwritten []string
}

// propagate brings the copies in a namespace up to date, as far as it can.
func (c *Controller) propagate(ctx context.Context, namespace *corev1.Namespace) (shortfall, error) {
	var stores []*store
	var plans []tree.Propagation
	c.read(func(f *tree.Forest) {
		for _, s := range c.stores {
			if s.objects.HasSynced() {
				stores, plans = append(stores, s), append(plans, f.Propagate(namespace, s.Mode, s.objects.In))
			}
		}
	})
	lacks := shortfall{conflicts: map[string][]tree.Change{}}
	var errs []error
	for i, s := range stores {
		lacks.conflicts[s.GroupResource().String()] = plans[i].Conflicts
		for _, change := range plans[i].Changes {
			err := c.apply(ctx, s, namespace.Name, change)
			if failed(err) {
				name := s.GroupResource().String() + "/" + cmp.Or(change.Source, change.Existing).Name
				c.report(s, namespace.Name, change, err)
				lacks.unwritten, err = append(lacks.unwritten, name), fmt.Errorf("copy %s: %w", name, err)
			}
			errs = append(errs, err)
		}
	}
	return lacks, errors.Join(errs...)
}

func (c *Controller) apply(ctx context.Context, s *store, namespace string, change tree.Change) error {
	source, existing := change.Source, change.Existing
	if source == nil {
		return c.deleteCopy(ctx, s, existing)
	}
	if existing != nil && existing.From == source.Namespace {
		if known, _ := s.altered.Load(existing.UID); known == (alteration{source.Digest, existing.Digest}) {
			return nil
		}
	}
	copied, err := c.scope.Copy(source, namespace)
	if err != nil {
		return err
	}
	if existing == nil {
		err = c.client.Create(ctx, copied)
	} else {
		copied, err = c.updateCopy(ctx, s, existing, copied)
	}
	if err != nil {
		return err
	}
	stored, err := c.scope.Summarize(copied)
	if err == nil && stored.Digest != source.Digest {
		s.altered.Store(stored.UID, alteration{source.Digest, stored.Digest})
	}
	return err
}

// updateCopy puts the wanted copy in place of the existing one, and returns it as it was stored.
func (c *Controller) updateCopy(ctx context.Context, s *store, existing *tree.Object, wanted *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	updated := wanted.DeepCopy()
	updated.SetResourceVersion(existing.ResourceVersion)
	updated.SetFinalizers(existing.Finalizers)
	err := c.client.Update(ctx, updated)
	if !apierrors.IsInvalid(err) || !slices.Contains(replaceable, s.GroupResource().String()) {
		return updated, err
	}
	// A refusal by a policy looks like one of an immutable field. The old copy goes only if
	// nothing but itself stands in the way of the new one.
	if trial := c.client.Create(ctx, wanted.DeepCopy(), client.DryRunAll); !apierrors.IsAlreadyExists(trial) {
		return nil, err
	}
	if err := c.deleteCopy(ctx, s, existing); err != nil {
		return nil, err
	}
	return wanted, c.client.Create(ctx, wanted)
}

func (c *Controller) deleteCopy(ctx context.Context, s *store, existing *tree.Object) error {
	return client.IgnoreNotFound(c.dynamic.Resource(s.GroupVersionResource).Namespace(existing.Namespace).Delete(ctx, existing.Name,
		metav1.DeleteOptions{Preconditions: new(metav1.Preconditions(unchanged(existing)))}))
}

// report puts a failed change on the source and on the copy.
func (c *Controller) report(s *store, namespace string, change tree.Change, err error) {
	source, copied := change.Source, change.Existing
	if copied == nil {
		copied = &tree.Object{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: source.Name}}
	}
	text := "Could not remove this copy: " + err.Error()
	if source != nil {
		text = fmt.Sprintf("Could not write from source namespace %q: %v", source.Namespace, err)
		c.events.Event(s.reference(source), corev1.EventTypeWarning, hnc.EventCannotPropagate,
			note(fmt.Sprintf("Could not write to destination namespace %q: %v", namespace, err)))
	}
	c.events.Event(s.reference(copied), corev1.EventTypeWarning, hnc.EventCannotUpdate, note(text))
}
