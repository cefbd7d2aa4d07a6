package suite

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/gatekeeper"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// gatorSuite is the file that `gator verify` runs.
type gatorSuite struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Tests []gatorTest `json:"tests"`
	Skip  bool        `json:"skip"`
}

type gatorTest struct {
	Name       string      `json:"name"`
	Template   string      `json:"template"`
	Constraint string      `json:"constraint"`
	Expansion  string      `json:"expansion"`
	Cases      []gatorCase `json:"cases"`
	// Invalid wants the template's schema to reject the constraint.
	Invalid bool `json:"invalid"`
	Skip    bool `json:"skip"`
}

type gatorCase struct {
	Name       string   `json:"name"`
	Object     string   `json:"object"`
	Inventory  []string `json:"inventory"`
	Assertions []struct {
		// Violations is a count, or yes or no, which YAML may have read as a boolean.
		Violations any    `json:"violations"`
		Message    string `json:"message"`
	} `json:"assertions"`
	Skip bool `json:"skip"`
}

// gatorSuites returns the suites in a file. As for gator, any YAML file may hold one.
func gatorSuites(path string) []*manifest.Object {
	if !isYAML(path) {
		return nil
	}
	return slices.DeleteFunc(manifest.Open([]string{path}, nil).Select("Suite"), func(o *manifest.Object) bool {
		return o.GroupVersionKind().Group != "test.gatekeeper.sh"
	})
}

// startsGator also takes a suite.yaml that cannot be read, so that it is not passed over.
func startsGator(path string) bool {
	return len(gatorSuites(path)) > 0 || len(brokenGatorSuite(path)) > 0
}

func brokenGatorSuite(path string) (faults diag.List) {
	if filepath.Base(path) == "suite.yaml" {
		_, faults = manifest.Read([]string{path}, nil)
	}
	return faults
}

// readGator returns a suite for each test, since each has its own policy.
func readGator(path string) []Suite {
	var suites []Suite
	whole := Suite{Name: path, Diagnostics: brokenGatorSuite(path)}
	for _, o := range gatorSuites(path) {
		var written gatorSuite
		if !whole.decode(o, &written) {
			continue
		}
		for i, test := range written.Tests {
			test.Skip = test.Skip || written.Skip
			suites = append(suites, test.read(convert.At(o, "tests").Index(i))...)
		}
	}
	if len(whole.Diagnostics) > 0 {
		suites = append(suites, whole)
	}
	return suites
}

// read returns the suite of a test, and one more for each case that has an inventory of its own.
func (t gatorTest) read(at convert.Source) []Suite {
	s := Suite{Name: at.Object.File + ": " + t.Name}
	if t.Skip {
		s.Cases = []Case{decidedCase(t.Name, at, Skipped, "the suite says to skip it")}
		return []Suite{s}
	}
	if t.Template == "" || t.Constraint == "" {
		s.fault(at, diag.Error, "a test needs a template and a constraint")
	}
	s.Policies = forGator(slices.Concat(s.readBeside(at.Key("template"), t.Template),
		s.readBeside(at.Key("constraint"), t.Constraint), s.readBeside(at.Key("expansion"), t.Expansion)))
	if t.Invalid {
		s.expectInvalid(at)
		return []Suite{s}
	}
	var apart []Suite
	for i, c := range t.Cases {
		at := at.Key("cases").Index(i)
		if len(c.Inventory) == 0 || c.Skip {
			s.addGatorCase(at, c)
			continue
		}
		own := Suite{Name: s.Name + ": " + c.Name, Policies: s.Policies}
		own.With = own.readBeside(at.Key("inventory"), c.Inventory...)
		own.addGatorCase(at, c)
		apart = append(apart, own)
	}
	if len(s.Cases)+len(s.Diagnostics) == 0 && apart != nil {
		return apart
	}
	return append([]Suite{s}, apart...)
}

// forGator changes templates and constraints in place, so that they judge what they would under gator
// and not under the webhook: requests of every operation, by the actions for gator's own enforcement point.
func forGator(objects []*manifest.Object) []*manifest.Object {
	isGator := func(point map[string]any) bool { return point["name"] == gatekeeper.PointGator || point["name"] == "*" }
	for _, o := range objects {
		for _, target := range manifest.MapsAt(o.Object, "spec", "targets") {
			if target["operations"] == nil {
				target["operations"] = []any{"*"}
			}
		}
		for _, scoped := range manifest.MapsAt(o.Object, "spec", "scopedEnforcementActions") {
			points := []any{}
			if slices.ContainsFunc(manifest.MapsAt(scoped, "enforcementPoints"), isGator) {
				points = append(points, map[string]any{"name": "*"})
			}
			scoped["enforcementPoints"] = points
		}
	}
	return objects
}

