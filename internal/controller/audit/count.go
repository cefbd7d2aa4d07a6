package audit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/eval/ownership"
)

// countsKey stands in the queue for a change of the counts. No namespace can have the name.
const countsKey = "/counts"

// counts adds up the top owners that break each bylaw, for its status. It is safe for concurrent use.
type counts struct {
	// changed is called when the statuses may be out of date.
	changed func()

	mutex sync.Mutex
	// bylaws holds those in force, and counted those of them that every namespace has been judged by.
	bylaws, counted sets.Set[types.NamespacedName]
	// version is that of the rules, and pending holds the namespaces that those have yet to judge.
	version     string
	pending     sets.Set[string]
	byNamespace map[string]map[types.NamespacedName]int64
}

// expect holds the total of a new bylaw back until it has judged every namespace, so that it is not shown too low.
func (c *counts) expect(version string, inForce []enforce.InForce, namespaces []corev1.Namespace) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.bylaws = sets.New[types.NamespacedName]()
	for _, part := range inForce {
		for _, b := range part.Bylaws {
			if part.Part == v1alpha1.PartBylaws && len(b.Spec.Rules) > 0 {
				c.bylaws.Insert(types.NamespacedName{Namespace: b.Namespace, Name: b.Name})
			}
		}
	}
	c.counted = c.counted.Intersection(c.bylaws)
	if c.version != version {
		c.version, c.pending = version, sets.New("")
		for _, namespace := range namespaces {
			c.pending.Insert(namespace.Name)
		}
	}
	c.changed()
}

// note records what one version of the rules has found in a namespace.
func (c *counts) note(version, namespace string, trees []ownership.Tree) {
	found := map[types.NamespacedName]int64{}
	for _, tree := range trees {
		broken := sets.New[types.NamespacedName]()
		for _, v := range tree.Violations {
			if f := v.Value(); isDecided(v) {
				broken.Insert(types.NamespacedName{Namespace: f.Owner, Name: f.Bylaw})
			}
		}
		for bylaw := range broken {
			found[bylaw]++
		}
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if version != c.version || !c.pending.Has(namespace) && maps.Equal(found, c.byNamespace[namespace]) {
		return
	}
	c.pending.Delete(namespace)
	if c.byNamespace[namespace] = found; len(found) == 0 {
		delete(c.byNamespace, namespace)
	}
	c.changed()
}

// totals returns the bylaws that have been counted, and their counts.
func (c *counts) totals() (bylaws []types.NamespacedName, totals map[types.NamespacedName]int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.pending) == 0 {
		c.counted = c.bylaws
	}
	totals = map[types.NamespacedName]int64{}
	for _, found := range c.byNamespace {
		for bylaw, count := range found {
			totals[bylaw] += count
		}
	}
	return c.counted.UnsortedList(), totals
}

// writeCounts sets status.violations wherever it differs.
func (a *Auditor) writeCounts(ctx context.Context) error {
	bylaws, totals := a.counts.totals()
	var errs []error
	for _, key := range bylaws {
		bylaw := &unstructured.Unstructured{}
		if bylaw.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("Bylaw")); key.Namespace == "" {
			bylaw.SetKind("ClusterBylaw")
		}
		err := a.cache.Get(ctx, key, bylaw)
		if stored, found, _ := unstructured.NestedInt64(bylaw.Object, "status", "violations"); err == nil && (!found || stored != totals[key]) {
			err = a.client.Status().Patch(ctx, bylaw, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"violations":%d}}`, totals[key])))
		}
		errs = append(errs, client.IgnoreNotFound(err))
	}
	return errors.Join(errs...)
}
