package schema_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func widgets(t testing.TB) *schema.Catalog {
	return schema.BuiltIn().WithCRDs(readCRDs(t, "testdata/widgets.yaml")...)
}

func TestTypesOfFields(t *testing.T) {
	catalog := widgets(t)
	pod, widget := catalog.Type(lookup(t, catalog, "v1", "Pod")), catalog.Type(lookup(t, catalog, "example.com/v1", "Widget"))
	for _, test := range []struct {
		root       *schema.Type
		path, want string
	}{
		{pod, "kind", "a string []"},
		{pod, "metadata.labels", "a map []"},
		{pod, "metadata.creationTimestamp", "a string []"},
		{pod, "spec.containers", "a list [name]"},
		{pod, "spec.containers[0].ports", "a list [containerPort protocol]"},
		{pod, "spec.containers[*].resources.limits.cpu", "a quantity []"},
		{pod, "spec.containers[*].livenessProbe.httpGet.port", "an integer or a string []"},
		{pod, "spec.ephemeralContainers[*].stdin", "a boolean []"},
		{pod, "spec.containers.image", "absent"},
		{pod, "spec.container", "absent"},
		{pod, "spec[*]", "absent"},
		{pod, "metadata.labels[0]", "absent"},
		{widget, "metadata.ownerReferences", "a list [uid]"},
		{widget, "spec.parts", "a list [name]"},
		{widget, "spec.weights[*]", "a number []"},
		{widget, "spec.memory", "a quantity []"},
		{widget, "spec.port", "an integer or a string []"},
		{widget, "spec.extra.any[3].thing", "any value []"},
		{widget, "spec.child.metadata.name", "a string []"},
		{widget, "spec.child.data", "any value []"},
		{widget, "spec.colour", "absent"},
		{nil, "spec", "any value []"},
	} {
		path, err := fieldpath.Parse(test.path)
		testcluster.Must(t, err)
		got := "absent"
		if found, ok := test.root.At(path); ok {
			got = fmt.Sprint(found.Shape(), " ", found.ListKeys())
		}
		if got != test.want {
			t.Errorf("%s is %s, want %s", test.path, got, test.want)
		}
	}
}

func TestPodTemplates(t *testing.T) {
	catalog := widgets(t)
	for kind, want := range map[[2]string]string{
		{"example.com/v1", "Widget"}: "[spec.parts[*].template spec.template]",
		{"batch/v1", "CronJob"}:      "[spec.jobTemplate.spec.template]",
		{"v1", "Pod"}:                "[]",
		{"apiextensions.k8s.io/v1", "CustomResourceDefinition"}: "[]",
	} {
		if got := fmt.Sprint(catalog.PodTemplates(lookup(t, catalog, kind[0], kind[1]))); got != want {
			t.Errorf("%s has the templates %s, want %s", kind[1], got, want)
		}
	}
}

func texts(faults []schema.Fault) (all []string) {
	for _, fault := range faults {
		all = append(all, fault.String())
	}
	return all
}

func TestABuiltInObjectWithFaultsIsStillDefaulted(t *testing.T) {
	admitted, faults := schema.BuiltIn().Admit(parse(t, `
apiVersion: v1
kind: Pod
metadata: {name: a, labels: {app.kubernetes.io/version: 1.2}, creationTimestamp: yesterday}
spec:
  hostnetwork: true
  volumes: {name: a}
  containers:
  - name: a
    imagePulPolicy: Never
    ports: [80, {containerPort: "80"}, {containerPort: 5000000000}, {containerPort: 80.5}]
    resources: {limits: {memory: lots}}
    env: [{name: A, value: yes}]
    zzz: 1
`), nil)
	want := []string{
		`metadata.creationTimestamp: "yesterday" is not a time; write one such as 2027-03-01T00:00:00Z`,
		`metadata.labels["app.kubernetes.io/version"]: must be a string, not a number; put the value in quotes`,
		`spec.containers[0].env[0].value: must be a string, not a boolean; put the value in quotes`,
		`spec.containers[0].imagePulPolicy: unknown field; did you mean "imagePullPolicy"?`,
		`spec.containers[0].ports[0]: must be an object, not an integer`,
		`spec.containers[0].ports[1].containerPort: must be an integer, not a string`,
		`spec.containers[0].ports[2].containerPort: 5000000000 does not fit in 32 bits`,
		`spec.containers[0].ports[3].containerPort: must be an integer, not a number`,
		`spec.containers[0].resources.limits.memory: quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'`,
		`spec.containers[0].zzz: unknown field`,
		`spec.hostnetwork: unknown field; did you mean "hostNetwork"?`,
		`spec.volumes: must be a list, not an object`,
	}
	if diff := cmp.Diff(want, texts(faults)); diff != "" {
		t.Error(diff)
	}
	if spec := admitted.Object["spec"].(map[string]any); spec["restartPolicy"] != "Always" || spec["hostNetwork"] != nil {
		t.Errorf("the spec is %v", spec)
	}
}

func TestAnUnknownKindIsLeftAlone(t *testing.T) {
	object := parse(t, "{apiVersion: example.com/v9, kind: Widget, spec: {anything: 1}}")
	if admitted, faults := widgets(t).Admit(object, nil); admitted != object || faults != nil {
		t.Errorf("got %v and %v", admitted, faults)
	}
}
