// Package bylawtest lets an operator's unit tests ask what an API server would make of an object,
// with no cluster. It prunes, defaults and validates with the API server's own libraries, and then
// runs the admission policies, so a test need not know which of the two holds a rule.
//
//	server := bylawtest.New(t, "../config/crd/bases", "../config/rules.yaml")
//	server.Create(t, site).WantAllowed()
//	server.Update(t, site, moved).WantDenied("spec.domain", "is immutable")
//
// An object is YAML or JSON text in a string or []byte, or any value that marshals to JSON. A Go value
// is marshalled as a client would send it, so omitempty and zero values have their real effects.
package bylawtest

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Server stands in for an API server that has some CRDs and policies. It stores nothing,
// and is safe for concurrent use.
type Server struct {
	checker *check.Checker
	catalog *schema.Catalog
	user    *authenticationv1.UserInfo
}

// New is Load for a test, which it ends if there is an error.
func New(t testing.TB, paths ...string) *Server {
	t.Helper()
	server, err := Load(paths...)
	if err != nil {
		t.Fatal(err)
	}
	return server
}

// Load reads files and folders of CRDs, of policies in any format that `bylaw check` takes, and of the
// Namespaces and parameters that those depend on. A CRD that an API server would refuse is an error.
func Load(paths ...string) (*Server, error) {
	objects, diagnostics := manifest.Read(paths, nil)
	if !diagnostics.Has(diag.Error) && !slices.ContainsFunc(objects, frontend.Judges) {
		return nil, fmt.Errorf("bylawtest: there is no CRD or policy in %q", paths)
	}
	set := frontend.Load(objects, nil, frontend.Options{})
	checker, faults := check.New(set, time.Now())
	var errs []error
	for _, d := range slices.Concat(diagnostics, faults) {
		if d.Severity != diag.Warning {
			errs = append(errs, errors.New(d.String()))
		}
	}
	for _, object := range objects {
		if object.GroupVersionKind() == frontend.CRDKind && len(errs) == 0 {
			_, faults := set.Catalog.Admit(object.Unstructured, nil)
			for _, fault := range faults {
				errs = append(errs, fmt.Errorf("%s: %s", object.Locate(fault.Path), fault))
			}
		}
	}
	if len(errs) > 0 {
		return nil, fmt.Errorf("bylawtest: %w", errors.Join(errs...))
	}
	return &Server{checker: checker, catalog: set.Catalog}, nil
}

// As returns the same server, with requests sent by the given user. By default the user is an ordinary one.
func (s *Server) As(user string, groups ...string) *Server {
	impersonating := *s
	impersonating.user = check.User(user, groups...)
	return &impersonating
}

// Create judges the creation of an object. It ends the test if the object cannot be read or its kind is unknown.
func (s *Server) Create(t testing.TB, object any) Result {
	t.Helper()
	return s.judge(t, check.Request{Object: s.read(t, object)})
}

// Update judges the replacement of one object with another. The old one need not be valid.
func (s *Server) Update(t testing.TB, old, updated any) Result {
	t.Helper()
	return s.judge(t, check.Request{Old: s.read(t, old), Object: s.read(t, updated)})
}

func (s *Server) judge(t testing.TB, request check.Request) Result {
	request.User = s.user
	judged := s.checker.Judge(request)
	admitted, _ := s.catalog.Admit(request.Object, request.Old)
	result := Result{Allowed: judged.Verdict == eval.Allow || judged.Verdict == eval.Warn, Object: admitted, t: t}
	for _, finding := range judged.Findings {
		if finding.Result == eval.Undecided && judged.Verdict == eval.Unknown {
			t.Helper()
			t.Fatalf("bylawtest: only a cluster can decide %s", finding.Finding)
		}
		result.Violations = append(result.Violations, Violation{
			Policy: finding.Policy, Rule: finding.Rule, Path: finding.Path, Message: finding.Message, Refuses: finding.Verdict() == eval.Deny,
		})
	}
	return result
}
