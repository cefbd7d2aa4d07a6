package suite

import (
	"bytes"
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

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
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
	// bindings give the user its roles.
	bindings []*manifest.Object
}

type namedValues struct {
	Name          string         `json:"name"`
	Values        map[string]any `json:"values"`
	ForeachValues map[string]any `json:"foreachValues"`
}

// decodeAnyCase is decode for the files of Kyverno's command line, which reads their keys in any letter case.
func (s *Suite) decodeAnyCase(o *manifest.Object, into any) bool {
	written, _ := json.Marshal(o.Object) // It was read from JSON.
	decoder := json.NewDecoder(bytes.NewReader(written))
	decoder.DisallowUnknownFields()
	// The strict decoder goes first, since it keeps whole numbers whole, and last, since it names the line.
	return len(o.Decode(into)) == 0 || decoder.Decode(into) == nil || s.decode(o, into)
}

// readDocuments is readBeside for a file of Kyverno's command line, which needs no apiVersion and kind.
func (s *Suite) readDocuments(at convert.Source, path string) []*manifest.Object {
	if found := s.beside(at, []string{path}); found != nil {
		return s.keep(manifest.ReadDocuments(found[0]))
	}
	return nil
}

func (s *Suite) readKyvernoValues(at convert.Source, test kyvernoTest) kyvernoValues {
	values := test.Values
	values.at = at.Key("values")
	for _, o := range s.readDocuments(at.Key("variables"), test.Variables) {
		values.at = convert.At(o)
		s.decodeAnyCase(o, &values)
	}
	for _, o := range s.readDocuments(at.Key("userinfo"), test.UserInfo) {
		var written struct {
			metav1.TypeMeta   `json:",inline"`
			metav1.ObjectMeta `json:"metadata"`

			UserInfo     authenticationv1.UserInfo `json:"userInfo"`
			Roles        []string                  `json:"roles"`
			ClusterRoles []string                  `json:"clusterRoles"`
		}
		if s.decodeAnyCase(o, &written) {
			values.user = &written.UserInfo
			values.bindings = bindingsOf(convert.At(o), written.UserInfo.Username, written.Roles, written.ClusterRoles)
		}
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
		for _, content := range manifest.MapsAt(o.Object, "spec", "resources") {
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

// made returns an object of the core group that the values describe.
func (v kyvernoValues) made(kind string, content map[string]any) *manifest.Object {
	o := madeAt(v.at, runtime.DeepCopyJSON(content))
	o.SetAPIVersion("v1")
	o.SetKind(kind)
	return o
}

// namespaces returns the Namespaces that the values describe.
func (v kyvernoValues) namespaces() []*manifest.Object {
	var objects []*manifest.Object
	for _, selected := range v.NamespaceSelector {
		o := v.made("Namespace", map[string]any{"metadata": map[string]any{"name": selected.Name}})
		o.SetLabels(selected.Labels)
		objects = append(objects, o)
	}
	for _, namespace := range v.Namespaces {
		if namespace != nil {
			objects = append(objects, v.made("Namespace", namespace))
		}
	}
	return objects
}

// of returns the values for one result on one resource.
func (v kyvernoValues) of(o *manifest.Object, result kyvernoResult) map[string]any {
	return v.merged(result.policy(), result.covers, func(name string) bool { return name == o.GetName() })
}

// given returns what the values say beyond the request, or nil if that is nothing.
func (v kyvernoValues) given(policies []*manifest.Object, o *manifest.Object, result kyvernoResult) *Given {
	values := v.of(o, result)
	request, _ := values["request"].(map[string]any)
	maps.DeleteFunc(request, func(key string, _ any) bool { return slices.Contains(engine.CarriedByRequest, key) })
	maps.DeleteFunc(values, func(key string, _ any) bool {
		return key == "request" && len(request) == 0 || key == "serviceAccountName" || key == "serviceAccountNamespace"
	})
	if len(values) == 0 {
		return nil
	}
	given := &Given{Values: values}
	// A converted bylaw no longer knows what its ConfigMap was called in the rule's context.
	for _, policy := range policies {
		reference, isBylaw, _ := unstructured.NestedMap(policy.Object, "spec", "params", "configMap")
		delete(reference, "delivery")
		for _, name := range slices.Sorted(maps.Keys(values)) {
			if data, found, _ := unstructured.NestedMap(values, name, "data"); found && isBylaw {
				given.With = append(given.With, v.made("ConfigMap", map[string]any{"metadata": reference, "data": asText(data)}))
			}
		}
	}
	return given
}

// withTextData puts the data of each ConfigMap in quotes, which Kyverno's command line does not insist on.
func withTextData(objects []*manifest.Object) []*manifest.Object {
	for i, o := range objects {
		if data, ok := o.Object["data"].(map[string]any); ok && o.GetKind() == "ConfigMap" {
			asText(data)
			objects[i] = madeAt(convert.At(o), o.Object)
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

// request returns the request for a resource. Like Kyverno's command line it adds no defaults.
func (v kyvernoValues) request(policies []*manifest.Object, o *manifest.Object, result kyvernoResult) check.Request {
	values := v.of(o, result)
	inGroup := func(group string) bool {
		return slices.ContainsFunc(policies, func(p *manifest.Object) bool {
			return p.GetName() == result.policy() && p.GroupVersionKind().Group == group
		})
	}
	text := func(keys ...string) string {
		value, _, _ := unstructured.NestedString(values, keys...)
		return value
	}
	changed := func(key string) *unstructured.Unstructured {
		object := o.DeepCopy()
		changes, _, _ := unstructured.NestedFieldNoCopy(values, "request", key)
		overlay(object.Object, changes)
		// To a ClusterPolicy request.namespace is only a variable. Nothing else can be told of it but through the object.
		if !inGroup("kyverno.io") {
			object.SetNamespace(cmp.Or(object.GetNamespace(), text("request", "namespace")))
		}
		return object
	}
	r := check.Request{Object: changed("object"), Old: changed("oldObject"), User: v.user, Stored: true, Locate: o.Locate}
	if r.User == nil && (inGroup("kyverno.io") || inGroup(v1alpha1.GroupVersion.Group)) {
		r.User = &authenticationv1.UserInfo{}
	}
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
