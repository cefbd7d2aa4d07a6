package check

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

func parse(t *testing.T, documents ...string) []*manifest.Object {
	t.Helper()
	objects, faults := manifest.Parse("test.yaml", []byte("---\n"+strings.Join(documents, "\n---\n")))
	if len(faults) > 0 {
		t.Fatal(faults)
	}
	return objects
}

func one(t *testing.T, text string) *unstructured.Unstructured { return parse(t, text)[0].Unstructured }

func newChecker(t *testing.T, documents ...string) *Checker {
	t.Helper()
	checker, faults := New(frontend.Load(parse(t, documents...), nil, frontend.Options{}), time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC))
	if faults.Has(diag.Error) {
		t.Fatal(faults)
	}
	return checker
}

// echo returns a policy that refuses every request to some resources, with the value of an expression.
func echo(resources, expression string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: echo}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], resources: [%q], operations: ["*"]}]},
  validations: [{expression: "false", messageExpression: %q}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: echo},
  spec: {policyName: echo, validationActions: [Deny]}}`, resources, "string("+expression+")")
}

func TestWhatPoliciesSee(t *testing.T) {
	const (
		where   = `request.?namespace.orValue('-') + ' ' + request.resource.resource`
		pending = `{apiVersion: v1, kind: Pod, metadata: {name: a}, status: {phase: Pending}}`
		running = `{apiVersion: v1, kind: Pod, metadata: {name: a}, status: {phase: Running}}`
		scale   = `{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: a}, spec: {replicas: 3}}`
	)
	for name, test := range map[string]struct {
		resources, expression string
		request               Request
		want                  string
	}{
		"the default namespace":       {"*", where, Request{Object: one(t, pending)}, "default pods"},
		"none on a cluster-wide kind": {"*", where, Request{Object: one(t, `{apiVersion: v1, kind: Node, metadata: {name: a, namespace: b}}`)}, "- nodes"},
		"a Namespace in itself":       {"*", where, Request{Object: one(t, `{apiVersion: v1, kind: Namespace, metadata: {name: a}}`)}, "a namespaces"},
		"a version that is off":       {"*", where, Request{Object: one(t, `{apiVersion: resource.k8s.io/v1beta2, kind: DeviceClass}`)}, "- deviceclasses"},
		"an English plural":           {"*", where, Request{Object: one(t, `{apiVersion: a.io/v1, kind: ClusterProxy}`)}, "- clusterproxies"},
		"the plural of a policy":      {"redis", where, Request{Object: one(t, `{apiVersion: a.io/v1, kind: Redis}`)}, "default redis"},
		"the time of creation":        {"*", "object.metadata.creationTimestamp", Request{Object: one(t, pending)}, "2030-01-02T00:00:00Z"},
		"the old status in an update": {"*", "object.status.phase", Request{Object: one(t, running), Old: one(t, pending)}, "Pending"},
		"the new one by its subresource": {
			"pods/status", "object.status.phase", Request{Object: one(t, running), Old: one(t, pending), Resource: "pods/status"}, "Running",
		},
		"a subresource of another kind": {
			"*/scale", where, Request{Object: one(t, scale), Old: one(t, scale), Resource: "statefulsets/scale"}, "default statefulsets",
		},
		"a connection": {"pods/exec", "request.operation + ' ' + request.name", Request{
			Object: one(t, `{apiVersion: v1, kind: PodExecOptions, metadata: {name: a}}`), Resource: "pods/exec", Operation: admissionv1.Connect,
		}, "CONNECT a"},
		"the groups of a service account": {
			"*", "request.userInfo.groups.join(' ')", Request{Object: one(t, pending), User: User("system:serviceaccount:ci:a")},
			"system:serviceaccounts system:serviceaccounts:ci system:authenticated",
		},
	} {
		t.Run(name, func(t *testing.T) {
			before := test.request.Object.DeepCopy()
			got := newChecker(t, echo(test.resources, test.expression)).Judge(test.request).Findings
			if len(got) != 1 || got[0].Message != test.want {
				t.Errorf("got %v, want %q", got, test.want)
			}
			if diff := cmp.Diff(before, test.request.Object); diff != "" {
				t.Errorf("the request was changed: %s", diff)
			}
		})
	}
}

func TestTheSchemaJudgesAlikeWhetherOrNotAPolicyMatches(t *testing.T) {
	const passes = `{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: p},
  spec: {action: Enforce, match: {kinds: ["*"]}, rules: [{name: r, require: "has(object.kind)"}]}}`
	matching, idle := newChecker(t, passes), newChecker(t)
	for _, o := range parse(t,
		`{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: "not base64!"}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: 7}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {overhead: {cpu: lots}, priority: 9999999999, nodename: b}}`,
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a}}`,
	) {
		got := idle.Judge(Create(o))
		if diff := cmp.Diff(matching.Judge(Create(o)), got); diff != "" || got.Verdict != eval.Deny {
			t.Errorf("%s is %s: %s", got.Title(), got.Verdict, diff)
		}
	}
}

func TestABylawReachesTheDescendantsThatTheContextDescribes(t *testing.T) {
	const tree = "apiVersion: hnc.x-k8s.io/v1alpha2, kind: "
	checker := newChecker(t,
		`{apiVersion: bylaw.dev/v1alpha1, kind: Bylaw, metadata: {name: p, namespace: retail},
  spec: {action: Enforce, match: {kinds: [ConfigMap]}, rules: [{name: r, field: data, required: true}]}}`,
		`{`+tree+`SubnamespaceAnchor, metadata: {name: preview, namespace: shop}}`,
		`{`+tree+`HierarchyConfiguration, metadata: {name: hierarchy, namespace: shop}, spec: {parent: retail}}`,
		`{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`,
		`{`+tree+`SubnamespaceAnchor, metadata: {name: taken, namespace: shop}}`,
		`{apiVersion: v1, kind: Namespace, metadata: {name: taken}}`,
		`{`+tree+`HierarchyConfiguration, metadata: {name: hierarchy, namespace: loop}, spec: {parent: loop}}`,
		`{apiVersion: v1, kind: Namespace, metadata: {name: loop}}`)
	for namespace, want := range map[string]eval.Verdict{"retail": eval.Deny, "shop": eval.Deny, "preview": eval.Deny, "taken": eval.Allow, "loop": eval.Allow} {
		object := one(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: `+namespace+`}}`)
		if got := checker.Judge(Request{Object: object}).Verdict; got != want {
			t.Errorf("%s: got %s, want %s", namespace, got, want)
		}
	}
}

func TestBylawsAmongTheManifestsAreCheckedByTheirOwnCRD(t *testing.T) {
	const text = `{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: p}, spec: {action: Refuse, match: {}, rules: [{name: r}]}}`
	context := ContextIn(manifest.Open([]string{"-"}, strings.NewReader("---\n"+text)))
	checker, faults := New(frontend.Load(context, nil, frontend.Options{}), time.Time{})
	got := checker.Judge(Request{Object: one(t, text)})
	if len(faults)+len(got.Assumptions) > 0 || len(got.Findings) == 0 || got.Findings[0].Path != "spec.action" {
		t.Errorf("got %+v and %v", got, faults)
	}
}
