package offer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	strictjson "sigs.k8s.io/json"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/digest"
	catalog "github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// BylawKind is the one kind of bylaw's own that can be offered.
var BylawKind = v1alpha1.GroupVersion.WithKind("Bylaw").GroupKind()

// TargetFields are the fields by which vendors' policies choose their targets. An offered policy
// may hold none, or it could reach objects that never attached it.
var TargetFields = []string{"targetRefs", "targetRef", "targetSelectors", "targetSelector"}

// Offer is a PolicyOffer that has been read against the kinds of a cluster.
type Offer struct {
	*v1alpha1.PolicyOffer
	// Kind is the kind of the offered policy.
	Kind schema.GroupVersionKind
	// Fault, if set, is why the offer cannot be put in force.
	Fault *Verdict
	// Unclaimed holds, in order, the names in spec.to that give no consent to a subnamespace.
	Unclaimed []string

	// consent is nil if it is not known whom the offer is for.
	consent *consent
	// consentBytes is what the consent adds to admission, and shard where.
	consentBytes int
	shard        *shard
	// One of bylaw and spec holds the policy. Hash identifies it.
	bylaw v1alpha1.BylawSpec
	spec  map[string]any
	hash  string
	// judged is what an offered Bylaw matches.
	judged []policy.Target
}

// Key returns the offer's namespace and name.
func (o *Offer) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: o.Namespace, Name: o.Name}
}

// Revision changes whenever the offer's spec does.
func (o *Offer) Revision() string { return revision(o) }

// IsBylaw reports whether the offered policy is a Bylaw, and not a vendor's.
func (o *Offer) IsBylaw() bool { return o.Kind.GroupKind() == BylawKind }

// TargetKinds returns the kinds that may attach the offer.
func (o *Offer) TargetKinds() []schema.GroupKind {
	if o.consent == nil {
		return nil
	}
	return o.consent.kinds
}

func (w *World) read(source *v1alpha1.PolicyOffer) *Offer {
	offered := source.Spec.Policy
	o := &Offer{PolicyOffer: source, Kind: schema.FromAPIVersionAndKind(offered.APIVersion, offered.Kind)}
	text := []byte("{}")
	if offered.Spec != nil && offered.Spec.Raw != nil {
		text = offered.Spec.Raw
	}
	o.hash = hashOf(offered.APIVersion, string(text))

	var policyErr, consentErr error
	if o.IsBylaw() {
		policyErr = o.readBylaw(text)
		// The compiler reports a match that does not resolve.
		o.judged, _ = policy.Targets(o.bylaw.Match.Selector, w.catalog)
	} else {
		policyErr = o.readSpec(text)
	}
	o.Unclaimed = w.findUnclaimed(o)
	o.consent, consentErr = w.readConsent(o)
	if o.consent != nil {
		o.consentBytes = len(LabelKey(o.Key())) + o.consent.terms().size()
	}
	if err := cmp.Or(consentErr, policyErr); err != nil {
		o.Fault = new(rejected(ReasonInvalid, "%v", err))
	} else if !o.IsBylaw() {
		o.Fault = w.kindFault(o)
	}
	return o
}

func (o *Offer) readBylaw(text []byte) error {
	var spec v1alpha1.BylawSpec
	unknown, err := strictjson.UnmarshalStrict(text, &spec)
	switch err = errors.Join(append(unknown, err)...); {
	case err != nil:
		return fmt.Errorf("spec.policy.spec: %w", err)
	case o.Kind.Version != v1alpha1.GroupVersion.Version:
		return fmt.Errorf("spec.policy.apiVersion: a Bylaw is %s", v1alpha1.GroupVersion)
	case spec.Params != nil && (spec.Params.ConfigMap != nil || spec.Params.Secret != nil):
		return errors.New("spec.policy.spec.params: an offered Bylaw takes only values, since its messages reach other namespaces")
	}
	o.bylaw = spec
	return nil
}

func (o *Offer) readSpec(text []byte) error {
	if err := utiljson.Unmarshal(text, &o.spec); err != nil {
		return fmt.Errorf("spec.policy.spec: %w", err)
	}
	for _, field := range TargetFields {
		if _, found := o.spec[field]; found {
			return fmt.Errorf("spec.policy.spec.%s: targets attach the policy themselves; remove the field", field)
		}
	}
	return nil
}

// kindFault says why copies of a vendor's kind cannot be made, or is nil.
func (w *World) kindFault(o *Offer) *Verdict {
	kind, installed := w.Kinds[o.Kind.GroupKind()]
	switch {
	case !installed:
		return new(rejected(ReasonKindNotInstalled, "the kind %s is not installed", o.Kind.GroupKind()))
	case !kind.IsPolicy():
		return new(rejected(ReasonNotAPolicyKind, "%s cannot be offered: that needs a namespaced CRD with spec.targetRefs or the label %s", kind.GroupKind(), LabelPolicy))
	case kind.version(o.Kind.Version) == nil:
		return new(rejected(ReasonKindNotInstalled, "%s is not served at %s; its version is %s", kind.GroupKind(), o.Kind.Version, kind.Version))
	case !w.authorWasChecked(o, kind):
		return new(rejected(ReasonInvalid, "spec.policy.resource: the plural of %s is %s; say so, so that the author's rights are checked on it", kind.Kind.Kind, kind.Resource))
	}
	return nil
}

// authorWasChecked reports whether the guard on offers can be trusted to have asked about the right
// resource. An offer may predate its kind, and the guard then goes by the plural that the offer
// states, or else the regular one. A regular plural that names nothing is harmless: only a right
// on every resource of the group covers it.
func (w *World) authorWasChecked(o *Offer, kind Kind) bool {
	if stated := o.Spec.Policy.Resource; stated != "" {
		return stated == kind.Resource
	}
	guess := RegularResource(kind.GroupKind())
	return guess.Resource == kind.Resource ||
		!slices.ContainsFunc(w.catalog.Kinds(), func(other catalog.Kind) bool { return other.Group == guess.Group && other.Resource == guess.Resource })
}

func hashOf(parts ...string) string { return digest.Of(fmt.Appendf(nil, "%q", parts)) }
