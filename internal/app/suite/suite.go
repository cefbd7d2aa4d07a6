// Package suite finds and runs the tests of policies.
package suite

import (
	"cmp"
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

// Suite is some policies, and the cases that test them.
type Suite struct {
	Name           string
	Policies, With []*manifest.Object
	Cases          []Case
	// Diagnostics holds what is wrong with the suite's own files.
	Diagnostics diag.List
}

// Case is a request, and what should become of it.
type Case struct {
	// Name defaults to the title of the object, and Position to where the object starts.
	Name     string
	Position diag.Position
	Request  check.Request
	Expect   Expectation
	// Precheck, if set, may end the case before it is judged, by giving a status.
	Precheck func(*frontend.Set) (status Status, reason string)
	// Given, if set, is what holds for this case alone.
	Given *Given
}

// Given is what a Kyverno test says of the variables in one case.
type Given struct {
	// Values holds those that the request cannot carry, as one tree.
	Values map[string]any
	// With holds the ConfigMaps that they describe.
	With []*manifest.Object
	// Without holds the policies to leave out.
	Without []*manifest.Object
}

// Expectation compares a judgement with what a case wants. Unless the case passes, it says why not.
type Expectation func(check.Object) (status Status, reason string)

// format is one way to write suites.
type format struct {
	// starts reports whether a file is the main one of a suite.
	starts func(path string) bool
	// read returns the suites of such a file.
	read func(path string) []Suite
}

// formats lists the ways in which suites can be written.
var formats = []format{
	{startsFolder, readFolder},
	{startsKyverno, readKyverno},
	{startsGator, readGator},
}

// Find returns the suites at the paths, at any depth, in the order of their names.
// A path that holds none is an error.
func Find(paths []string) ([]Suite, diag.List) {
	var suites []Suite
	var diagnostics diag.List
	seen := map[string]bool{}
	for _, path := range paths {
		files, err := filesAt(path)
		found := false
		for _, file := range files {
			i := slices.IndexFunc(formats, func(f format) bool { return f.starts(file) })
			if found = found || i >= 0; i >= 0 && !seen[file] {
				seen[file], suites = true, append(suites, formats[i].read(file)...)
			}
		}
		if err != nil {
			diagnostics = append(diagnostics, diag.Diagnostic{ID: "unreadable", Severity: diag.Error, Message: err.Error()})
		} else if !found {
			diagnostics = append(diagnostics, diag.Diagnostic{
				ID: "no-suite", Severity: diag.Error, Position: diag.Position{File: path}, Message: "there is no suite here",
				Remedy: "a suite is a folder with policy.yaml, and allow.yaml or deny.yaml; bylaw init starts one",
			})
		}
	}
	slices.SortStableFunc(suites, func(a, b Suite) int { return cmp.Compare(a.Name, b.Name) })
	return withoutBorrowed(suites), diagnostics
}

// filesAt lists the files at a path. In hidden folders below it, it finds only Kyverno's tests, as Kyverno does.
func filesAt(root string) (files []string, err error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{filepath.Clean(root)}, nil
	}
	// The separator makes the walk follow a root that is a link.
	root = filepath.Clean(root) + string(filepath.Separator)
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case !entry.IsDir() && (startsKyverno(path) || !isHidden(root, path)):
			files = append(files, path)
		}
		return nil
	})
	return files, err
}

// isHidden reports whether a file is in a hidden folder below a root.
func isHidden(root, file string) bool {
	folder, err := filepath.Rel(root, filepath.Dir(file))
	return err == nil && folder != "." && strings.Contains("/"+filepath.ToSlash(folder), "/.")
}
