package repository

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// kustomization is a kustomization file, and what it refers to.
type kustomization struct {
	dir, file string
	// spec lacks what is left out: it makes kustomize fetch nothing and run nothing.
	spec types.Kustomization
	// includes holds its bases and components, and plugins the folders that configure its transformers.
	includes, plugins []*kustomization
	// resources and patches hold files. inputs holds those and all other files that a build reads.
	resources, patches, inputs []string

	leftOut []omission
	faults  diag.List
}

// omission is something that a kustomization names, and that its build goes without.
type omission struct {
	at     diag.Position
	name   string
	remote bool
}

func isKustomization(path string) bool {
	if !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path)) {
		return false
	}
	// People also give the name to a file of Flux's Kustomizations, which are objects.
	text, _ := readText(path)
	return !fluxVersion.Match(text)
}

var fluxVersion = regexp.MustCompile(`(?m)^apiVersion: *["']?` + regexp.QuoteMeta(fluxGroup))

// kustomizationIn returns the kustomization of a folder, or nil if it has none.
func (r *repository) kustomizationIn(dir string) *kustomization {
	if k, known := r.kustomizations[dir]; known {
		return k
	}
	var k *kustomization
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		switch file := filepath.Join(dir, name); {
		case !isFile(file) || !isKustomization(file):
		case k == nil:
			k = &kustomization{dir: dir, file: file}
		default:
			k.faults = append(k.faults, r.fault(badKustomization, file, 0, "the folder also has "+filepath.Base(k.file), "keep one"))
		}
	}
	if r.kustomizations[dir] = k; k != nil {
		r.parse(k)
		r.resolve(k)
	}
	return k
}

const badKustomization = "bad-kustomization"

func (r *repository) parse(k *kustomization) {
	text, err := readText(k.file)
	if err == nil {
		err = k.spec.Unmarshal(text)
	}
	if err != nil {
		line := 1
		if key := unknownKey.FindStringSubmatch(err.Error()); key != nil {
			line = r.sources.lineOf(k.file, key[1])
		}
		k.faults = append(k.faults, r.fault(badKustomization, k.file, line, err.Error(), ""))
	}
	k.spec.FixKustomization()
}

var unknownKey = regexp.MustCompile(`unknown field "(.*)"`)

// resolve finds what a kustomization refers to, and takes out of its spec what cannot be had.
func (r *repository) resolve(k *kustomization) {
	s := &k.spec
	for _, list := range []*[]string{&s.Resources, &s.Components} {
		*list = slices.DeleteFunc(*list, func(entry string) bool { return !r.include(k, entry) })
	}
	for _, list := range []*[]string{&s.Crds, &s.Configurations} {
		*list = slices.DeleteFunc(*list, func(entry string) bool { return !r.read(k, entry) })
	}
	for _, list := range []*[]string{&s.Generators, &s.Transformers, &s.Validators} {
		*list = slices.DeleteFunc(*list, func(entry string) bool { return !r.plugin(k, entry) })
	}
	s.PatchesStrategicMerge = slices.DeleteFunc(s.PatchesStrategicMerge, func(p types.PatchStrategicMerge) bool { //nolint:staticcheck // Repositories still use the field.
		return !isInline(string(p)) && !r.patch(k, string(p))
	})
	for _, list := range []*[]types.Patch{&s.Patches, &s.PatchesJson6902} { //nolint:staticcheck // Repositories still use the field.
		*list = slices.DeleteFunc(*list, func(p types.Patch) bool { return !r.patch(k, p.Path) })
	}
	s.Replacements = slices.DeleteFunc(s.Replacements, func(field types.ReplacementField) bool { return !r.read(k, field.Path) })
	for i := range s.ConfigMapGenerator {
		r.generator(k, &s.ConfigMapGenerator[i].KvPairSources)
	}
	for i := range s.SecretGenerator {
		r.generator(k, &s.SecretGenerator[i].KvPairSources)
	}
	if !r.read(k, s.OpenAPI["path"]) {
		s.OpenAPI = nil
	}
	for _, chart := range s.HelmCharts {
		r.omit(k, chart.Name, "the Helm chart "+chart.Name, false)
		for _, values := range append(chart.AdditionalValuesFiles, chart.ValuesFile) {
			k.inputs = append(k.inputs, k.path(values))
		}
	}
	s.HelmCharts = nil
}

