package suite

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// startsFolder knows a suite folder by its policy. A folder that has cases and has lost its policy
// is a suite too, and a broken one. A policy beside another engine's suite file belongs to that.
func startsFolder(path string) bool {
	folder := filepath.Dir(path)
	has := func(name string) bool { return exists(filepath.Join(folder, name)) }
	switch filepath.Base(path) {
	case frontend.SuitePolicy:
		return true
	case frontend.SuiteAllow:
		return !has(frontend.SuitePolicy) && has(frontend.SuiteDeny)
	}
	return false
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// readFolder reads policy.yaml, and whichever of context.yaml, allow.yaml and deny.yaml are beside it.
func readFolder(path string) []Suite {
	s := Suite{Name: filepath.Dir(path)}
	read := func(name string) []*manifest.Object {
		path := filepath.Join(s.Name, name)
		if name != frontend.SuitePolicy && !exists(path) {
			return nil
		}
		return s.keep(manifest.Read([]string{path}, nil))
	}
	s.Policies, s.With = read(frontend.SuitePolicy), read(frontend.SuiteContext)
	s.addCases(read(frontend.SuiteAllow), false)
	s.addCases(read(frontend.SuiteDeny), true)
	s.Diagnostics = append(s.Diagnostics, strays(s.Name)...)
	return []Suite{s}
}

func (s *Suite) addCases(objects []*manifest.Object, violates bool) {
	allKyvernos := !slices.ContainsFunc(s.Policies, func(o *manifest.Object) bool {
		return frontend.Judges(o) && !strings.HasSuffix(o.GroupVersionKind().Group, "kyverno.io")
	})
	for _, o := range objects {
		if o.GroupVersionKind().Group != caseKind.Group {
			s.Cases = append(s.Cases, Case{Request: check.Create(o), Expect: expectation{violates: violates, errorsViolate: allKyvernos}.compare})
		} else {
			s.addCase(o, violates)
		}
	}
}

// strays finds files such as deny.yml, whose cases would silently never run.
func strays(folder string) (diagnostics diag.List) {
	// The folder has just been walked, and if it cannot be read now its files have said so.
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		meant := strings.ToLower(entry.Name())
		if extension := filepath.Ext(meant); extension == ".yml" || extension == ".json" {
			meant = strings.TrimSuffix(meant, extension) + ".yaml"
		}
		if slices.Contains([]string{frontend.SuiteContext, frontend.SuiteAllow, frontend.SuiteDeny}, meant) && !exists(filepath.Join(folder, meant)) {
			diagnostics = append(diagnostics, diag.Diagnostic{
				ID: "stray-file", Severity: diag.Error, Position: diag.Position{File: filepath.Join(folder, entry.Name())},
				Message: "a suite does not read a file of this name", Remedy: "rename it " + meant,
			})
		}
	}
	return diagnostics
}