func (s *Suite) expectInvalid(at convert.Source) {
	faults := gatekeeper.Translate(convert.Input{Policies: s.Policies, Catalog: schema.BuiltIn()}).Diagnostics
	switch {
	case slices.ContainsFunc(faults, func(d diag.Diagnostic) bool { return d.ID == gatekeeper.IDBadParameters }):
		s.Policies, s.Cases = nil, []Case{decidedCase("the constraint is invalid", at, Passed, "")}
	case !faults.Has(diag.Unsupported):
		s.Cases = []Case{decidedCase("the constraint is invalid", at, Failed, "the template's schema should reject the constraint, but accepts it")}
	}
}

func decidedCase(name string, at convert.Source, status Status, reason string) Case {
	return Case{Name: name, Position: at.Position(), Precheck: func(*frontend.Set) (Status, string) { return status, reason }}
}

func (s *Suite) addGatorCase(at convert.Source, c gatorCase) {
	if c.Skip {
		s.Cases = append(s.Cases, decidedCase(c.Name, at, Skipped, "the suite says to skip it"))
		return
	}
	objects, before := s.readBeside(at.Key("object"), c.Object), len(s.Diagnostics)
	if len(objects) != 1 || len(c.Assertions) == 0 {
		s.fault(at, diag.Error, "a case needs exactly one object, and at least one assertion")
		return
	}
	var assertions []assertion
	for i, written := range c.Assertions {
		a, err := newAssertion(written.Violations, written.Message)
		if err != nil {
			s.fault(at.Key("assertions").Index(i), diag.Error, err.Error())
		}
		assertions = append(assertions, a)
	}
	if request := s.gatorRequest(objects[0]); len(s.Diagnostics) == before {
		s.Cases = append(s.Cases, Case{Name: c.Name, Position: at.Position(), Request: request, Expect: expectAll(assertions)})
	}
}

// gatorRequest returns the request for an object or an AdmissionReview. Like gator it adds no defaults.
func (s *Suite) gatorRequest(o *manifest.Object) check.Request {
	if o.GroupVersionKind().GroupKind() != admissionv1.SchemeGroupVersion.WithKind("AdmissionReview").GroupKind() {
		return check.Request{Object: o.Unstructured, Locate: o.Locate, Stored: true}
	}
	var review admissionv1.AdmissionReview
	if !s.decode(o, &review) {
		return check.Request{}
	}
	written := cmp.Or(review.Request, &admissionv1.AdmissionRequest{})
	objectAt := func(key string) *unstructured.Unstructured {
		content, _, _ := unstructured.NestedMap(o.Object, "request", key)
		object := objectOf(content)
		if object != nil && object.GetNamespace() == "" {
			object.SetNamespace(written.Namespace)
		}
		return object
	}
	r := check.Request{Object: objectAt("object"), Old: objectAt("oldObject"), Operation: written.Operation, Stored: true}
	r.Locate = func(path fieldpath.Path) diag.Position {
		return o.Locate(slices.Concat(fieldpath.Of("request", "object"), path))
	}
	if subject := cmp.Or(r.Object, r.Old); subject == nil || subject.GetKind() == "" {
		s.fault(convert.At(o, "request"), diag.Error, "the request needs an object or an oldObject, with its kind")
	}
	if written.SubResource != "" {
		r.Resource = written.Resource.Resource + "/" + written.SubResource
	}
	if written.UserInfo.Username != "" || len(written.UserInfo.Groups) > 0 {
		r.User = &written.UserInfo
	}
	return asOperation(r, written.Operation)
}

// assertion wants a number of the findings to have a message.
type assertion struct {
	message *regexp.Regexp
	// count is negative for any number but none.
	count int64
}

func newAssertion(violations any, message string) (a assertion, err error) {
	switch count, isCount := violations.(int64); {
	case isCount && count >= 0:
		a.count = count
	case violations == nil, violations == true, violations == "yes":
		a.count = -1
	case violations != false && violations != "no":
		return a, errors.New(`violations must be "yes", "no" or a count`)
	}
	a.message, err = regexp.Compile(message)
	return a, err
}

func expectAll(assertions []assertion) Expectation {
	return func(object check.Object) (Status, string) {
		if object.Verdict == eval.Unknown {
			return Undecided, "the verdict is not known offline"
		}
		for _, a := range assertions {
			if reason := a.check(object.Findings); reason != "" {
				return Failed, reason
			}
		}
		return Passed, ""
	}
}

func (a assertion) check(findings []check.Finding) (reason string) {
	var count int64
	// Rego's violations are a set, so two values that get the same message count once.
	said := map[string]bool{}
	for _, f := range findings {
		if !f.Ignored && a.message.MatchString(f.Message) && !said[f.Message] {
			count++
			said[f.Message] = strings.HasPrefix(f.Rule, rego.RulePrefix)
		}
	}
	wanted, which := strconv.FormatInt(a.count, 10), ""
	if a.count < 0 {
		wanted = "at least 1"
	}
	if a.message.String() != "" {
		which = fmt.Sprintf(" that match %q", a.message)
	}
	if count == a.count || a.count < 0 && count > 0 {
		return ""
	}
	return fmt.Sprintf("the number of violations%s should be %s, but is %d", which, wanted, count)
}