// path returns the file or folder that an entry names.
func (k *kustomization) path(entry string) string {
	if filepath.IsAbs(entry) {
		return realPath(entry)
	}
	return realPath(filepath.Join(k.dir, entry))
}

// include notes a resource, base or component, and reports whether to keep it.
func (r *repository) include(k *kustomization, entry string) bool {
	path := k.path(entry)
	switch {
	case webAddress.MatchString(entry) || (&resource.Origin{}).Append(entry).Repo != "":
		return r.fetch(k, entry)
	case !isFolder(path):
		k.resources = append(k.resources, path)
		return r.read(k, entry)
	case r.kustomizationIn(path) == nil:
		k.faults = append(k.faults, r.faultAt(k, entry, "the folder "+entry+" has no kustomization.yaml"))
	default:
		k.includes = append(k.includes, r.kustomizationIn(path))
	}
	return true
}

// webAddress matches what kustomize would download as a file.
var webAddress = regexp.MustCompile(`(?i)^https?:`)

// read notes a file that the build needs, if there is an entry, and reports whether to keep it.
func (r *repository) read(k *kustomization, entry string) bool {
	switch {
	case entry == "":
	case webAddress.MatchString(entry):
		return r.fetch(k, entry)
	case !isFile(k.path(entry)):
		k.faults = append(k.faults, r.faultAt(k, entry, "there is no file "+entry))
	default:
		k.inputs = append(k.inputs, k.path(entry))
	}
	return true
}

func (r *repository) patch(k *kustomization, entry string) bool {
	if entry != "" {
		k.patches = append(k.patches, k.path(entry))
	}
	return r.read(k, entry)
}

func (r *repository) generator(k *kustomization, sources *types.KvPairSources) {
	sources.EnvSources = slices.DeleteFunc(sources.EnvSources, func(entry string) bool { return !r.read(k, entry) })
	sources.FileSources = slices.DeleteFunc(sources.FileSources, func(entry string) bool { return !r.read(k, withoutKey(entry)) })
}

// withoutKey returns the file of a generator's KEY=FILE.
func withoutKey(entry string) string { return entry[strings.IndexByte(entry, '=')+1:] }

func isInline(entry string) bool {
	return strings.ContainsAny(entry, "\n{") && !webAddress.MatchString(entry)
}

// fetch reports whether something remote may be had, and else notes its omission.
func (r *repository) fetch(k *kustomization, entry string) bool {
	if !r.Remote {
		r.omit(k, entry, entry, true)
	}
	return r.Remote
}

func (r *repository) omit(k *kustomization, entry, name string, remote bool) {
	k.leftOut = append(k.leftOut, omission{diag.Position{File: r.name(k.file), Line: r.sources.lineOf(k.file, entry)}, name, remote})
}

func (r *repository) faultAt(k *kustomization, entry, message string) diag.Diagnostic {
	return r.fault(badKustomization, k.file, r.sources.lineOf(k.file, entry), message, "")
}

func (r *repository) fault(id, file string, line int, message, remedy string) diag.Diagnostic {
	return diag.Diagnostic{ID: id, Severity: diag.Error, Position: diag.Position{File: r.name(file), Line: line}, Message: message, Remedy: remedy}
}

// reachable returns a kustomization and all that its build reads, each once, and each before those that it includes.
func (k *kustomization) reachable() []*kustomization {
	all, seen := []*kustomization{k}, map[*kustomization]bool{k: true}
	for i := 0; i < len(all); i++ {
		for _, next := range slices.Concat(all[i].includes, all[i].plugins) {
			if !seen[next] {
				all, seen[next] = append(all, next), true
			}
		}
	}
	return all
}

// readFile reads a regular file of a bounded size.
func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file", filepath.Base(path))
	case info.Size() > manifest.MaxDocumentBytes:
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", filepath.Base(path), manifest.MaxDocumentBytes>>20)
	}
	return os.ReadFile(path)
}

// readText is readFile for text, which it returns in UTF-8, without a byte-order mark, and with LF alone.
func readText(path string) ([]byte, error) {
	data, err := readFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), err
}
