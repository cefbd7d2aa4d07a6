package check

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
)

func TestWhatSelectsANamespaceSelectsItsSubnamespaces(t *testing.T) {
	anchor := func(parent, name string) string {
		return "{apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {namespace: " + parent + ", name: " + name + "}}"
	}
	with := parse(t, "{apiVersion: v1, kind: Namespace, metadata: {name: prod, labels: {stage: prod}}}",
		anchor("prod", "a"), anchor("a", "b"), anchor("dev", "c"))
	const enforce, never = "action: Enforce, ", `, rules: [{name: never, require: "false"}]`
	for name, test := range map[string]struct{ spec, want string }{
		"by name":                   {enforce + "match: {kinds: [ConfigMap], namespaces: [prod]}" + never, "prod a b"},
		"by a glob":                 {enforce + `match: {kinds: [ConfigMap], namespaces: ["d?v*"]}` + never, "dev c"},
		"by label":                  {enforce + "match: {kinds: [ConfigMap], namespaceSelector: {matchLabels: {stage: prod}}}" + never, "prod a b"},
		"not by part of a value":    {enforce + "match: {kinds: [ConfigMap], namespaces: [pro], namespaceSelector: {}}" + never, ""},
		"a tree label picks one":    {enforce + `match: {kinds: [ConfigMap], namespaceSelector: {matchLabels: {prod.tree.hnc.x-k8s.io/depth: "0"}}}` + never, "prod"},
		"no exemption is inherited": {enforce + "match: {kinds: [ConfigMap], namespaces: [prod]}, exclude: [{namespaces: [a]}]" + never, "prod b"},
		"a stricter override":       {"action: Audit, match: {kinds: [ConfigMap]}, actionOverrides: [{action: Enforce, match: {namespaces: [a]}}]" + never, "a b"},
		"a mutation":                {enforce + "match: {kinds: [ConfigMap], namespaces: [prod]}, rules: [{name: stage, field: data.stage, set: prod}]", "prod a b"},
	} {
		t.Run(name, func(t *testing.T) {
			policy := parse(t, "{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: p}, spec: {"+test.spec+"}}")
			checker, faults := New(frontend.Load(policy, with, frontend.Options{}), time.Now())
			if faults.Has(diag.Error) {
				t.Fatal(faults)
			}
			var governed []string
			for _, namespace := range []string{"prod", "a", "b", "dev", "c"} {
				object := checker.Judge(Request{Object: one(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: "+namespace+"}}")})
				if object.Verdict == "deny" || len(object.Patch) > 0 {
					governed = append(governed, namespace)
				}
			}
			if diff := cmp.Diff(test.want, strings.Join(governed, " ")); diff != "" {
				t.Error(diff)
			}
		})
	}
}
