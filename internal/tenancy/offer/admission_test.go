package offer

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
)

// admission compiles what a world asks of admission, for the oldest API server, and judges by it.
func admission(t *testing.T, w *World) func(object, old *unstructured.Unstructured) eval.Verdict {
	t.Helper()
	output, diagnostics := compile.Compile(w.Bylaws(), compile.Options{Catalog: w.catalog, Version: expr.OldestVersion})
	if diagnostics.Has(diag.Error) {
		t.Fatal(diagnostics)
	}
	evaluator := eval.New(output.Policies, eval.Context{Catalog: w.catalog})
	return func(object, old *unstructured.Unstructured) eval.Verdict {
		t.Helper()
		home := w.Namespace(object.GetNamespace())
		result := evaluator.Judge(eval.Request{
			Kind: w.Kinds[object.GroupVersionKind().GroupKind()].Kind, Object: object, OldObject: old,
			Namespace: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: home.GetName(), Labels: home.GetLabels(), Annotations: home.GetAnnotations()}},
		})
		if slices.ContainsFunc(result.Findings, func(f eval.Finding) bool { return f.Result != eval.Fail }) {
			t.Errorf("a rule could not be evaluated: %v", result.Findings)
		}
		return result.Verdict
	}
}

func TestAdmissionConsentsExactlyWhereTheControllerDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	documents := []string{
		namespace("shop", "tier: gold"), namespace("shop-eu", `tier: ""`), namespace("blog", "tier: silver", "shop"),
		strings.Replace(namespace("shop-dev", "", "shop"), "labels:", "annotations: {"+hnc.AnnotationSubnamespaceOf+": shop}, labels:", 1),
	}
	for i := range 200 {
		documents = append(documents, offerNamed(pick("shop", "blog", "security", "security"), fmt.Sprint("offer-", i), authPolicy+", to: {"+
			pick("", "kinds: [HTTPRoute], ", "kinds: [Namespace, Service], ")+
			pick("", "", "namespaces: [shop-dev, blog], ", `namespaces: ["shop*"], `, `namespaces: ["s?op-*", blog], `)+
			pick("", "", "subtrees: [shop], ", "subtrees: [blog, shop-eu], ")+
			pick("", "", "namespaceSelector: {}", "namespaceSelector: {matchExpressions: [{key: shop-dev.tree.hnc.x-k8s.io/depth, operator: Exists}]}", "namespaceSelector: {matchLabels: {tier: gold}}",
				`namespaceSelector: {matchExpressions: [{key: tier, operator: NotIn, values: ["", silver]}]}`,
				"namespaceSelector: {matchExpressions: [{key: tier, operator: DoesNotExist}]}")+"}")+
			pick("", "\nstatus: {unclaimed: [shop-dev, blog]}"))
	}
	w := newWorld(t, documents...)
	if len(w.shards) < 2 {
		t.Fatal("the offers must fill several shards")
	}
	judge, counts := admission(t, w), map[bool]int{}
	for _, o := range w.SortedOffers() {
		home := w.Targets(NamespaceKind)[random.IntN(4)].Object.(*unstructured.Unstructured)
		for _, target := range []*unstructured.Unstructured{object(t, strings.Replace(route("web", ""), "shop", home.GetName(), 1)), home.DeepCopy()} {
			value := pick("critical", "optional")
			_ = unstructured.SetNestedField(target.Object, value, "metadata", "labels", LabelKey(o.Key()))
			_, consented := w.Consent(o.Key(), targetOf(target))
			want := map[string]eval.Verdict{"critical": eval.Deny, "optional": eval.Warn}[value]
			if counts[consented]++; consented {
				want = eval.Allow
			}
			if got := judge(target, nil); got != want {
				t.Errorf("%s with a %s label for %+v: got %s, want %s", targetOf(target).Ref(), value, o.Spec.To, got, want)
			}
		}
	}
	if min(counts[true], counts[false]) < 40 {
		t.Errorf("the cases are one-sided: %v", counts)
	}
}

