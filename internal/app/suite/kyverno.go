package suite

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// kyvernoTest is the file that `kyverno test` runs.
type kyvernoTest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Name                 string           `json:"name"`
	Policies             []string         `json:"policies"`
	Exceptions           []string         `json:"exceptions"`
	Resources            []string         `json:"resources"`
	ParamResources       []string         `json:"paramResources"`
	ClusterResources     []string         `json:"clusterResources"`
	Context              string           `json:"context"`
	UserInfo             string           `json:"userinfo"`
	Variables            string           `json:"variables"`
	Values               kyvernoValues    `json:"values"`
	Results              []kyvernoResult  `json:"results"`
	APICallResponses     []map[string]any `json:"apiCallResponses"`
	GlobalContextEntries []map[string]any `json:"globalContextEntries"`
	Checks               []any            `json:"checks"`

	// These serve only policies that cannot be translated, and are refused for themselves.
	TargetResources []string `json:"targetResources"`
	JSONPayload     string   `json:"jsonPayload"`
	JSONPayloads    []string `json:"jsonPayloads"`
	HTTPPayloads    []string `json:"httpPayloads"`
	EnvoyPayloads   []string `json:"envoyPayloads"`
}

type kyvernoResult struct {
	Policy    string                `json:"policy"`
	Rule      string                `json:"rule"`
	Result    string                `json:"result"`
	Kind      string                `json:"kind"`
	Operation admissionv1.Operation `json:"operation"`
	// Resources holds NAME or NAMESPACE/NAME. With no resource named, the result is that of all.
	Resources     []string `json:"resources"`
	ResourceSpecs []struct {
		metav1.GroupVersionKind `json:",inline"`
		Namespace               string `json:"namespace"`
		Name                    string `json:"name"`
		Subresource             string `json:"subresource"`
	} `json:"resourceSpecs"`
	// These are older spellings.
	Status    string `json:"status"`
	Resource  string `json:"resource"`
	Namespace string `json:"namespace"`

	// The rest say nothing about a validation.
	IsValidatingAdmissionPolicy bool     `json:"isValidatingAdmissionPolicy"`
	IsMutatingAdmissionPolicy   bool     `json:"isMutatingAdmissionPolicy"`
	IsValidatingPolicy          bool     `json:"isValidatingPolicy"`
	IsDeletingPolicy            bool     `json:"isDeletingPolicy"`
	IsImageValidatingPolicy     bool     `json:"isImageValidatingPolicy"`
	IsGeneratingPolicy          bool     `json:"isGeneratingPolicy"`
	IsMutatingPolicy            bool     `json:"isMutatingPolicy"`
	FailOnMissingResources      bool     `json:"failOnMissingResources"`
	PatchedResource             string   `json:"patchedResource"`
	PatchedResources            string   `json:"patchedResources"`
	GeneratedResource           string   `json:"generatedResource"`
	GeneratedResources          []string `json:"generatedResources"`
	CloneSourceResource         string   `json:"cloneSourceResource"`
}

func startsKyverno(path string) bool {
	return isYAML(path) && strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) == "kyverno-test"
}

func readKyverno(path string) []Suite {
	documents, faults := manifest.ReadDocuments(path)
	if len(faults) > 0 || len(documents) == 0 {
		return []Suite{{Name: path, Diagnostics: faults}}
	}
	suites := make([]Suite, len(documents))
	for i, o := range documents {
		s := &suites[i]
		s.Name = path
		var test kyvernoTest
		if s.decodeAnyCase(o, &test) {
			if len(documents) > 1 {
				s.Name += ": " + cmp.Or(test.ObjectMeta.Name, test.Name)
			}
			s.addKyvernoTest(convert.At(o), test)
		}
	}
	return suites
}

func (s *Suite) addKyvernoTest(at convert.Source, test kyvernoTest) {
	s.Policies = slices.Concat(s.readBeside(at.Key("policies"), test.Policies...), s.readBeside(at.Key("exceptions"), test.Exceptions...))
	s.Policies = completeNative(completeNative(s.Policies, "ValidatingAdmissionPolicy"), "MutatingAdmissionPolicy")
	resources := s.readBeside(at.Key("resources"), test.Resources...)
	values := s.readKyvernoValues(at, test)
	for _, policy := range s.Policies {
		values.adaptRules(policy)
	}
	s.With = slices.Concat(withTextData(s.readBeside(at.Key("paramResources"), test.ParamResources...)),
		s.readCluster(at.Key("clusterResources"), test.ClusterResources...), s.readCluster(at.Key("context"), test.Context),
		values.namespaces(), values.bindings, s.readMocks(at, test))
	if len(test.Checks) > 0 {
		s.fault(at.Key("checks"), diag.Unsupported, "checks assert on Kyverno's own reports, and are not run")
	}
	if len(test.Results)+len(test.Checks) == 0 {
		s.fault(at, diag.Error, "the test has no results")
	}
	for i, result := range test.Results {
		at := at.Key("results").Index(i)
		result.Result = cmp.Or(result.Result, result.Status)
		s.Diagnostics = append(s.Diagnostics, convert.OneOf(at.Key("result"), result.Result, "pass", "skip", "fail", "warn", "error")...)
		chosen, missing := result.choose(resources)
		if len(chosen) == 0 {
			s.Cases = append(s.Cases, Case{Name: result.title(), Position: at.Position(), Precheck: result.precheck("none of its resources is in the test")})
		} else if missing != nil {
			s.fault(at.Key("resources"), diag.Warning, "the test has no resource named "+strings.Join(missing, ", "))
		}
		expect := s.expectGenerated(at, result, s.expectPatched(at, result))
		for _, o := range chosen {
			s.Cases = append(s.Cases, Case{
				Name: fmt.Sprintf("%s on %s %s", result.title(), o.GetKind(), convert.At(o).Policy()), Position: at.Position(),
				Given: s.upTo(result, values.given(s.Policies, o, result)), Request: values.request(s.Policies, o, result), Precheck: result.precheck(""), Expect: expect,
			})
		}
	}
}

