package compile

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
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// reference names a parameter object that the API server reads itself. The zero value is none.
type reference struct{ Kind, Namespace, Name string }

const (
	kindConfigMap = "ConfigMap"
	kindSecret    = "Secret"
)

var paramsPath = specPath.Key("params")

// resolveParams returns a bylaw's parameters: values to compile in, or a reference.
func resolveParams(b Bylaw, configMaps []corev1.ConfigMap, f *faults) (map[string]any, reference) {
	values := map[string]any{}
	p := b.Spec.Params
	if p == nil {
		return values, reference{}
	}
	if p.Values != nil && len(p.Values.Raw) > 0 && string(p.Values.Raw) != "null" {
		if err := json.Unmarshal(p.Values.Raw, &values); err != nil {
			f.errorf("invalid-params", paramsPath.Key("values"), "values must be a map from names to values")
		}
	}
	if p.Secret != nil {
		if p.ConfigMap != nil {
			f.errorf("invalid-params", paramsPath.Key("secret"), "a bylaw takes a ConfigMap or a Secret, not both")
		}
		return nil, checkReference(b, paramsPath.Key("secret"), reference{kindSecret, p.Secret.Namespace, p.Secret.Name}, f)
	}
	if p.ConfigMap != nil {
		at := paramsPath.Key("configMap")
		ref := reference{kindConfigMap, cmp.Or(p.ConfigMap.Namespace, b.Namespace), p.ConfigMap.Name}
		oneOf(f, at.Key("delivery"), p.ConfigMap.Delivery, v1alpha1.DeliveryCompiled, v1alpha1.DeliveryReference)
		if p.ConfigMap.Delivery == v1alpha1.DeliveryReference {
			return nil, checkReference(b, at, ref, f)
		}
		if found := findConfigMap(b, at, ref, configMaps, f); found != nil {
			readConfigMap(at, found, values, f)
		}
	}
	return values, reference{}
}

func checkReference(b Bylaw, at fieldpath.Path, ref reference, f *faults) reference {
	switch {
	case b.Namespace != "":
		f.errorf("tenant-limit", at, "a Bylaw takes no parameters by reference").remedy = "use values, or a ConfigMap that is compiled in"
	case ref.Namespace == "" || ref.Name == "":
		f.errorf("missing-field", at, "the %s needs a namespace and a name", ref.Kind)
	case b.Spec.Params.Values != nil:
		f.errorf("invalid-params", paramsPath.Key("values"), "values cannot stand beside a %s that is read by reference", ref.Kind).remedy =
			"make them variables"
	}
	return ref
}

func findConfigMap(b Bylaw, at fieldpath.Path, ref reference, configMaps []corev1.ConfigMap, f *faults) *corev1.ConfigMap {
	i := slices.IndexFunc(configMaps, func(c corev1.ConfigMap) bool { return c.Namespace == ref.Namespace && c.Name == ref.Name })
	scope := v1alpha1.ParamsCluster
	if b.Namespace != "" {
		scope = v1alpha1.ParamsNamespace
	}
	switch {
	case ref.Namespace == "" || ref.Name == "":
		f.errorf("missing-field", at, "the ConfigMap needs a namespace and a name")
	case b.Namespace != "" && ref.Namespace != b.Namespace:
		f.errorf("tenant-limit", at.Key("namespace"), "a Bylaw takes a ConfigMap only from its own namespace")
	case i < 0:
		f.errorf("missing-params", at, "the ConfigMap %s/%s was not found", ref.Namespace, ref.Name).remedy =
			"offline, give it with --with; on a cluster, label it " + v1alpha1.LabelParams + "=" + scope
	default:
		return &configMaps[i]
	}
	return nil
}

// readConfigMap adds the keys of a ConfigMap to the values.
func readConfigMap(at fieldpath.Path, configMap *corev1.ConfigMap, values map[string]any, f *faults) {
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
			f.errorf("invalid-params", at, "the key %s of the ConfigMap %s cannot be read: %v", key, configMap.Name, err)
		case from[name] != "":
			f.errorf("invalid-params", at, "the keys %s and %s of the ConfigMap %s would both be params.%s", from[name], key, configMap.Name, name)
		}
		values[name], from[name] = value, key
	}
}

// checkParamKeys warns of a parameter that is read as if it were there, and is not.
func (m *model) checkParamKeys(at fieldpath.Path, e expr.Expr) {
	chains := expr.Chains(e, nameParams)
	if m.Values == nil || m.ParamsFailed || slices.ContainsFunc(chains, func(c expr.Chain) bool { return c.Test || len(c.Steps) == 0 }) {
		return
	}
	for _, c := range chains {
		if _, ok := m.Values[c.Steps[0].Key]; !ok && !c.IsOptional(1) {
			m.warnf("unknown-param", at, "there is no parameter %q, so reading it is an error", c.Steps[0].Key).remedy =
				diag.Suggest(c.Steps[0].Key, slices.Sorted(maps.Keys(m.Values)))
		}
	}
}
