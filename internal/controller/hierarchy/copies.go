package hierarchy

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// propagate brings the copies in a namespace up to date, as far as it can.
func (c *Controller) propagate(ctx context.Context, namespace *corev1.Namespace) (tree.Shortfall, error) {
	var stores []*store
	var plans []tree.Propagation
	c.read(func(f *tree.Forest) {
		for _, s := range c.stores {
			if s.objects.HasSynced() {
				stores, plans = append(stores, s), append(plans, f.Propagate(namespace, s.Mode, s.objects.In))
			}
		}
	})
	lacks := tree.Shortfall{Conflicts: map[string][]tree.Change{}}
	var errs []error
	for i, s := range stores {
		lacks.Conflicts[s.GroupResource().String()] = plans[i].Conflicts
		for _, change := range plans[i].Changes {
			err := c.apply(ctx, s, namespace.Name, change)
			if failed(err) {
				name := s.GroupResource().String() + "/" + cmp.Or(change.Source, change.Existing).Name
				c.report(s, namespace.Name, change, err)
				lacks.Unwritten, err = append(lacks.Unwritten, name), fmt.Errorf("copy %s: %w", name, err)
			}
			errs = append(errs, err)
		}
	}
	return lacks, errors.Join(errs...)
}

func (c *Controller) apply(ctx context.Context, s *store, namespace string, change tree.Change) error {
	source, existing := change.Source, change.Existing
	if source == nil {
		return s.writer.Delete(ctx, &existing.Summary)
	}
	var replaced *replica.Summary
	if existing != nil {
		if replaced = &existing.Summary; existing.From == source.Namespace && s.writer.IsCurrent(replaced, source.Digest) {
			return nil
		}
	}
	copied, err := c.scope.Copy(source, namespace)
	if err != nil {
		return err
	}
	return s.writer.Write(ctx, copied, replaced)
}

// report puts a failed change on the source and on the copy.
func (c *Controller) report(s *store, namespace string, change tree.Change, err error) {
	source, copied := change.Source, change.Existing
	if copied == nil {
		copied = &tree.Object{}
		copied.Namespace, copied.Name = namespace, source.Name
	}
	text := "Could not remove this copy: " + err.Error()
	if source != nil {
		text = fmt.Sprintf("Could not write from source namespace %q: %v", source.Namespace, err)
		c.events.Event(s.reference(source), corev1.EventTypeWarning, hnc.EventCannotPropagate,
			note(fmt.Sprintf("Could not write to destination namespace %q: %v", namespace, err)))
	}
	c.events.Event(s.reference(copied), corev1.EventTypeWarning, hnc.EventCannotUpdate, note(text))
}
