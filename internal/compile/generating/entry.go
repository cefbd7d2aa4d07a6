package generating

import (
	"cmp"
	"slices"

	"github.com/google/cel-go/cel"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

func (c *compiler) entry(at fieldpath.Path, source v1alpha1.Generate) *admission.GenerateEntry {
	entry := &admission.GenerateEntry{Generate: source}
	s := c.newScope()
	if source.ForEach != "" {
		list := s.compile(at.Key("forEach"), source.ForEach, cel.ListKind)
		entry.Items, s.item = list.program, &list
	}
	for i, v := range source.Variables {
		s.declare(at.Key("variables").Index(i), v)
	}
	if source.When != "" {
		entry.Condition = s.compile(at.Key("when"), source.When, cel.BoolKind).program
	}
	switch {
	case (source.Object == nil) == (source.Copy == nil):
		c.Errorf("invalid-generate", at, "an entry needs object or copy, and not both")
	case source.Object != nil:
		s.object(at.Key("object"), entry)
	default:
		s.copy(at.Key("copy"), entry)
	}
	if !slices.Contains([]v1alpha1.Triggers{"", v1alpha1.TriggersAll, v1alpha1.TriggersWritten, v1alpha1.TriggersCreated}, source.Triggers) {
		c.Errorf("invalid-value", at.Key("triggers"), "%q is not one of All, Written, Created", source.Triggers)
	}
	if source.Orphan && !source.Prune {
		c.Errorf("invalid-generate", at.Key("orphan"), "orphan limits prune, and without prune nothing is ever deleted")
	}
	if entry.Kind.Group == v1alpha1.GroupVersion.Group && entry.Kind.Kind != "Bylaw" {
		c.Errorf("invalid-generate", at, "a %s cannot be generated, since its guards would judge the controller's rights and not its author's", entry.Kind.Kind)
	}
	entry.Values = s.programs
	return entry
}

func (s *scope) object(at fieldpath.Path, entry *admission.GenerateEntry) {
	var object unstructured.Unstructured
	if err := json.Unmarshal(entry.Object.Raw, &object.Object); err != nil {
		s.Errorf("invalid-generate", at, "the object must be a manifest")
		return
	}
	version, err := runtimeschema.ParseGroupVersion(object.GetAPIVersion())
	if err != nil || version.Empty() || object.GetKind() == "" || policy.IsComputed(object.GetAPIVersion()+object.GetKind()) {
		s.Errorf("invalid-generate", at, "the object needs an apiVersion and a kind, without ${…}")
		return
	}
	if object.GetName() == "" {
		s.Errorf("missing-field", at.Key("metadata"), "the object needs a metadata.name, by which the controller finds it again")
	}
	entry.Kind = s.manifestKind(at, version.WithKind(object.GetKind()))
	for _, fault := range s.Catalog.Type(entry.Kind).Check(withoutCEL(object.Object)) {
		s.Errorf("invalid-generate", slices.Concat(at, fault.Path), "%s", fault.Message)
	}
	entry.Template = s.template(at, object.Object)
	s.place(at.Key("metadata", "namespace"), entry, object.GetNamespace())

	kind, _, _ := unstructured.NestedString(object.Object, "roleRef", "kind")
	name, _, _ := unstructured.NestedString(object.Object, "roleRef", "name")
	if !policy.IsComputed(kind + name) {
		entry.Binds.Kind, entry.Binds.Name = kind, name
	}
}

func (c *compiler) manifestKind(at fieldpath.Path, gvk runtimeschema.GroupVersionKind) schema.Kind {
	if kind, known := c.Catalog.Lookup(gvk); known {
		return kind
	}
	for _, fault := range c.Catalog.Unserved(gvk, c.Version.Minor()) {
		c.Errorf("unknown-kind", slices.Concat(at, fault.Path), "%s", fault.Message)
	}
	return schema.Kind{GroupVersionKind: gvk, Namespaced: true}
}

func (s *scope) copy(at fieldpath.Path, entry *admission.GenerateEntry) {
	source := entry.Copy
	target, err := policy.KindTarget(source.Kind, s.Catalog)
	if err != nil {
		s.Errorf("unknown-kind", at.Key("kind"), "%v", err)
		return
	}
	entry.Kind = s.kindOf(at.Key("kind"), target)
	to := *cmp.Or(source.To, &v1alpha1.CopyTarget{})
	switch {
	case policy.IsComputed(source.Namespace + source.Name):
		s.Errorf("invalid-generate", at, "the source of a copy cannot hold ${…}, or a tenant could choose what to copy").Remedy = "write an entry for each source, with `when`"
	case (source.Name == "") == (source.Selector == nil):
		s.Errorf("invalid-generate", at, "a copy needs name or selector, and not both")
	case entry.Kind.Namespaced == (source.Namespace == ""):
		s.Errorf("invalid-generate", at.Key("namespace"), "a copy names the namespace of its source if, and only if, the kind has namespaces")
	case source.Selector != nil && to.Name != "":
		s.Errorf("invalid-generate", at.Key("to", "name"), "the copies of several sources cannot share a name")
	case !entry.Kind.Namespaced && to.Name == "":
		s.Errorf("invalid-generate", at, "a copy of a %s needs a name of its own, in to.name", entry.Kind.Kind)
	}
	entry.Source = &admission.Listing{Kind: entry.Kind, Namespace: &admission.Template{Constant: source.Namespace}, Selector: s.selector(at, source.Selector)}
	if source.Name != "" {
		entry.Source.ObjectName = &admission.Template{Constant: source.Name}
	}
	placed := map[string]any{}
	for key, text := range map[string]string{"name": to.Name, "namespace": to.Namespace} {
		if text != "" {
			placed[key] = text
		}
	}
	entry.Template = s.template(at.Key("to"), placed)
	s.place(at.Key("to", "namespace"), entry, to.Namespace)
}

// place checks the namespace that an entry gives its objects.
func (s *scope) place(at fieldpath.Path, entry *admission.GenerateEntry, namespace string) {
	homeless := slices.IndexFunc(s.result.Triggers, func(k schema.Kind) bool { return !k.Namespaced && k.GroupKind().String() != "Namespace" })
	switch {
	case !entry.Kind.Namespaced && namespace != "":
		s.Errorf("invalid-generate", at, "a %s is in no namespace", entry.Kind.Kind)
	case entry.Kind.Namespaced && namespace == "" && homeless >= 0 && entry.Kind.Resource != "":
		s.Errorf("missing-field", at, "a %s has no namespace to put the object in, so name one", s.result.Triggers[homeless].Kind)
	}
	entry.Steerable = s.steered[at.String()]
}

func (c *compiler) selector(at fieldpath.Path, source *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(source, &metav1.LabelSelector{}))
	if err != nil {
		c.Errorf("invalid-generate", at.Key("selector"), "%v", err)
	}
	return selector
}

