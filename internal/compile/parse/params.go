package parse

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

var paramsPath = policy.SpecPath.Key("params")

// Params returns a bylaw's parameters: values to compile in, or a reference.
func Params(b policy.Bylaw, configMaps []corev1.ConfigMap, f *diag.Collector) (map[string]any, policy.Reference) {
	values := map[string]any{}
	p := b.Spec.Params
	if p == nil {
		return values, policy.Reference{}
	}
	if p.Values != nil && len(p.Values.Raw) > 0 && string(p.Values.Raw) != "null" {
		if err := json.Unmarshal(p.Values.Raw, &values); err != nil {
			f.Errorf("invalid-params", paramsPath.Key("values"), "values must be a map from names to values")
		}
	}
	if p.Secret != nil {
		if p.ConfigMap != nil {
			f.Errorf("invalid-params", paramsPath.Key("secret"), "a bylaw takes a ConfigMap or a Secret, not both")
		}
		return nil, checkReference(b, paramsPath.Key("secret"), policy.Reference{Kind: policy.KindSecret, Namespace: p.Secret.Namespace, Name: p.Secret.Name}, f)
	}
	if p.ConfigMap != nil {
		at := paramsPath.Key("configMap")
		ref := policy.Reference{Kind: policy.KindConfigMap, Namespace: cmp.Or(p.ConfigMap.Namespace, b.Namespace), Name: p.ConfigMap.Name}
		oneOf(f, at.Key("delivery"), p.ConfigMap.Delivery, v1alpha1.DeliveryCompiled, v1alpha1.DeliveryReference)
		if p.ConfigMap.Delivery == v1alpha1.DeliveryReference {
			return nil, checkReference(b, at, ref, f)
		}
		if found := findConfigMap(b, at, ref, configMaps, f); found != nil {
			readConfigMap(at, found, values, f)
		}
	}
	return values, policy.Reference{}
}

func checkReference(b policy.Bylaw, at fieldpath.Path, ref policy.Reference, f *diag.Collector) policy.Reference {
	switch {
	case b.Namespace != "":
		f.Errorf("tenant-limit", at, "a Bylaw takes no parameters by reference").Remedy = "use values, or a ConfigMap that is compiled in"
	case ref.Namespace == "" || ref.Name == "":
		f.Errorf("missing-field", at, "the %s needs a namespace and a name", ref.Kind)
	case b.Spec.Params.Values != nil:
		f.Errorf("invalid-params", paramsPath.Key("values"), "values cannot stand beside a %s that is read by reference", ref.Kind).Remedy =
			"make them variables"
	}
	return ref
}

func findConfigMap(b policy.Bylaw, at fieldpath.Path, ref policy.Reference, configMaps []corev1.ConfigMap, f *diag.Collector) *corev1.ConfigMap {
	i := slices.IndexFunc(configMaps, func(c corev1.ConfigMap) bool { return c.Namespace == ref.Namespace && c.Name == ref.Name })
	scope := v1alpha1.ParamsCluster
	if b.Namespace != "" {
		scope = v1alpha1.ParamsNamespace
	}
	switch {
	case ref.Namespace == "" || ref.Name == "":
		f.Errorf("missing-field", at, "the ConfigMap needs a namespace and a name")
	case b.Namespace != "" && ref.Namespace != b.Namespace:
		f.Errorf("tenant-limit", at.Key("namespace"), "a Bylaw takes a ConfigMap only from its own namespace")
	case i < 0:
		f.Errorf("missing-params", at, "the ConfigMap %s/%s was not found", ref.Namespace, ref.Name).Remedy =
			"offline, give it with --with; on a cluster, label it " + v1alpha1.LabelParams + "=" + scope
	default:
		return &configMaps[i]
	}
	return nil
}

// readConfigMap adds the keys of a ConfigMap to the values.
func readConfigMap(at fieldpath.Path, configMap *corev1.ConfigMap, values map[string]any, f *diag.Collector) {
	from := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(configMap.Data)) {
		text := configMap.Data[key]
		values[key], from[key] = text, key
		extension := path.Ext(key)
		if !slices.Contains([]string{".yaml", ".yml", ".json"}, extension) {
			continue
		}
		var value any
		data, err := yaml.YAMLToJSONStrict([]byte(text))
		if err == nil {
			err = json.Unmarshal(data, &value)
		}
		name := strings.TrimSuffix(key, extension)
		switch {
		case err != nil:
			f.Errorf("invalid-params", at, "the key %s of the ConfigMap %s cannot be read: %v", key, configMap.Name, err)
		case from[name] != "":
			f.Errorf("invalid-params", at, "the keys %s and %s of the ConfigMap %s would both be params.%s", from[name], key, configMap.Name, name)
		}
		values[name], from[name] = value, key
	}
}
