package suite

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// isYAML reports whether a file is named as YAML.
func isYAML(path string) bool { return slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(path)) }

// beside returns the paths that another engine's suite file gives at a source, relative to itself.
func (s *Suite) beside(at convert.Source, paths []string) []string {
	var found []string
	for _, written := range paths {
		path := written
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(at.Object.File), path)
		}
		switch {
		case written == "":
		case strings.Contains(written, "://"):
			s.fault(at, diag.Error, written+" is a URL, and bylaw reads only files")
		case !exists(path):
			s.fault(at, diag.Error, "there is no file "+path)
		default:
			found = append(found, path)
		}
	}
	return found
}

// readBeside reads the objects at such paths.
func (s *Suite) readBeside(at convert.Source, paths ...string) []*manifest.Object {
	return s.keep(manifest.Read(s.beside(at, paths), nil))
}

// keep returns the objects that were read, and keeps their faults as the suite's.
func (s *Suite) keep(objects []*manifest.Object, faults diag.List) []*manifest.Object {
	s.Diagnostics = append(s.Diagnostics, faults...)
	return objects
}

// withoutBorrowed drops each suite without cases whose policy another suite tests, as happens to
// a policy.yaml beside another engine's suite file.
func withoutBorrowed(suites []Suite) []Suite {
	tested := map[string]bool{}
	for _, s := range suites {
		for _, policy := range s.Policies {
			tested[policy.File] = tested[policy.File] || len(s.Cases)+len(s.Diagnostics) > 0
		}
	}
	return slices.DeleteFunc(suites, func(s Suite) bool {
		return len(s.Cases)+len(s.Diagnostics) == 0 && len(s.Policies) > 0 && tested[s.Policies[0].File] &&
			s.Name == filepath.Dir(s.Policies[0].File)
	})
}

func (s *Suite) fault(at convert.Source, severity diag.Severity, message string) {
	d := at.Diagnostic(severity, "invalid-suite", message, "")
	if d.Policy = ""; !slices.Contains(s.Diagnostics, d) {
		s.Diagnostics = append(s.Diagnostics, d)
	}
}

// decode reports whether an object of a suite could be read.
func (s *Suite) decode(o *manifest.Object, into any) bool {
	faults := o.Decode(into)
	s.Diagnostics = append(s.Diagnostics, faults...)
	return len(faults) == 0
}

// asOperation gives a request the objects that the API server has for an operation. Other engines'
// tests often supply one object, whatever the operation is.
func asOperation(r check.Request, operation admissionv1.Operation) check.Request {
	r.Operation = operation
	switch operation {
	case "":
	case admissionv1.Update:
		r.Object, r.Old = cmp.Or(r.Object, r.Old), cmp.Or(r.Old, r.Object)
	case admissionv1.Delete:
		r.Object, r.Old = nil, cmp.Or(r.Old, r.Object)
	default:
		r.Object, r.Old = cmp.Or(r.Object, r.Old), nil
	}
	return r
}
