package compile_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/eval/evaltest"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// outline words each policy as "resources: sources", with the count of its bindings if that is not one.
func outline(policies []compile.Policy) []string {
	var lines []string
	for _, p := range policies {
		var resources []string
		for _, rule := range p.VAP.Spec.MatchConstraints.ResourceRules {
			resources = append(resources, rule.Resources...)
		}
		line := strings.Join(resources, " ") + ": " + p.VAP.Annotations[v1alpha1.AnnotationSources]
		if len(p.Bindings) != 1 {
			line += fmt.Sprintf(" (%d)", len(p.Bindings))
		}
		lines = append(lines, line)
	}
	return lines
}

func TestWhatSharesAPolicy(t *testing.T) {
	const services = "indirectChanges: Allow, match: {kinds: [Service]}, "
	const direct = "indirectChanges: Allow, " + onPods
	const controllers = "replicationcontrollers deployments daemonsets replicasets statefulsets cronjobs jobs"
	reference := func(name string) string {
		return services + "params: {configMap: {namespace: a, delivery: Reference, name: " + name + "}}, "
	}
	for name, c := range map[string]struct {
		bylaws   map[string]string
		separate bool
		want     []string
	}{
		"rules of one action, per resource": {
			bylaws: map[string]string{"a": services, "b": "indirectChanges: Allow, match: {resources: [core/v1/services, limitranges, podtemplates]}, ", "c": services + "action: Warn, "},
			want:   []string{"limitranges podtemplates: b", "services: a,b", "services: c"},
		},
		"nothing, when separate": {
			bylaws: map[string]string{"a": services, "b": services}, separate: true,
			want: []string{"services: a", "services: b"},
		},
		"no bylaw that fails open": {
			bylaws: map[string]string{"a": services, "b": services + "onError: Allow, ", "c": services + "onError: Allow, "},
			want:   []string{"services: a", "services: b", "services: c"},
		},
		"bylaws with one reference, behind a keeper": {
			bylaws: map[string]string{"a": reference("x"), "b": reference("x"), "c": reference("y")},
			want:   []string{"nothing: ", "services: a,b", "services: c"},
		},
		"tenants only if their policies are equal": {
			bylaws: map[string]string{"a": services, "x/a": services, "y/a": services, "z/a": services, "z/b": services},
			want:   []string{"services: a", "services: */a (4)", "services: */a,*/b (2)"},
		},
		"workloads that are judged as themselves": {
			bylaws: map[string]string{"a": "indirectChanges: Allow, match: {kinds: [Deployment, DaemonSet, Job, CronJob]}, "},
			want:   []string{"deployments daemonsets cronjobs jobs: a"},
		},
		"Pods and all their controllers": {
			bylaws: map[string]string{"a": onPods + "variables: [{name: v, expression: object.spec.resources}], "},
			want:   []string{"pods pods/ephemeralcontainers pods/resize " + controllers + ": a", "pods/status: a"},
		},
		"Pods and controllers that have most rules in common": {
			bylaws: map[string]string{"a": direct, "b": direct, "c": direct + "podControllers: None, "},
			want:   []string{"pods pods/ephemeralcontainers " + controllers + ": a,b,c"},
		},
		"not those that have few": {
			bylaws: map[string]string{"a": direct, "b": direct + "podControllers: None, ", "c": direct + "podControllers: None, "},
			want:   []string{"pods pods/ephemeralcontainers: a,b,c", "deployments daemonsets replicasets statefulsets replicationcontrollers cronjobs jobs: a"},
		},
		"nor those that would meet more requests together": {
			bylaws: map[string]string{"a": "match: {kinds: [Pod], operations: [CREATE]}, ", "b": "match: {kinds: [Job], operations: [DELETE]}, "},
			want:   []string{"pods replicationcontrollers deployments daemonsets replicasets statefulsets cronjobs: a", "jobs: a,b"},
		},
	} {
		var bylaws []compile.Bylaw
		for key, spec := range c.bylaws {
			bylaws = append(bylaws, bylaw(t, key, "{"+spec+"rules: [{name: r, field: metadata.labels.a, required: true}]}"))
		}
		if diff := cmp.Diff(c.want, outline(mustCompile(t, compile.Options{Separate: c.separate}, bylaws...))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAPolicyStaysOutOfNamespacesThatNoneOfItsRulesJudge(t *testing.T) {
	spec := func(match string) string {
		return "{match: {kinds: [Service], " + match + "}, exclude: [{namespaces: [kube-system, kube-*]}, {namespaces: [a], names: [b]}], " + anyRule + "}"
	}
	a, b := bylaw(t, "a", spec("namespaceSelector: {matchLabels: {stage: live}}")), bylaw(t, "b", spec("namespaces: [shop]"))
	for want, bylaws := range map[string][]compile.Bylaw{
		"kubernetes.io/metadata.name notin (kube-system),stage in (live)":                       {a},
		"kubernetes.io/metadata.name in (shop),kubernetes.io/metadata.name notin (kube-system)": {b},
		"kubernetes.io/metadata.name notin (kube-system)":                                       {a, b},
	} {
		if got := metav1.FormatLabelSelector(mustCompile(t, compile.Options{}, bylaws...)[0].VAP.Spec.MatchConstraints.NamespaceSelector); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestABylawInATreeNeedsOneBinding(t *testing.T) {
	policies := mustCompile(t, compile.Options{InTree: sets.New("shop")}, bylaw(t, "shop/p", "{match: {kinds: [Service]}, "+anyRule+"}"))
	var got []string
	for _, binding := range policies[0].Bindings {
		got = append(got, metav1.FormatLabelSelector(binding.Spec.MatchResources.NamespaceSelector))
	}
	if !slices.Equal(got, []string{"shop.tree.hnc.x-k8s.io/depth"}) {
		t.Errorf("got the selectors %q", got)
	}
}

// The API server converts an object several times for each policy that it meets, whatever the policy then says.
func TestAPodMeetsNoPolicyThatCannotConcernIt(t *testing.T) {
	const frozen = `{kinds: ["*"], conditions: ["has(namespaceObject.?metadata.?labels.stage) && namespaceObject.metadata.labels.stage == 'production'"]}`
	for _, test := range []struct {
		match, namespace string
		met              bool
	}{
		{`{kinds: ["*/Certificate"]}`, "default", false},
		{`{kinds: ["*/Certificate", "*/Secret"]}`, "default", true},
		{`{kinds: ["*"]}`, "default", true},
		{frozen, "default", false},
		{frozen, "shop", true},
		{`{kinds: ["*"], conditions: ["has(namespaceObject.metadata.labels.stage)"]}`, "default", true},
	} {
		policies := mustCompile(t, compile.Options{}, bylaw(t, "p", "{match: "+test.match+`, rules: [{name: r, require: "has(object.metadata.uid)"}]}`))
		for i, p := range policies {
			p.VAP.Spec.Validations = []admissionv1.Validation{{Expression: "false"}}
			policies[i] = compile.Policy{VAP: p.VAP, Bindings: p.Bindings}
		}
		request := write{Namespace: test.namespace, New: &runtime.RawExtension{Raw: []byte("{}")}}.request(t)
		if met := eval.New(policies, eval.Context{Catalog: schema.BuiltIn()}).Judge(request).Verdict == eval.Deny; met != test.met {
			t.Errorf("%s in %s: the Pod meets the policy: %t, want %t", test.match, test.namespace, met, test.met)
		}
	}
}

func TestAFastPathGoesOverTheContainersOnce(t *testing.T) {
	rules := repeat(fastPathRules, `{name: r#, field: "containers[*].image", require: "self != 'image#'"}`, ", ")
	policies := mustCompile(t, compile.Options{}, bylaw(t, "p", `{match: {kinds: [Pod], names: ["web-*"]}, indirectChanges: Allow, rules: [`+rules+`]}`))
	conditions := policies[0].VAP.Spec.MatchConditions
	fastPath := conditions[len(conditions)-1].Expression
	for part, want := range map[string]int{"containers.all(": 1, `"web-"`: 1, `"image`: fastPathRules} {
		if got := strings.Count(fastPath, part); got != want || len(policies) != 1 {
			t.Errorf("%s stands %d times in the first of %d policies, want %d in the only one: %s", part, got, len(policies), want, fastPath)
		}
	}
}

func render(t *testing.T, policies []compile.Policy) string {
	var text strings.Builder
	var objects []runtime.Object
	for _, p := range policies {
		objects = append(objects, p.VAP)
		for _, binding := range p.Bindings {
			objects = append(objects, binding)
		}
	}
	must(t, manifest.Write(&text, objects...))
	return text.String()
}

func TestOutputIsTheSameInAnyOrderAndFromACache(t *testing.T) {
	bylaws := []compile.Bylaw{
		bylaw(t, "approved-images", `{match: {kinds: [Pod]}, podControllers: None, exclude: [{namespaces: [kube-system]}],
			params: {values: {registries: [registry.example.com/]}},
			rules: [{name: registry, field: "containers[*].image", require: "params.registries.exists(r, self.startsWith(r))"}]}`),
		bylaw(t, "shop/replicas", `{action: Warn, existing: Deny, match: {kinds: [Deployment]}, rules: [{name: most, field: spec.replicas, maximum: 5}]}`),
	}
	const golden = "testdata/output.yaml"
	cache := &compile.Cache{}
	got := render(t, mustCompile(t, compile.Options{Cache: cache}, bylaws...))
	if *update {
		must(t, os.WriteFile(golden, []byte(got), 0o644))
	}
	want, err := os.ReadFile(golden)
	must(t, err)
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("run with -update if this is meant (-want +got):\n%s", diff)
	}
	slices.Reverse(bylaws)
	for _, options := range []compile.Options{{}, {Cache: cache}} {
		if diff := cmp.Diff(got, render(t, mustCompile(t, options, bylaws...))); diff != "" {
			t.Errorf("(-first +second):\n%s", diff)
		}
	}
	bylaws[0].Spec.Rules[0].Name = "edited"
	if edited := render(t, mustCompile(t, compile.Options{Cache: cache}, bylaws...)); edited != render(t, mustCompile(t, compile.Options{}, bylaws...)) {
		t.Error("the cache hid an edit")
	}
}

func TestNamesOutlastAnEditAndCanStandSideBySide(t *testing.T) {
	name := func(options compile.Options, key, value string) string {
		return mustCompile(t, options, bylaw(t, key, "{"+podRule("field: spec.hostname, pattern: "+value)+"}"))[0].VAP.Name
	}
	bySources := compile.Options{NameBySources: true}
	if name(compile.Options{}, "a", "x") != name(compile.Options{}, "b", "y") || name(bySources, "a", "x") != name(bySources, "a", "y") {
		t.Error("a name changed with a policy's rules")
	}
	if name(bySources, "a", "x") == name(bySources, "b", "x") {
		t.Error("the outputs for two bylaws would overwrite each other")
	}
	podsAlone := mustCompile(t, bySources, bylaw(t, "a", "{podControllers: None, "+podRule("field: spec.hostname, pattern: x")+"}"))
	if name(bySources, "a", "x") == podsAlone[0].VAP.Name {
		t.Error("a policy for Pods alone would overwrite the one that also judges their controllers")
	}
}

func TestViolationsInAMapComeInTheOrderOfItsKeys(t *testing.T) {
	policies := mustCompile(t, compile.Options{}, bylaw(t, "p", "{"+podRule(`field: "metadata.labels[*]", maxLength: 1`)+"}"))
	labelled := `{"metadata": {"labels": {` + repeat(10, `"key#": "long"`, ", ") + `}}}`
	var paths []string
	for _, f := range eval.New(policies, eval.Context{Catalog: schema.BuiltIn()}).Judge(write{New: &runtime.RawExtension{Raw: []byte(labelled)}}.request(t)).Findings {
		paths = append(paths, f.Path)
	}
	if got, want := strings.Join(paths, " "), repeat(10, "metadata.labels.key#", " "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestATemplateGetsAPodsRulesOnlyOnItsOwnMatch(t *testing.T) {
	const spec = `{match: {anyOf: [{kinds: [Pod], names: [other]}, {kinds: ["*/v1/*"]}]}, rules: [{name: r, field: metadata.labels.team, required: true}]}`
	request := write{In: "Deployment", New: &runtime.RawExtension{Raw: []byte("{}")}}.request(t)
	found := eval.New(mustCompile(t, compile.Options{}, bylaw(t, "p", spec)), eval.Context{Catalog: schema.BuiltIn()}).Judge(request).Findings
	if len(found) != 1 || found[0].Path != "metadata.labels.team" {
		t.Errorf("want the Deployment's own labels to be judged, and not its template's; got %q", describe(found))
	}
}

func creation(t *testing.T, pod *corev1.Pod) eval.Request {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
	must(t, err)
	return eval.Request{Kind: kindOf("Pod"), Object: &unstructured.Unstructured{Object: fields}}
}

func TestManyRulesLeaveRoomForALargePod(t *testing.T) {
	var bylaws []compile.Bylaw
	for i := range 120 {
		bylaws = append(bylaws, bylaw(t, fmt.Sprint("p", i), fmt.Sprintf(
			`{podControllers: None, %s}`, podRule(fmt.Sprintf(`field: "containers[*].env[*].name", pattern: "^[A-Z]+[0-9]{0,%d}$"`, 4+i)))))
	}
	policies := mustCompile(t, compile.Options{}, bylaws...)
	if len(policies) < 2 || !hasFastPath(policies[0]) {
		t.Fatalf("got %d policies, want several, with fast paths", len(policies))
	}
	oracle, err := evaltest.New(policies, eval.Context{Catalog: schema.BuiltIn()})
	must(t, err)
	// The first is the largest that a fast path examines, and the second goes past it.
	for _, size := range [][2]int{{8, 64}, {2, 600}} {
		large := pod("large", containers(size[0], "image")...)
		for i := range size[0] * size[1] {
			env := &large.Spec.Containers[i%size[0]].Env
			*env = append(*env, corev1.EnvVar{Name: fmt.Sprint("SOMEVARIABLE", i)})
		}
		if answer := oracle.Judge(creation(t, large)); answer.Verdict != eval.Allow {
			t.Errorf("a good Pod with %d containers of %d variables: %.300q", size[0], size[1], answer.Refusals)
		}
	}
}

func TestALongPolicyIsCutBeforeItLosesItsFastPath(t *testing.T) {
	var bylaws []compile.Bylaw
	for i := range 200 {
		// JSON writes each < as six characters.
		text := strings.Repeat("a", 300) + strings.Repeat("<", 50) + fmt.Sprint(i)
		bylaws = append(bylaws, bylaw(t, fmt.Sprint("p", i), "{podControllers: None, "+podRule(fmt.Sprintf(
			`require: "object.spec.?priorityClassName.orValue('') != '%s'", message: %s`, text, strings.Repeat("b", 200)))+"}"))
	}
	for _, p := range mustCompile(t, compile.Options{}, bylaws...) {
		if rules := len(p.VAP.Spec.Validations); rules >= 10 && !hasFastPath(p) {
			t.Errorf("%s has %d rules and no fast path", p.VAP.Name, rules)
		}
	}
}

func TestAFastPathRefusesNoPodThatItsRulesAdmit(t *testing.T) {
	for name, test := range map[string]struct {
		variables, require string
		grow               func(pod *corev1.Pod, size int)
	}{
		"a variable that is read in a loop": {
			`[{name: names, expression: "object.spec.containers.map(c, c.env.map(e, e.name))"}]`,
			`object.spec.containers.all(c, c.env.all(e, size(variables.names) > N - 10))`,
			func(pod *corev1.Pod, size int) {
				for i := range size * len(pod.Spec.Containers) {
					env := &pod.Spec.Containers[i%len(pod.Spec.Containers)].Env
					*env = append(*env, corev1.EnvVar{Name: fmt.Sprint("V", i)})
				}
			},
		},
		"a long annotation": {
			`[]`, `!object.metadata.annotations.note.matches('(password|secret|token)N')`,
			func(pod *corev1.Pod, size int) {
				pod.Annotations = map[string]string{"note": strings.Repeat("a", size<<12-8)}
			},
		},
	} {
		var bylaws []compile.Bylaw
		for i := range 10 {
			rule := podRule(fmt.Sprintf("require: %q", strings.ReplaceAll(test.require, "N", fmt.Sprint(i))))
			bylaws = append(bylaws, bylaw(t, fmt.Sprint("p", i), "{podControllers: None, variables: "+test.variables+", "+rule+"}"))
		}
		policies := mustCompile(t, compile.Options{}, bylaws...)
		oracle, err := evaltest.New(policies, eval.Context{Catalog: schema.BuiltIn()})
		must(t, err)
		for _, size := range []int{1, 8, 16, 32, 64} {
			large := pod("large", containers(8, "image")...)
			test.grow(large, size)
			if answer := oracle.Judge(creation(t, large)); answer.Verdict != eval.Allow {
				t.Errorf("%s, size %d: %.100q", name, size, answer.Refusals)
			}
		}
	}
}
