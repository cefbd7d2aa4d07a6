package lookup_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
)

func bylaw(spec string) string {
	return "---\n{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: p}, spec: {action: Enforce, " + spec + "}}\n"
}

func ingress(namespace, name string, hosts ...string) string {
	return fmt.Sprintf("---\n{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: %s, name: %s}, spec: {rules: [{host: %s}]}}\n",
		namespace, name, strings.Join(hosts, "}, {host: "))
}

func configMap(namespace, name, rest string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s, labels: {app: %s}}, data: {%s}}\n", namespace, name, name, rest)
}

func TestVerdicts(t *testing.T) {
	const (
		onIngress = "match: {kinds: [Ingress]}, "
		unique    = onIngress + `rules: [{name: r, field: "spec.rules[*].host", unique: %s}]`
	)
	shop := ingress("shop", "web", "a.example.com", "b.example.com")
	type request struct{ object, old, want string }
	for name, c := range map[string]struct {
		text     string
		requests []request
	}{
		"unique in the cluster": {bylaw(fmt.Sprintf(unique, "Cluster")) + shop, []request{
			{ingress("blog", "web", "c.example.com", "c.example.com"), "", ""},
			{ingress("blog", "web", "c.example.com", "b.example.com"), "", "spec.rules[1].host: must be unique in the cluster, and b.example.com is taken (also in Ingress shop/web at policy.yaml:4)"},
			{ingress("shop", "other", "a.example.com"), "", "is taken"},
			{shop, "", ""},
			{shop, shop, ""},
			{ingress("blog", "web", "a.example.com"), ingress("blog", "web", "c.example.com"), "is taken"},
			{ingress("blog", "web", "a.example.com"), ingress("blog", "web", "a.example.com"), ""},
		}},
		"unique in a namespace": {bylaw(fmt.Sprintf(unique, "Namespace")) + shop, []request{
			{ingress("blog", "other", "a.example.com"), "", ""},
			{ingress("shop", "other", "a.example.com"), "", "must be unique in the namespace, and a.example.com is taken (also in Ingress shop/web"},
		}},
		"each kind is unique by itself": {
			bylaw(`match: {kinds: [Ingress, ConfigMap]}, rules: [{name: r, field: metadata.labels.app, unique: Cluster}]`) + configMap("shop", "one", ""), []request{
				{configMap("blog", "one", ""), "", "one is taken"},
				{strings.Replace(shop, "name: web", "name: web, labels: {app: one}", 1), "", ""},
			}},
		"a lookup is in the request's namespace, and has a selector": {
			bylaw(onIngress+`lookups: [{name: maps, kind: ConfigMap, selector: {matchLabels: {app: one}}}], rules: [{name: r, require: "size(lookups.maps) == 1"}]`) +
				configMap("shop", "one", "") + configMap("shop", "two", "") + configMap("blog", "two", ""), []request{
				{shop, "", ""},
				{ingress("blog", "web", "a"), "", "must satisfy size(lookups.maps) == 1"},
				{ingress("blog", "web", "b"), ingress("blog", "web", "a"), ""},
			}},
		"the request chooses the name, and a message reads the object": {
			bylaw(onIngress+`lookups: [{name: own, resource: configmaps, namespace: config, objectName: "for-${request.namespace}"}],
  rules: [{name: r, field: "spec.rules[*].host", require: "self.endsWith(lookups.own[0].data.domain)", message: "use ${lookups.own[0].data.domain}"}]`) +
				configMap("config", "for-shop", "domain: .com") + configMap("config", "for-blog", "domain: .org") + configMap("blog", "for-blog", "domain: .com"), []request{
				{shop, "", ""},
				{ingress("blog", "web", "a.com"), "", "use .org"},
			}},
		"what is being created does not count itself": {
			bylaw(onIngress+`lookups: [{name: all, kind: Ingress}], rules: [{name: r, require: "size(lookups.all) < 1"}]`) + shop, []request{
				{shop, "", ""},
				{ingress("shop", "second", "c"), "", "must satisfy"},
			}},
		"values are compiled in beside an index": {
			bylaw(onIngress+`params: {values: {most: 0}}, lookups: [{name: maps, kind: ConfigMap}], rules: [{name: r, require: "size(lookups.maps) <= params.most"}]`) +
				configMap("shop", "one", ""), []request{{shop, "", "must satisfy"}, {ingress("blog", "web", "a"), "", ""}}},
		"a ConfigMap by reference goes through the index": {
			bylaw(onIngress+`params: {configMap: {namespace: config, name: limits, delivery: Reference}},
  rules: [{name: r, field: "spec.rules[*].host", unique: Cluster, require: "self != params.banned"}]`) + configMap("config", "limits", "banned: x") + shop, []request{
				{ingress("blog", "web", "z"), "", ""},
				{ingress("blog", "web", "x"), "", "must satisfy"},
				{ingress("blog", "web", "a.example.com"), "", "is taken"},
			}},
		"a key may be a parameter or a variable": {
			bylaw(onIngress+`params: {values: {key: app}}, variables: [{name: key, expression: "'domain'"}], lookups: [{name: maps, kind: ConfigMap}],
  rules: [{name: r, require: "lookups.maps.exists(m, m.metadata.labels[params.key] == object.metadata.name && m.data[variables.key] == 'a')"}]`) +
				configMap("shop", "web", "domain: a") + configMap("blog", "web", "domain: b"), []request{{shop, "", ""}, {ingress("blog", "web", "a"), "", "must satisfy"}}},
		"a rule on the clock is not forgiven on an update": {
			bylaw(onIngress + `rules: [{name: r, require: "now < timestamp('2026-12-01T00:00:00Z')", message: "frozen in ${now.getFullYear()}"}]`), []request{
				{shop, "", "frozen in 2027"},
				{ingress("shop", "web", "c"), shop, "frozen in 2027"},
			}},
	} {
		t.Run(name, func(t *testing.T) {
			checker := frontendtest.Checker(t, frontendtest.Load(t, c.text))
			for i, r := range c.requests {
				got := ""
				for _, f := range frontendtest.Judge(t, checker, frontendtest.Request{Object: r.object, Old: r.old}).Findings {
					got += f.String()
				}
				if (got == "") != (r.want == "") || !strings.Contains(got, r.want) {
					t.Errorf("request %d: got %q, want %q", i, got, r.want)
				}
			}
		})
	}
}