func TestAdmission(t *testing.T) {
	labelled := func(apiVersion, kind, labels string) string {
		return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {namespace: shop, name: a, labels: {%s}}", apiVersion, kind, labels)
	}
	const critical, unknown = attachesSSO + ": critical", "nobody.attach.bylaw.dev/none: critical"
	required := authPolicy + ", required: true, to: {kinds: [HTTPRoute], namespaces: [shop]}"
	var many string
	for i := range maxLabels {
		many += fmt.Sprintf(", nobody.attach.bylaw.dev/n%d: optional", i)
	}
	edited := strings.Replace(route("web", ""), "[{}]", "[]", 1)
	for name, test := range map[string]struct {
		offer, old, object string
		want               eval.Verdict
	}{
		"one label too many":                       {authPolicy + toShop, "", route("web", critical+many), eval.Deny},
		"too many labels that were there":          {authPolicy + toShop, route("web", critical+many), route("web", critical+many+", a: b"), eval.Allow},
		"no such offer":                            {authPolicy, "", route("web", unknown), eval.Deny},
		"an empty value":                           {authPolicy + toShop, route("web", ""), route("web", attachesSSO+`: ""`), eval.Deny},
		"a label that was there":                   {authPolicy, route("web", critical), route("web", critical+", a: b"), eval.Allow},
		"a label that turns critical":              {authPolicy, route("web", attachesSSO+": optional"), route("web", critical), eval.Deny},
		"a label that Kubernetes passes on":        {authPolicy + toShop, "", labelled("discovery.k8s.io/v1", "EndpointSlice", critical), eval.Allow},
		"a label that a gateway passes on":         {authPolicy, "", labelled("v1", "Service", critical+"}, ownerReferences: [{kind: Gateway}], annotations: {"), eval.Allow},
		"a further kind that the offer names":      {authPolicy + ", to: {kinds: [ConfigMap]}", "", labelled("v1", "ConfigMap", critical), eval.Deny},
		"another's label on that kind":             {authPolicy + ", to: {kinds: [ConfigMap]}", "", labelled("v1", "ConfigMap", unknown), eval.Allow},
		"required and absent":                      {required, "", route("web", ""), eval.Deny},
		"required and optional":                    {required, "", route("web", attachesSSO+": optional"), eval.Allow},
		"required and removed":                     {required, route("web", critical), route("web", ""), eval.Deny},
		"required of an older object":              {required, route("web", ""), route("web", "a: b"), eval.Allow},
		"required of an older object's edit":       {required, route("web", ""), edited, eval.Deny},
		"an offered Bylaw":                         {ownerBylaw + toShop, "", labelled("v1", "ConfigMap", critical), eval.Deny},
		"an offered Bylaw, not attached":           {ownerBylaw + toShop, "", labelled("v1", "ConfigMap", ""), eval.Allow},
		"the last label goes by server-side apply": {ownerBylaw + toShop, labelled("v1", "ConfigMap", critical), strings.Replace(labelled("v1", "ConfigMap", ""), "{}", "null", 1), eval.Allow},
		"so does a required one":                   {required, route("web", critical), strings.Replace(route("web", ""), "labels: {}", "labels: null", 1), eval.Deny},
		"an offered Bylaw, being detached":         {ownerBylaw + toShop, labelled("v1", "ConfigMap", critical), labelled("v1", "ConfigMap", ""), eval.Allow},
	} {
		t.Run(name, func(t *testing.T) {
			var old *unstructured.Unstructured
			if test.old != "" {
				old = object(t, test.old)
			}
			same(t, test.want, admission(t, newWorld(t, offering(test.offer)))(object(t, test.object), old))
		})
	}
}

func TestTheLargestConsentCompiles(t *testing.T) {
	names := func(count int, format string) string {
		items := make([]string, count)
		for i := range items {
			items[i] = fmt.Sprintf(format, strings.Repeat("a", 50), i)
		}
		return strings.Join(items, ", ")
	}
	to := fmt.Sprintf(", to: {kinds: [HTTPRoute], namespaces: [%s], subtrees: [%s], namespaceSelector: {matchLabels: {%s}}}",
		names(128, `"%s?%d*x"`), names(64, "%s-%d"), names(140, "k%.0s%d: v"))
	w := newWorld(t, offering(ownerBylaw+", required: true"+to))
	same(t, nil, w.Offers[sso].Fault)
	same(t, eval.Deny, admission(t, w)(object(t, route("web", attachesSSO+": critical")), nil))
}

func TestACriticalLabelOnAKindOutOfSightIsWarnedOf(t *testing.T) {
	w := newWorld(t)
	kind := w.Kinds[schema.GroupKind{Group: "example.com", Kind: "AuthPolicy"}]
	policy := object(t, `{"apiVersion": "example.com/v1", "kind": "AuthPolicy", "metadata": {"namespace": "shop", "name": "a", "labels": {"bylaw.dev/critical": "true"}}}`)
	same(t, eval.Allow, admission(t, w)(policy, nil))
	w.Unreadable[kind.GroupKind()] = kind.MissingRights("list")
	same(t, eval.Warn, admission(t, w)(policy, nil))
}

func TestAnOfferedBylawGoesToTheHighestNamespaceThatAttachesIt(t *testing.T) {
	const label = attachesSSO + ": optional"
	w := newWorld(t, offering(ownerBylaw+", to: {subtrees: [shop]}"),
		namespace("shop", label), namespace("dev", label, "shop"), namespace("stranger", label))
	var keys []string
	for _, bylaw := range w.onNamespaces(w.Offers[sso]) {
		keys = append(keys, bylaw.Key())
	}
	same(t, []string{"shop/offer:security:sso"}, keys)
}
