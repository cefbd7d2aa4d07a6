package generate

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/controller/rights"
	"github.com/bylaw-dev/bylaw/internal/eval/generate"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// bylaw is one version of a bylaw that generates, or that did.
type bylaw struct {
	name string
	// generator is nil once the bylaw or its last entry is deleted. Its objects are then pruned or released.
	generator *generate.Generator
	// watches and kinds are what it reads and what it makes or has made.
	watches []watchKey
	kinds   []schema.Kind

	// The rest changes, under the controller's mutex.
	version string
	record  *record
	// started is true once its informers are full. Until then no pass touches its objects.
	started bool
	// pending holds the triggers that have had no pass since it started.
	pending  sets.Set[replica.Ref]
	outcomes map[replica.Ref][]outcome
	// counts is what the status was last given.
	counts []v1alpha1.GeneratedStatus
}

var namespaceKind, _ = schema.BuiltIn().Lookup(corev1.SchemeGroupVersion.WithKind("Namespace"))

// configure brings the rights, the informers and the records into step with the bylaws in force.
func (c *Controller) configure(ctx context.Context) error {
	inForce := c.enforcer.InForce()
	if inForce == nil {
		return nil
	}
	if c.bylaws == nil {
		if err := c.loadRecords(ctx); err != nil {
			return err
		}
	}
	next, err := c.nextBylaws(ctx, inForce[0])
	if err != nil {
		return err
	}
	// The kinds go on record before any object is made, so that it can be found when the bylaw is gone.
	for _, b := range next {
		err = errors.Join(err, c.save(ctx, b))
	}
	if err == nil {
		err = c.role.Set(ctx, rulesFor(next))
	}
	if err != nil {
		return err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.bylaws = next
	c.keepInformers(ctx)
	for _, b := range next {
		if !b.started && !b.held() && c.unready(b) == nil {
			b.started, b.pending = true, c.triggersOf(b)
			for trigger := range b.pending {
				c.queue.Add(key{b.name, trigger})
			}
		}
	}
	return nil
}

// held is true for a bylaw that has entries of which no version is in force. Its objects are left alone.
func (b *bylaw) held() bool { return b.generator == nil && b.version != "" }

// nextBylaws returns the bylaws to work for. One that has not changed is the same value as before.
func (c *Controller) nextBylaws(ctx context.Context, inForce enforce.InForce) (map[string]*bylaw, error) {
	options := inForce.Options
	options.Cache, options.Offline = &c.cache, true
	output, _ := compile.Compile(slices.DeleteFunc(slices.Clone(inForce.Bylaws), func(b compile.Bylaw) bool { return !contributor.Concerns(&b.Spec) }), options)
	next := map[string]*bylaw{}
	for _, compiled := range output.Generators {
		b := c.bylaws[compiled.Bylaw]
		if b == nil || b.generator == nil || b.generator.Generator != compiled {
			var err error
			if b, err = c.newVersion(ctx, compiled, b, options); err != nil {
				c.logged(err) // The others go on, and this one is held below.
				continue
			}
		}
		c.mutex.Lock()
		b.version, next[b.name] = inForce.Versions[b.name], b
		c.mutex.Unlock()
	}
	for name, old := range c.bylaws {
		if next[name] != nil {
			continue
		}
		// Only the API server can tell a bylaw that was deleted from one that is not accepted.
		var stored v1alpha1.ClusterBylaw
		if err := c.live.Get(ctx, client.ObjectKey{Name: name}, &stored); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		b := &bylaw{name: name, record: old.record, kinds: servedKinds(old.record.Kinds, options.Catalog), outcomes: map[replica.Ref][]outcome{}}
		if contributor.Concerns(&stored.Spec) {
			b.version = stored.ResourceVersion
		} else if old.generator == nil && old.started && slices.Equal(old.kinds, b.kinds) {
			b = old
		}
		next[name] = b
	}
	return next, nil
}

func (c *Controller) newVersion(ctx context.Context, compiled *admission.Generator, old *bylaw, options compile.Options) (*bylaw, error) {
	generator, err := generate.New(compiled, options.Catalog, options.Version)
	if err != nil {
		return nil, err
	}
	var stored v1alpha1.ClusterBylaw
	if err := c.live.Get(ctx, client.ObjectKey{Name: compiled.Bylaw}, &stored); err != nil {
		return nil, err
	}
	b := &bylaw{name: compiled.Bylaw, generator: generator, record: &record{}, outcomes: map[replica.Ref][]outcome{}, counts: stored.Status.Generated}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if old != nil {
		b.record = old.record
		maps.Copy(b.outcomes, old.outcomes)
	}
	b.record.update(&stored, compiled, time.Now())
	b.kinds, b.watches = servedKinds(b.record.Kinds, options.Catalog), []watchKey{{Kind: namespaceKind}}
	for _, kind := range compiled.Triggers {
		b.watches = append(b.watches, watchKey{Kind: kind})
	}
	for _, listing := range compiled.Listings() {
		if listing.Kind.Resource != "" || !listing.Optional {
			b.watches = append(b.watches, watchKeyOf(listing))
		}
	}
	return b, nil
}

// servedKinds returns each kind in its version, or else in the preferred one. A kind that is not served has no objects.
func servedKinds(recorded []runtimeschema.GroupVersionKind, catalog *schema.Catalog) []schema.Kind {
	var kinds []schema.Kind
	for _, gvk := range recorded {
		if kind, served := catalog.Lookup(gvk); served {
			kinds = append(kinds, kind)
		} else if i := slices.IndexFunc(catalog.Kinds(), func(k schema.Kind) bool { return k.GroupKind() == gvk.GroupKind() }); i >= 0 {
			kinds = append(kinds, catalog.Kinds()[i])
		}
	}
	return kinds
}

// rulesFor returns the rights that the bylaws need.
func rulesFor(bylaws map[string]*bylaw) []rbacv1.PolicyRule {
	var read, written []runtimeschema.GroupResource
	var grants []rbacv1.PolicyRule
	for _, name := range slices.Sorted(maps.Keys(bylaws)) {
		b := bylaws[name]
		for _, w := range b.watches {
			if w.Resource != "" {
				read = append(read, resourceOf(w.Kind).GroupResource())
			}
		}
		for _, kind := range b.kinds {
			written = append(written, resourceOf(kind).GroupResource())
		}
		grants = append(grants, b.record.Grants...)
	}
	return slices.Concat(rights.Rules(rights.Read, read...), rights.Rules([]string{"get", "list", "watch", "create", "update", "delete"}, written...), grants)
}

// grantsOf returns what RBAC asks of whoever writes an entry's objects, if they are roles or bindings.
func grantsOf(entry *admission.GenerateEntry) []rbacv1.PolicyRule {
	rule := rbacv1.PolicyRule{APIGroups: []string{rbacv1.GroupName}, Verbs: []string{"bind"}, Resources: []string{"clusterroles", "roles"}}
	switch {
	case entry.Kind.Group != rbacv1.GroupName:
		return nil
	case entry.Kind.Kind == "Role" || entry.Kind.Kind == "ClusterRole":
		rule.Verbs, rule.Resources = []string{"escalate"}, []string{entry.Kind.Resource}
	case entry.Binds.Kind == "Role":
		rule.Resources, rule.ResourceNames = []string{"roles"}, []string{entry.Binds.Name}
	case entry.Binds.Kind == "ClusterRole":
		rule.Resources, rule.ResourceNames = []string{"clusterroles"}, []string{entry.Binds.Name}
	}
	return []rbacv1.PolicyRule{rule}
}

func resourceOf(kind schema.Kind) runtimeschema.GroupVersionResource {
	return kind.GroupVersion().WithResource(kind.Resource)
}
