package gatekeeper

import (
	"fmt"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// IDBadParameters is the id of the diagnostic for parameters that their template's schema rejects.
const IDBadParameters = "invalid-params"

const parametersKey = "parameters"

// parameterSchema describes an object whose one field is a constraint's parameters.
type parameterSchema struct {
	validator validation.SchemaValidator
	// structural is nil for a legacy schema that is too loose to default by.
	structural *structuralschema.Structural
	// prunes is false for a legacy schema, which keeps unknown fields.
	prunes bool
}

func newParameterSchema(fields map[string]any, legacy bool) (parameterSchema, error) {
	if fields == nil {
		return parameterSchema{}, nil
	}
	var external apiextensionsv1.JSONSchemaProps
	var props apiextensions.JSONSchemaProps
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(
		map[string]any{"type": "object", "properties": map[string]any{parametersKey: fields}}, &external)
	if err == nil {
		err = apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&external, &props, nil)
	}
	if err != nil {
		return parameterSchema{}, err
	}
	s := parameterSchema{prunes: !legacy}
	if s.structural, err = structuralschema.NewStructural(&props); err != nil && !legacy {
		return parameterSchema{}, err
	}
	s.validator, _, err = validation.NewSchemaValidator(&props)
	return s, err
}

// admit returns a constraint's parameters as the API server stores them, or nil if it has none.
// The source is the constraint's spec.
func (s parameterSchema) admit(at convert.Source, given map[string]any) (map[string]any, diag.List) {
	spec := map[string]any{}
	if given != nil {
		spec[parametersKey] = runtime.DeepCopyJSON(given)
	}
	var diagnostics diag.List
	report := func(severity diag.Severity, id, field, message string) {
		path, _ := fieldpath.Parse(field)
		diagnostics = append(diagnostics, convert.Source{Object: at.Object, Path: append(at.Path.Key(), path...)}.Diagnostic(severity, id, message, ""))
	}
	if s.structural != nil {
		if s.prunes {
			for _, field := range pruning.PruneWithOptions(spec, s.structural, false, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
				report(diag.Warning, "unknown-field", field, "the template's schema lacks this parameter, so the API server drops it, and so does bylaw")
			}
		}
		defaulting.PruneNonNullableNullsWithoutDefaults(spec, s.structural)
		defaulting.Default(spec, s.structural)
	}
	for _, fault := range validation.ValidateCustomResource(nil, spec, s.validator) {
		report(diag.Error, IDBadParameters, fault.Field, fmt.Sprintf("the template's schema rejects the parameters: %s", fault.ErrorBody()))
	}
	parameters, _ := spec[parametersKey].(map[string]any)
	return parameters, diagnostics
}
