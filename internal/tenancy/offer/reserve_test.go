package offer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/api"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
)

// reserves reports whether admission would ask for the rights of someone who creates an anchor.
func reserves(t *testing.T, w *World, parent, name string) bool {
	t.Helper()
	kinds := w.catalog.WithCRDs(api.CRDs()...)
	output, diagnostics := compile.Compile(w.Bylaws(), compile.Options{Catalog: kinds, Version: expr.OldestVersion})
	if diagnostics.Has(diag.Error) {
		t.Fatal(diagnostics)
	}
	anchor := object(t, fmt.Sprintf("{apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {namespace: %s, name: %s}}", parent, name))
	kind, _ := kinds.Lookup(anchor.GroupVersionKind())
	home := eval.BareNamespace(parent)
	if supplied := w.Namespace(parent); supplied != nil {
		home.Labels = supplied.GetLabels()
	}
	result := eval.New(output.Policies, eval.Context{Catalog: kinds}).Judge(eval.Request{Kind: kind, Object: anchor, Namespace: home})
	if result.Verdict == eval.Deny {
		t.Fatalf("a rule could not be evaluated: %v", result.Findings)
	}
	return len(result.Findings) > 0
}

func TestANameIsReservedOnlyWhereItWouldBringConsent(t *testing.T) {
	const confined = "subtrees: [security], namespaces: [pay]"
	for name, test := range map[string]struct {
		to, parent string
		want       bool
	}{
		"a listed namespace":                 {"namespaces: [pay]", "shop", true},
		"a listed subtree":                   {"subtrees: [pay]", "shop", true},
		"a name in a selector":               {"namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: pay}}", "shop", true},
		"a tree label in a selector":         {"namespaceSelector: {matchExpressions: [{key: pay.tree.hnc.x-k8s.io/depth, operator: Exists}]}", "shop", true},
		"a name that a selector keeps out":   {"namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [pay]}]}", "shop", false},
		"another name":                       {`namespaces: [blog, "p*"]`, "shop", false},
		"a confined offer, in its namespace": {confined, "security", true},
		"a confined offer, further down":     {confined, "security-lab", true},
		"a confined offer, in another tree":  {confined, "shop", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, offering(authPolicy+", to: {"+test.to+"}"), namespace("shop", ""), namespace("security-lab", "", "security"))
			same(t, test.want, reserves(t, w, test.parent, "pay"))
		})
	}
}

func TestOneTenantsManyNamesDoNotCostAnotherItsReservation(t *testing.T) {
	documents := []string{offerNamed("a", "sso", authPolicy+", to: {namespaces: [pay]}")}
	for i := range 16 {
		names := make([]string, 128)
		for j := range names {
			names[j] = fmt.Sprintf("x%x", i*len(names)+j)
		}
		documents = append(documents, offerNamed(strings.Repeat("b", 63), fmt.Sprint("o", i),
			authPolicy+", to: {kinds: [HTTPRoute], namespaces: ["+strings.Join(names, ", ")+"]}"))
	}
	same(t, true, reserves(t, newWorld(t, documents...), "shop", "pay"))
}
