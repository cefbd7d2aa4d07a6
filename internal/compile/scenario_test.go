package compile_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/eval/evaltest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// scenario is some bylaws, and requests with the findings that they must get. Each is run on the
// offline evaluator, on the API server's validator and on real API servers.
type scenario struct {
	Name string `json:"scenario"`
	// Spec is that of the bylaw p, which is in the namespace Owner if there is one.
	Spec   v1alpha1.BylawSpec            `json:"spec"`
	Owner  string                        `json:"owner"`
	Others map[string]v1alpha1.BylawSpec `json:"others"`
	// ConfigMap holds the data of default/params.
	ConfigMap map[string]string `json:"configMap"`
	Gated     bool              `json:"gated"`
	Cases     []scenarioCase    `json:"cases"`
}

type scenarioCase struct {
	write `json:",inline"`
	// Want holds the findings as describe words them. One that ends in ": " may have any message.
	Want []string `json:"want"`
}

func scenarios(t *testing.T) []scenario {
	files, err := filepath.Glob("testdata/scenarios/*.yaml")
	must(t, err)
	var all []scenario
	for _, file := range files {
		data, err := os.ReadFile(file)
		must(t, err)
		var some []scenario
		must(t, yaml.UnmarshalStrict(data, &some))
		all = append(all, some...)
	}
	return all
}

func (s scenario) params() *corev1.ConfigMap {
	return &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "params"},
		Data:       s.ConfigMap,
	}
}

func (s scenario) compile(t *testing.T, options compile.Options) []compile.Policy {
	bylaws := []compile.Bylaw{{Namespace: s.Owner, Name: "p", Spec: s.Spec}}
	for _, name := range slices.Sorted(maps.Keys(s.Others)) {
		bylaws = append(bylaws, compile.Bylaw{Name: name, Spec: s.Others[name]})
	}
	for i := range bylaws {
		bylaws[i].Spec.Action = cmp.Or(bylaws[i].Spec.Action, v1alpha1.Enforce)
	}
	options.ConfigMaps = []corev1.ConfigMap{*s.params()}
	policies := mustCompile(t, options, bylaws...)
	if !options.Offline && s.Gated != hasFastPath(policies[0]) {
		t.Errorf("gated: got %t, want %t", !s.Gated, s.Gated)
	}
	return policies
}

func hasFastPath(p compile.Policy) bool {
	return slices.ContainsFunc(p.VAP.Spec.MatchConditions, func(c admissionv1.MatchCondition) bool { return c.Name == admission.FastPathName })
}

// checkAnswer compares what an API server said with the findings that are wanted.
func (c scenarioCase) checkAnswer(refusals, warnings []string) error {
	var refused, warned []string
	for _, want := range c.Want {
		switch word, rest, _ := strings.Cut(want, " "); word {
		case "error":
			refused = append(refused, "resulted in error")
		case "Warn":
			warned = append(warned, rest)
		case "Audit", "ignored":
		default:
			if strings.HasPrefix(c.Want[0], "ignored") {
				want = word // Beside an error, a refusal has only the rule's fixed message.
			}
			refused = append(refused, want)
		}
	}
	says := func(got, want []string) bool {
		return (len(got) == 0) == (len(want) == 0) &&
			!slices.ContainsFunc(want, func(text string) bool { return !strings.Contains(strings.Join(got, "\n"), text) })
	}
	if !says(refusals, refused) || !says(warnings, warned) {
		return fmt.Errorf("got refusals %q and warnings %q, want %q", refusals, warnings, c.Want)
	}
	return nil
}

func TestScenariosOffline(t *testing.T) {
	for _, s := range scenarios(t) {
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			params, err := runtime.DefaultUnstructuredConverter.ToUnstructured(s.params())
			must(t, err)
			for _, version := range []expr.Version{expr.OldestVersion, expr.DefaultVersion} {
				context := eval.Context{Catalog: schema.BuiltIn(), Version: version, Params: []*unstructured.Unstructured{{Object: params}}}
				evaluator := eval.New(s.compile(t, compile.Options{Version: version, Offline: true}), context)
				oracle, err := evaltest.New(s.compile(t, compile.Options{Version: version}), context)
				must(t, err)
				for i, c := range s.Cases {
					request := c.request(t)
					findings := evaluator.Judge(request).Findings
					if !slices.EqualFunc(describe(findings), c.Want, func(got, want string) bool {
						return got == want || strings.HasSuffix(want, ": ") && strings.HasPrefix(got, want)
					}) {
						t.Errorf("case %d, evaluator for %s: got %q, want %q", i, version, findings, c.Want)
					}
					answer := oracle.Judge(request)
					if err := c.checkAnswer(answer.Refusals, answer.Warnings); err != nil {
						t.Errorf("case %d, validator of %s: %v", i, version, err)
					}
				}
			}
		})
	}
}