func TestFaults(t *testing.T) {
	reading := func(lookup, require string) string {
		return bylaw(fmt.Sprintf("match: {kinds: [Ingress]}, lookups: [{name: all, %s}], rules: [{name: r, require: %q}]", lookup, require))
	}
	const count = "size(lookups.all) > 0"
	tenant := strings.NewReplacer("ClusterBylaw", "Bylaw", "name: p", "name: p, namespace: shop").Replace
	for text, want := range map[string]string{
		reading("kind: Ingres", count):                                                                        "unknown-kind",
		reading("kind: 'apps/*'", count):                                                                      "invalid-lookup",
		reading("kind: Pod, resource: pods", count):                                                           "invalid-lookup",
		reading("kind: Pod, scope: Cluster, namespace: a", count):                                             "invalid-lookup",
		reading("kind: Pod, objectName: '${self}'", count):                                                    "invalid-lookup",
		reading("kind: Pod", "size(lookups.al) > 0"):                                                          "unknown-lookup",
		reading("kind: Pod, objectName: a", "has(lookups.all.spec)"):                                          "invalid-cel",
		reading("kind: Secret", "lookups.all.exists(s, has(s.data.key))"):                                     "secret-in-index",
		reading("kind: Secret", "lookups.all.exists(s, dyn(s) == dyn(object))"):                               "secret-in-index",
		reading("kind: Secret", "lookups.all.exists(s, dyn(s)[object.metadata.name] == 1)"):                   "secret-in-index",
		tenant(reading("kind: Pod", count)):                                                                   "tenant-limit",
		strings.Replace(reading("kind: Pod", count), "Ingress", "Node", 1):                                    "invalid-lookup",
		bylaw("match: {kinds: [Secret]}, rules: [{name: r, field: data.key, unique: Cluster}]"):               "secret-in-index",
		bylaw("match: {kinds: ['*']}, rules: [{name: r, field: metadata.name, unique: Cluster}]"):             "invalid-rule",
		bylaw("match: {kinds: [Ingress]}, rules: [{name: r, field: spec.rules, unique: Cluster}]"):            "wrong-type",
		tenant(bylaw("match: {kinds: [Ingress]}, rules: [{name: r, field: metadata.name, unique: Cluster}]")): "tenant-limit",
	} {
		_, diagnostics := check.New(frontendtest.Load(t, text), frontendtest.Now)
		if !slices.ContainsFunc(diagnostics, func(d diag.Diagnostic) bool { return d.ID == want && d.Severity == diag.Error }) {
			t.Errorf("%s got %v, want %s", text, diagnostics, want)
		}
	}
}

func TestTheClockNeedsNoIndexOnCreation(t *testing.T) {
	for operations, want := range map[string]int{"CREATE": 0, "CREATE, UPDATE": 1} {
		set := frontendtest.Load(t, bylaw("match: {kinds: [Ingress], operations: ["+operations+"]}, rules: [{name: r, require: 'now.getHours() < 17'}]"))
		if output, diagnostics := set.Compile(compile.Options{}); len(diagnostics) > 0 || len(output.Indexes) != want {
			t.Errorf("%s: got %d indexes and %v, want %d", operations, len(output.Indexes), diagnostics, want)
		}
	}
}
