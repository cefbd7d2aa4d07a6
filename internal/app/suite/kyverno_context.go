package suite

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// kyvernoValues is what a Kyverno test says of the request and the cluster.
type kyvernoValues struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	GlobalValues map[string]any `json:"globalValues"`
	Policies     []struct {
		Name      string        `json:"name"`
		Resources []namedValues `json:"resources"`
		Rules     []namedValues `json:"rules"`
	} `json:"policies"`
	NamespaceSelector []struct {
		Name   string            `json:"name"`
		Labels map[string]string `json:"labels"`
	} `json:"namespaceSelector"`
	Namespaces   []map[string]any `json:"namespaces"`
	Subresources []struct {
		Subresource    metav1.APIResource `json:"subresource"`
		ParentResource metav1.APIResource `json:"parentResource"`
	} `json:"subresources"`

	at   convert.Source
	user *authenticationv1.UserInfo
}

type namedValues struct {
	Name          string         `json:"name"`
	Values        map[string]any `json:"values"`
	ForeachValues map[string]any `json:"foreachValues"`
}

// readDocuments is readBeside for files of Kyverno's command line, which need no apiVersion and kind.
func (s *Suite) readDocuments(at convert.Source, paths ...string) []*manifest.Object {
	var documents []*manifest.Object
	for _, path := range s.beside(at, paths) {
		read, faults := manifest.ReadDocuments(path)
		documents, s.Diagnostics = append(documents, read...), append(s.Diagnostics, faults...)
	}
	return documents
}

func (s *Suite) readKyvernoValues(at convert.Source, test kyvernoTest) kyvernoValues {
	values := test.Values
	values.at = at.Key("values")
	for _, o := range s.readDocuments(at.Key("variables"), test.Variables) {
		values.at = convert.At(o)
		s.decode(o, &values)
	}
	for _, o := range s.readDocuments(at.Key("userinfo"), test.UserInfo) {
		var written struct {
			metav1.TypeMeta   `json:",inline"`
			metav1.ObjectMeta `json:"metadata"`

			UserInfo authenticationv1.UserInfo `json:"userInfo"`
			// A policy that reads roles is refused for itself.
			Roles        []string `json:"roles"`
			ClusterRoles []string `json:"clusterRoles"`
		}
		if s.decode(o, &written) {
			values.user = &written.UserInfo
		}
	}
	if unused := values.unused(s.Policies); unused != nil {
		s.fault(values.at, diag.Warning, "values for "+strings.Join(unused, ", ")+" are not used: they are no part of a request or of a ConfigMap")
	}
	return values
}

// readCluster reads the objects that stand for the cluster, and unpacks Kyverno's Context and ClusterResource.
func (s *Suite) readCluster(at convert.Source, paths ...string) []*manifest.Object {
	var objects []*manifest.Object
	for _, o := range s.readBeside(at, paths...) {
		if o.GroupVersionKind().Group != "cli.kyverno.io" {
			objects = append(objects, o)
			continue
		}
		crds, _, _ := unstructured.NestedStringSlice(o.Object, "spec", "crds")
		objects = append(objects, s.readBeside(convert.At(o, "spec", "crds"), crds...)...)
		for _, content := range mapsAt(o.Object, "spec", "resources") {
			objects = append(objects, madeAt(convert.At(o, "spec", "resources"), content))
		}
	}
	return objects
}

func madeAt(at convert.Source, content map[string]any) *manifest.Object {
	position := at.Position()
	return &manifest.Object{Unstructured: &unstructured.Unstructured{Object: content}, File: position.File, Line: position.Line}
}

// merged returns the values for a policy as one tree: the global ones, then those of its rules and
// resources that pass the tests. Kyverno reads the dots in a key as steps.
func (v kyvernoValues) merged(policy string, rule, resource func(name string) bool) map[string]any {
	layers := []map[string]any{v.GlobalValues}
	for _, p := range v.Policies {
		for i, named := range slices.Concat(p.Rules, p.Resources) {
			if p.Name == policy && (i < len(p.Rules) && rule(named.Name) || i >= len(p.Rules) && resource(named.Name)) {
				layers = append(layers, named.Values)
			}
		}
	}
	tree := map[string]any{}
	for _, layer := range layers {
		for _, key := range slices.Sorted(maps.Keys(layer)) {
			value, steps := runtime.DeepCopyJSONValue(layer[key]), keySteps.FindAllString(key, -1)
			for _, step := range slices.Backward(steps) {
				value = map[string]any{strings.Trim(step, `"`): value}
			}
			overlay(tree, value)
		}
	}
	return tree
}

var keySteps = regexp.MustCompile(`"[^"]*"|[^.]+`)

