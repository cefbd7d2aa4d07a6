package tree

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

func TestGrow(t *testing.T) {
	anchor := func(parent, name, spec string) string {
		return fmt.Sprintf("{apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {namespace: %q, name: %s}, spec: {%s}}", parent, name, spec)
	}
	hierarchy := func(name, spec string) string {
		return fmt.Sprintf("{apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {namespace: %s, name: hierarchy}, spec: {%s}}", name, spec)
	}
	for name, test := range map[string]struct {
		// supplied gives each namespace as "NAME ANCESTOR…", by its labels. So does want, for shop.
		supplied, documents []string
		want, env, fault    string
	}{
		"an anchor makes its namespace":              {documents: []string{anchor("acme", "shop", "")}, want: "shop acme"},
		"an anchor without a namespace is at home":   {documents: []string{anchor("", "shop", "")}, want: "shop home"},
		"an anchor does not take a name in use":      {supplied: []string{"shop"}, documents: []string{anchor("acme", "shop", "")}, want: "shop"},
		"a hierarchy object implies its namespace":   {documents: []string{hierarchy("shop", "parent: acme")}, want: "shop acme"},
		"a parent brings the ancestors it came with": {supplied: []string{"acme retail org"}, documents: []string{anchor("acme", "shop", "")}, want: "shop acme retail org"},
		"labels that agree with the parent stand":    {supplied: []string{"shop acme org"}, documents: []string{hierarchy("shop", "parent: acme")}, want: "shop acme org"},
		"a move replaces the labels":                 {supplied: []string{"shop acme org"}, documents: []string{hierarchy("shop", "parent: other")}, want: "shop other"},
		"so does the move of an ancestor":            {supplied: []string{"shop acme org"}, documents: []string{hierarchy("acme", "parent: other")}, want: "shop acme other"},
		"a cycle keeps the last good labels":         {supplied: []string{"shop acme"}, documents: []string{hierarchy("acme", "parent: shop")}, want: "shop acme"},
		"the highest declaration of a key wins": {
			documents: []string{anchor("acme", "shop", "labels: [{key: env, value: test}]"), hierarchy("acme", "labels: [{key: env, value: prod}]")},
			want:      "shop acme", env: "prod",
		},
		"a misspelt field is named": {documents: []string{hierarchy("shop", "parnet: acme")}, want: "shop", fault: "spec.parnet"},
	} {
		t.Run(name, func(t *testing.T) {
			namespaces := map[string]*corev1.Namespace{}
			for _, text := range test.supplied {
				lineage := strings.Fields(text)
				namespaces[lineage[0]] = eval.BareNamespace(lineage[0])
				for depth, ancestor := range lineage {
					namespaces[lineage[0]].Labels[hnc.TreeLabel(ancestor)] = strconv.Itoa(depth)
				}
			}
			objects, diagnostics := manifest.Parse("tree.yaml", []byte("---\n"+strings.Join(test.documents, "\n---\n")))
			var faults []string
			for _, d := range append(diagnostics, Grow(namespaces, objects, "home")...) {
				faults = append(faults, d.Path)
			}
			labels := namespaces["shop"].Labels
			got := []string{strings.Join(append([]string{"shop"}, Ancestors(labels)...), " "), labels[hnc.TreeLabel("shop")], labels["env"], strings.Join(faults, " ")}
			if want := []string{test.want, "0", test.env, test.fault}; !slices.Equal(got, want) {
				t.Errorf("got %q; want %q", got, want)
			}
		})
	}
}
