package offer

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestEitherSideCanMakeAnAttachmentCritical(t *testing.T) {
	for name, test := range map[string]struct {
		offer, label string
		// hold is empty for an optional attachment.
		hold string
	}{
		"neither":                     {toShop, "optional", ""},
		"the label":                   {toShop, "critical", attachesSSO + "=critical"},
		"the offer":                   {toShop + ", critical: true", "optional", attachesSSO},
		"both":                        {toShop + ", critical: true", "critical", attachesSSO},
		"a misspelt label":            {toShop, "Optional", attachesSSO},
		"an offer without consent":    {", critical: true", "optional", ""},
		"a label without consent":     {"", "critical", attachesSSO + "=critical"},
		"an offer whose `to` is lost": {", to: {kinds: [Nonsense]}, critical: true", "optional", attachesSSO},
	} {
		t.Run(name, func(t *testing.T) {
			a, _ := newWorld(t, offering(authPolicy+test.offer)).Attachment(targetOf(object(t, route("web", attachesSSO+": "+test.label))), sso)
			if same(t, test.hold != "", a.Critical); a.Critical {
				same(t, test.hold, a.hold)
			}
		})
	}
}

func TestNoDescendantWeakensAnInheritedAttachment(t *testing.T) {
	w := newWorld(t, offering(authPolicy+", to: {subtrees: [shop]}"),
		namespace("root", attachesSSO+": optional"),
		namespace("shop", attachesSSO+": critical", "root"),
		namespace("dev", attachesSSO+": optional", "shop", "root"),
		namespace("sibling", "", "root"))
	got := map[string][]any{}
	for _, target := range w.Targets(NamespaceKind) {
		for _, a := range w.Attachments(target) {
			got[target.GetName()] = []any{a.Consented, a.Critical, a.From}
		}
	}
	same(t, map[string][]any{"root": {false, false, ""}, "shop": {true, true, ""}, "dev": {true, true, "shop"}}, got)
}

// stored returns the copy that an offer first asks for, as an API server would return it.
func stored(t *testing.T, spec string, target Target) *unstructured.Unstructured {
	t.Helper()
	written := newWorld(t, offering(spec)).Attachments(target)[0].Write
	written.SetUID("copy")
	written.SetGeneration(1)
	return written
}

func TestWhenACopyIsWrittenAgain(t *testing.T) {
	web := targetOf(object(t, route("web", attachesSSO+": critical")))
	for name, test := range map[string]struct {
		change func(*unstructured.Unstructured)
		spec   string
		want   bool
	}{
		"it is current":           {func(*unstructured.Unstructured) {}, authPolicy, false},
		"only the terms changed":  {func(*unstructured.Unstructured) {}, authPolicy + ", critical: true", false},
		"the policy changed":      {func(*unstructured.Unstructured) {}, strings.Replace(authPolicy, "login", "other", 1), true},
		"someone edited the copy": {func(c *unstructured.Unstructured) { c.SetGeneration(2) }, authPolicy, true},
		"the route was replaced":  {func(c *unstructured.Unstructured) { c.SetOwnerReferences([]metav1.OwnerReference{{UID: "old"}}) }, authPolicy, true},
	} {
		t.Run(name, func(t *testing.T) {
			existing, w := stored(t, authPolicy+toShop, web), newWorld(t, offering(test.spec+toShop))
			existing.SetFinalizers([]string{"example.com/vendor"})
			test.change(existing)
			w.Cluster = objects{existing}
			a := w.Attachments(web)[0]
			if same(t, test.want, a.Write != nil); a.Write != nil {
				same(t, existing.GetFinalizers(), a.Write.GetFinalizers())
			}
		})
	}
}

func TestWhenACopyIsDeleted(t *testing.T) {
	labelled := attachesSSO + ": optional"
	for name, test := range map[string]struct {
		offer, label string
		want         bool
	}{
		"it is in use":                    {offering(authPolicy + toShop), labelled, false},
		"the label is gone":               {offering(authPolicy + toShop), "", true},
		"the offer is gone":               {"", labelled, true},
		"consent is withdrawn":            {offering(authPolicy), labelled, true},
		"consent cannot be read":          {offering(authPolicy + ", to: {kinds: [Nonsense]}"), labelled, false},
		"its successor is not in force":   {offering(strings.Replace(authPolicy, "AuthPolicy", "Absent", 1) + toShop), labelled, false},
		"its successor, a Bylaw, is so":   {offering(strings.Replace(ownerBylaw, "ConfigMap", "HTTPRoute", 1) + toShop), labelled, true},
		"another offer has the same name": {offerNamed("shop", "sso", authPolicy), "shop.attach.bylaw.dev/sso: optional", true},
	} {
		t.Run(name, func(t *testing.T) {
			w, web := newWorld(t, test.offer), targetOf(object(t, route("web", test.label)))
			w.Cluster = objects{stored(t, authPolicy+toShop, targetOf(object(t, route("web", labelled))))}
			same(t, test.want, len(w.Unwanted(web.Ref(), w.Attachments(web))) == 1)
		})
	}
}

func TestCopyNamesAreValidAndDistinct(t *testing.T) {
	long, seen := strings.Repeat("a.b-", 15), map[string]bool{}
	for _, offer := range []types.NamespacedName{sso, {Namespace: "other", Name: "sso"}, {Namespace: "x", Name: long + "c"}} {
		for _, target := range []Ref{{HTTPRouteKind, "shop", "web"}, {GRPCRouteKind, "shop", "web"}, {HTTPRouteKind, "shop", long + long}} {
			name := CopyName(offer, target)
			if faults := validation.IsDNS1123Label(name); len(faults) > 0 || seen[name] {
				t.Errorf("%q is taken or invalid: %v", name, faults)
			}
			seen[name] = true
		}
	}
}
