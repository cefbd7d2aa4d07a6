package rego

import (
	"cmp"
	"slices"
	"strings"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/interp"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

const nameLookups = "lookups"

// inventory answers data.inventory with lookups.
type inventory struct {
	Constraint
	lookups []v1alpha1.Lookup
}

func (inv *inventory) find(q interp.Query) symbolic.Seq[interp.Stored] {
	kinds, problem := inv.kindsFor(q)
	if problem != "" {
		term.Refuse(q.At, "unsupported-lookup", "%s", problem)
	}
	var found symbolic.Seq[interp.Stored]
	for _, kind := range kinds {
		if known, ok := inv.Catalog.Lookup(kind); !ok || known.Namespaced == q.Namespaced {
			found = append(found, inv.objects(kind, q)...)
		}
	}
	return found
}

// kindsFor returns the kinds that a query may mean, or else why they cannot be told.
func (inv *inventory) kindsFor(q interp.Query) (kinds []runtimeschema.GroupVersionKind, problem string) {
	var names []string
	if name, constant := textOf(q.Kind); constant {
		names = []string{name}
	} else if isAny(q.Kind, expr.Template("request.kind.kind"), expr.Select(inv.object(), "kind")) {
		for _, kind := range inv.Kinds {
			names = append(names, kind.Kind)
		}
	}
	if len(names) == 0 && len(inv.Synced) == 0 {
		return nil, "data.inventory is read for objects of any kind; give the Config or SyncSets that say which kinds it holds"
	}
	if len(names) == 0 {
		return onePerGroup(inv.Synced, func(runtimeschema.GroupVersionKind) bool { return true }), ""
	}
	var known []runtimeschema.GroupVersionKind
	for _, kind := range inv.Catalog.Kinds() {
		known = append(known, kind.GroupVersionKind)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		found := onePerGroup(slices.Concat(known, inv.Synced), func(k runtimeschema.GroupVersionKind) bool { return k.Kind == name })
		if version, constant := textOf(q.APIVersion); constant {
			found = []runtimeschema.GroupVersionKind{runtimeschema.FromAPIVersionAndKind(version, name)}
		}
		if kinds = append(kinds, found...); len(found) == 0 {
			return nil, "data.inventory is read for " + name + " in any apiVersion, and no known group has that kind; give its CRD"
		}
	}
	return kinds, ""
}

// onePerGroup returns the first version of each kind that passes a test. The others hold the same objects.
func onePerGroup(all []runtimeschema.GroupVersionKind, wanted func(runtimeschema.GroupVersionKind) bool) (kinds []runtimeschema.GroupVersionKind) {
	for _, kind := range all {
		if wanted(kind) && !slices.ContainsFunc(kinds, func(k runtimeschema.GroupVersionKind) bool { return k.GroupKind() == kind.GroupKind() }) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func textOf(key *term.Value) (string, bool) {
	if key == nil {
		return "", false
	}
	return key.ConstantText()
}

func isAny(key *term.Value, trees ...expr.Expr) bool {
	return key != nil && key.IsComputed() && slices.ContainsFunc(trees, func(e expr.Expr) bool { return expr.Same(key.Expr(), e) })
}

// isOwnNamespace reports whether a key is the name of the request's namespace.
func (inv *inventory) isOwnNamespace(key *term.Value) bool {
	return isAny(key, expr.Template("request.namespace"), expr.Select(inv.object(), "metadata", "namespace"), expr.Template("oldObject.metadata.namespace"))
}

func (inv *inventory) objects(kind runtimeschema.GroupVersionKind, q interp.Query) symbolic.Seq[interp.Stored] {
	stored := interp.Stored{APIVersion: symbolic.Const(kind.GroupVersion().String()), Kind: symbolic.Const(kind.Kind)}
	if kind == namespaces.GroupVersionKind && inv.isOwnNamespace(q.Name) {
		stored.Name, stored.Object = *q.Name, namespaceObject().Only(symbolic.Object)
		return symbolic.One(stored).If(namespaceObject().Is(symbolic.Object))
	}
	lookup := v1alpha1.Lookup{Kind: cmp.Or(kind.Group, "core") + "/" + kind.Version + "/" + kind.Kind, Optional: true}
	namespace, fixed := textOf(q.Namespace)
	switch {
	case fixed && namespace != "" && !strings.Contains(namespace, "$"):
		lookup.Namespace = namespace
	case !inv.isOwnNamespace(q.Namespace):
		lookup.Scope = v1alpha1.ScopeCluster
	}
	t := objectType([]schema.Kind{{GroupVersionKind: kind}}, false)
	list := expr.Select(expr.Ident(nameLookups), inv.declare(lookup, kind.Kind))
	return symbolic.Over(list, "other", func(other expr.Expr) symbolic.Seq[interp.Stored] {
		stored := stored
		stored.Object, stored.Name = symbolic.Of(other, t), symbolic.Of(expr.Select(other, "metadata", "name"), text)
		if stored.Namespace = symbolic.Of(expr.Select(other, "metadata", "namespace"), text); lookup.Scope == "" {
			stored.Namespace = *q.Namespace
		}
		return symbolic.One(stored)
	})
}

// declare returns the name of a lookup, such as storageClasses.
func (inv *inventory) declare(lookup v1alpha1.Lookup, kind string) string {
	plural := "objects"
	if expr.IsField(kind) {
		plural = strings.ToLower(kind[:1]) + kind[1:] + "s"
		plural = strings.NewReplacer("sss|", "sses", "ys|", "ies", "|", "").Replace(plural + "|")
	}
	lookup.Name = expr.Unused(plural, func(name string) bool {
		lookup.Name = name
		return slices.ContainsFunc(inv.lookups, func(l v1alpha1.Lookup) bool { return l.Name == name && l != lookup })
	})
	inv.lookups = convert.Union(inv.lookups, lookup)
	return lookup.Name
}

// readBy returns the lookups that some trees read.
func (inv *inventory) readBy(trees []expr.Expr) []v1alpha1.Lookup {
	chains := expr.Chains(expr.List(trees...), nameLookups)
	return slices.DeleteFunc(inv.lookups, func(l v1alpha1.Lookup) bool {
		return !slices.ContainsFunc(chains, func(c expr.Chain) bool { return c.Steps[0].Key == l.Name })
	})
}