// overlay writes the fields of a value over those of a map, at any depth.
func overlay(onto map[string]any, value any) {
	fields, _ := value.(map[string]any)
	for key, field := range fields {
		inner, both := onto[key].(map[string]any)
		if _, isMap := field.(map[string]any); both && isMap {
			overlay(inner, field)
		} else {
			onto[key] = field
		}
	}
}

func all(string) bool { return true }

// configMapsOf returns the ConfigMap entries in the context of a policy's rules, by their names there.
func configMapsOf(policy *manifest.Object) map[string]map[string]any {
	found := map[string]map[string]any{}
	for _, rule := range mapsAt(policy.Object, "spec", "rules") {
		for _, entry := range mapsAt(rule, "context") {
			name, _ := entry["name"].(string)
			if configMap, ok := entry["configMap"].(map[string]any); ok {
				found[name] = configMap
			}
		}
	}
	return found
}

// objects returns the Namespaces that the values describe, and the ConfigMaps whose data they give.
func (v kyvernoValues) objects(policies []*manifest.Object) []*manifest.Object {
	var objects []*manifest.Object
	add := func(kind string, content map[string]any) *manifest.Object {
		o := madeAt(v.at, runtime.DeepCopyJSON(content))
		o.SetAPIVersion("v1")
		o.SetKind(kind)
		objects = append(objects, o)
		return o
	}
	for _, selected := range v.NamespaceSelector {
		add("Namespace", map[string]any{"metadata": map[string]any{"name": selected.Name}}).SetLabels(selected.Labels)
	}
	for _, namespace := range v.Namespaces {
		if namespace != nil {
			add("Namespace", namespace)
		}
	}
	for _, policy := range policies {
		values, configMaps := v.merged(policy.GetName(), all, all), configMapsOf(policy)
		for _, name := range slices.Sorted(maps.Keys(configMaps)) {
			if data, found, _ := unstructured.NestedMap(values, name, "data"); found {
				add("ConfigMap", map[string]any{"metadata": configMaps[name], "data": asText(data)})
			}
		}
	}
	return objects
}

// asText returns data as a ConfigMap holds it.
func asText(data map[string]any) map[string]any {
	for key, value := range data {
		if _, isText := value.(string); !isText {
			text, _ := json.Marshal(value) // It was read from JSON.
			data[key] = string(text)
		}
	}
	return data
}

// unused returns the variables whose values neither request nor objects can pass on.
func (v kyvernoValues) unused(policies []*manifest.Object) []string {
	var names []string
	for _, policy := range policies {
		values := v.merged(policy.GetName(), all, all)
		for name := range values {
			if configMapsOf(policy)[name] == nil && !slices.Contains([]string{"request", "serviceAccountName", "serviceAccountNamespace"}, name) {
				names = append(names, name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// request returns the request for a resource. Like Kyverno's command line it adds no defaults.
func (v kyvernoValues) request(o *manifest.Object, result kyvernoResult) check.Request {
	values := v.merged(result.policy(), result.covers, func(name string) bool { return name == o.GetName() })
	text := func(keys ...string) string {
		value, _, _ := unstructured.NestedString(values, keys...)
		return value
	}
	changed := func(key string) *unstructured.Unstructured {
		object := o.DeepCopy()
		changes, _, _ := unstructured.NestedFieldNoCopy(values, "request", key)
		overlay(object.Object, changes)
		object.SetNamespace(cmp.Or(text("request", "namespace"), object.GetNamespace()))
		return object
	}
	r := check.Request{Object: changed("object"), Old: changed("oldObject"), User: v.user, Stored: true, Locate: o.Locate}
	if name := text("serviceAccountName"); name != "" {
		r.User = check.User(serviceaccount.MakeUsername(cmp.Or(text("serviceAccountNamespace"), metav1.NamespaceDefault), name))
	}
	if user, found, _ := unstructured.NestedMap(values, "request", "userInfo"); found {
		groups, _, _ := unstructured.NestedStringSlice(user, "groups")
		r.User = check.User(text("request", "userInfo", "username"), groups...)
	}
	operation := admissionv1.Create
	for _, s := range v.Subresources {
		if s.Subresource.Kind == o.GetKind() {
			r.Resource = s.Subresource.Name
		}
	}
	switch {
	case r.Resource == "", o.GetKind() == "Eviction", o.GetKind() == "Binding", o.GetKind() == "TokenRequest":
	case strings.HasSuffix(o.GetKind(), "Options"):
		operation = admissionv1.Connect
	default:
		operation = admissionv1.Update
	}
	return asOperation(r, cmp.Or(result.Operation, admissionv1.Operation(text("request", "operation")), operation))
}