// lookUp adds a lookup of the bylaw to those that the generator needs, and reports whether there is one of that name.
func (c *compiler) lookUp(name string) bool {
	i := slices.IndexFunc(c.Spec.Lookups, func(l v1alpha1.Lookup) bool { return l.Name == name })
	if i < 0 || slices.ContainsFunc(c.result.Lookups, func(l admission.Listing) bool { return l.Name == name }) {
		return i >= 0
	}
	source, at := c.Spec.Lookups[i], policy.SpecPath.Key("lookups").Index(i)
	listing := admission.Listing{Name: name, Optional: source.Optional, Everywhere: source.Scope == v1alpha1.ScopeCluster, Selector: c.selector(at, source.Selector)}
	resolve, text := policy.KindTarget, source.Kind
	if source.Resource != "" {
		resolve, text = policy.ResourceTarget, source.Resource
	}
	target, _ := resolve(text, c.Catalog) // The parser has reported any fault.
	listing.Kind = c.kindOf(at, target)
	// These see no variables and no other lookups, so that no lookup can depend on itself.
	s := &scope{compiler: c, closed: true, steered: map[string]bool{}}
	if source.Namespace != "" {
		listing.Namespace = new(s.template(at.Key("namespace"), source.Namespace))
	}
	if source.ObjectName != "" {
		listing.ObjectName = new(s.template(at.Key("objectName"), source.ObjectName))
	}
	c.result.Lookups = append(c.result.Lookups, listing)
	return true
}
