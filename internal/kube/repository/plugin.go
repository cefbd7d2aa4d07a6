package repository

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
)

// plugin notes an entry of generators, transformers or validators, and reports whether to keep it.
// Only kustomize's built-in ones are kept, since the others are programs that the repository chooses.
func (r *repository) plugin(k *kustomization, entry string) bool {
	texts, ok := r.pluginTexts(k, entry)
	for _, text := range texts {
		configs, err := parseResources(text)
		if err != nil {
			k.faults = append(k.faults, r.faultAt(k, entry, err.Error()))
		}
		for _, config := range configs {
			fields, _ := config.Map()
			files := filesIn(fields, false)
			if config.GetApiVersion() != konfig.BuiltinPluginApiVersion || config.GetKind() == "HelmChartInflationGenerator" {
				r.omit(k, entry, "the plugin "+config.GetKind(), false)
				ok = false
			}
			for _, file := range files {
				if webAddress.MatchString(file) {
					ok = r.fetch(k, file) && ok
				} else if isFile(k.path(file)) {
					k.inputs, k.patches = append(k.inputs, k.path(file)), append(k.patches, k.path(file))
				}
			}
		}
	}
	return ok
}

// pluginTexts returns the configurations that an entry holds or names, and whether those are all.
func (r *repository) pluginTexts(k *kustomization, entry string) (texts [][]byte, complete bool) {
	if isInline(entry) {
		return [][]byte{[]byte(entry)}, true
	}
	named := &kustomization{dir: k.dir, file: k.file}
	complete = r.include(named, entry)
	k.plugins, k.inputs = append(k.plugins, named.includes...), append(k.inputs, named.inputs...)
	k.faults, k.leftOut = append(k.faults, named.faults...), append(k.leftOut, named.leftOut...)
	for _, part := range named.reachable() {
		// A folder that changes its configurations could turn them into anything.
		plain := types.Kustomization{TypeMeta: part.spec.TypeMeta, Resources: part.spec.Resources}
		if complete && !reflect.DeepEqual(part.spec, plain) {
			r.omit(k, entry, "the plugins in "+filepath.Base(entry), false)
			complete = false
		}
		for _, file := range part.resources {
			if text, err := readText(file); err == nil {
				texts = append(texts, text)
			}
		}
	}
	return texts, complete
}

func parseResources(text []byte) ([]*resource.Resource, error) {
	if err := withinLimits(text); err != nil {
		return nil, err
	}
	return provider.NewDefaultDepProvider().GetResourceFactory().SliceFromBytes(text)
}

// fileKeys are the keys under which kustomize's built-in plugins name files. It reads them in any letter case.
var fileKeys = []string{"path", "paths", "files", "env", "envs", "targetFilePath"}

// filesIn returns what in a plugin's configuration may name a file.
func filesIn(value any, underFileKey bool) (files []string) {
	switch value := value.(type) {
	case string:
		if underFileKey {
			return slices.Compact([]string{value, withoutKey(value)})
		}
	case []any:
		for _, item := range value {
			files = append(files, filesIn(item, underFileKey)...)
		}
	case map[string]any:
		for key, inner := range value {
			files = append(files, filesIn(inner, slices.ContainsFunc(fileKeys, func(name string) bool { return strings.EqualFold(name, key) }))...)
		}
	}
	slices.Sort(files)
	return files
}
