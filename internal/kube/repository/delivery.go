package repository

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

const (
	fluxGroup, fluxKind = "kustomize.toolkit.fluxcd.io", "Kustomization"
	argoGroup, argoKind = "argoproj.io", "Application"
)

// delivery is a folder that Flux or Argo CD applies, with what they change on the way.
type delivery struct {
	Dir string
	fluxEdits
	// Variables is nil if Flux substitutes none.
	Variables map[string]string
	// Argo is nil under Flux.
	Argo *argoEdits

	// at is where the Kustomization or Application was written.
	at diag.Position
}

// fluxEdits holds the fields of a Flux Kustomization that change objects.
type fluxEdits struct {
	TargetNamespace string        `json:"targetNamespace"`
	NamePrefix      string        `json:"namePrefix"`
	NameSuffix      string        `json:"nameSuffix"`
	Patches         []types.Patch `json:"patches"`
	Images          []types.Image `json:"images"`
	Components      []string      `json:"components"`
	IgnoreMissing   bool          `json:"ignoreMissingComponents"`
	CommonMetadata  struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"commonMetadata"`
}

type argoEdits struct {
	// Namespace is that of the objects which name none.
	Namespace string
	Recurse   bool
}

// deliveries returns the deliveries that the objects ask for and that change anything, by a key that tells them apart.
func (r *repository) deliveries(objects []*manifest.Object) map[string]*delivery {
	all := map[string]*delivery{}
	for _, o := range objects {
		var found []*delivery
		switch gvk := o.GroupVersionKind(); {
		case gvk.Group == fluxGroup && gvk.Kind == fluxKind:
			found = r.fluxDeliveries(o)
		case gvk.Group == argoGroup && gvk.Kind == argoKind:
			found = r.argoDeliveries(o)
		}
		for _, d := range found {
			d.at = o.Position()
			if key, err := json.Marshal(d); err == nil && d.Dir != "" {
				all[string(key)] = d
			}
		}
	}
	return all
}

// decodeSpec reports whether an object's spec has the types that into expects. If not, its CRD will say why.
func decodeSpec(o *manifest.Object, into any) bool {
	data, err := json.Marshal(o.Object["spec"])
	return err == nil && json.Unmarshal(data, into) == nil
}

func (r *repository) fluxDeliveries(o *manifest.Object) []*delivery {
	type reference struct{ Kind, Name string }
	var spec struct {
		fluxEdits
		Path      string
		SourceRef reference
		PostBuild *struct {
			Substitute     map[string]string
			SubstituteFrom []reference
		}
	}
	if !decodeSpec(o, &spec) || spec.SourceRef.Kind != "GitRepository" && spec.SourceRef.Kind != "OCIRepository" ||
		spec.PostBuild == nil && reflect.ValueOf(spec.fluxEdits).IsZero() {
		return nil
	}
	d := &delivery{Dir: r.target(o, spec.Path), fluxEdits: spec.fluxEdits}
	if spec.PostBuild != nil {
		d.Variables = map[string]string{}
		for _, from := range spec.PostBuild.SubstituteFrom {
			if from.Kind == "ConfigMap" {
				maps.Copy(d.Variables, r.settings(from.Name))
			}
		}
		maps.Copy(d.Variables, spec.PostBuild.Substitute)
	}
	return []*delivery{d}
}

// settings returns the keys on which all ConfigMaps of a name agree. Several clusters may each have one.
func (r *repository) settings(name string) map[string]string {
	values, disputed := map[string]string{}, sets.New[string]()
	for _, o := range r.configMaps() {
		if o.GetName() != name {
			continue
		}
		data, _, _ := unstructured.NestedStringMap(o.Object, "data") // The schema check reports a wrong type.
		for key, value := range data {
			if earlier, set := values[key]; set && earlier != value || strings.HasPrefix(value, encrypted) {
				disputed.Insert(key)
			}
			values[key] = value
		}
	}
	maps.DeleteFunc(values, func(key, _ string) bool { return disputed.Has(key) })
	return values
}

func (r *repository) argoDeliveries(o *manifest.Object) (all []*delivery) {
	type source struct {
		Path         string
		Directory    struct{ Recurse bool }
		Helm, Plugin *struct{}
	}
	var spec struct {
		Source      source
		Sources     []source
		Destination struct{ Namespace string }
	}
	if !decodeSpec(o, &spec) || spec.Destination.Namespace == "" {
		return nil
	}
	for _, s := range append(spec.Sources, spec.Source) {
		if dir := r.target(o, s.Path); s.Helm == nil && s.Plugin == nil && !isChart(dir) {
			all = append(all, &delivery{Dir: dir, Argo: &argoEdits{spec.Destination.Namespace, s.Directory.Recurse}})
		}
	}
	return all
}

// target returns the folder that a path from the root of the repository leads to, or "" if that is not being read.
// The root itself does not count: every other repository has one too.
func (r *repository) target(o *manifest.Object, path string) string {
	if path = filepath.Clean(strings.TrimPrefix(path, "/")); path == "." {
		return ""
	}
	for _, root := range r.ancestors(realPath(o.File)) {
		if dir := realPath(filepath.Join(root, path)); isFolder(dir) && r.inScope(dir) && !r.excluded(dir, true) {
			return dir
		}
	}
	return ""
}

// deliver returns the objects that a delivery applies.
func (r *repository) deliver(d *delivery) *output {
	written := r.kustomizationIn(d.Dir)
	if d.Argo != nil && written != nil {
		return r.build(written, d)
	} else if d.Argo != nil {
		return r.readPlain(d)
	}
	k := &kustomization{dir: d.Dir, file: filepath.Join(d.Dir, konfig.DefaultKustomizationFileName())}
	if written != nil {
		k.file = written.file
		r.parse(k)
	} else {
		k.spec.Resources = r.entries(d.Dir)
	}
	d.edit(&k.spec)
	r.resolve(k)
	out := r.build(k, d)
	for i, fault := range out.faults {
		if fault.File == r.name(k.file) && (written == nil || fault.Line == 0) {
			out.faults[i].Position = d.at
		}
	}
	return out
}

// edit changes a kustomization as Flux does before it builds.
func (d *delivery) edit(spec *types.Kustomization) {
	spec.Namespace = cmp.Or(d.TargetNamespace, spec.Namespace)
	spec.NamePrefix = cmp.Or(d.NamePrefix, spec.NamePrefix)
	spec.NameSuffix = cmp.Or(d.NameSuffix, spec.NameSuffix)
	spec.Patches = append(spec.Patches, d.Patches...)
	for _, component := range d.Components {
		if !d.IgnoreMissing || isFolder(filepath.Join(d.Dir, component)) {
			spec.Components = append(spec.Components, component)
		}
	}
	for _, image := range d.Images {
		spec.Images = append(slices.DeleteFunc(spec.Images, func(other types.Image) bool { return other.Name == image.Name }), image)
	}
}

// entries returns the resources that Flux takes from a folder with no kustomization: the manifests
// at any depth, and the folders that have one.
func (r *repository) entries(dir string) []string {
	entries := sets.New[string]()
	outermost := func(path string) string {
		for _, above := range append(r.ancestors(path), path) {
			if within(dir, above) && slices.Contains(r.found, above) {
				return above
			}
		}
		return path
	}
	for _, path := range slices.Concat(r.manifestsIn(dir), r.found) {
		if rel, ok := below(dir, outermost(path)); ok && (isFolder(outermost(path)) || r.plainObjects(path) != nil) {
			entries.Insert(rel)
		}
	}
	return sets.List(entries)
}

// manifestsIn returns the YAML files that were found at any depth in a folder.
func (r *repository) manifestsIn(dir string) (files []string) {
	for _, name := range r.files {
		if path, extension := r.absolute(name), filepath.Ext(name); within(dir, path) && (extension == ".yaml" || extension == ".yml") {
			files = append(files, path)
		}
	}
	return files
}

// plainObjects returns the objects of a file that holds nothing else. Any other file is left to be read on its own.
func (r *repository) plainObjects(file string) []*manifest.Object {
	text, err := readFile(file)
	objects, faults := manifest.Parse(r.name(file), text)
	if err != nil || len(faults) > 0 || slices.ContainsFunc(objects, func(o *manifest.Object) bool { return o.GetName() == "" }) {
		return nil
	}
	return objects
}

// readPlain returns the objects that Argo CD takes from a folder with no kustomization.
func (r *repository) readPlain(d *delivery) *output {
	out := &output{}
	for _, file := range r.manifestsIn(d.Dir) {
		if !d.Argo.Recurse && filepath.Dir(file) != d.Dir ||
			slices.ContainsFunc(r.found, func(dir string) bool { return within(d.Dir, dir) && within(dir, file) }) {
			continue
		}
		for _, o := range r.plainObjects(file) {
			r.render(o, d)
			out.objects, out.used = append(out.objects, o), append(out.used, realPath(file))
		}
	}
	return out
}

// finish makes the changes that follow a build.
func (d *delivery) finish(o *manifest.Object) {
	if d.Argo != nil && o.GetNamespace() == "" && !clusterScoped(o) {
		o.SetNamespace(d.Argo.Namespace)
	}
	for field, common := range map[string]map[string]string{"labels": d.CommonMetadata.Labels, "annotations": d.CommonMetadata.Annotations} {
		for key, value := range common {
			// It fails only where the metadata has a wrong type, which the schema check reports.
			_ = unstructured.SetNestedField(o.Object, value, "metadata", field, key)
		}
	}
}
