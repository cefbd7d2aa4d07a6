package frontend

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

func parse(t *testing.T, file string, documents ...string) []*manifest.Object {
	t.Helper()
	objects, faults := manifest.Parse(file, []byte("---\n"+strings.Join(documents, "\n---\n")))
	if len(faults) > 0 {
		t.Fatal(faults)
	}
	return objects
}

const (
	rules   = `match: {kinds: [Service]}, rules: [{name: r, field: metadata.labels.a, required: true}]`
	cluster = `{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: a}, spec: {action: Enforce, ` + rules + `}}`
	tenant  = `{apiVersion: bylaw.dev/v1alpha1, kind: Bylaw, metadata: {name: a}, spec: {action: Enforce, ` + rules + `}}`
	vapText = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: a}}`
	binding = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: b}, spec: {policyName: a}}`
)

func TestNoPolicyIsDroppedSilently(t *testing.T) {
	for name, test := range map[string]struct {
		documents []string
		want      string
	}{
		"a Bylaw and a ClusterBylaw may share a name": {[]string{cluster, tenant}, ""},
		"so may a bylaw and a native policy":          {[]string{cluster, vapText, binding}, ""},
		"two ClusterBylaws may not":                   {[]string{cluster, cluster}, "duplicate-name"},
		"nor may two native policies":                 {[]string{vapText, vapText, binding}, "duplicate-name"},
		"nor may two bindings":                        {[]string{vapText, binding, binding}, "duplicate-name"},
		"a binding without its policy":                {[]string{binding}, "inactive-policy"},
		"a slip in the group":                         {[]string{strings.Replace(cluster, "bylaw.dev", "bylaws.dev", 1)}, "unknown-kind"},
		"a slip in the version":                       {[]string{strings.Replace(cluster, "v1alpha1", "v1", 1)}, "unknown-kind"},
		"a slip in a native kind":                     {[]string{strings.Replace(vapText, "Policy", "Polcy", 1)}, "unknown-kind"},
		"no name":                                     {[]string{strings.Replace(cluster, "{name: a}", "{}", 1)}, "missing-name"},
		"a wrong type":                                {[]string{strings.Replace(cluster, "[Service]", "Service", 1)}, "wrong-type"},
	} {
		var got []string
		for _, d := range Load(parse(t, "p.yaml", test.documents...), nil, Options{}).Diagnostics {
			got = append(got, d.ID)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %v, want %s", name, got, test.want)
		}
	}
}

func TestTheCasesOfASuiteAreNeitherPoliciesNorContext(t *testing.T) {
	const namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: a}}`
	objects := parse(t, "suite/policy.yaml", cluster)
	for _, file := range []string{"suite/allow.yaml", "suite/context.yaml", "suite/deny.yaml", "elsewhere/deny.yaml"} {
		objects = append(objects, parse(t, file, namespace)...)
	}
	var got []string
	for _, o := range Load(objects, nil, Options{}).Context {
		got = append(got, o.File)
	}
	if diff := cmp.Diff([]string{"suite/context.yaml", "elsewhere/deny.yaml"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnActionReplacesOverridesToo(t *testing.T) {
	staged := strings.Replace(tenant, "action: Enforce", "action: Warn, actionOverrides: [{action: Enforce, match: {names: [a]}}]", 1)
	got := Load(parse(t, "p.yaml", staged), nil, Options{Action: v1alpha1.Audit, Namespace: "shop"}).Bylaws[0]
	if got.Key() != "shop/a" || got.Spec.Action != v1alpha1.Audit || got.Spec.ActionOverrides != nil {
		t.Errorf("got %+v", got)
	}
}

func TestTheLastConfigMapOfANameIsCompiledIn(t *testing.T) {
	const bylawText = `{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: a}, spec: {action: Enforce, match: {kinds: [Service]},
  params: {configMap: {namespace: default, name: p}}, rules: [{name: r, require: object.metadata.name == params.name}]}}`
	configMap := func(value string) string {
		return `{apiVersion: v1, kind: ConfigMap, metadata: {name: p, labels: {bylaw.dev/params: cluster}}, data: {name: ` + value + `}}`
	}
	set := Load(parse(t, "p.yaml", bylawText, configMap("former")), parse(t, "with.yaml", configMap("latter")), Options{})
	output, faults := set.Compile(compile.Options{})
	if len(faults) > 0 {
		t.Fatal(faults)
	}
	if text := output.Policies[0].VAP.String(); !strings.Contains(text, "latter") || strings.Contains(text, "former") {
		t.Error(text)
	}
}
