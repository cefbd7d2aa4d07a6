package rollout

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/eval/evaltest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// boundAndPooled returns an API server with the policies of a Bylaw in shop, and one on which shop is the last of many members.
func boundAndPooled(t *testing.T, action v1alpha1.Action) (bound, pooled *evaltest.Oracle) {
	bylaw := compile.Bylaw{Namespace: "shop", Name: "images"}
	rules := `{name: ratio, require: "1 / (size(object.spec.containers) - 2) < 9"}`
	for i := range 12 {
		rules += fmt.Sprintf(`, {name: r%d, field: "containers[*].image", require: "self != 'bad%[1]d'"}`, i)
	}
	testcluster.Must(t, yaml.Unmarshal(fmt.Appendf(nil, "{action: %s, match: {kinds: [Pod]}, rules: [%s]}", action, rules), &bylaw.Spec))
	cluster := eval.Context{Catalog: schema.BuiltIn(), Version: expr.OldestVersion}
	output, faults := compile.Compile([]compile.Bylaw{bylaw}, compile.Options{Catalog: cluster.Catalog, Version: cluster.Version})
	if faults.Has(diag.Error) {
		t.Fatal(faults)
	}
	members := make([]string, 2100)
	for i := range members {
		members[i] = fmt.Sprintf("%063d", i)
	}
	var pools []compile.Policy
	hasFastPath := false
	for _, p := range output.Policies {
		hasFastPath = hasFastPath || slices.ContainsFunc(p.VAP.Spec.MatchConditions, func(c admissionv1.MatchCondition) bool { return c.Name == admission.FastPathName })
		pool := poolOf(p.VAP, p.VAP.Name, p.Bindings[0].Spec.ValidationActions[0])
		pool.Spec.Variables = append(listOf(append(members, "shop")), pool.Spec.Variables...)
		if pools = append(pools, compile.Policy{VAP: pool, Bindings: []*binding{bindingOf(pool)}}); !canPool(p.VAP.Spec) {
			t.Errorf("%s cannot be pooled", p.VAP.Name)
		}
	}
	if !hasFastPath {
		t.Error("no policy has a fast path")
	}
	bound, err := evaltest.New(output.Policies, cluster)
	testcluster.Must(t, err)
	pooled, err = evaltest.New(pools, cluster)
	testcluster.Must(t, err)
	return bound, pooled
}

func TestAPoolGivesTheAnswersOfItsMembersBindings(t *testing.T) {
	// The two differ in the names of their bindings, and in the text of an expression that fails.
	incidental := regexp.MustCompile(`with binding '[^']*'|expression '.*' resulted in error.*`)
	for action, broken := range map[v1alpha1.Action]eval.Verdict{v1alpha1.Enforce: eval.Deny, v1alpha1.Warn: eval.Warn} {
		bound, pooled := boundAndPooled(t, action)
		for name, ancestor := range map[string]string{"shop": "mall", "till": "shop", "blog": "mall", "shops": "sho"} {
			for _, images := range []string{"good", "bad3", "bad1 good bad11", "good good"} {
				var containers []any
				for image := range strings.FieldsSeq(images) {
					containers = append(containers, map[string]any{"name": image, "image": image})
				}
				request := eval.Request{Namespace: eval.BareNamespace(name), Object: &unstructured.Unstructured{Object: map[string]any{
					"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"namespace": name, "name": "web"}, "spec": map[string]any{"containers": containers},
				}}}
				request.Kind, _ = schema.BuiltIn().Lookup(request.Object.GroupVersionKind())
				request.Namespace.Labels[hnc.TreeLabel(ancestor)] = "1"
				want, got := bound.Judge(request), pooled.Judge(request)
				if governed := name == "shop" || ancestor == "shop"; strings.Contains(images, "bad") && (got.Verdict == broken) != governed {
					t.Errorf("%s, %s in %s: got %v", action, images, name, got)
				}
				if incidental.ReplaceAllString(fmt.Sprint(got), "") != incidental.ReplaceAllString(fmt.Sprint(want), "") {
					t.Errorf("%s, %s in %s:\n got %v\nwant %v", action, images, name, got, want)
				}
			}
		}
	}
}
