package schema

import (
	"context"
	"errors"
	"slices"
	"sync"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// customKind is one version of a CRD.
type customKind struct {
	crd  *apiextensionsv1.CustomResourceDefinition
	root *Type
	// structural and strategy are built for the first object, since compiling a schema's CEL is slow.
	structural func() (*structuralschema.Structural, error)
	strategy   func() (strategy, error)
}

// strategy is the API server's validation of a custom resource.
type strategy interface {
	Validate(ctx context.Context, object runtime.Object) field.ErrorList
	ValidateUpdate(ctx context.Context, object, old runtime.Object) field.ErrorList
}

func customEntry(crd *apiextensionsv1.CustomResourceDefinition, version *apiextensionsv1.CustomResourceDefinitionVersion) *entry {
	kind := Kind{
		GroupVersionKind: runtimeschema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind},
		Resource:         crd.Spec.Names.Plural, Namespaced: crd.Spec.Scope != apiextensionsv1.ClusterScoped,
	}
	// A version without a schema gives names and scope alone.
	props := &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	if version.Schema != nil && version.Schema.OpenAPIV3Schema != nil {
		props = version.Schema.OpenAPIV3Schema
	}
	e := &entry{Kind: kind, custom: &customKind{crd: crd, root: schemaType(props, true)}}
	var scale *apiextensions.CustomResourceSubresourceScale
	if version.Subresources != nil && version.Subresources.Scale != nil {
		scale = (*apiextensions.CustomResourceSubresourceScale)(version.Subresources.Scale)
		e.subresources = append(e.subresources, Subresource{Name: "scale", Kind: autoscalingv1.SchemeGroupVersion.WithKind("Scale")})
	}
	if version.Subresources != nil && version.Subresources.Status != nil {
		e.subresources = append(e.subresources, Subresource{Name: "status", Kind: kind.GroupVersionKind})
	}
	e.custom.structural = sync.OnceValues(func() (*structuralschema.Structural, error) { return toStructural(props) })
	e.custom.strategy = sync.OnceValues(func() (strategy, error) {
		structural, err := e.custom.structural()
		if err != nil {
			return nil, err
		}
		internal, conversionErr := toInternal(props)
		validator, _, err := validation.NewSchemaValidator(internal)
		return customresource.NewStrategy(nil, kind.Namespaced, kind.GroupVersionKind, validator, nil, structural, nil, scale, nil),
			errors.Join(conversionErr, err)
	})
	return e
}

func toInternal(props *apiextensionsv1.JSONSchemaProps) (*apiextensions.JSONSchemaProps, error) {
	internal := &apiextensions.JSONSchemaProps{}
	return internal, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(props, internal, nil)
}

func toStructural(props *apiextensionsv1.JSONSchemaProps) (*structuralschema.Structural, error) {
	internal, err := toInternal(props)
	if err != nil {
		return nil, err
	}
	structural, err := structuralschema.NewStructural(internal)
	if err != nil {
		return nil, err
	}
	return structural, defaulting.PruneDefaults(structural)
}

// envelope is what every object has, whatever its schema says.
var envelope = &Type{shape: Object, open: true, fields: func() map[string]*Type {
	return map[string]*Type{"metadata": TypeOf(metav1.ObjectMeta{})}
}}

// decode returns a pruned and defaulted copy, in the steps of the API server's decoder.
func (k *customKind) decode(object *unstructured.Unstructured) (*unstructured.Unstructured, []Fault) {
	faults := envelope.Check(object.Object)
	decoded := runtime.DeepCopyJSON(without(object.Object, faults))
	metadata, _, err := objectmeta.GetObjectMeta(decoded, true)
	if err == nil {
		err = objectmeta.SetObjectMeta(decoded, metadata)
	}
	if err != nil {
		faults = append(faults, Fault{Message: err.Error()})
	}
	structural, err := k.structural()
	if err != nil {
		return &unstructured.Unstructured{Object: decoded}, faults // validate reports it.
	}
	unknown := pruning.PruneWithOptions(decoded, structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.PruneNonNullableNullsWithoutDefaults(decoded, structural)
	malformed, unknownMetadata := objectmeta.CoerceWithOptions(nil, decoded, structural, false, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	if malformed != nil {
		faults = append(faults, faultsOf(field.ErrorList{malformed}, object.Object)...)
	}
	for _, text := range slices.Concat(unknown, unknownMetadata) {
		path := resolve(text, object.Object)
		parent, _ := k.root.At(path[:len(path)-1])
		faults = append(faults, parent.unknownField(path[:len(path)-1], path[len(path)-1].Key))
	}
	defaulting.Default(decoded, structural)
	return &unstructured.Unstructured{Object: decoded}, faults
}

func (k *customKind) validate(object, old *unstructured.Unstructured) []Fault {
	strategy, err := k.strategy()
	if err != nil {
		return []Fault{{Message: "the CRD " + k.crd.Name + " cannot be served: " + err.Error()}}
	}
	if old == nil {
		return faultsOf(strategy.Validate(context.Background(), object), object.Object)
	}
	// The server demands a resourceVersion of an update, but that is the client's business.
	versioned := object.DeepCopy()
	versioned.SetResourceVersion("1")
	return faultsOf(strategy.ValidateUpdate(context.Background(), versioned, old), object.Object)
}
