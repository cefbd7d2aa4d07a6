package crd

import (
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// definition is a CRD to work on.
type definition struct {
	// source is a copy of the CRD as it was read. The nodes of the versions point into it.
	source *manifest.Object
	// typed stays as the CRD was read.
	typed    *apiextensionsv1.CustomResourceDefinition
	versions []*version
}

// version is a version of a CRD that has a schema.
type version struct {
	*apiextensionsv1.CustomResourceDefinitionVersion
	crd *definition
	// root is changed as rules are placed, and original is not.
	root, original *node
	// at leads to the root within the CRD.
	at fieldpath.Path
}

func readDefinitions(objects []*manifest.Object) (definitions []*definition, diagnostics diag.List) {
	for _, object := range objects {
		source := *object
		source.Unstructured = object.DeepCopy()
		d := &definition{source: &source, typed: &apiextensionsv1.CustomResourceDefinition{}}
		if faults := object.Decode(d.typed); faults != nil {
			diagnostics = append(diagnostics, faults...)
			continue
		}
		written, _, _ := unstructured.NestedFieldNoCopy(source.Object, "spec", "versions")
		for i := range d.typed.Spec.Versions {
			fields, _ := written.([]any)[i].(map[string]any)
			root, _, _ := unstructured.NestedFieldNoCopy(fields, "schema", "openAPIV3Schema")
			if keywords, found := root.(map[string]any); found {
				d.versions = append(d.versions, &version{
					CustomResourceDefinitionVersion: &d.typed.Spec.Versions[i], crd: d,
					root: &node{keywords: keywords}, original: &node{keywords: runtime.DeepCopyJSON(keywords)},
					at: fieldpath.Of("spec", "versions").Index(i).Key("schema", "openAPIV3Schema"),
				})
			}
		}
		definitions = append(definitions, d)
	}
	return definitions, diagnostics
}

func withDefinitions(catalog *schema.Catalog, definitions []*definition) *schema.Catalog {
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, d := range definitions {
		crds = append(crds, d.typed)
	}
	return catalog.WithCRDs(crds...)
}

// faults returns an error for each reason for which the API server would refuse the CRD as it now is.
func (d *definition) faults() diag.List {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	diagnostics := d.source.Decode(crd)
	for _, fault := range schema.ValidateCRD(crd, nil) {
		found := diag.Diagnostic{
			ID: InvalidCRD, Severity: diag.Error, Position: d.source.Locate(fault.Path), Policy: crd.Name, Path: fault.Path.String(),
			Message: fault.Message, Remedy: "the API server refuses the CRD until this is mended",
		}
		if fault.OverBudget() {
			found.ID, found.Remedy = MissingBound, "bound what the costliest rules read, or move them to admission"
			found.Message, _, _ = strings.Cut(strings.TrimPrefix(fault.Message, "Forbidden: "), " (try simplifying")
		}
		if len(fault.Bounds) > 0 {
			found.Remedy = addBounds(fault)
		}
		// A rule that is over its own budget is named again for its share of the schema's.
		if !slices.ContainsFunc(diagnostics, func(other diag.Diagnostic) bool { return other.ID == MissingBound && other.Path == found.Path }) {
			diagnostics = append(diagnostics, found)
		}
	}
	return diagnostics
}

func addBounds(fault schema.Fault) string { return "add " + strings.Join(fault.Bounds, ", ") }

// faultsWith returns why the API server would refuse the version, on its own, after the edits.
func (v *version) faultsWith(edits []edit) []schema.Fault {
	root := &node{keywords: runtime.DeepCopyJSON(v.root.keywords)}
	for _, e := range edits {
		e.apply(root)
	}
	alone := *v.CustomResourceDefinitionVersion
	alone.Storage, alone.Schema = true, &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{}}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(root.keywords, alone.Schema.OpenAPIV3Schema); err != nil {
		return []schema.Fault{{Message: err.Error()}}
	}
	crd := apiextensionsv1.CustomResourceDefinition{ObjectMeta: v.crd.typed.ObjectMeta, Spec: v.crd.typed.Spec}
	crd.Spec.Versions = []apiextensionsv1.CustomResourceDefinitionVersion{alone}
	return schema.ValidateCRD(&crd, nil)
}

// locate returns where a keyword of a node was written.
func (v *version) locate(n *node, within fieldpath.Path) diag.Position {
	return v.crd.source.Locate(slices.Concat(v.at, n.written, within))
}
