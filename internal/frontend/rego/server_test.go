package rego_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// sampleLabel gives each constraint objects of its own, so that no other refuses them.
const sampleLabel = "sample"

func TestAnAPIServerGivesTheVerdictsOfOPA(t *testing.T) {
	chosen := some(slices.DeleteFunc(samples(t), func(s sample) bool { return strings.Contains(s.modules[0], "data.inventory") }), 5)
	for _, release := range []string{testcluster.Oldest, testcluster.Newest} {
		t.Run(release, func(t *testing.T) {
			cluster := testcluster.Start(t, testcluster.Options{Version: release, NoControllerManager: true, APIServerFlags: []string{
				"--disable-admission-plugins=ServiceAccount,Priority,RuntimeClass,DefaultTolerationSeconds,DefaultStorageClass,DefaultIngressClass,PodSecurity",
			}})
			cluster.Apply(t, compiled(t, chosen, release))
			cluster.WaitForPolicies(t)
			var n tally
			for i, s := range chosen {
				n.onServer(t, cluster, s, strconv.Itoa(i))
			}
			t.Logf("%d constraints; %d objects were compared, and %d violate", len(chosen), n.compared, n.violating)
			if n.violating == 0 || n.violating == n.compared {
				t.Error("too little was compared")
			}
		})
	}
}

func compiled(t *testing.T, all []sample, release string) string {
	version, err := expr.ParseVersion(release)
	testcluster.Must(t, err)
	var policies []*manifest.Object
	for i, s := range all {
		policies = append(policies, s.named(t, fmt.Sprint("Rule", i), object{"labelSelector": object{"matchLabels": object{sampleLabel: strconv.Itoa(i)}}})...)
	}
	set := frontend.Load(policies, nil, frontend.Options{Options: convert.Options{Version: version}})
	output, faults := set.Compile(compile.Options{Now: frontendtest.Now})
	if faults = append(faults, set.Diagnostics...); faults.Has(diag.Error) || faults.Has(diag.Unsupported) {
		t.Fatal(faults)
	}
	var text strings.Builder
	testcluster.Must(t, manifest.Write(&text, output.Objects()...))
	return text.String()
}

func (n *tally) onServer(t *testing.T, cluster *testcluster.Cluster, s sample, label string) {
	o, err := s.oracle()
	testcluster.Must(t, err)
	for _, example := range s.examples {
		u := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(example)}
		kind, known := schema.BuiltIn().Lookup(u.GroupVersionKind())
		if kind.Namespaced {
			u.SetNamespace("default")
		}
		if !known || unstructured.SetNestedField(u.Object, label, "metadata", "labels", sampleLabel) != nil || admitted(u.Object) == nil {
			continue
		}
		want, err := o.messages(admitted(u.Object), nil)
		_, refusal := cluster.DryRun(t, u)
		if err != nil || refusal != nil && !strings.Contains(refusal.Error(), "ValidatingAdmissionPolicy '") {
			continue // It never reached the policy.
		}
		said := normalized([]string{fmt.Sprint(refusal)})[0]
		if n.compared++; len(want) > 0 {
			n.violating++
		}
		if len(want) == 0 && refusal != nil || len(want) > 0 && !slices.ContainsFunc(want, func(message string) bool { return strings.Contains(said, message) }) {
			t.Errorf("%s, on %s: the server says %q, and OPA %q", s.name, u.GetName(), said, want)
		}
	}
}
