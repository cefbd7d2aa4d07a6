package offer

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	catalog "github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// objects is a Cluster that searches a list. Every bylaw is in force in it.
type objects []*unstructured.Unstructured

func targetOf(object *unstructured.Unstructured) Target {
	return Target{object.GroupVersionKind(), object}
}

func (all objects) where(wanted func(Target) bool) (targets []Target) {
	for _, object := range all {
		if wanted(targetOf(object)) {
			targets = append(targets, targetOf(object))
		}
	}
	return targets
}

func (all objects) Namespace(name string) metav1.Object {
	if found := all.where(func(t Target) bool { return t.Ref() == Ref{GroupKind: NamespaceKind, Name: name} }); found != nil {
		return found[0].Object
	}
	return &metav1.ObjectMeta{Name: name}
}

func (all objects) Targets(kind schema.GroupKind) []Target {
	return all.where(func(t Target) bool { return t.Kind.GroupKind() == kind })
}

func (all objects) Labelled(name types.NamespacedName) []Target {
	return all.where(func(t Target) bool { return slices.Contains(Labelled(t), name) })
}

func (all objects) Policies(target Ref) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(all), func(policy *unstructured.Unstructured) bool {
		return !slices.ContainsFunc(PolicyTargets(policy), func(t PolicyTarget) bool { return t.Ref == target })
	})
}

func (objects) Proof(*Offer, string) Verdict { return Verdict{State: Enforced, Reason: ReasonEnforced} }

func parse(t *testing.T, documents ...string) []*manifest.Object {
	t.Helper()
	parsed, diagnostics := manifest.Parse("test.yaml", []byte(strings.Join(documents, "\n---\n")))
	if len(diagnostics) > 0 {
		t.Fatal(diagnostics)
	}
	return parsed
}

func object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	return parse(t, text)[0].Unstructured
}

func crd(group, kind, plural, class, targetField string) string {
	return testcluster.CRD{
		Group: group, Kind: kind, Plural: plural, Status: true, Labels: fmt.Sprintf("%s: %q", LabelPolicy, class),
		Properties: "spec: {type: object, properties: {" + targetField + ": {type: object}}}",
	}.YAML()
}

// newWorld knows HTTPRoute and AuthPolicy, and whatever else the documents define.
func newWorld(t *testing.T, documents ...string) *World {
	t.Helper()
	var all objects
	var crds []*apiextensionsv1.CustomResourceDefinition
	var offers []*v1alpha1.PolicyOffer
	for _, o := range parse(t, append(documents,
		crd(GatewayGroup, "HTTPRoute", "httproutes", "", "rules"), crd("example.com", "AuthPolicy", "authpolicies", "Direct", "targetRefs"))...) {
		var into any
		switch o.GetKind() {
		case "CustomResourceDefinition":
			crds = append(crds, &apiextensionsv1.CustomResourceDefinition{})
			into = crds[len(crds)-1]
		case "PolicyOffer":
			offers = append(offers, &v1alpha1.PolicyOffer{})
			into = offers[len(offers)-1]
		default:
			all = append(all, o.Unstructured)
			continue
		}
		if faults := o.Decode(into); len(faults) > 0 {
			t.Fatal(faults)
		}
	}
	return NewWorld(all, catalog.BuiltIn().WithCRDs(crds...), offers)
}

var sso = types.NamespacedName{Namespace: "security", Name: "sso"}

const (
	authPolicy  = "policy: {apiVersion: example.com/v1, kind: AuthPolicy, spec: {issuer: login}}"
	ownerBylaw  = "policy: {apiVersion: bylaw.dev/v1alpha1, kind: Bylaw, spec: {action: Enforce, match: {kinds: [ConfigMap]}, rules: [{name: owner, field: data.owner, required: true}]}}"
	toShop      = ", to: {namespaces: [shop]}"
	attachesSSO = "security.attach.bylaw.dev/sso"
)

func offerNamed(namespace, name, spec string) string {
	return fmt.Sprintf("apiVersion: bylaw.dev/v1alpha1\nkind: PolicyOffer\nmetadata: {namespace: %s, name: %q, generation: 1}\nspec: {%s}", namespace, name, spec)
}

func offering(spec string) string { return offerNamed("security", "sso", spec) }

func route(name, labels string) string {
	return fmt.Sprintf("apiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute\nmetadata: {namespace: shop, name: %s, uid: %[1]s, labels: {%s}}\nspec: {rules: [{}]}", name, labels)
}

// namespace takes the ancestors nearest first.
func namespace(name, labels string, ancestors ...string) string {
	tree := ""
	for depth, ancestor := range append([]string{name}, ancestors...) {
		tree += fmt.Sprintf(`%s.tree.hnc.x-k8s.io/depth: "%d", `, ancestor, depth)
	}
	return fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s, uid: %[1]s, labels: {%s%s}}", name, tree, labels)
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestANewOfferNeverDisplacesAnotherOfItsTreeAndAnAncestorHasRoom(t *testing.T) {
	cluster := objects{object(t, namespace("child", "", "root")), object(t, namespace("sibling", "", "root"))}
	offers := []*v1alpha1.PolicyOffer{{ObjectMeta: metav1.ObjectMeta{Namespace: "other", Name: "late", CreationTimestamp: metav1.Now()}}}
	offers = append(offers, &v1alpha1.PolicyOffer{ObjectMeta: metav1.ObjectMeta{Namespace: "root", Name: "later", CreationTimestamp: metav1.Now()}})
	for i := range MaxOffersPerTree + 1 {
		created := metav1.NewTime(time.Unix(int64(1000-i), 0))
		offers = append(offers, &v1alpha1.PolicyOffer{ObjectMeta: metav1.ObjectMeta{
			Namespace: []string{"child", "sibling"}[i%2], Name: fmt.Sprint("offer-", i), CreationTimestamp: created,
		}})
	}
	var over []string
	for _, o := range NewWorld(cluster, catalog.BuiltIn(), offers).SortedOffers() {
		if o.Fault.Reason == ReasonOverLimit {
			over = append(over, o.Key().String())
		}
	}
	same(t, []string{"child/offer-0"}, over)
}
