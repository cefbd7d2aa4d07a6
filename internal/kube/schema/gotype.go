package schema

import (
	"encoding/json"
	"reflect"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"
)

var crdKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

// newBuiltIn returns an empty object of a built-in kind, or nil if the kind has no Go type.
func newBuiltIn(gvk runtimeschema.GroupVersionKind) any {
	switch gvk {
	case crdKind:
		return &apiextensionsv1.CustomResourceDefinition{}
	case apiServiceKind:
		return &apiService{}
	}
	object, _ := scheme.Scheme.New(gvk)
	return object
}

// TypeOf returns the type of a Go value's JSON form.
func TypeOf(value any) *Type { return goType(reflect.TypeOf(value)) }

var goTypes sync.Map // reflect.Type → *Type

func goType(t reflect.Type) *Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	known, found := goTypes.Load(t)
	if !found {
		known, _ = goTypes.LoadOrStore(t, newGoType(t))
	}
	return known.(*Type)
}

// selfDecodingShapes gives the shapes of types with a JSON form of their own. The others are Any.
var selfDecodingShapes = map[reflect.Type]Shape{
	reflect.TypeFor[resource.Quantity]():  Quantity,
	reflect.TypeFor[intstr.IntOrString](): IntOrString,
	reflect.TypeFor[metav1.Time]():        String,
	reflect.TypeFor[metav1.MicroTime]():   String,
	reflect.TypeFor[metav1.Duration]():    String,
	reflect.TypeFor[[]byte]():             String,
}

// ownJSON is a type that is not written as its fields are.
type ownJSON interface {
	json.Marshaler
	json.Unmarshaler
}

func newGoType(t reflect.Type) *Type {
	result := &Type{goType: t}
	if shape, listed := selfDecodingShapes[t]; listed || reflect.PointerTo(t).Implements(reflect.TypeFor[ownJSON]()) {
		result.shape, result.selfDecoding = shape, true
		return result
	}
	elem := sync.OnceValue(func() *Type { return goType(t.Elem()) })
	switch kind := t.Kind(); {
	case kind == reflect.Struct:
		result.shape, result.encodings = Object, sync.OnceValue(func() map[string]Encoding { return encodingsOf(t) })
		result.fields = sync.OnceValue(func() map[string]*Type { return addGoFields(map[string]*Type{}, t) })
	case kind == reflect.Map:
		result.shape, result.elem = Map, elem
	case kind == reflect.Slice:
		result.shape, result.elem = List, elem
	case kind == reflect.String:
		result.shape = String
	case kind == reflect.Bool:
		result.shape = Boolean
	case kind == reflect.Float32 || kind == reflect.Float64:
		result.shape = Number
	case reflect.Int <= kind && kind <= reflect.Uint64:
		result.shape = Integer
	}
	return result
}

// secondListKeys completes the keys of lists whose merge key, all that a struct tag gives, is not unique.
var secondListKeys = map[reflect.Type]string{
	reflect.TypeFor[[]corev1.ContainerPort]():            "protocol",
	reflect.TypeFor[[]corev1.ServicePort]():              "protocol",
	reflect.TypeFor[[]corev1.TopologySpreadConstraint](): "whenUnsatisfiable",
}

func addGoFields(fields map[string]*Type, t reflect.Type) map[string]*Type {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fieldType := goType(field.Type)
		switch {
		case field.Anonymous && name == "" && fieldType.goType.Kind() == reflect.Struct:
			addGoFields(fields, fieldType.goType)
			continue
		case name == "-" || !field.IsExported():
			continue
		case name == "":
			name = field.Name
		}
		if key := field.Tag.Get("patchMergeKey"); key != "" {
			keyed := *fieldType
			keyed.listKeys = strings.Fields(key + " " + secondListKeys[field.Type])
			fieldType = &keyed
		}
		fields[name] = fieldType
	}
	return fields
}
