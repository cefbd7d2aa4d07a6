package convert

import (
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

func isConfigMapKey(key string) bool { return key[0] != '.' && validation.IsConfigMapKey(key) == nil }

// SetValues gives a bylaw constant parameters: in place, or in a ConfigMap if the options ask for one.
// Add the rules first. The values must be those of an unstructured object.
func (r *Result) SetValues(d *Draft, values map[string]any, options Options) {
	if len(values) == 0 || len(d.Spec.Rules) == 0 {
		return
	}
	inPlace, data := map[string]any{}, map[string]any{}
	for name, value := range values {
		if text, err := yaml.Marshal(value); err == nil && options.ParamsNamespace != "" && isConfigMapKey(name+".yaml") {
			data[name+".yaml"] = string(text)
		} else {
			inPlace[name] = value
		}
	}
	d.Spec.Params = &v1alpha1.Params{}
	if len(inPlace) > 0 {
		raw, _ := json.Marshal(inPlace) // The values were read from JSON.
		d.Spec.Params.Values = &runtime.RawExtension{Raw: raw}
	}
	if len(data) > 0 {
		configMap := &unstructured.Unstructured{Object: map[string]any{"data": data}}
		configMap.SetGroupVersionKind(configMapKind)
		configMap.SetNamespace(options.ParamsNamespace)
		configMap.SetName(d.Name)
		configMap.SetLabels(map[string]string{v1alpha1.LabelParams: v1alpha1.ParamsCluster})
		r.Objects = append(r.Objects, configMap)
		d.Spec.Params.ConfigMap = &v1alpha1.ConfigMapParams{Namespace: options.ParamsNamespace, Name: d.Name}
	}
}

// MapStrings returns a JSON document that was written at a path, with its keys and its strings replaced.
func MapStrings(at fieldpath.Path, document any, key func(fieldpath.Path, string) string, text func(fieldpath.Path, string) any) any {
	switch document := document.(type) {
	case string:
		return text(at, document)
	case []any:
		items := make([]any, len(document))
		for i, item := range document {
			items[i] = MapStrings(at.Index(i), item, key, text)
		}
		return items
	case map[string]any:
		fields := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(document)) {
			fields[key(at.Key(name), name)] = MapStrings(at.Key(name), document[name], key, text)
		}
		return fields
	}
	return document
}
