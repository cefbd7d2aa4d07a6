package schema

import (
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var scalarShapes = map[string]Shape{"string": String, "integer": Integer, "number": Number, "boolean": Boolean}

// schemaType returns the type that an OpenAPI schema describes. A resource, which is the root
// or an embedded object, has apiVersion, kind and metadata whatever its schema says.
func schemaType(props *apiextensionsv1.JSONSchemaProps, isResource bool) *Type {
	lazy := func(inner *apiextensionsv1.JSONSchemaProps) func() *Type {
		return sync.OnceValue(func() *Type { return schemaType(inner, false) })
	}
	switch {
	case props == nil:
		return nil
	case props.XIntOrString && strings.Contains(props.Pattern, "[KMGTPE]i"):
		// controller-gen marks a quantity by nothing but its pattern.
		return &Type{shape: Quantity}
	case props.XIntOrString:
		return &Type{shape: IntOrString}
	case props.Type == "array" && props.Items != nil:
		return &Type{shape: List, elem: lazy(props.Items.Schema), listKeys: props.XListMapKeys}
	case props.Type != "object":
		return &Type{shape: scalarShapes[props.Type]}
	case props.AdditionalProperties != nil && len(props.Properties) == 0:
		return &Type{shape: Map, elem: lazy(props.AdditionalProperties.Schema)}
	}
	isResource = isResource || props.XEmbeddedResource
	open := props.XPreserveUnknownFields != nil && *props.XPreserveUnknownFields
	if open && !isResource && len(props.Properties) == 0 {
		return &Type{shape: Map, elem: lazy(nil)}
	}
	return &Type{shape: Object, open: open, fields: sync.OnceValue(func() map[string]*Type {
		fields := make(map[string]*Type, len(props.Properties))
		for name, inner := range props.Properties {
			fields[name] = schemaType(&inner, false)
		}
		if isResource {
			fields["apiVersion"], fields["kind"], fields["metadata"] = TypeOf(""), TypeOf(""), TypeOf(metav1.ObjectMeta{})
		}
		return fields
	})}
}
