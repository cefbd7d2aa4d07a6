// Package frontendtest lets the tests of translators load policies from text and judge requests by them.
package frontendtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// Now is the moment for which policies are compiled.
var Now = time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)

// Objects parses the text of a file named policy.yaml.
func Objects(t testing.TB, text string) []*manifest.Object {
	t.Helper()
	objects, faults := manifest.Parse("policy.yaml", []byte(text))
	if len(faults) > 0 {
		t.Fatal(faults)
	}
	return objects
}

// Object parses one object. For no text it returns nil.
func Object(t testing.TB, text string) *unstructured.Unstructured {
	t.Helper()
	if text == "" {
		return nil
	}
	return Objects(t, text)[0].Unstructured
}

// Load translates policies, whatever is wrong with them.
func Load(t testing.TB, text string) *frontend.Set {
	t.Helper()
	return frontend.Load(Objects(t, text), nil, frontend.Options{TranslateNative: true})
}

// Checker compiles a set, in which nothing may be wrong or unsupported.
func Checker(t testing.TB, set *frontend.Set) *check.Checker {
	t.Helper()
	checker, diagnostics := check.New(set, Now)
	if diagnostics.Has(diag.Error) || diagnostics.Has(diag.Unsupported) {
		t.Fatal(diagnostics)
	}
	return checker
}

// Request is a request with its objects as text.
type Request struct {
	Name, Object, Old, Resource, User string
}

// Judge judges a request, whose object must be valid.
func Judge(t testing.TB, checker *check.Checker, r Request) check.Object {
	t.Helper()
	judged := checker.Judge(check.Request{Object: Object(t, r.Object), Old: Object(t, r.Old), Resource: r.Resource, User: check.User(r.User)})
	for _, f := range judged.Findings {
		if f.Policy == check.SchemaPolicy {
			t.Fatal(f)
		}
	}
	return judged
}

// Violators returns the names of the requests that are not allowed, with the verdict unless it is deny: "a b:warn".
func Violators(t testing.TB, checker *check.Checker, requests []Request) string {
	t.Helper()
	var names []string
	for _, r := range requests {
		if verdict := Judge(t, checker, r).Verdict; verdict != eval.Allow {
			names = append(names, strings.TrimSuffix(r.Name+":"+string(verdict), ":"+string(eval.Deny)))
		}
	}
	return strings.Join(names, " ")
}

// Summary returns a line for each outcome: "policy/rule status line: notes".
func Summary(set *frontend.Set) string {
	var lines []string
	for _, o := range set.Outcomes {
		lines = append(lines, fmt.Sprintf("%s %s %d: %s", strings.TrimSuffix(o.Policy+"/"+o.Rule, "/"), o.Status, o.Line, strings.Join(o.Notes, "; ")))
	}
	return strings.Join(lines, "\n")
}

// Fuzz mutates files of policies. Whatever they hold, converting them must not panic, and must
// account for each policy, and what is printed must compile when it is read back.
func Fuzz(f *testing.F, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		objects, _ := manifest.Parse("policy.yaml", []byte(text))
		conversion := frontend.Convert(objects, nil, frontend.Options{}, Now)
		for _, o := range objects {
			if frontend.Judges(o) && o.GroupVersionKind() != frontend.CRDKind && len(conversion.Rules)+len(conversion.Diagnostics) == 0 {
				t.Fatalf("the %s was dropped in silence", o.GetKind())
			}
		}
		if conversion.Diagnostics.Has(diag.Error) {
			return
		}
		var printed strings.Builder
		if err := manifest.Write(&printed, conversion.Objects...); err != nil {
			t.Fatal(err)
		}
		const converted = "converted.yaml"
		bylaws, faults := manifest.Parse(converted, []byte(printed.String()))
		_, diagnostics := check.New(frontend.Load(bylaws, objects, frontend.Options{}), Now)
		for _, d := range slices.Concat(faults, diagnostics) {
			// The context, which no translator read, may well be broken.
			if d.Severity != diag.Warning && (d.File == converted || d.File == "") {
				t.Error(d)
			}
		}
	})
}
