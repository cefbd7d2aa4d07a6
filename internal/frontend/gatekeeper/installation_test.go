package gatekeeper_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
)

func TestOnlyWhatGatekeeperHeedsCounts(t *testing.T) {
	const (
		template = `{apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, metadata: {name: never}, spec: {crd: {spec: {names: {kind: Never}}},
  targets: [{code: [{engine: K8sNativeValidation, source: {%s validations: [{expression: "false", message: m}]}}]}]}}
---
{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Never, metadata: {name: never}, spec: {%s match: {kinds: [{apiGroups: [""], kinds: [ConfigMap]}]}}}
---
%s`
		scoped = `enforcementAction: scoped, scopedEnforcementActions: [{action: deny, enforcementPoints: [{name: vap.k8s.io}]},
  {action: warn, enforcementPoints: [{name: validation.gatekeeper.sh}]}],`
		moved = "\n---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: g, namespace: guard, labels: {gatekeeper.sh/operation: webhook}}}"
	)
	config := func(metadata string) string {
		return `{apiVersion: config.gatekeeper.sh/v1alpha1, kind: Config, metadata: {` + metadata + `}, spec: {match: [{processes: ["*"], excludedNamespaces: [shop]}]}}`
	}
	for name, c := range map[string]struct{ source, constraint, more, want string }{
		"its own Config":            {more: config("name: config, namespace: gatekeeper-system")},
		"a Config in another place": {more: config("name: config, namespace: shop"), want: "a"},
		"a Config of another name":  {more: config("name: mine, namespace: gatekeeper-system"), want: "a"},
		"the Config where it runs":  {more: config("name: config, namespace: guard") + moved},
		"the Config beside a copy": {
			more: config("name: config, namespace: guard") + moved + strings.Replace(moved, "guard", "gatekeeper-system", 1), want: "a",
		},
		"an action for its VAP":       {constraint: scoped, want: "a"},
		"an action for a missing VAP": {source: "generateVAP: false,", constraint: scoped, want: "a:warn"},
	} {
		checker := frontendtest.Checker(t, frontendtest.Load(t, "---\n"+fmt.Sprintf(template, c.source, c.constraint, c.more)))
		requests := []frontendtest.Request{{Name: "a", Object: "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}}"}}
		if got := frontendtest.Violators(t, checker, requests); got != c.want {
			t.Errorf("%s: the violators are %q, want %q", name, got, c.want)
		}
	}
}
