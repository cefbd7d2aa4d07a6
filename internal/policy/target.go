package policy

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Secrets is the target of the kind Secret.
var Secrets = Target{Version: Wildcard, Resource: "secrets", Kind: "Secret"}

// Target is a set of resources, as an admission rule names it. Any part may be "*".
type Target struct {
	Group, Version, Resource, Subresource string
	// Kind is the kind of the resource, where the match or the catalog says. The plural of a kind
	// that the catalog lacks is never guessed: Resource is then "*", and requests are told apart by Kind.
	Kind string
}

// Targets resolves the kinds and resources of a selector.
func Targets(selector v1alpha1.Selector, catalog *schema.Catalog) ([]Target, error) {
	var targets []Target
	var errs []error
	for _, text := range selector.Kinds {
		target, err := KindTarget(text, catalog)
		targets, errs = append(targets, target), append(errs, err)
	}
	for _, text := range selector.Resources {
		target, err := ResourceTarget(text, catalog)
		targets, errs = append(targets, target), append(errs, err)
	}
	return targets, errors.Join(errs...)
}

// Wildcard stands for any value of a part of a target.
const Wildcard = "*"

var (
	versionName = regexp.MustCompile(`^v[0-9]+((alpha|beta)[0-9]+)?$`)
	kindName    = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]*$`)
)

// KindTarget resolves Kind, group/Kind or group/version/Kind.
func KindTarget(text string, catalog *schema.Catalog) (Target, error) {
	parts := strings.Split(text, "/")
	t := Target{Group: Wildcard, Version: Wildcard, Resource: Wildcard, Kind: parts[len(parts)-1]}
	if len(parts) > 3 || t.Kind != Wildcard && !kindName.MatchString(t.Kind) {
		return t, fmt.Errorf("%q is not Kind, group/Kind or group/version/Kind", text)
	}
	if err := t.qualify(parts[:len(parts)-1]); err != nil {
		return t, fmt.Errorf("%q: %w", text, err)
	}
	if t.Kind == Wildcard {
		t.Kind = ""
		return t, nil
	}
	bare := len(parts) == 1 || t.Group == Wildcard && t.Kind == "Pod"
	return t.lookUp(catalog, bare, t.Kind, func(k schema.Kind) string { return k.Kind })
}

// ResourceTarget resolves [group/[version/]]plural[/subresource].
func ResourceTarget(text string, catalog *schema.Catalog) (Target, error) {
	if plural, group, dotted := strings.Cut(text, "."); dotted && !strings.Contains(text, "/") {
		text = group + "/" + plural // As kubectl spells it.
	}
	parts := strings.Split(text, "/")
	qualifiers := 0
	switch {
	case len(parts) > 2 && (parts[1] == Wildcard || versionName.MatchString(parts[1])):
		qualifiers = 2
	case len(parts) > 2 || len(parts) == 2 && isGroup(parts[0], catalog):
		qualifiers = 1
	}
	t := Target{Group: Wildcard, Version: Wildcard}
	t.Resource, t.Subresource, _ = strings.Cut(strings.Join(parts[qualifiers:], "/"), "/")
	if len(parts)-qualifiers > 2 || slices.ContainsFunc(parts[qualifiers:], func(part string) bool {
		return part != Wildcard && len(validation.IsDNS1123Label(strings.ToLower(part))) > 0
	}) {
		return t, fmt.Errorf("%q is not [group/[version/]]plural[/subresource]", text)
	}
	if err := t.qualify(parts[:qualifiers]); err != nil {
		return t, fmt.Errorf("%q: %w", text, err)
	}
	if t.Resource == Wildcard {
		return t, nil
	}
	return t.lookUp(catalog, qualifiers == 0, t.Resource, func(k schema.Kind) string { return k.Resource })
}

func isGroup(name string, catalog *schema.Catalog) bool {
	return name == "core" || name == "v1" || strings.Contains(name, ".") ||
		slices.ContainsFunc(catalog.Kinds(), func(k schema.Kind) bool { return k.Group == name })
}

// qualify sets the group and version from what stands before a kind or plural.
func (t *Target) qualify(parts []string) error {
	if slices.Equal(parts, []string{"v1"}) {
		parts = []string{"core", "v1"} // As apiVersion spells it.
	}
	if len(parts) > 1 {
		if t.Version = parts[1]; t.Version != Wildcard && len(validation.IsDNS1035Label(t.Version)) > 0 {
			return fmt.Errorf("%q is not an API version", t.Version)
		}
	}
	if len(parts) > 0 {
		switch t.Group = parts[0]; {
		case t.Group == "core":
			t.Group = ""
		case t.Group != "" && t.Group != Wildcard && len(validation.IsDNS1123Subdomain(t.Group)) > 0:
			return fmt.Errorf("%q is not an API group", t.Group)
		}
	}
	return nil
}

// lookUp completes a target from the catalog. A bare name has no group, and must be known.
func (t Target) lookUp(catalog *schema.Catalog, bare bool, name string, nameOf func(schema.Kind) string) (Target, error) {
	var found []schema.Kind
	var others []string
	for _, k := range catalog.Kinds() {
		switch {
		case !bare && k.Group != t.Group:
		case nameOf(k) == name:
			found = append(found, k)
		case bare || k.BuiltIn && t.Kind != "":
			others = append(others, nameOf(k))
		}
	}
	if len(found) == 0 {
		if remedy := diag.Suggest(name, others); bare || remedy != "" {
			return t, fmt.Errorf("%q is not known; %s", name, cmp.Or(remedy, "write a custom one with its group, as in example.com/"+name))
		}
		return t, nil
	}
	first, last := found[0], found[len(found)-1]
	if !first.BuiltIn && first.Group != last.Group {
		return t, fmt.Errorf("%q is in both %s and %s; write it with its group", name, first.Group, last.Group)
	}
	t.Group, t.Resource, t.Kind = first.Group, first.Resource, first.Kind
	if first.BuiltIn && len(found) == 1 && first.Version == t.Version {
		t.Version = Wildcard // The same resources under one name, so that their rules fuse.
	}
	return t, nil
}

// Known returns the catalog's entries for a target that is one resource.
func (t Target) Known(catalog *schema.Catalog) []schema.Kind {
	var kinds []schema.Kind
	for _, k := range catalog.Kinds() {
		if k.Group == t.Group && k.Resource == t.Resource && (t.Version == Wildcard || t.Version == k.Version) {
			kinds = append(kinds, k)
		}
	}
	return kinds
}

func (t Target) is(group, resource string) bool { return t.Group == group && t.Resource == resource }

// CarriesItsKind reports whether requests hold an object of the target's kind, and not a Scale or the like.
func (t Target) CarriesItsKind() bool {
	return slices.Contains([]string{"", "status", "ephemeralcontainers", "resize", "finalize", "approval"}, t.Subresource)
}

// IsPod reports whether requests hold a Pod.
func (t Target) IsPod() bool { return t.is("", "pods") && t.CarriesItsKind() }

// Covers reports whether every request for other is one for t.
func (t Target) Covers(other Target) bool {
	part := func(mine, theirs string) bool { return mine == Wildcard || mine == theirs }
	return part(t.Group, other.Group) && part(t.Version, other.Version) && part(t.Resource, other.Resource) &&
		part(t.Subresource, other.Subresource) && (t.Kind == "" || t.Kind == other.Kind)
}

// Resources returns the target without its kind: what an admission rule can say of it.
func (t Target) Resources() Target {
	t.Kind = ""
	return t
}

// Path returns plural[/subresource].
func (t Target) Path() string { return strings.TrimSuffix(t.Resource+"/"+t.Subresource, "/") }

// String returns group/version/plural[/subresource].
func (t Target) String() string { return cmp.Or(t.Group, "core") + "/" + t.Version + "/" + t.Path() }

// Pods is the target of the kind Pod.
var Pods = Target{Version: Wildcard, Resource: "pods", Kind: "Pod"}

// Jobs is the target for Jobs.
var Jobs = Target{Group: "batch", Version: Wildcard, Resource: "jobs", Kind: "Job"}
