// Package repository finds the objects that a folder in Git would put in a cluster. It builds kustomizations,
// follows Flux and Argo CD to the folders that they apply, fills in Flux's variables, marks what SOPS has
// encrypted, and passes over Helm templates and ignored paths.
package repository

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// Options steers the reading of a repository.
type Options struct {
	// Ignore holds patterns of paths to leave out, as in a .gitignore.
	Ignore []string
	// Variables holds values for ${NAME}. They prevail over those in the repository.
	Variables map[string]string
	// Remote lets kustomize fetch what a kustomization names by URL.
	Remote bool
	// Policies says that the objects are policies, of which none may be lost. Nothing is ignored,
	// what cannot be built is unsupported, and only a variable that has a value is replaced.
	Policies bool
}

// repository is the state of one Open. Its paths are absolute and free of links, as kustomize's are.
type repository struct {
	Options
	// named holds the folders that the user gave.
	named   []folder
	cwd     string
	ignores ignores
	input   *manifest.Input
	// files holds the files that were found in folders, and found the folders that have a kustomization.
	files, found []string
	charts       []string

	kustomizations map[string]*kustomization
	sources        *sources
	// configMaps returns the ConfigMaps in the files.
	configMaps func() []*manifest.Object
}

// folder is a folder as the user spelt it, and as it really is.
type folder struct{ given, real string }

// Open is manifest.Open for paths in a repository. A file that the user names is read as it stands,
// unless it is a kustomization.
func Open(paths []string, stdin io.Reader, options Options) *manifest.Input {
	r := &repository{Options: options, cwd: realPath("."), kustomizations: map[string]*kustomization{}}
	r.sources = &sources{name: r.name}
	r.ignores.byFolder = map[string][]pattern{}
	for _, text := range options.Ignore {
		r.ignores.flags = r.ignores.add(r.ignores.flags, filepath.ToSlash(text), diag.Position{})
	}
	r.input = manifest.Walk(r.sortPaths(paths), stdin, r.skip)

	objects, notices := r.buildAll()
	r.input.Add(objects, slices.Concat(r.ignores.faults, notices, r.chartNotice()))
	r.input.Rewrite(func(o *manifest.Object) { r.render(o, nil) })
	return r.input
}

// Read returns the objects that Open finds.
func Read(paths []string, stdin io.Reader, options Options) ([]*manifest.Object, diag.List) {
	return Open(paths, stdin, options).Read()
}

// sortPaths notes the folders and kustomizations among the paths, and returns those that are to be walked or read.
func (r *repository) sortPaths(paths []string) (walked []string) {
	for _, path := range paths {
		switch {
		case path == "-":
		case r.ignores.byFlag(filepath.ToSlash(filepath.Clean(path)), isFolder(path)):
			continue
		case isFolder(path):
			r.named = append(r.named, folder{path, realPath(path)})
		case isKustomization(path) && isFile(path):
			r.named = append(r.named, folder{filepath.Dir(path), realPath(filepath.Dir(path))})
			r.found = append(r.found, realPath(filepath.Dir(path)))
			continue
		}
		walked = append(walked, path)
	}
	return walked
}

// skip is told of each entry of a folder, and reports whether to leave it out.
func (r *repository) skip(path string, isFolder bool) bool {
	dir, name := filepath.Dir(path), filepath.Base(path)
	switch {
	case r.ignored(r.absolute(path), isFolder):
		return true
	case isFolder:
		return name == "templates" && isChart(dir)
	case name == chartFile && isChart(dir):
		r.charts = append(r.charts, dir)
		return true
	case isKustomization(path):
		r.found = append(r.found, realPath(dir))
		return true
	}
	r.files = append(r.files, path)
	return (name == "values.yaml" || name == "values.schema.json") && isChart(dir)
}

const chartFile = "Chart.yaml"

func isChart(dir string) bool { return isFile(filepath.Join(dir, chartFile)) }

func (r *repository) chartNotice() diag.List {
	if len(r.charts) == 0 {
		return nil
	}
	notice := diag.Diagnostic{
		ID: "helm-chart", Severity: diag.Warning,
		Message: "skipped the Helm templates in " + manifest.Some(r.charts),
		Remedy:  fmt.Sprintf("to judge them, run `helm template %s | bylaw check -p POLICY -`", r.charts[0]),
	}
	if r.Policies {
		notice.Severity, notice.Remedy = diag.Unsupported, fmt.Sprintf("pipe in `helm template %s`, with -p -", r.charts[0])
	}
	return diag.List{notice}
}

// absolute returns the path of something found in a named folder, without following links below that.
func (r *repository) absolute(path string) string {
	for _, f := range r.named {
		if rel, ok := below(f.given, path); ok {
			return filepath.Join(f.real, rel)
		}
	}
	return realPath(path)
}

// name returns a path as the user would spell it.
func (r *repository) name(path string) string {
	for _, f := range r.named {
		if rel, ok := below(f.real, path); ok {
			return filepath.Join(f.given, rel)
		}
	}
	if rel, err := filepath.Rel(r.cwd, path); err == nil && !filepath.IsAbs(r.named[0].given) {
		return rel
	}
	return path
}

// inScope reports whether a path lies in a folder that the user named.
func (r *repository) inScope(path string) bool {
	return slices.ContainsFunc(r.named, func(f folder) bool { return within(f.real, path) })
}

// ancestors returns the folders above a path, the outermost first, as far as they lie in the working
// directory or in a folder that the user named.
func (r *repository) ancestors(path string) (all []string) {
	for dir := filepath.Dir(path); dir != path && (within(r.cwd, dir) || r.inScope(dir)); path, dir = dir, filepath.Dir(dir) {
		all = append(all, dir)
	}
	slices.Reverse(all)
	return all
}

// realPath returns a path that is absolute and, if it exists, free of links.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// below returns a path relative to a folder, and whether it is that folder or lies in it.
func below(dir, path string) (string, bool) {
	rel, err := filepath.Rel(dir, path)
	return rel, err == nil && rel != ".." && !strings.HasPrefix(rel, ".."+string(filepath.Separator))
}

func within(dir, path string) bool {
	_, ok := below(dir, path)
	return ok
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
