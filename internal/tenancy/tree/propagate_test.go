package tree

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
)

// shelf holds objects by namespace.
type shelf map[string][]*Object

func (s shelf) in(namespace string) []*Object { return s[namespace] }

func (s shelf) add(t *testing.T, format string, args ...any) *Object {
	t.Helper()
	var whole unstructured.Unstructured
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), &whole); err != nil {
		t.Fatal(err)
	}
	object, err := testScope.Summarize(&whole)
	if err != nil {
		t.Fatal(err)
	}
	s[object.Namespace] = append(s[object.Namespace], object)
	return object
}

func TestWhichSourcesReachAChild(t *testing.T) {
	const prefix = "propagate.hnc.x-k8s.io/"
	f := plant("a a/b").settle()
	for _, test := range []struct {
		metadata, rest        string
		propagate, allow, bad bool
	}{
		{metadata: "name: x", propagate: true},
		{metadata: "name: x, annotations: {" + prefix + "all: 'true'}", propagate: true, allow: true},
		{metadata: "name: x, annotations: {" + prefix + "all: 'false', " + prefix + "select: ''}", propagate: true},
		{metadata: "name: x, annotations: {" + prefix + "all: 'true', " + prefix + "none: 'True'}"},
		{metadata: "name: x, annotations: {" + prefix + "treeSelect: 'b, !c'}", propagate: true, allow: true},
		{metadata: "name: x, annotations: {" + prefix + "treeSelect: '!b'}"},
		{metadata: "name: x, annotations: {" + prefix + "select: 'env!=prod'}", propagate: true, allow: true},
		{metadata: "name: x, annotations: {" + prefix + "treeSelect: 'a,b'}", bad: true},
		{metadata: "name: x, annotations: {" + prefix + "treeSelect: 'b,'}", bad: true},
		{metadata: "name: x, annotations: {" + prefix + "none: 'yes'}", bad: true},
		{metadata: "name: x, annotations: {" + prefix + "treeselect: '!b'}", bad: true},
		{metadata: "name: x, finalizers: [a/b]"},
		{metadata: "name: x, labels: {bylaw.dev/offer-namespace: security}"},
		{metadata: "name: x", rest: "type: kubernetes.io/service-account-token"},
	} {
		objects := shelf{}
		source := objects.add(t, "{apiVersion: v1, kind: Secret, metadata: {namespace: a, %s}, %s}", test.metadata, test.rest)
		reaches := func(mode hnc.Mode) bool { return len(f.Propagate(f.Namespace("b"), mode, objects.in).Changes) > 0 }
		if reaches(hnc.ModePropagate) != test.propagate || reaches(hnc.ModeAllowPropagate) != test.allow || reaches(hnc.ModeRemove) || (source.Fault != "") != test.bad {
			t.Errorf("%+v: the fault is %q", test, source.Fault)
		}
	}
}

func TestPropagate(t *testing.T) {
	objects := shelf{}
	add := func(namespace, name, labels, value string) {
		objects.add(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s, labels: {%s}}, data: {k: %s}}", namespace, name, labels, value)
	}
	const fromA, fromB = hnc.LabelInheritedFrom + ": a", hnc.LabelInheritedFrom + ": b"
	for _, name := range []string{"current", "missing", "shadowed", "stale", "taken", "tracked"} {
		add("a", name, "argocd.argoproj.io/instance: app", "new")
	}
	add("b", "shadowed", "", "new")
	add("c", "abandoned", fromA, "new")
	add("c", "current", fromA, "new")
	add("c", "own", "", "old")
	add("c", "shadowed", fromB, "new")
	add("c", "stale", fromA, "old")
	add("c", "taken", "", "old")
	add("c", "tracked", fromA+", argocd.argoproj.io/instance: app", "new")
	describe := func(f *Forest) (text string) {
		plan := f.Propagate(f.Namespace("c"), hnc.ModePropagate, objects.in)
		for _, change := range plan.Changes {
			if change.Source == nil {
				text += "delete " + change.Existing.Name + "; "
			} else {
				text += change.Source.Namespace + "/" + change.Source.Name + "; "
			}
		}
		for _, conflict := range plan.Conflicts {
			text += "conflict " + conflict.Existing.Name
		}
		return text
	}
	for forest, want := range map[string]string{
		"a a/b b/c":      "a/missing; a/shadowed; a/stale; a/tracked; delete abandoned; conflict taken",
		"a a/b b/c -a":   "",
		"a a/b b/c -c":   "",
		"gone>a a/b b/c": "",
	} {
		if have := describe(plant(forest)); have != want {
			t.Errorf("%s: have %q, want %q", forest, have, want)
		}
	}
}

func TestTheCopyOfASourceIsUpToDate(t *testing.T) {
	source := shelf{}.add(t, `{apiVersion: example.com/v1, kind: Widget, spec: {size: 9007199254740993, ratio: 0.5}, status: {ready: true},
  metadata: {namespace: a, name: x, uid: "1", labels: {app.kubernetes.io/managed-by: Helm}, annotations: {meta.helm.sh/release-name: r}}}`)
	whole, err := testScope.Copy(source, "b")
	if err != nil {
		t.Fatal(err)
	}
	copied, err := testScope.Summarize(whole)
	if err != nil || copied.Digest != source.Digest || copied.From != "a" || copied.content != nil || whole.Object["status"] != nil || whole.GetUID() != "" {
		t.Errorf("the copy is %v (%v)", whole, err)
	}
}
