package explain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bylaw-dev/bylaw/api"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// OfferKind is the kind of a PolicyOffer.
var OfferKind = v1alpha1.GroupVersion.WithKind("PolicyOffer").GroupKind()

// subject is an object that can be asked about.
type subject struct {
	*manifest.Object
	ref  offer.Ref
	kind schema.Kind
	// stored is the object in its namespace and with its defaults.
	stored *unstructured.Unstructured
}

func (s *subject) target() offer.Target {
	return offer.Target{Kind: s.kind.GroupVersionKind, Object: s.stored}
}

// inventory indexes the objects. It is an offer.Cluster.
type inventory struct {
	options    Options
	set        *frontend.Set
	world      *offer.World
	subjects   map[offer.Ref]*subject
	namespaces map[string]*corev1.Namespace
	// hasSubnamespaces is true if any of those is one.
	hasSubnamespaces bool
	// byTarget holds the vendors' policies by what they name.
	byTarget map[offer.Ref][]*unstructured.Unstructured
	cache    compile.Cache
}

func newInventory(objects []*manifest.Object, options Options) (*inventory, diag.List) {
	isOffer := func(o *manifest.Object) bool { return o.GroupVersionKind().GroupKind() == OfferKind }
	in := &inventory{
		options:    options,
		set:        frontend.Load(slices.DeleteFunc(slices.Clone(objects), isOffer), nil, options.Options),
		subjects:   map[offer.Ref]*subject{},
		namespaces: map[string]*corev1.Namespace{},
		byTarget:   map[offer.Ref][]*unstructured.Unstructured{},
	}
	in.set.Catalog = in.set.Catalog.WithCRDs(api.CRDs()...)
	diagnostics := in.set.Diagnostics
	for _, o := range objects {
		s := in.place(o)
		in.subjects[s.ref] = s
	}
	var offers []*v1alpha1.PolicyOffer
	for _, s := range in.sorted() {
		switch s.ref.GroupKind {
		case offer.NamespaceKind:
			namespace := in.namespace(s.ref.Name)
			maps.Copy(namespace.Labels, s.GetLabels())
			namespace.Annotations, namespace.DeletionTimestamp = s.GetAnnotations(), s.GetDeletionTimestamp()
		case OfferKind:
			o := &v1alpha1.PolicyOffer{}
			faults := s.Decode(o)
			if o.Namespace, diagnostics = s.ref.Namespace, append(diagnostics, faults...); len(faults) == 0 {
				offers = append(offers, o)
			}
		}
	}
	if !options.Live {
		diagnostics = append(diagnostics, in.placeNamespaces(objects)...)
	}
	in.world = offer.NewWorld(in, in.set.Catalog, offers)
	for _, s := range in.sorted() {
		if in.isVendorPolicy(s) {
			for _, target := range offer.PolicyTargets(s.stored) {
				in.byTarget[target.Ref] = append(in.byTarget[target.Ref], s.stored)
			}
		}
	}
	return in, diagnostics
}

// place finds an object's kind, or guesses it, and makes of the object what an API server would store.
func (in *inventory) place(o *manifest.Object) *subject {
	gvk := o.GroupVersionKind()
	kind, known := in.set.Catalog.Lookup(gvk)
	if !known {
		namespaced := o.GetNamespace() != "" || !strings.HasPrefix(gvk.Kind, "Cluster")
		kind = schema.Kind{GroupVersionKind: gvk, Resource: offer.RegularResource(gvk.GroupKind()).Resource, Namespaced: namespaced}
	}
	s := &subject{Object: o, kind: kind, stored: o.Unstructured, ref: offer.Ref{GroupKind: gvk.GroupKind(), Name: o.GetName()}}
	if kind.Namespaced {
		s.ref.Namespace = cmp.Or(o.GetNamespace(), in.set.Options.Namespace)
	}
	if !in.options.Live {
		s.stored = in.set.Catalog.Stored(o.Unstructured).DeepCopy()
		s.stored.SetNamespace(s.ref.Namespace)
	}
	return s
}

// isVendorPolicy also accepts an object that has targets and whose CRD is not among the files.
func (in *inventory) isVendorPolicy(s *subject) bool {
	kind, known := in.world.Kinds[s.ref.GroupKind]
	return kind.IsPolicy() || !known && len(offer.PolicyTargets(s.stored)) > 0
}

// placeNamespaces gives namespaces what the controller would, also as objects that policies judge.
func (in *inventory) placeNamespaces(objects []*manifest.Object) diag.List {
	in.hasSubnamespaces = tree.HasSubnamespaces(objects)
	diagnostics := tree.Grow(in.namespaces, objects, in.set.Options.Namespace)
	for name, namespace := range in.namespaces {
		if s := in.subjects[offer.Ref{GroupKind: offer.NamespaceKind, Name: name}]; s != nil {
			s.stored.SetLabels(namespace.Labels)
			s.stored.SetAnnotations(namespace.Annotations)
		}
	}
	return diagnostics
}

func (in *inventory) sorted() []*subject {
	return slices.SortedFunc(maps.Values(in.subjects), func(a, b *subject) int { return a.ref.Compare(b.ref) })
}

// namespace takes one that was not supplied to have no labels but its name.
func (in *inventory) namespace(name string) *corev1.Namespace {
	if in.namespaces[name] == nil {
		in.namespaces[name] = eval.BareNamespace(name)
	}
	return in.namespaces[name]
}

func (in *inventory) Namespace(name string) metav1.Object { return in.namespace(name) }

func (in *inventory) Targets(kind runtimeschema.GroupKind) []offer.Target {
	return in.targets(func(s *subject) bool { return s.ref.GroupKind == kind })
}

func (in *inventory) Labelled(name types.NamespacedName) []offer.Target {
	return in.targets(func(s *subject) bool { return slices.Contains(offer.Labelled(s), name) })
}

func (in *inventory) targets(wanted func(*subject) bool) []offer.Target {
	var targets []offer.Target
	for _, s := range in.sorted() {
		if wanted(s) {
			targets = append(targets, s.target())
		}
	}
	return targets
}

func (in *inventory) Policies(target offer.Ref) []*unstructured.Unstructured {
	return in.byTarget[target]
}

// Proof is what the controller has recorded: it accepts an offer only once its bylaws are in force.
func (in *inventory) Proof(o *offer.Offer, _ string) offer.Verdict {
	verdict := in.recorded(o.Status.Conditions, v1alpha1.ConditionAccepted, o.Generation)
	if verdict.State == offer.Enforced {
		verdict.Reason, verdict.Message = offer.ReasonEnforced, "the API server has shown that it enforces the Bylaw"
	}
	return verdict
}

// recorded reads a condition of one of bylaw's own objects.
func (in *inventory) recorded(conditions []metav1.Condition, kind string, generation int64) offer.Verdict {
	if len(conditions) == 0 && !in.options.Live {
		return notLive
	}
	return offer.VerdictOf(conditions, kind, generation)
}