func (r kyvernoResult) policy() string { return r.Policy[strings.LastIndex(r.Policy, "/")+1:] }

// rule returns the name of the rule that was written, which Kyverno's autogen adds a prefix to.
func (r kyvernoResult) rule() string {
	return strings.TrimPrefix(strings.TrimPrefix(r.Rule, "autogen-cronjob-"), "autogen-")
}

func (r kyvernoResult) title() string { return strings.TrimSuffix(r.Policy+"/"+r.Rule, "/") }

// choose returns the resources that a result is about, and the names that it gives in vain.
func (r kyvernoResult) choose(resources []*manifest.Object) (chosen []*manifest.Object, missing []string) {
	names := slices.Clone(r.Resources)
	if r.Resource != "" {
		names = append(names, strings.TrimPrefix(r.Namespace+"/"+r.Resource, "/"))
	}
	for _, spec := range r.ResourceSpecs {
		names = append(names, strings.TrimPrefix(spec.Namespace+"/"+spec.Name, "/"))
	}
	if len(names) == 0 {
		return r.ofKind(resources), nil
	}
	for _, name := range names {
		found := r.ofKind(slices.DeleteFunc(slices.Clone(resources), func(o *manifest.Object) bool {
			return name != o.GetName() && name != cmp.Or(o.GetNamespace(), metav1.NamespaceDefault)+"/"+o.GetName()
		}))
		if chosen = append(chosen, found...); len(found) == 0 {
			missing = append(missing, name)
		}
	}
	return chosen, missing
}

// ofKind uses the result's kind only to choose among resources. Kyverno does not look at it, so it may be wrong.
func (r kyvernoResult) ofKind(resources []*manifest.Object) []*manifest.Object {
	kind := r.Kind[strings.LastIndex(r.Kind, "/")+1:]
	if same := slices.DeleteFunc(slices.Clone(resources), func(o *manifest.Object) bool { return o.GetKind() != kind }); len(same) > 0 {
		return same
	}
	return resources
}

// precheck ends a case whose rule was not translated, or is not there, so that it cannot pass for
// want of findings. Any other case it fails with the given fault, if there is one.
func (r kyvernoResult) precheck(fault string) func(*frontend.Set) (Status, string) {
	return func(set *frontend.Set) (Status, string) {
		found := slices.ContainsFunc(set.Native, func(p compile.Policy) bool { return p.VAP.Name == r.policy() }) ||
			slices.ContainsFunc(set.Bylaws, func(b compile.Bylaw) bool {
				return b.ReportedName() == r.policy() && slices.ContainsFunc(convert.RuleNames(b.Spec), r.covers)
			})
		for _, o := range set.Outcomes {
			if o.PolicyName() != r.policy() || !r.covers(o.Rule) {
				continue
			}
			if found = true; o.Status == convert.Unsupported {
				return Skipped, "it needs a rule that cannot be translated"
			}
		}
		switch {
		case !found:
			return Failed, "the test has no policy or rule " + r.title()
		case fault != "":
			return Failed, fault
		}
		return "", ""
	}
}

// covers reports whether a result is about a rule. The validations of a CEL policy have no names of their own.
func (r kyvernoResult) covers(rule string) bool {
	return r.Rule == "" || rule == "" || rule == r.Rule || rule == r.rule() || convert.IsRuleName(rule)
}

// compare takes skip as pass, and warn and error as fail: a bylaw has findings, or it has none.
func (r kyvernoResult) compare(object check.Object) (Status, string) {
	findings := slices.DeleteFunc(slices.Clone(object.Findings), func(f check.Finding) bool { return f.Policy != r.policy() || !r.covers(f.Rule) })
	switch passes := r.Result == "pass" || r.Result == "skip"; {
	case r.Result == "error" && slices.ContainsFunc(findings, func(f check.Finding) bool {
		return f.Result == eval.Undecided && strings.Contains(f.Message, "ConfigMap")
	}):
		// To Kyverno it is an error that a ConfigMap is missing.
	case slices.ContainsFunc(findings, func(f check.Finding) bool { return f.Result == eval.Undecided }):
		return Undecided, "the verdict is not known offline"
	case passes && slices.ContainsFunc(findings, func(f check.Finding) bool { return !f.Ignored }):
		return Failed, "the result should be " + r.Result + ", but the rule is broken"
	case !passes && len(findings) == 0:
		return Failed, "the result should be " + r.Result + ", but the rule holds or does not apply"
	}
	return Passed, ""
}
