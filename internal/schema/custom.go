package schema

import (
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
)

// customKind is one version of a CRD.
type customKind struct {
	crd  *apiextensionsv1.CustomResourceDefinition
	root *Type
}

func customEntry(crd *apiextensionsv1.CustomResourceDefinition, version *apiextensionsv1.CustomResourceDefinitionVersion) *entry {
	gvk := runtimeschema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind}
	e := &entry{
		Kind:   Kind{GroupVersionKind: gvk, Resource: crd.Spec.Names.Plural, Namespaced: crd.Spec.Scope != apiextensionsv1.ClusterScoped},
		custom: &customKind{crd: crd},
	}
	if version.Schema != nil {
		e.custom.root = schemaType(version.Schema.OpenAPIV3Schema, true)
	}
	if version.Subresources != nil && version.Subresources.Scale != nil {
		e.subresources = append(e.subresources, Subresource{Name: "scale", Kind: autoscalingv1.SchemeGroupVersion.WithKind("Scale")})
	}
	if version.Subresources != nil && version.Subresources.Status != nil {
		e.subresources = append(e.subresources, Subresource{Name: "status", Kind: gvk})
	}
	return e
}
