package schema

import (
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Decode returns an object as mutating admission sees it: pruned and defaulted, but with nothing that
// the API server adds when it stores one. The faults are unknown fields and wrong types. An object
// of an unknown kind is returned as it is.
func (c *Catalog) Decode(object *unstructured.Unstructured) (*unstructured.Unstructured, []Fault) {
	e := c.entries[object.GroupVersionKind()]
	if e == nil {
		return object, nil
	}
	if e.custom != nil {
		return e.custom.decode(object)
	}
	typed := newBuiltIn(e.GroupVersionKind)
	if faults := TypeOf(typed).Check(object.Object); len(faults) > 0 {
		return object, faults
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return object, []Fault{{Message: err.Error()}}
	}
	setDefaults(reflect.ValueOf(typed).Elem())
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return object, []Fault{{Message: err.Error()}}
	}
	return &unstructured.Unstructured{Object: fields}, nil
}
