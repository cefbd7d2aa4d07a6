package repository

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// maxInclusions bounds how many kustomizations one build reads. One that is included twice counts twice.
const maxInclusions = 5000

// output is what a folder comes to.
type output struct {
	objects []*manifest.Object
	// used holds the files that went into it, and the folders of the kustomizations that did.
	used    []string
	leftOut []omission
	faults  diag.List
}

// build runs kustomize. The delivery is nil for a kustomization that nothing is known to apply.
func (r *repository) build(k *kustomization, d *delivery) *output {
	out, parts := &output{}, k.reachable()
	for _, part := range parts {
		out.used = append(append(out.used, part.dir), part.inputs...)
		out.leftOut, out.faults = append(out.leftOut, part.leftOut...), append(out.faults, part.faults...)
	}
	if budget := maxInclusions; !k.fits(&budget, nil) {
		out.faults = append(out.faults, r.fault("over-limit", k.file, 1, fmt.Sprintf("the build includes more than %d kustomizations", maxInclusions), ""))
	}
	if len(out.faults) > 0 {
		return out
	}
	alone := k.spec.Kind == types.ComponentKind
	resources, err := kustomize(k.dir, parts, alone || len(out.leftOut) > 0)
	if err != nil && alone {
		out.leftOut = append(out.leftOut, omission{at: diag.Position{File: r.name(k.file)}, name: "a component that nothing includes"})
	} else if err != nil {
		out.faults = r.explain(k, parts, err, len(out.leftOut) > 0)
	}
	for _, built := range resources {
		o, file, err := r.object(k, built)
		if err != nil {
			out.faults = append(out.faults, r.fault(badKustomization, file, 0, err.Error(), ""))
		} else if !r.excluded(file, false) {
			r.render(o, d)
			out.objects = append(out.objects, o)
		}
	}
	return out
}

// fits takes the kustomization's inclusions from a budget. It leaves cycles for kustomize to report.
func (k *kustomization) fits(budget *int, above []*kustomization) bool {
	*budget--
	return *budget >= 0 && (slices.Contains(above, k) || !slices.ContainsFunc(slices.Concat(k.includes, k.plugins), func(next *kustomization) bool {
		return !next.fits(budget, append(above, k))
	}))
}

// object returns a built resource, and the file that it started in.
func (r *repository) object(k *kustomization, built *resource.Resource) (*manifest.Object, string, error) {
	file := ""
	origin, err := built.GetOrigin()
	if err == nil && origin != nil && origin.Repo == "" {
		file = k.path(cmp.Or(origin.Path, origin.ConfiguredIn))
	}
	var data []byte
	if err = built.SetOrigin(nil); err == nil {
		data, err = built.MarshalJSON()
	}
	content := &unstructured.Unstructured{}
	if err == nil {
		err = utiljson.Unmarshal(data, &content.Object)
	}
	if err == nil && content.GetAPIVersion() == "" {
		err = fmt.Errorf("the %s %s has no apiVersion", content.GetKind(), content.GetName())
	}
	if err != nil {
		return nil, cmp.Or(file, k.file), err
	}
	t := r.sources.trace(k, file, content)
	o := manifest.Built(content, t.locate)
	o.Kustomization = r.name(k.dir)
	return o, t.base.file, nil
}

// explain says why a build failed: in which file, if that can be told, and else in kustomize's words.
func (r *repository) explain(k *kustomization, parts []*kustomization, err error, partial bool) (faults diag.List) {
	for _, part := range parts {
		for _, file := range part.resources {
			text, _ := readText(file) // Kustomize's own error says why.
			_, found := manifest.Parse(r.name(file), text)
			faults = append(faults, slices.DeleteFunc(found, func(d diag.Diagnostic) bool { return d.Severity != diag.Error })...)
		}
	}
	if len(faults) > 0 {
		return faults
	}
	message := err.Error()
	if wrapped := accumulating.FindAllStringIndex(message, -1); wrapped != nil {
		message = message[wrapped[len(wrapped)-1][1]:]
	}
	remedy := "fix it, or leave the folder out with --ignore"
	if partial {
		remedy = "it may need what was left out; pipe in `kustomize build`, or try --remote"
	}
	message = strings.ReplaceAll(message, r.cwd+string(filepath.Separator), "")
	return diag.List{r.fault(badKustomization, k.file, 1, "kustomize cannot build it: "+message, remedy)}
}

