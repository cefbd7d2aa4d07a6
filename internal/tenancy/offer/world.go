package offer

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	catalog "github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// What the offers of one tree may add to admission. The oldest offers come first, so a new one
// never displaces another, and those of deeper namespaces take none of an offer's room.
const (
	MaxOffersPerTree = 200
	// MaxConsentBytesPerTree bounds the sum of their spec.to, as CEL.
	MaxConsentBytesPerTree = 256 << 10
	// MaxBylawBytesPerTree bounds the sum of the Bylaws that they hold, as JSON.
	MaxBylawBytesPerTree = 512 << 10
)

// Cluster supplies the objects that are too many, or change too often, to be copied into a World.
type Cluster interface {
	// Namespace returns nil if there is none of that name.
	Namespace(name string) metav1.Object
	// Targets returns all the objects of a kind.
	Targets(kind schema.GroupKind) []Target
	// Labelled returns the objects that carry the label of an offer, in a slice of the caller's own.
	Labelled(offer types.NamespacedName) []Target
	// Policies returns the vendors' policies, copies included, that name an object as their target.
	Policies(target Ref) []*unstructured.Unstructured
	// Proof says whether one of the bylaws that World.Bylaws returned for an offer is in force.
	Proof(offer *Offer, key string) Verdict
}

// World is the offers and kinds of a cluster at one moment. Once it is in use it does not change,
// and is safe for concurrent use if its Cluster is.
type World struct {
	Cluster
	Offers map[types.NamespacedName]*Offer
	Kinds  map[schema.GroupKind]Kind
	// Unreadable holds the kinds whose objects the Cluster cannot supply, and why.
	Unreadable map[schema.GroupKind]Verdict
	// Unwritable holds the policy kinds of which no copy can be written, and why.
	Unwritable map[schema.GroupKind]Verdict

	catalog *catalog.Catalog
	shards  []*shard
	// ancestors returns the names that any namespace has above it.
	ancestors func() sets.Set[string]
}

// NewWorld reads offers against the kinds in a catalog. The offers must not change afterwards.
func NewWorld(cluster Cluster, kinds *catalog.Catalog, offers []*v1alpha1.PolicyOffer) *World {
	w := &World{
		Cluster:    cluster,
		Offers:     map[types.NamespacedName]*Offer{},
		Kinds:      map[schema.GroupKind]Kind{},
		Unreadable: map[schema.GroupKind]Verdict{},
		Unwritable: map[schema.GroupKind]Verdict{},
		catalog:    kinds,
	}
	for _, kind := range slices.Backward(kinds.Kinds()) {
		w.Kinds[kind.GroupKind()] = Kind{Kind: kind, CRD: kinds.CRD(kind)}
	}
	w.ancestors = sync.OnceValue(func() sets.Set[string] {
		names := sets.New[string]()
		for _, namespace := range w.Targets(NamespaceKind) {
			names.Insert(Lineage(namespace)[1:]...)
		}
		return names
	})
	count, consentBytes, bylawBytes := tree.Usage{}, tree.Usage{}, tree.Usage{}
	for _, source := range slices.SortedFunc(slices.Values(offers), CompareAge) {
		o := w.read(source)
		level := w.levelOf(o.Namespace)
		if count.At(level) < MaxOffersPerTree && consentBytes.At(level)+o.consentBytes <= MaxConsentBytesPerTree &&
			(!o.IsBylaw() || bylawBytes.At(level)+o.bylawBytes() <= MaxBylawBytesPerTree) {
			count[level]++
			consentBytes[level] += o.consentBytes
			bylawBytes[level] += o.bylawBytes()
		} else {
			o.consent, o.Fault = nil, new(rejected(ReasonOverLimit,
				"the tree of %s may hold %d offers, with %d KiB of spec.to and %d KiB of Bylaws in all",
				level.Root, MaxOffersPerTree, MaxConsentBytesPerTree>>10, MaxBylawBytesPerTree>>10))
		}
		w.Offers[o.Key()] = o
	}
	w.makeShards()
	return w
}

// CompareAge puts the older object first, and then the first by namespace and name, which is how
// Gateway API settles a conflict.
func CompareAge[T metav1.Object](a, b T) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time),
		cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

func (w *World) levelOf(name string) tree.Level {
	if namespace := w.Namespace(name); namespace != nil {
		return tree.LevelOf(namespace)
	}
	return tree.Level{Root: name}
}

func (o *Offer) bylawBytes() int {
	if !o.IsBylaw() || o.Spec.Policy.Spec == nil {
		return 0
	}
	return len(o.Spec.Policy.Spec.Raw)
}

// SortedOffers returns the offers by namespace and name.
func (w *World) SortedOffers() []*Offer {
	return slices.SortedFunc(maps.Values(w.Offers), func(a, b *Offer) int { return compareNames(a.Key(), b.Key()) })
}

// TargetKinds returns the standard kinds and those that some offer names, as far as they are installed.
func (w *World) TargetKinds() sets.Set[schema.GroupKind] {
	kinds := sets.New[schema.GroupKind]()
	for _, standard := range standardKinds {
		kinds.Insert(standard.GroupKind)
	}
	for _, o := range w.Offers {
		kinds.Insert(o.TargetKinds()...)
	}
	return kinds.Intersection(sets.KeySet(w.Kinds))
}

// PolicyKinds returns the installed kinds that can be offered.
func (w *World) PolicyKinds() sets.Set[schema.GroupKind] {
	kinds := sets.New[schema.GroupKind]()
	for name, kind := range w.Kinds {
		if kind.IsPolicy() {
			kinds.Insert(name)
		}
	}
	return kinds
}
