package schema_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestDefaultsAreTheServers(t *testing.T) {
	cluster := server(t)
	witness := startWitness(t, cluster)
	t.Run("samples", func(t *testing.T) {
		for _, object := range read(t, "testdata/builtin") {
			if err := compareCreate(t, cluster, witness, object); err != nil {
				t.Errorf("%s: %v", object.Position(), err)
			}
		}
	})
	t.Run("corpus", func(t *testing.T) {
		suites, err := filepath.Glob(testcluster.Corpus(t, "*", "*", "[ad]*.yaml"))
		testcluster.Must(t, err)
		compared, refused := 0, 0
		for _, object := range read(t, append(suites, testcluster.Corpus(t, "workloads"))...) {
			if _, builtIn := schema.BuiltIn().Lookup(object.GroupVersionKind()); !builtIn || object.GetKind() == "CustomResourceDefinition" {
				continue
			}
			if err := compareCreate(t, cluster, witness, object); apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
				t.Logf("%s: %v", object.Position(), err)
				refused++
			} else if compared++; err != nil {
				t.Errorf("%s: %v", object.Position(), err)
			}
		}
		t.Logf("compared %d objects; the server refused %d more", compared, refused)
		if refused > compared/50 {
			t.Error("too few objects were compared")
		}
	})
}

// compareCreate returns the server's refusal, if there is one.
func compareCreate(t *testing.T, cluster *testcluster.Cluster, witness *witness, source *manifest.Object) error {
	object := source.DeepCopy()
	object.SetNamespace("default")
	want, err := witness.create(t, cluster, object)
	if err != nil {
		return err
	}
	before := object.DeepCopy()
	got, faults := schema.BuiltIn().Admit(object, nil)
	if len(faults) > 0 || !cmp.Equal(before, object) {
		t.Errorf("%s: Admit changed its argument or found faults: %v", source.Position(), faults)
	}
	if diff := cmp.Diff(reproducible(t, want, object), reproducible(t, got, object)); diff != "" {
		t.Errorf("%s: -server +Admit:\n%s", source.Position(), diff)
	}
	if again, _ := schema.BuiltIn().Admit(got, nil); !cmp.Equal(got.Object["spec"], again.Object["spec"]) {
		t.Errorf("%s: a second Admit changed the spec:\n%s", source.Position(), cmp.Diff(got, again))
	}
	return nil
}

// reproducible replaces the values that a server makes up, so that only their presence is compared.
func reproducible(t *testing.T, object, sent *unstructured.Unstructured) map[string]any {
	object = object.DeepCopy()
	for _, name := range []string{"creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(object.Object, "metadata", name)
	}
	unstructured.RemoveNestedField(object.Object, "status", "lastPhaseTransitionTime")
	conditions, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions")
	if conditions, _ := conditions.([]any); len(conditions) > 0 {
		delete(conditions[0].(map[string]any), "lastTransitionTime")
	}
	data, err := json.Marshal(object.Object)
	testcluster.Must(t, err)
	madeUp := []string{string(object.GetUID()), "UID"}
	if sent.GetName() == "" {
		madeUp = append(madeUp, object.GetName(), "NAME")
	}
	var fields map[string]any
	testcluster.Must(t, json.Unmarshal([]byte(strings.NewReplacer(madeUp...).Replace(string(data))), &fields))
	if spec, _ := fields["spec"].(map[string]any); object.GetKind() == "Service" {
		maskAllocations(spec)
	}
	return fields
}

func maskAllocations(spec map[string]any) {
	if address, _ := spec["clusterIP"].(string); address != "" && address != "None" && cmp.Equal(spec["clusterIPs"], []any{address}) {
		spec["clusterIP"], spec["clusterIPs"] = "ADDRESS", "ADDRESSES"
	}
	spec["healthCheckNodePort"] = spec["healthCheckNodePort"] != nil
	ports, _ := spec["ports"].([]any)
	for _, item := range ports {
		port := item.(map[string]any)
		port["nodePort"] = port["nodePort"] != nil
	}
}

func TestAnUpdateKeepsWhatTheServerKeeps(t *testing.T) {
	cluster := server(t)
	witness := startWitness(t, cluster)
	const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME, namespace: default}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: "app:1"}]}}}}`
	const service = `{apiVersion: v1, kind: Service, metadata: {name: NAME, namespace: default}, spec: {type: NodePort, ports: [{port: 80}]}}`
	for name, test := range map[string]struct{ object, from, to string }{
		"a-new-image":      {deployment, "app:1", "app:2"},
		"a-new-label":      {deployment, "namespace:", "labels: {c: d}, namespace:"},
		"a-new-annotation": {deployment, "namespace:", "annotations: {c: d}, namespace:"},
		"a-status":         {deployment, "spec: {selector", "status: {replicas: 7}, spec: {selector"},
		"a-new-port":       {service, "80", "81"},
		"no-node-ports":    {service, "NodePort", "ClusterIP"},
	} {
		t.Run(name, func(t *testing.T) {
			text := strings.Replace(test.object, "NAME", name, 1)
			old, updated := parse(t, text), parse(t, strings.Replace(text, test.from, test.to, 1))
			testcluster.Must(t, cluster.Client.Create(t.Context(), old))
			testcluster.Must(t, cluster.Client.Update(t.Context(), updated.DeepCopy(), client.DryRunAll))
			want := witness.last.Load()
			want.SetManagedFields(nil)
			got, faults := schema.BuiltIn().Admit(updated, old)
			if diff := cmp.Diff(want, got); diff != "" || faults != nil {
				t.Errorf("faults %v; -server +Admit:\n%s", faults, diff)
			}
		})
	}
}

func BenchmarkAdmit(b *testing.B) {
	objects := read(b, "testdata/builtin/workloads.yaml")
	for i := 0; b.Loop(); i++ {
		schema.BuiltIn().Admit(objects[i%len(objects)].Unstructured, nil)
	}
}