// accumulating matches what kustomize puts before an error at each level of inclusion.
var accumulating = regexp.MustCompile(`recursed accumulation of path '[^']*': `)

// building is held during a build, since kustomize keeps its OpenAPI schema in a global variable.
var building sync.Mutex

// kustomize builds a folder. If partial, some objects are known to be missing, and patches for them are no error.
func kustomize(dir string, parts []*kustomization, partial bool) (resources []*resource.Resource, err error) {
	building.Lock()
	defer building.Unlock()
	files := &overlay{FileSystem: filesys.MakeFsOnDisk(), specs: map[string][]byte{}, yaml: map[string]bool{}}
	deprecated := false
	for _, part := range parts {
		spec := part.spec
		spec.BuildMetadata = append(slices.Clip(spec.BuildMetadata), types.OriginAnnotations)
		if partial {
			spec.Patches, spec.PatchesStrategicMerge = part.targetedPatches(), nil //nolint:staticcheck // Repositories still use the field.
		}
		if files.specs[part.file], err = json.Marshal(spec); err != nil {
			return nil, err
		}
		for _, file := range slices.Concat(part.resources, part.patches) {
			files.yaml[file] = true
		}
		deprecated = deprecated || len(*spec.CheckDeprecatedFields()) > 0
	}
	if deprecated {
		// Kustomize prints advice on deprecated fields, for each inclusion, and has no option against it.
		defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
		defer log.SetOutput(log.Writer())
		os.Stderr = nil
		log.SetOutput(io.Discard)
	}
	defer func() {
		if cause := recover(); cause != nil {
			resources, err = nil, fmt.Errorf("%v", cause)
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone // As in Flux.
	built, err := krusty.MakeKustomizer(options).Run(files, dir)
	if err != nil {
		return nil, err
	}
	return built.Resources(), nil
}

// targetedPatches returns the patches, each with a target. Only then may a patch find nothing.
func (k *kustomization) targetedPatches() (targeted []types.Patch) {
	var patches []types.Patch
	for _, p := range k.spec.PatchesStrategicMerge { //nolint:staticcheck // Repositories still use the field.
		if isInline(string(p)) {
			patches = append(patches, types.Patch{Patch: string(p)})
		} else {
			patches = append(patches, types.Patch{Path: string(p)})
		}
	}
	for _, p := range append(patches, k.spec.Patches...) {
		text := []byte(p.Patch)
		if p.Path != "" {
			text, _ = readText(k.path(p.Path)) // The build reports a patch that cannot be read.
		}
		documents, err := parseResources(text)
		if p.Target != nil || err != nil || len(documents) == 0 {
			targeted = append(targeted, p)
			continue
		}
		for _, document := range documents {
			id := resid.ResId{Gvk: resid.Gvk{Kind: document.GetKind()}, Name: regexp.QuoteMeta(document.GetName()), Namespace: document.GetNamespace()}
			targeted = append(targeted, types.Patch{Patch: document.MustString(), Target: &types.Selector{ResId: id}, Options: p.Options})
		}
	}
	return targeted
}

// overlay is the disk, with other texts for some kustomizations.
type overlay struct {
	filesys.FileSystem
	specs map[string][]byte
	// yaml holds the files that kustomize will parse.
	yaml map[string]bool
}

func (o *overlay) ReadFile(path string) ([]byte, error) {
	if spec, ok := o.specs[path]; ok {
		return spec, nil
	}
	if !o.yaml[realPath(path)] {
		return readFile(path)
	}
	text, err := readText(path)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return text, withinLimits(text)
}

// withinLimits refuses YAML whose aliases expand too far, which kustomize would follow to the end.
func withinLimits(text []byte) error {
	if !bytes.ContainsRune(text, '&') || !bytes.ContainsRune(text, '*') {
		return nil
	}
	_, faults := manifest.Parse("", text)
	for _, fault := range faults {
		if fault.ID == "over-limit" || strings.Contains(fault.Message, "contains itself") {
			return errors.New(fault.Message)
		}
	}
	return nil
}
