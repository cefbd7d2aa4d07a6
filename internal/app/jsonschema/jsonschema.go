// Package jsonschema describes bylaw's kinds to editors.
package jsonschema

import (
	"bytes"
	"encoding/json"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/bylaw-dev/bylaw/api"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

type props = apiextensionsv1.JSONSchemaProps

// document applies to any YAML document, and says something only of those in bylaw's group, since
// a policy often shares its file with a ConfigMap.
type document struct {
	Schema      string           `json:"$schema"`
	Title       string           `json:"title"`
	AllOf       []conditional    `json:"allOf"`
	Definitions map[string]props `json:"definitions"`
}

type conditional struct {
	If   props `json:"if"`
	Then props `json:"then"`
}

// Generate returns a JSON Schema, in draft 7, from the CRDs of the group bylaw.dev.
func Generate() ([]byte, error) {
	d := document{Schema: "http://json-schema.org/draft-07/schema#", Title: "bylaw", Definitions: map[string]props{}}
	var kinds []string
	for _, crd := range api.CRDs() {
		if crd.Spec.Group != v1alpha1.GroupVersion.Group {
			continue
		}
		kind := crd.Spec.Names.Kind
		definition := forEditors(*crd.Spec.Versions[0].Schema.OpenAPIV3Schema)
		definition.Properties["apiVersion"], definition.Properties["kind"] = oneOf(v1alpha1.GroupVersion.String()), oneOf(kind)
		definition.Properties["status"] = props{Type: "object", Description: "The controller writes the status."}
		reference := "#/definitions/" + kind
		d.AllOf = append(d.AllOf, conditional{If: having("kind", kind), Then: props{Ref: &reference}})
		d.Definitions[kind], kinds = definition, append(kinds, kind)
	}
	d.AllOf = append(d.AllOf, conditional{If: having("apiVersion", v1alpha1.GroupVersion.String()), Then: having("kind", kinds...)})

	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(d)
	return text.Bytes(), err
}

// forEditors closes objects, whose unknown fields an API server would prune and an editor should
// mark, and drops Kubernetes' extensions, which strict validators refuse.
func forEditors(schema props) props {
	if len(schema.Properties) > 0 && schema.XPreserveUnknownFields == nil {
		schema.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{}
	}
	for name, property := range schema.Properties {
		schema.Properties[name] = forEditors(property)
	}
	if items := schema.Items; items != nil {
		*items.Schema = forEditors(*items.Schema)
	}
	if values := schema.AdditionalProperties; values != nil && values.Schema != nil {
		*values.Schema = forEditors(*values.Schema)
	}
	if schema.Type == "integer" {
		schema.Format = ""
	}
	schema.XPreserveUnknownFields, schema.XListType, schema.XListMapKeys, schema.XMapType, schema.XValidations = nil, nil, nil, nil, nil
	schema.XEmbeddedResource, schema.XIntOrString = false, false
	return schema
}

// having describes an object whose field has one of the values.
func having(field string, values ...string) props {
	return props{Type: "object", Required: []string{field}, Properties: map[string]props{field: oneOf(values...)}}
}

// oneOf takes names that need no escapes in JSON.
func oneOf(names ...string) props {
	schema := props{Type: "string"}
	for _, name := range names {
		schema.Enum = append(schema.Enum, apiextensionsv1.JSON{Raw: []byte(`"` + name + `"`)})
	}
	return schema
}
